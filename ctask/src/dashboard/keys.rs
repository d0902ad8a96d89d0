//! Handles key presses. No handler waits for anything.

use ratatui::crossterm::event::{Event, KeyCode, KeyEvent};

use super::action::{self, Action, Refusal};
use super::comments::Comment;
use super::model::{Entry, Mode, Model};
use super::pane::Flow;
use crate::git::Checkout;
use crate::logging::OrLog;
use crate::ops::overview::row::{Row, State, View};
use crate::tui::{self, Field};
use crate::{text, ui};

pub const HELP: [(&str, &str); 20] = [
    ("↑ ↓  j k  g G", "select; the first, or the last"),
    ("← →  h l  tab", "change the pane"),
    ("pgup pgdn  K J", "scroll the pane by a page, or a line"),
    ("z", "give the pane the whole width"),
    ("1 2 3", "workspaces, runs, schedules"),
    ("/", "search titles, notes and conversations"),
    ("enter", "enter the conversation; ctrl-b d comes back"),
    ("i", "send the agent a message"),
    ("y d", "approve or deny its request"),
    ("[ ]  c", "in a diff: change the file; comment on lines"),
    ("S", "send all the comments as one message"),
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
        Mode::Typing(_, field) if event.is_paste() => {
            field.edit(event);
        }
        _ if let Event::Key(key) = event => return press(model, key),
        _ => {}
    }
    Outcome::Stay
}

fn press(model: &mut Model, key: &KeyEvent) -> Outcome {
    model.message = None;
    note_seen(model);
    let is_cancel = key.code == KeyCode::Esc || tui::control(key) == Some('c');
    match (std::mem::take(&mut model.mode), key.code) {
        (Mode::Browsing, _) => return browse(model, key),
        (Mode::Confirming(_, action), KeyCode::Char('y' | 'Y')) => return begin(model, action),
        (Mode::Leaving, KeyCode::Char('y' | 'Y')) => return Outcome::Quit,
        (Mode::Filtering, _) if is_cancel => clear_filter(model),
        (Mode::Typing(Entry::Comment(..), _), _) if is_cancel => model.mode = Mode::Reviewing,
        (Mode::Help | Mode::Confirming(..) | Mode::Leaving, _)
        | (Mode::Filtering, KeyCode::Enter)
        | (Mode::Reviewing, KeyCode::Char('q')) => {}
        _ if is_cancel => {}
        (Mode::Reviewing, KeyCode::Char('S')) => return send_comments(model),
        (Mode::Reviewing, _) => model.review(key),
        (Mode::Typing(entry, field), KeyCode::Enter) => {
            return submit(model, entry, field.text.trim());
        }
        (Mode::Typing(entry, mut field), _) => {
            field.edit(&Event::Key(*key));
            model.mode = Mode::Typing(entry, field);
        }
        (Mode::Filtering, _) => {
            model
                .cursor
                .move_by(tui::step(key).unwrap_or(0), model.shown.len());
            model.mode = Mode::Filtering;
        }
    }
    Outcome::Stay
}

/// A dashboard may be left open all day, so only a key shows that somebody has looked at the row.
fn note_seen(model: &Model) {
    let row = model
        .selected()
        .filter(|row| row.state == State::Idle && model.content.is_some());
    if let Some(live) = row.and_then(|row| row.live.as_ref()) {
        live.note_seen();
    }
}

fn submit(model: &mut Model, entry: Entry, text: &str) -> Outcome {
    match entry {
        Entry::Title => {
            let here = std::env::current_dir()
                .or_log()
                .and_then(|dir| Checkout::containing(&dir));
            let repository = here
                .map(|checkout| text::short_path(&checkout.root))
                .unwrap_or_default();
            model.mode = Mode::Typing(Entry::Repository(text.into()), Field { text: repository });
        }
        Entry::Repository(title) => {
            model.set_view(View::Workspaces);
            return Outcome::Do(Action::create(&title, text));
        }
        Entry::Reply(_) if text.is_empty() => {}
        Entry::Reply(query) => {
            let action = Action::reply(&query, text);
            model.replies.insert(query, text.into());
            return begin(model, action);
        }
        Entry::CommitMessage(merge) => return begin(model, merge.committing(text)),
        Entry::Comment(key, place) => {
            let comments = model.comments.entry(key).or_default();
            comments.retain(|comment| comment.place != place);
            comments.extend((!text.is_empty()).then(|| Comment {
                place,
                text: text.into(),
            }));
            model.mode = Mode::Reviewing;
        }
    }
    Outcome::Stay
}

