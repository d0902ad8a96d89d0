//! Reads files that anyone may have written.

use super::fence::Pinned;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::logging::OrLog;

/// The largest JSON file that is read. It is far above the largest real one, the summary of a
/// workspace with a million files.
const JSON_LIMIT: u64 = 1 << 30;

/// Opens a file and gives its size. A pipe or device in its place is refused, since reading one
/// could block forever.
pub fn open_regular(path: &Path) -> io::Result<(File, u64)> {
    let path = Pinned::target(path)?;
    let file = options_for(&path).read(true).open(&*path)?;
    let metadata = file.metadata()?;
    if metadata.is_file() {
        Ok((file, metadata.len()))
    } else {
        Err(io::Error::other("not a regular file"))
    }
}

/// Returns options with which opening never waits, nor follows a link that has just been planted.
pub(super) fn options_for(path: &Pinned) -> std::fs::OpenOptions {
    let mut options = File::options();
    cfg_select! {
        unix => {
            let no_link = if path.is_fenced() { libc::O_NOFOLLOW } else { 0 };
            std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | no_link);
        }
        _ => { _ = (path, &mut options); }
    }
    options
}

/// Returns a file's contents, or `None` if it does not exist.
pub fn read_bytes(path: &Path, limit: u64) -> Result<Option<Vec<u8>>> {
    let failed = || format!("cannot read {}", path.display());
    let (file, size) = match open_regular(path) {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
            ) =>
        {
            return Ok(None);
        }
        opened => opened.with_context(failed)?,
    };
    ensure!(
        size <= limit,
        "{} is larger than the limit of {} MB",
        path.display(),
        limit >> 20
    );
    let mut bytes = Vec::with_capacity(usize::try_from(size)?);
    file.take(size)
        .read_to_end(&mut bytes)
        .with_context(failed)?;
    Ok(Some(bytes))
}

/// Returns a text file's contents without any byte order mark, or `None` if it does not exist.
pub fn read_text(path: &Path, limit: u64) -> Result<Option<String>> {
    read_bytes(path, limit)?
        .map(|bytes| decode(bytes, path))
        .transpose()
}

/// Reads standard input as text. `promised` is its size in bytes, if the sender has stated that.
pub fn read_stdin(limit: u64, promised: Option<u64>) -> Result<String> {
    let mut bytes = Vec::new();
    let size = io::stdin()
        .take(limit + 1)
        .read_to_end(&mut bytes)
        .context("cannot read standard input")?;
    ensure!(
        size as u64 <= limit,
        "standard input is larger than the limit of {} MB",
        limit >> 20
    );
    ensure!(
        promised.is_none_or(|bytes| bytes == size as u64),
        "standard input was cut short, so nothing was changed"
    );
    decode(bytes, "standard input".as_ref())
}

/// Returns the text of a file that was read from `path`.
pub fn decode(bytes: Vec<u8>, path: &Path) -> Result<String> {
    let text = match Encoding::for_bom(&bytes) {
        Some((encoding, mark)) => encoding
            .decode_without_bom_handling_and_without_replacement(&bytes[mark..])
            .map(String::from),
        None => String::from_utf8(bytes).or_log(),
    };
    text.with_context(|| {
        format!(
            "{} is not valid UTF-8; save it in that encoding",
            path.display()
        )
    })
}

/// Encodes `text` in the encoding of `original`, with the same byte order mark.
pub(super) fn encode_like(original: &[u8], text: String) -> Vec<u8> {
    let marked = || {
        ['\u{feff}']
            .into_iter()
            .chain(text.chars())
            .collect::<String>()
    };
    match Encoding::for_bom(original) {
        None => text.into(),
        Some((encoding, _)) if encoding == encoding_rs::UTF_16LE => {
            marked().encode_utf16().flat_map(u16::to_le_bytes).collect()
        }
        Some((encoding, _)) if encoding == encoding_rs::UTF_16BE => {
            marked().encode_utf16().flat_map(u16::to_be_bytes).collect()
        }
        Some(_) => marked().into(),
    }
}

/// Reads one of ctask's own JSON files, whose `version` must be at most `supported`.
pub fn read_json<T: DeserializeOwned>(path: &Path, supported: u32) -> Result<Option<T>> {
    read_text(path, JSON_LIMIT)?
        .map(|text| parse_json(&text, path, supported))
        .transpose()
}

pub fn parse_json<T: DeserializeOwned>(text: &str, path: &Path, supported: u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        #[serde(default)]
        version: u32,
    }
    if let Ok(Versioned { version }) = serde_json::from_str(text) {
        check_version(version, supported, path)?;
    }
    serde_json::from_str(text).with_context(|| format!("cannot parse {}", path.display()))
}

pub fn check_version(found: u32, supported: u32, path: &Path) -> Result<()> {
    ensure!(
        found <= supported,
        "{} has format version {found}, and this ctask knows only up to {supported}; upgrade ctask",
        path.display()
    );
    Ok(())
}
