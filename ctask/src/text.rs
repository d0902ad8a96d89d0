//! Formats text for people to read.

use std::borrow::Cow;
use std::path::Path;

use chrono::{DateTime, Local, Utc};
use unicode_normalization::UnicodeNormalization;

use crate::logging::OrLog;

/// Makes control characters visible, so that text from outside cannot drive the terminal or forge a
/// line.
pub fn one_line(text: &str) -> Cow<'_, str> {
    escape(text, |_| false)
}

/// Makes control characters visible like [`one_line`], but keeps line breaks and tabs.
pub fn lines(text: &str) -> String {
    escape(&text.replace("\r\n", "\n"), |c| matches!(c, '\n' | '\t')).into_owned()
}

fn escape(text: &str, keep: impl Fn(char) -> bool) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let unsafe_char = |c: char| (c.is_control() || reorders(c)) && !keep(c);
    if !text.contains(unsafe_char) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        if unsafe_char(c) {
            escaped.extend(c.escape_default())
        } else {
            escaped.push(c)
        }
    }
    escaped.into()
}

/// Shortens text to at most `max` characters, ending in an ellipsis if some were cut.
pub fn shorten(text: &str, max: usize) -> Cow<'_, str> {
    if text.chars().nth(max).is_none() {
        return text.into();
    }
    text.chars()
        .take(max.saturating_sub(1))
        .chain(['…'])
        .collect()
}

/// Shortens text like [`shorten`], but keeps its end as well as its start.
pub fn shorten_middle(text: &str, max: usize) -> Cow<'_, str> {
    let length = text.chars().count();
    if length <= max {
        return text.into();
    }
    let end_length = max / 4;
    let end: String = text.chars().skip(length - end_length).collect();
    (shorten(text, max - end_length).into_owned() + &end).into()
}

/// Lowercases and normalises text, so that two spellings of the same word compare equal.
pub fn fold(text: &str) -> String {
    if text.is_ascii() {
        text.to_ascii_lowercase()
    } else {
        text.nfkc().flat_map(char::to_lowercase).collect()
    }
}

/// Refuses a name that is empty, overlong or more than one line.
pub fn check_name(what: &str, name: &str, max: usize) -> anyhow::Result<()> {
    let is_plain =
        !name.trim().is_empty() && name.chars().count() <= max && !name.contains(char::is_control);
    anyhow::ensure!(is_plain, "{what} must be one line of 1 to {max} characters");
    Ok(())
}

/// Names a task by its id, if it has one, and its title.
pub fn task_name(id: Option<impl std::fmt::Display>, title: &str) -> String {
    match id {
        Some(id) => format!("{id} {}", one_line(title)),
        None => one_line(title).into(),
    }
}

/// Returns a number with its noun, such as `1 file` or `2 files`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Lists the first `few` items, and says how many more there are.
pub fn first_few<T: AsRef<str>>(items: &[T], few: usize) -> String {
    let shown = items
        .iter()
        .take(few)
        .map(|item| one_line(item.as_ref()))
        .collect::<Vec<_>>()
        .join(", ");
    if items.len() > few {
        format!("{shown} and {} more", items.len() - few)
    } else {
        shown
    }
}

/// Returns a hint that names the closest known word, or an empty string if none is close.
pub fn did_you_mean<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let word = word.to_lowercase();
    let scored = known
        .into_iter()
        .map(|candidate| (strsim::jaro_winkler(&word, candidate), candidate));
    match scored.max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((score, nearest)) if score > 0.8 => format!("; did you mean \"{nearest}\"?"),
        _ => String::new(),
    }
}

pub fn local_time(time: DateTime<Utc>) -> String {
    time.with_timezone(&Local)
        .format("%Y-%m-%d %H:%M:%S")
        .to_string()
}

/// Formats a duration like `45s`, `3m 05s` or `2h 10m`.
pub fn duration(seconds: i64) -> String {
    match seconds {
        ..60 => format!("{}s", seconds.max(0)),
        60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        _ => format!("{}h {:02}m", seconds / 3600, seconds % 3600 / 60),
    }
}

/// Formats a number like `950`, `12.4k` or `3.1M`.
pub fn brief_number(number: u64) -> String {
    match number {
        ..1000 => number.to_string(),
        1000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        999_950..999_950_000 => format!("{:.1}M", number as f64 / 1e6),
        _ => format!("{:.1}B", number as f64 / 1e9),
    }
}

/// Formats a size like `512 B` or `3.4 MB`.
pub fn size(bytes: u64) -> String {
    let units = [(1e9, "GB"), (1e6, "MB"), (1e3, "kB")];
    match units.into_iter().find(|(size, _)| bytes as f64 >= *size) {
        Some((size, unit)) => format!("{:.1} {unit}", bytes as f64 / size),
        None => format!("{bytes} B"),
    }
}

/// Formats a path with the home directory written as `~`.
pub fn short_path(path: &Path) -> String {
    match dirs::home_dir().and_then(|home| path.strip_prefix(home).or_log()) {
        Some(below) => Path::new("~").join(below).display().to_string(),
        None => path.display().to_string(),
    }
}

/// Formats a relative path with `/` between its parts on every platform.
pub fn slash_path(path: &Path) -> String {
    let text = path.to_string_lossy();
    if cfg!(windows) {
        text.replace('\\', "/")
    } else {
        text.into_owned()
    }
}

/// Formats a command as it could be typed into a shell.
pub fn command_line<T: AsRef<str>>(words: &[T]) -> String {
    let quote =
        |word: &str| shlex::try_quote(word).map_or_else(|_| format!("{word:?}"), Cow::into_owned);
    words
        .iter()
        .map(|word| quote(word.as_ref()))
        .collect::<Vec<_>>()
        .join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escapes_cannot_reach_the_terminal() {
        assert_eq!(one_line("a\x1b[2J\n\u{9b}b"), r"a\u{1b}[2J\n\u{9b}b");
        assert_eq!(lines("a\r\n\tb\r"), "a\n\tb\\r");
    }

    #[test]
    fn shortening_counts_characters() {
        assert_eq!(shorten("日本語", 3), "日本語");
        assert_eq!(shorten("日本語だ", 3), "日本…");
    }
}
