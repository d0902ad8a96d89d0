//! Normalizes the names of plugins, and makes their messages safe to show.

use std::path::Path;

use crate::{secrets, text};

const MESSAGE_LIMIT: usize = 1000;

/// Returns a name in lower case with hyphens for underscores, because Cargo turns the hyphens of a
/// crate's name into underscores in the built file's name.
pub fn normal_name(name: &str) -> String {
    name.to_lowercase().replace('_', "-")
}

pub fn name_of(file: &Path) -> String {
    normal_name(&text::one_line(
        &file.file_stem().unwrap_or_default().to_string_lossy(),
    ))
}

/// Returns a plugin's text as one line of limited length.
pub fn message(text: &str) -> String {
    text::one_line(&text::shorten(&secrets::masked(text), MESSAGE_LIMIT)).into()
}
