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

/// Tells whether `stem` is `name` with a version after it, or with the number that a browser gives a
/// second download.
pub fn is_version_of(stem: &str, name: &str) -> bool {
    let suffix = stem
        .strip_prefix(name)
        .and_then(|rest| rest.strip_prefix(['-', '.', '@', ' ']));
    let version = suffix.map(|suffix| suffix.trim_start_matches(['v', '(']));
    !name.is_empty()
        && version.is_some_and(|version| version.starts_with(|c: char| c.is_ascii_digit()))
}

/// Returns a plugin's text as one line of limited length.
pub fn message(text: &str) -> String {
    text::one_line(&text::shorten(&secrets::masked(text), MESSAGE_LIMIT)).into()
}
