//! Carries the events of a ctask that nobody is watching to the ctask that started it.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::Event;
use crate::logging::OrLog;

static TARGET: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Appends each further event to this file, or stops doing so.
pub fn to_file(path: Option<PathBuf>) {
    *TARGET.lock().unwrap_or_else(PoisonError::into_inner) = path;
}

pub(super) fn pass_on(event: &Event) {
    let target = TARGET.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(path) = target.as_ref() {
        // This fails if the other process has stopped listening.
        append(path, event).or_log();
    }
}

fn append(path: &Path, event: &Event) -> anyhow::Result<()> {
    let line = serde_json::to_string(event)? + "\n";
    let mut file = File::options().create(true).append(true).open(path)?;
    Ok(file.write_all(line.as_bytes())?)
}

/// Returns the events that have been relayed to a file so far.
pub fn read(path: &Path) -> Vec<Event> {
    let text = std::fs::read_to_string(path).or_log().unwrap_or_default();
    text.lines()
        .filter_map(|line| serde_json::from_str(line).or_log())
        .collect()
}
