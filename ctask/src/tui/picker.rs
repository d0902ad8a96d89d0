//! Lets the user choose from a list by typing some letters of a choice.

use std::time::Duration;

use anyhow::Result;
use frizbee::Matcher;
use ratatui::Frame;
use ratatui::crossterm::event::{Event, KeyCode};
use ratatui::layout::{Constraint, Layout};
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::{Cursor, Field, POINTER, Screen, fit};
use crate::text;

const PAGE: isize = 10;

struct Picker<'a> {
    label: String,
    choices: &'a [[String; 2]],
    typed: Field,
    /// The indices of the `choices` that match, with the best match first.
    matches: Vec<usize>,
    cursor: Cursor,
}

/// Asks the user to pick a choice, and returns its index, or `None` if the user cancels. Each
/// choice is a name and a remark, and both are searched.
pub fn pick(noun: &str, choices: &[[String; 2]]) -> Result<Option<usize>> {
    let searched: Vec<_> = choices
        .iter()
        .map(|choice| text::fold(&choice.join(" ")))
        .collect();
    let label = format!("{noun}> ");
    let matches = (0..choices.len()).collect();
    let mut picker = Picker {
        label,
        choices,
        typed: Field::default(),
        matches,
        cursor: Cursor::default(),
    };
    let mut screen = Screen::open()?;
    loop {
        screen.draw(|frame| picker.draw(frame))?;
        let Some(event) = screen.next_event(Duration::from_secs(3600))? else {
            continue;
        };
        if picker.typed.edit(&event) {
            picker.matches = rank(&picker.typed.text, &searched);
            picker.cursor = Cursor::default();
        } else if let Event::Key(key) = event {
            let rows = match (key.code, super::control(&key)) {
                (KeyCode::Esc, _) | (_, Some('c' | 'd')) => return Ok(None),
                (KeyCode::Enter, _) if let Some(&chosen) = picker.matches.get(picker.cursor.at) => {
                    return Ok(Some(chosen));
                }
                (KeyCode::PageUp, _) => -PAGE,
                (KeyCode::PageDown, _) => PAGE,
                _ => super::step(&key).unwrap_or(0),
            };
            picker.cursor.move_by(rows, picker.matches.len());
        }
    }
}

/// Returns the indices of the matching texts, best first. Each typed word's letters must appear in
/// order, and equal matches keep their original order.
fn rank(typed: &str, searched: &[String]) -> Vec<usize> {
    let words: Vec<_> = text::fold(typed)
        .split_whitespace()
        .map(frizbee::Pattern::from)
        .collect();
    let mut matcher = Matcher::from_patterns(&words, &frizbee::Config::default());
    matcher
        .match_list(searched)
        .iter()
        .map(|found| found.index as usize)
        .collect()
}

impl Picker<'_> {
    fn draw(&mut self, frame: &mut Frame) {
        let [top, status, list] = Layout::vertical([
            Constraint::Length(1),
            Constraint::Length(1),
            Constraint::Fill(1),
        ])
        .areas(frame.area());
        self.typed.draw(frame, top, &self.label);
        let counts = format!(
            "  {} of {}   ↑↓ move   enter choose   esc cancel",
            self.matches.len(),
            self.choices.len()
        );
        frame.render_widget(counts.dim(), status);

        let window = self.cursor.window(self.matches.len(), list.height.into());
        let name_of = |row: usize| {
            fit(
                &self.choices[self.matches[row]][0],
                usize::from(list.width) / 2,
            )
        };
        let column = window
            .clone()
            .map(|row| name_of(row).width())
            .max()
            .unwrap_or(0)
            + 2;
        let lines = window.map(|row| {
            let name = name_of(row);
            let is_selected = row == self.cursor.at;
            let gap = " ".repeat(column - name.width());
            let remark = fit(
                &self.choices[self.matches[row]][1],
                usize::from(list.width).saturating_sub(column + 2),
            );
            let (mark, name) = if is_selected {
                (POINTER, name.bold())
            } else {
                (" ", Span::raw(name))
            };
            Line::from_iter([mark.cyan(), " ".into(), name, gap.into(), remark.dim()])
        });
        frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), list);
    }
}
