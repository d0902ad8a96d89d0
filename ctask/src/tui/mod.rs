//! What full-screen interfaces are made of. They draw on stderr, so that `cd "$(ctask path)"` can use one.

mod field;
mod picker;
mod screen;

use std::ops::Range;

pub use field::Field;
pub use picker::pick;
use ratatui::crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

pub use screen::{Screen, is_available};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::text;

/// Marks the selected row without relying on colour.
pub const POINTER: &str = "▌";

/// Outside text as one safe line of at most `columns`, ending in an ellipsis if some was cut.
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
    text.chars().take_while(has_room).chain((columns > 0).then_some('…')).collect()
}

/// The letter that was pressed with Ctrl.
pub fn control(key: &KeyEvent) -> Option<char> {
    // Windows reports AltGr, which types characters, as Ctrl and Alt.
    key.code.as_char().filter(|_| key.modifiers == KeyModifiers::CONTROL)
}

/// How many rows a key moves a selection by, among those keys that cannot be text.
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
        self.at = self.at.saturating_add_signed(rows).min(length.saturating_sub(1));
    }

    /// Scrolls no further than it must to keep the selected row in view.
    pub fn window(&mut self, length: usize, height: usize) -> Range<usize> {
        self.top = self.top.max((self.at + 1).saturating_sub(height)).min(self.at).min(length.saturating_sub(height));
        self.top..length.min(self.top + height)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fitting_counts_columns() {
        assert_eq!([0, 1, 4, 5, 6].map(|columns| fit("日本語", columns)), ["", "…", "日…", "日本…", "日本語"]);
    }
}
