//! Makes a valid package name from any slug.

use crate::language::Language;

const FALLBACK: &str = "app";

pub fn package(slug: &str, language: &Language) -> String {
    let slug = slug.to_ascii_lowercase();
    let words: Vec<_> = slug
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    let name = words.join(language.separator);
    let is_reserved = is_windows_device(&name)
        || language
            .reserved
            .split_whitespace()
            .any(|taken| taken == name);
    match name.chars().next() {
        None => FALLBACK.into(),
        Some(first) if first.is_ascii_digit() || is_reserved => {
            [FALLBACK, &name].join(language.separator)
        }
        Some(_) => name,
    }
}

/// Tells whether the name is a Windows device name, which no file or directory there may have.
fn is_windows_device(name: &str) -> bool {
    matches!(name, "aux" | "con" | "nul" | "prn")
        || matches!(
            name.as_bytes(),
            [b'c', b'o', b'm', b'0'..=b'9'] | [b'l', b'p', b't', b'0'..=b'9']
        )
}
