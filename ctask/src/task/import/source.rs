//! Reads the file to import and splits it into JSON values.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::value::RawValue;

const LIMIT: u64 = 128 << 20;

fn is_stdin(path: &Path) -> bool {
    path == "-"
}

pub fn name(path: &Path) -> String {
    if is_stdin(path) {
        "standard input".into()
    } else {
        path.display().to_string()
    }
}

/// Reads the file, or standard input for `-`. Unlike the files that ctask finds for itself, this
/// one may be a pipe.
pub fn read(path: &Path) -> Result<String> {
    let check_size = |size: u64| {
        ensure!(
            size <= LIMIT,
            "it is larger than the limit of {} MB",
            LIMIT >> 20
        );
        Ok(())
    };
    if !is_stdin(path) {
        check_size(path.metadata()?.len())?;
    }
    let input: Box<dyn Read> = if is_stdin(path) {
        Box::new(io::stdin())
    } else {
        Box::new(File::open(path)?)
    };
    let mut bytes = Vec::new();
    input.take(LIMIT + 1).read_to_end(&mut bytes)?;
    check_size(bytes.len() as u64)?;
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(
        !is_malformed,
        "it is not valid UTF-8; save it in that encoding"
    );
    // An export that failed leaves nothing in the pipe, and that must not look like success.
    ensure!(!text.trim().is_empty(), "it is empty");
    Ok(text.into())
}

/// Splits `text` into JSON values. It may hold a single value, one value per line, or a list.
pub fn split(text: &str) -> Result<Vec<&RawValue>> {
    let mut values = Vec::new();
    for value in serde_json::Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.context("it is not valid JSON, and has no line like `- [ ] T001 ...`")?;
        if value.get().starts_with('[') {
            values.extend(serde_json::from_str::<Vec<&RawValue>>(value.get())?);
        } else {
            values.push(value);
        }
    }
    Ok(values)
}

/// Returns the line on which `value` starts. `value` must have been split from `text`.
pub fn line_of(value: &RawValue, text: &str) -> usize {
    let offset = value.get().as_ptr().addr() - text.as_ptr().addr();
    text[..offset].matches('\n').count() + 1
}