fn send_comments(model: &mut Model) -> Outcome {
    let Some(row) = model
        .selected()
        .filter(|_| !model.own_comments().is_empty())
    else {
        model.message = Some((
            ui::NOTICE,
            "there are no comments; press c in the diff".into(),
        ));
        return Outcome::Stay;
    };
    let action = Action::send_comments(&row.key, model.own_comments());
    begin(model, action)
}

fn quit(model: &mut Model) -> Outcome {
    if model.comments.values().all(Vec::is_empty) {
        return Outcome::Quit;
    }
    model.mode = Mode::Leaving;
    Outcome::Stay
}

/// Has the user type something about the selected row, starting from `text`.
fn ask(model: &mut Model, entry_for: impl Fn(&Row) -> Result<(Entry, String), Refusal>) {
    match model.selected().map(|row| entry_for(row)) {
        Some(Ok((entry, text))) => model.mode = Mode::Typing(entry, Field { text }),
        Some(Err(why)) => model.message = Some((ui::NOTICE, why.into())),
        None => {}
    }
}

fn browse(model: &mut Model, key: &KeyEvent) -> Outcome {
    use KeyCode::Char;
    let length = model.shown.len();
    let page = model.pane_size.height.max(2) as isize - 1;
    match key.code {
        _ if let Some(rows) = tui::step(key) => model.cursor.move_by(rows, length),
        _ if let Some(letter) = tui::control(key) => {
            return if letter == 'c' {
                quit(model)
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
        Char('n') => model.mode = Mode::Typing(Entry::Title, Field::default()),
        KeyCode::Enter => return act(model, Action::enter, None),
        Char('o') => return act(model, Action::open_shell, None),
        Char('a') => return act(model, Action::toggle_active, None),
        Char('s') => {
            return act(
                model,
                Action::stop,
                Some(|row| format!("Stop \"{}\"", tui::fit(&row.title, 50))),
            );
        }
        Char('m') => ask(model, |row| {
            Ok((Entry::CommitMessage(Action::merge(row)?), row.title.clone()))
        }),
        Char('i') => {
            let replies = model.replies.clone();
            ask(model, |row| {
                let query = action::addressee(row)?;
                let unsent = replies.get(&query).cloned().unwrap_or_default();
                Ok((Entry::Reply(query), unsent))
            })
        }
        Char('y') => {
            return act(
                model,
                |row| Action::answer(row, "--approve"),
                Some(|row| {
                    format!(
                        "Approve {}",
                        row.permission
                            .as_ref()
                            .map_or("", |request| &request.summary)
                    )
                }),
            );
        }
        Char('d') => return act(model, |row| Action::answer(row, "--deny"), None),
        Char('c') => model.begin_review(),
        Char('S') => return send_comments(model),
        Char('[') => model.turn_file(-1),
        Char(']') => model.turn_file(1),
        Char('r') => return Outcome::Refresh,
        Char('?') => model.mode = Mode::Help,
        Char('q') => return quit(model),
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

/// Begins an action on the selected row. If a `question` is given, the user is asked to confirm first.
fn act(
    model: &mut Model,
    action_for: fn(&Row) -> Result<Action, Refusal>,
    question: Option<fn(&Row) -> String>,
) -> Outcome {
    let Some(row) = model.selected() else {
        return Outcome::Stay;
    };
    match (action_for(row), question) {
        (Ok(action), None) => return begin(model, action),
        (Ok(action), Some(question)) => model.mode = Mode::Confirming(question(row), action),
        (Err(why), _) => model.message = Some((ui::NOTICE, why.into())),
    }
    Outcome::Stay
}

fn begin(model: &mut Model, action: Action) -> Outcome {
    model.message = (!action.needs_terminal()).then(|| (ui::FAINT, "just a moment…".into()));
    Outcome::Do(action)
}
