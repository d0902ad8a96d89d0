//! Provides the parts of full-screen interfaces. They draw on stderr, so that `cd "$(ctask path)"`
//! can show one.

mod field;
mod picker;
mod screen;

use std::ops::Range;

use anstyle::{AnsiColor, Effects};
pub use field::Field;
pub use picker::pick;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::style::{Color, Modifier, Style};
pub use screen::{Screen, is_available};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text;

/// Marks the selected row without relying on colour.
pub const POINTER: &str = "▌";

/// Converts one of `ui`'s styles to a ratatui style.
pub fn style(style: anstyle::Style) -> Style {
    let colour = |colour: AnsiColor| Color::Indexed(anstyle::Ansi256Color::from_ansi(colour).0);
    let effects = [
        (Effects::BOLD, Modifier::BOLD),
        (Effects::DIMMED, Modifier::DIM),
    ];
    Style {
        fg: if let Some(anstyle::Color::Ansi(ansi)) = style.get_fg_color() {
            Some(colour(ansi))
        } else {
            None
        },
        add_modifier: effects
            .into_iter()
            .filter(|pair| style.get_effects().contains(pair.0))
            .map(|pair| pair.1)
            .collect(),
        ..Style::new()
    }
}

/// Returns how many columns the terminal has.
pub fn width() -> usize {
    let size = ratatui::crossterm::terminal::size();
    // A terminal that nobody has given a size reports none.
    match size {
        Ok((columns @ 1.., _)) => columns.into(),
        _ => 80,
    }
}

/// Returns untrusted text as one safe line of at most `columns`, ending in an ellipsis if it was
/// cut.
pub fn fit(text: &str, columns: usize) -> String {
    let text = text::one_line(text);
    if text.width() <= columns {
        return text.into();
    }
    let mut used = 0;
    let has_room = |c: &char| {
        used += c.width().unwrap_or(0);
        used < columns
    };
    text.chars()
        .take_while(has_room)
        .chain((columns > 0).then_some('…'))
        .collect()
}

/// Breaks a line into lines of at most `columns`, after a space where possible. Ratatui's own
/// wrapping lets a wide character spill over the edge.
pub fn wrap(line: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let mut start = 0;
    let mut used = 0;
    for (at, c) in line.char_indices() {
        let width = c.width().unwrap_or(0);
        while used + width > columns && at > start {
            let end = line[start..at]
                .rfind(' ')
                .map_or(at, |space| start + space + 1);
            lines.push(&line[start..end]);
            start = end;
            used = line[end..at].width();
        }
        used += width;
    }
    lines.push(&line[start..]);
    lines
}

/// Returns the letter that was pressed with Ctrl, if any.
pub fn control(key: &KeyEvent) -> Option<char> {
    // Only Ctrl alone counts, because Windows reports AltGr, which types characters, as Ctrl and
    // Alt.
    key.code
        .as_char()
        .filter(|_| key.modifiers == KeyModifiers::CONTROL)
}

/// Returns how many rows a key moves the selection by. Only keys that cannot be text are
/// recognised.
pub fn step(key: &KeyEvent) -> Option<isize> {
    match (key.code, control(key)) {
        (KeyCode::Up, _) | (_, Some('p')) => Some(-1),
        (KeyCode::Down, _) | (_, Some('n')) => Some(1),
        _ => None,
    }
}

/// The selected row of a list, and the part of the list that is in view.
#[derive(Default)]
pub struct Cursor {
    pub at: usize,
    top: usize,
}

impl Cursor {
    pub fn move_by(&mut self, rows: isize, length: usize) {
        self.at = self
            .at
            .saturating_add_signed(rows)
            .min(length.saturating_sub(1));
    }

    /// Returns the rows in view, after scrolling just far enough to include the selected row.
    pub fn window(&mut self, length: usize, height: usize) -> Range<usize> {
        self.top = self
            .top
            .max((self.at + 1).saturating_sub(height))
            .min(self.at)
            .min(length.saturating_sub(height));
        self.top..length.min(self.top + height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wrapping_counts_columns_and_loses_nothing() {
        assert_eq!(
            wrap("to be 日本語です", 5),
            ["to ", "be ", "日本", "語で", "す"]
        );
        assert_eq!([wrap("", 5), wrap("日a", 0)], [vec![""], vec!["日", "a"]]);
    }

    #[test]
    fn fitting_counts_columns() {
        assert_eq!(
            [0, 1, 4, 5, 6].map(|columns| fit("日本語", columns)),
            ["", "…", "日…", "日本…", "日本語"]
        );
    }
}
