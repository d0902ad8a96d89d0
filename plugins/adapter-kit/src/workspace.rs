//! Where the agent starts.

use std::path::{Path, PathBuf};

use ctask_plugin::Context;

pub fn launch_path(context: &Context) -> PathBuf {
    Path::new(&context.path())
        .join(context.launch_dir())
        .components()
        .collect()
}

/// The workspace, if the agent starts below it and so needs leave to edit `notes.md`.
pub fn above_launch_dir(context: &Context) -> Option<String> {
    (!context.launch_dir().is_empty()).then(|| context.path())
}

/// Whether `dir` is inside the workspace and has an entry of this name. Needs `read_workspace`.
pub fn has_entry(context: &Context, dir: &Path, name: &str) -> bool {
    let below = dir.strip_prefix(context.path());
    below.is_ok_and(|below| context.exists(&below.join(name).to_string_lossy()) == Ok(true))
}

/// The value of a variable that is set and not empty.
pub fn variable(context: &Context, name: &str) -> Option<String> {
    context
        .variable(name)
        .ok()
        .flatten()
        .filter(|value| !value.is_empty())
}

/// `None` if the file is missing or out of reach.
pub fn read_text(context: &Context, path: &str) -> Option<String> {
    context
        .read_file(path)
        .ok()
        .map(|bytes| String::from_utf8_lossy(&bytes).into())
}
