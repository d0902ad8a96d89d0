//! Handles key presses. No handler waits for anything.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent};

use super::action::{Action, Refusal};
use super::model::{Mode, Model};
use super::pane::Flow;
use super::row::{Row, View};
use crate::git::Checkout;
use crate::logging::OrLog;
use crate::tui::{self, Field};
use crate::{text, ui};

pub const HELP: [(&str, &str); 17] = [
    ("↑ ↓  j k", "select"),
    ("g G", "select the first, or the last"),
    ("← →  h l  tab", "change the pane"),
    ("pgup pgdn  K J", "scroll the pane by a page, or a line"),
    ("z", "give the pane the whole width"),
    ("1 2 3", "workspaces, runs, schedules"),
    ("/", "filter by title and notes; esc clears it"),
    ("enter", "enter; detach from tmux (ctrl-b d) to come back"),
    ("n", "create a workspace, and enter it"),
    ("o", "open a shell there"),
    ("s", "stop the session or run"),
    ("m", "merge the work"),
    ("a", "archive or restore; pause or resume a schedule"),
    ("A", "show archived workspaces too"),
    ("r", "refresh"),
    ("?", "this list"),
    ("q  ctrl-c", "quit, leaving the agents running"),
];

pub enum Outcome {
    Stay,
    /// The model is out of date and must be loaded again.
    Refresh,
    Do(Action),
    Quit,
}

pub fn handle(model: &mut Model, event: &Event) -> Outcome {
    match &mut model.mode {
        Mode::Filtering if model.filter.edit(event) => {
            model.apply_filter();
            model.cursor.at = 0;
        }
        Mode::Naming(field) | Mode::Placing(_, field) if event.is_paste() => {
            field.edit(event);
        }
        _ if let Event::Key(key) = event => return press(model, key),
        _ => {}
    }
    Outcome::Stay
}

fn press(model: &mut Model, key: &KeyEvent) -> Outcome {
    model.message = None;
    let is_cancel = key.code == KeyCode::Esc || tui::control(key) == Some('c');
    match (std::mem::take(&mut model.mode), key.code) {
        (Mode::Browsing, _) => return browse(model, key),
        (Mode::Confirming(_, action), KeyCode::Char('y' | 'Y')) => return begin(model, action),
        (Mode::Filtering, _) if is_cancel => clear_filter(model),
        (Mode::Help | Mode::Confirming(..), _) | (Mode::Filtering, KeyCode::Enter) => {}
        _ if is_cancel => {}
        (Mode::Naming(title), KeyCode::Enter) => {
            let here = std::env::current_dir()
                .or_log()
                .and_then(|dir| Checkout::containing(&dir));
            let text = here
                .map(|checkout| text::short_path(&checkout.root))
                .unwrap_or_default();
            model.mode = Mode::Placing(title.text, Field { text });
        }
        (Mode::Placing(title, repository), KeyCode::Enter) => {
            model.set_view(View::Workspaces);
            return Outcome::Do(Action::create(&title, repository.text.trim()));
        }
        (mut mode, _) => {
            match &mut mode {
                Mode::Naming(field) | Mode::Placing(_, field) => {
                    field.edit(&Event::Key(*key));
                }
                _ => model
                    .cursor
                    .move_by(tui::step(key).unwrap_or(0), model.shown.len()),
            }
            model.mode = mode;
        }
    }
    Outcome::Stay
}

fn browse(model: &mut Model, key: &KeyEvent) -> Outcome {
    use KeyCode::Char;
    let length = model.shown.len();
    let page = model.pane_size.height.max(2) as isize - 1;
    match key.code {
        _ if let Some(rows) = tui::step(key) => model.cursor.move_by(rows, length),
        _ if let Some(letter) = tui::control(key) => {
            return if letter == 'c' {
                Outcome::Quit
            } else {
                Outcome::Stay
            };
        }
        Char('k') => model.cursor.move_by(-1, length),
        Char('j') => model.cursor.move_by(1, length),
        Char('g') | KeyCode::Home => model.cursor.move_by(isize::MIN, length),
        Char('G') | KeyCode::End => model.cursor.move_by(isize::MAX, length),
        Char('h') | KeyCode::Left | KeyCode::BackTab => model.turn_pane(-1),
        Char('l') | KeyCode::Right | KeyCode::Tab => model.turn_pane(1),
        Char('K') => scroll(model, -1),
        Char('J') => scroll(model, 1),
        KeyCode::PageUp => scroll(model, -page),
        KeyCode::PageDown => scroll(model, page),
        Char('z') => model.is_zoomed = !model.is_zoomed,
        Char(digit @ '1'..='3') => {
            model.set_view(View::ALL[digit as usize - '1' as usize]);
            return Outcome::Refresh;
        }
        Char('/') => (model.mode, model.is_zoomed) = (Mode::Filtering, false),
        KeyCode::Esc => clear_filter(model),
        Char('A') => {
            model.shows_archived = !model.shows_archived;
            model.apply_filter();
        }
        Char('n') => model.mode = Mode::Naming(Field::default()),
        KeyCode::Enter => return act(model, Action::enter, None),
        Char('o') => return act(model, Action::open_shell, None),
        Char('a') => return act(model, Action::toggle_active, None),
        Char('s') => return act(model, Action::stop, Some("Stop")),
        Char('m') => return act(model, Action::merge, Some("Merge")),
        Char('r') => return Outcome::Refresh,
        Char('?') => model.mode = Mode::Help,
        Char('q') => return Outcome::Quit,
        _ => {}
    }
    Outcome::Stay
}

fn clear_filter(model: &mut Model) {
    model.filter.text.clear();
    model.apply_filter();
}

fn scroll(model: &mut Model, down: isize) {
    let is_tail = model
        .content
        .as_ref()
        .is_some_and(|content| content.flow == Flow::Tail);
    model.scroll = model
        .scroll
        .saturating_add_signed(if is_tail { -down } else { down });
}

/// Begins an action on the selected row. If a `verb` is given, the user is asked to confirm first.
fn act(
    model: &mut Model,
    action_for: fn(&Row) -> Result<Action, Refusal>,
    verb: Option<&str>,
) -> Outcome {
    let Some(row) = model.selected() else {
        return Outcome::Stay;
    };
    match (action_for(row), verb) {
        (Ok(action), None) => return begin(model, action),
        (Ok(action), Some(verb)) => {
            model.mode = Mode::Confirming(
                format!("{verb} \"{}\"? [y/N]", tui::fit(&row.title, 50)),
                action,
            )
        }
        (Err(why), _) => model.message = Some((ui::NOTICE, why.into())),
    }
    Outcome::Stay
}

fn begin(model: &mut Model, action: Action) -> Outcome {
    model.message = (!action.needs_terminal()).then(|| (ui::FAINT, "just a moment…".into()));
    Outcome::Do(action)
}
