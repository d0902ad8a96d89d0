//! Replaces files in one step, and creates and removes files and directories.

use super::fence::Pinned;
use super::read::options_for;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use crate::logging::OrLog;

/// The kind of data in a file, which decides how carefully it is written.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// A file of the user's own. It is synced and keeps its permissions, and a symbolic link is
    /// written through.
    Document,
    /// Lasting data that ctask keeps. It is synced, and a link in its place is replaced, never
    /// followed.
    Record,
    /// Data that is rebuilt if lost, and so is not synced.
    Transient,
    /// Transient data that only the user can read.
    Private,
}

pub fn replace(path: &Path, kind: Kind, contents: impl AsRef<[u8]>) -> Result<()> {
    replace_with(path, kind, |file| Ok(file.write_all(contents.as_ref())?))
}

/// Writes `value`, which must serialize as an object, with a `version` key in front.
pub fn write_json(path: &Path, kind: Kind, version: u32, value: &impl Serialize) -> Result<()> {
    #[derive(Serialize)]
    struct Versioned<T> {
        version: u32,
        #[serde(flatten)]
        value: T,
    }
    replace_with(path, kind, |file| {
        serde_json::to_writer_pretty(&mut *file, &Versioned { version, value })?;
        Ok(file.write_all(b"\n")?)
    })
}

/// Writes a temporary file, syncs it if `kind` calls for that, and renames it to `path`. Readers
/// see either the old file or the new one whole, and for a synced file that also holds after a
/// power cut.
pub fn replace_with(
    path: &Path,
    kind: Kind,
    write: impl FnOnce(&mut BufWriter<&std::fs::File>) -> Result<()>,
) -> Result<()> {
    let attempt = || -> Result<()> {
        let path = match kind {
            Kind::Document => Pinned::target(path)?,
            _ => Pinned::entry(path)?,
        };
        let is_followed = kind == Kind::Document && !path.is_fenced();
        let path = &*path;
        let resolved = is_followed
            .then(|| dunce::canonicalize(path).or_log())
            .flatten();
        let target = resolved.as_deref().unwrap_or(path);
        let dir = target.parent().context("no parent directory")?;
        let synced = matches!(kind, Kind::Document | Kind::Record);

        let mut builder = tempfile::Builder::new();
        #[cfg(unix)]
        if kind != Kind::Private {
            builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
        }
        let aside = builder.prefix(".ctask-").suffix(".tmp").tempfile_in(dir)?;
        if synced
            && let Some(old) = target
                .symlink_metadata()
                .or_log()
                .filter(std::fs::Metadata::is_file)
        {
            aside.as_file().set_permissions(old.permissions())?;
        }
        let mut writer = BufWriter::with_capacity(1 << 16, aside.as_file());
        write(&mut writer)?;
        writer
            .into_inner()
            .map_err(io::IntoInnerError::into_error)?;
        if synced {
            aside.as_file().sync_all()?;
        }
        aside.persist(target).map_err(io::Error::from)?;
        if synced && cfg!(unix) {
            std::fs::File::open(dir)?.sync_all()?;
        }
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Creates a directory, and any missing parent, that only the user can access.
pub fn create_private_dir(path: &Path) -> Result<()> {
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder
        .recursive(true)
        .create(path)
        .with_context(|| format!("cannot create {}", path.display()))
}

/// Creates a directory in a place that others write to, refusing a link that would send ctask's
/// files elsewhere.
pub fn ensure_real_dir(path: &Path) -> Result<()> {
    match fs_err::create_dir(path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            ensure!(
                fs_err::symlink_metadata(path)?.is_dir(),
                "{} is not a real directory; remove it",
                path.display()
            );
            Ok(())
        }
        created => Ok(created?),
    }
}

/// Removes a file if it exists.
pub fn remove_file(path: &Path) -> Result<()> {
    match Pinned::entry(path).and_then(|path| fs_err::remove_file(&*path)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error.into()),
        _ => Ok(()),
    }
}

/// Removes a directory if it exists. Links in it are removed, never followed.
pub fn remove_tree(path: &Path) -> Result<()> {
    let remove = || fs_err::remove_dir_all(&*Pinned::entry(path)?);
    match remove() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        // Go's module cache, for one, makes its directories read-only.
        #[cfg(unix)]
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            make_removable(path);
            Ok(remove()?)
        }
        removed => Ok(removed?),
    }
}

#[cfg(unix)]
fn make_removable(path: &Path) {
    if path
        .symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
    {
        // A failure here is only logged, because the second attempt at removal will report it.
        std::fs::set_permissions(path, std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .or_log();
        path.read_dir()
            .into_iter()
            .flatten()
            .flatten()
            .for_each(|entry| make_removable(&entry.path()));
    }
}

/// Copies a file with its permissions, except that the user can write the copy.
pub fn copy_writable(from: &Path, to: &Path) -> Result<()> {
    fs_err::copy(from, to)?;
    let mut permissions = fs_err::metadata(to)?.permissions();
    #[cfg(unix)]
    {
        use std::os::unix::fs::PermissionsExt;
        permissions.set_mode(permissions.mode() | 0o200);
    }
    #[cfg(windows)]
    #[expect(
        clippy::permissions_set_readonly_false,
        reason = "only on Unix would it let everyone write"
    )]
    permissions.set_readonly(false);
    Ok(fs_err::set_permissions(to, permissions)?)
}

/// Adds to the end of a log, in one write. A link in its place is refused.
pub fn append(path: &Path, text: &str) -> Result<()> {
    let is_plain = path
        .symlink_metadata()
        .or_log()
        .is_none_or(|existing| existing.is_file());
    ensure!(
        is_plain,
        "{} is not a regular file; remove it",
        path.display()
    );
    let attempt = || {
        let path = Pinned::entry(path)?;
        let mut log = options_for(&path).create(true).append(true).open(&*path)?;
        log.write_all(text.as_bytes())
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}
