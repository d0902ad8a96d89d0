//! Edits and draws a line of text that the user is typing.

use ratatui::Frame;
use ratatui::crossterm::event::{Event, KeyCode};
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};

use crate::logging::OrLog;

#[derive(Default)]
pub struct Field {
    pub text: String,
}

impl Field {
    /// Applies an event to the text, and returns whether the event was an edit.
    pub fn edit(&mut self, event: &Event) -> bool {
        match event {
            Event::Paste(pasted) => self
                .text
                .extend(pasted.chars().map(|c| if c.is_control() { ' ' } else { c })),
            Event::Key(key) => match (key.code, super::control(key)) {
                (KeyCode::Backspace, _) | (_, Some('h')) => {
                    self.text.pop();
                }
                (_, Some('u')) => self.text.clear(),
                (_, Some('w')) => self.text.truncate(
                    self.text
                        .trim_end()
                        .rfind([' ', '/'])
                        .map_or(0, |at| at + 1),
                ),
                (KeyCode::Char(c), None) => self.text.push(c),
                _ => return false,
            },
            _ => return false,
        }
        true
    }

    /// Draws the label and the text, with the cursor after it. Text that is too long shows its end.
    pub fn draw(&self, frame: &mut Frame, area: Rect, label: &str) {
        let line = Line::from_iter([
            label.bold(),
            Span::raw(crate::text::one_line(&self.text)),
            Span::raw(" "),
        ]);
        let width = u16::try_from(line.width()).or_log().unwrap_or(u16::MAX);
        frame.render_widget(
            if width > area.width {
                line.right_aligned()
            } else {
                line
            },
            area,
        );
        frame.set_cursor_position((area.x + width.min(area.width).saturating_sub(1), area.y));
    }
}
