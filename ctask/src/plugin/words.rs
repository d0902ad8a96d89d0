//! How plugins are named, and how their messages are made safe to show.

use std::path::Path;

use crate::text;

const MESSAGE_LIMIT: usize = 1000;

/// Cargo turns the hyphens of a crate's name into underscores in its file's.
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
    text::one_line(&text::shorten(text, MESSAGE_LIMIT)).into()
}
