//! Lets the user comment on lines of a diff, and turns the comments into one message.

use ratatui::crossterm::event::{KeyCode, KeyEvent};

use super::diff::{DiffLine, Place};
use super::model::{Entry, Mode, Model};
use crate::tui::{self, Field};
use crate::ui;

#[derive(Clone, PartialEq)]
pub struct Comment {
    pub place: Place,
    pub text: String,
}

pub fn as_message(comments: &[Comment]) -> String {
    let describe = |Comment { place, text }: &Comment| {
        let which = if place.code.starts_with('-') {
            " (a line that was removed)"
        } else {
            ""
        };
        format!(
            "\n\n{}:{}{which}\n> {}\n{text}",
            place.file,
            place.number,
            place.code[1..].trim()
        )
    };
    format!(
        "I have reviewed your changes. Please address these comments.{}",
        comments.iter().map(describe).collect::<String>()
    )
}

impl Model {
    pub fn diff(&self) -> &[DiffLine] {
        self.content.as_ref().map_or(&[], |content| &content.diff)
    }

    /// Returns the unsent comments on the selected row's diff.
    pub fn own_comments(&self) -> &[Comment] {
        let own = self.selected().and_then(|row| self.comments.get(&row.key));
        own.map_or(&[], Vec::as_slice)
    }

    /// Puts a cursor on the first line of code in view.
    pub fn begin_review(&mut self) {
        let has_agent = self.selected().is_some_and(|row| row.workspace().is_some());
        match self
            .find_line(self.scroll, 1, |line| line.place.is_some())
            .filter(|_| has_agent)
        {
            Some(line) => {
                self.diff_cursor = line;
                self.mode = Mode::Reviewing;
            }
            None => {
                self.message = Some((ui::NOTICE, "show a workspace's diff first, with tab".into()))
            }
        }
    }

    /// Returns the first line from `start` on that is wanted, going down if `step` is 1 and else up.
    pub fn find_line(
        &self,
        start: usize,
        step: isize,
        is_wanted: fn(&DiffLine) -> bool,
    ) -> Option<usize> {
        let numbers = std::iter::successors(Some(start), |at| at.checked_add_signed(step));
        let mut lines = numbers.map_while(|at| Some((at, self.diff().get(at)?)));
        Some(lines.find(|(_, line)| is_wanted(line))?.0)
    }

    /// Scrolls to the next file, or the one before.
    pub fn turn_file(&mut self, step: isize) {
        let from = if matches!(self.mode, Mode::Reviewing) {
            self.diff_cursor
        } else {
            self.scroll
        };
        // Going back starts above the heading of the file that the cursor is in.
        let own = self
            .find_line(from, -1, |line| line.starts_file)
            .filter(|_| step < 0 && from != self.scroll);
        let start = own.unwrap_or(from).saturating_add_signed(step);
        if let Some(heading) = self.find_line(start, step, |line| line.starts_file) {
            self.scroll = heading;
            self.diff_cursor = self
                .find_line(heading, 1, |line| line.place.is_some())
                .unwrap_or(self.diff_cursor);
        }
    }

    pub fn review(&mut self, key: &KeyEvent) {
        self.mode = Mode::Reviewing;
        let page = self.pane_size.height.max(2) as isize - 1;
        match key.code {
            _ if let Some(lines) = tui::step(key) => self.move_diff_cursor(lines),
            KeyCode::Char('k') => self.move_diff_cursor(-1),
            KeyCode::Char('j') => self.move_diff_cursor(1),
            KeyCode::PageUp => self.move_diff_cursor(-page),
            KeyCode::PageDown => self.move_diff_cursor(page),
            KeyCode::Char('[') => self.turn_file(-1),
            KeyCode::Char(']') => self.turn_file(1),
            KeyCode::Char('z') => self.is_zoomed = !self.is_zoomed,
            KeyCode::Enter | KeyCode::Char('c') => self.begin_comment(),
            _ => {}
        }
    }

    fn move_diff_cursor(&mut self, lines: isize) {
        let start = self
            .diff_cursor
            .saturating_add_signed(lines)
            .min(self.diff().len().saturating_sub(1));
        let found = self.find_line(start, lines.signum(), |line| line.place.is_some());
        self.diff_cursor = found.unwrap_or(self.diff_cursor);
    }

    fn begin_comment(&mut self) {
        let place = self
            .diff()
            .get(self.diff_cursor)
            .and_then(|line| line.place.clone());
        if let Some((place, row)) = place.zip(self.selected()) {
            let earlier = self
                .own_comments()
                .iter()
                .find(|comment| comment.place == place);
            let text = earlier
                .map(|comment| comment.text.clone())
                .unwrap_or_default();
            self.mode = Mode::Typing(Entry::Comment(row.key.clone(), place), Field { text });
        }
    }
}
