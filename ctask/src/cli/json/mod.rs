//! The types that `--json` prints. Scripts rely on them, so they are kept apart from ctask's stored
//! formats, which are free to change.

pub mod report;
pub mod run;
pub mod schedule;
pub mod session;
pub mod workspace;

use std::path::Path;

use serde::Serialize;

/// Converts a path to text. JSON cannot hold bytes that are not UTF-8, so those are replaced.
pub fn path_text(path: &Path) -> String {
    path.to_string_lossy().into()
}

#[derive(Serialize)]
pub struct PathJson {
    path: String,
}

impl PathJson {
    pub fn new(path: &Path) -> Self {
        Self {
            path: path_text(path),
        }
    }
}
