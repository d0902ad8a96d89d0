//! Looks up the directory in which the agent starts, and the files and variables around it.

use std::path::{Path, PathBuf};

use ctask_plugin::Context;

pub fn launch_path(context: &Context) -> PathBuf {
    Path::new(&context.path())
        .join(context.launch_dir())
        .components()
        .collect()
}

/// Returns the workspace's path if the agent starts in a subdirectory, and so needs permission to
/// edit `notes.md`.
pub fn above_launch_dir(context: &Context) -> Option<String> {
    (!context.launch_dir().is_empty()).then(|| context.path())
}

/// Tells whether `dir` is inside the workspace and has an entry of this name. The plugin needs the
/// `read_workspace` permission.
pub fn has_entry(context: &Context, dir: &Path, name: &str) -> bool {
    let below = dir.strip_prefix(context.path());
    below.is_ok_and(|below| context.exists(&below.join(name).to_string_lossy()) == Ok(true))
}

/// Returns the root of the repository that the agent starts in, if that is inside the workspace.
pub fn repository(context: &Context) -> Option<PathBuf> {
    let dir = launch_path(context);
    let root = dir.ancestors().find(|dir| has_entry(context, dir, ".git"));
    root.map(PathBuf::from)
}

/// Returns the text of a file, given a directory inside the workspace and the path from there.
pub fn read_below(context: &Context, dir: &Path, name: &str) -> Option<String> {
    let below = dir.strip_prefix(context.path()).ok()?;
    read_text(context, &below.join(name).to_string_lossy())
}

/// Returns a variable's value if it is set and not empty.
pub fn variable(context: &Context, name: &str) -> Option<String> {
    context
        .variable(name)
        .ok()
        .flatten()
        .filter(|value| !value.is_empty())
}

/// Returns a file's text, or `None` if the file is missing or the plugin may not read it.
pub fn read_text(context: &Context, path: &str) -> Option<String> {
    context
        .read_file(path)
        .ok()
        .map(|bytes| String::from_utf8_lossy(&bytes).into())
}
