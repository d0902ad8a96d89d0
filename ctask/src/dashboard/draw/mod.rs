//! Draws the whole screen: a line of views, the list beside the pane, and a line for key hints,
//! questions and messages.

mod list;
mod pane;

use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Padding, Paragraph};

use super::keys::HELP;
use super::model::{Mode, Model};
use crate::ops::overview::row::{State, View};
use crate::{text, tui, ui};

pub fn draw(frame: &mut Frame, model: &mut Model) {
    let [top, body, bottom] = Layout::vertical([
        Constraint::Length(1),
        Constraint::Fill(1),
        Constraint::Length(1),
    ])
    .areas(frame.area());
    let list_width = match body.width {
        _ if model.is_zoomed => 0,
        // The screen is too narrow for both the list and the pane, so the list takes all of it.
        width @ ..60 => width,
        width => (width / 3).clamp(36, 52),
    };
    let [left, right] =
        Layout::horizontal([Constraint::Length(list_width), Constraint::Fill(1)]).areas(body);
    header(frame, top, model);
    list::draw(frame, left, model);
    pane::draw(frame, right, model);
    footer(frame, bottom, model);
    if let Mode::Help = model.mode {
        help(frame, body);
    }
}

fn frame_block<'a>() -> Block<'a> {
    Block::bordered()
        .border_type(BorderType::Rounded)
        .border_style(Style::new().dim())
}

/// Returns the label of a tab. The chosen tab is bracketed as well as highlighted, for terminals
/// that show neither colour nor bold text.
fn tab(name: &str, is_chosen: bool) -> Span<'static> {
    if is_chosen {
        format!("[{name}]").not_dim().bold().cyan()
    } else {
        format!(" {name} ").not_dim()
    }
}

fn header(frame: &mut Frame, area: Rect, model: &Model) {
    let views = (1..)
        .zip(View::ALL)
        .map(|(key, view)| tab(&format!("{key} {}", view.name()), view == model.view));
    let views = Line::from_iter([" ctask  ".bold()].into_iter().chain(views));
    let tally = |counts: fn(State) -> bool, words: [&str; 2], like: State| {
        let number = model.rows().filter(|row| counts(row.state)).count();
        let words = words[usize::from(number > 1)];
        (number > 0)
            .then(|| Span::styled(format!(" {number} {words} "), tui::style(like.label().0)))
    };
    let tallies = [
        tally(State::needs_you, ["needs you", "need you"], State::Waiting),
        tally(State::is_busy, ["busy"; 2], State::Working),
    ];
    frame.render_widget(
        Line::from_iter(tallies.into_iter().flatten()).right_aligned(),
        area,
    );
    frame.render_widget(views, area);
}

fn footer(frame: &mut Frame, area: Rect, model: &Model) {
    let news = model
        .message
        .clone()
        .or_else(|| Some((ui::NOTICE, model.trouble.clone()?)));
    let line = match (&model.mode, news) {
        (Mode::Filtering, _) => return model.filter.draw(frame, area, " / "),
        (Mode::Typing(entry, field), _) => return field.draw(frame, area, entry.label()),
        (Mode::Confirming(question, _), _) => return confirm(frame, area, question),
        (Mode::Leaving, _) => {
            return confirm(
                frame,
                area,
                "Quit, and lose the comments that you have not sent",
            );
        }
        (_, Some((style, news))) => {
            Line::styled(format!(" {}", text::one_line(&news)), tui::style(style))
        }
        (_, None) => Line::from_iter(
            hints(model)
                .iter()
                .flat_map(|(key, does)| [format!(" {key}").bold(), format!(" {does} ").dim()]),
        ),
    };
    frame.render_widget(line, area);
}

/// A long question grows upwards, since the user must see all of what they agree to.
fn confirm(frame: &mut Frame, footer: Rect, question: &str) {
    let question = format!(" {}? [y/N]", text::one_line(question));
    let lines = tui::wrap(&question, usize::from(footer.width).max(1));
    let above =
        u16::try_from(lines.len().saturating_sub(1)).map_or(footer.y, |more| more.min(footer.y));
    let area = Rect {
        y: footer.y - above,
        height: footer.height + above,
        ..footer
    };
    frame.render_widget(Clear, area);
    frame.render_widget(
        Paragraph::new(Vec::from_iter(lines.into_iter().map(Line::from))).bold(),
        area,
    );
}

fn hints(model: &Model) -> Vec<(&'static str, &'static str)> {
    if let Mode::Reviewing = model.mode {
        return vec![
            ("j k", "line"),
            ("[ ]", "file"),
            ("enter", "comment"),
            ("S", "send all"),
            ("esc", "back"),
        ];
    }
    let own: &[_] = match model.view {
        _ if model.selected().is_some_and(|row| row.permission.is_some()) => {
            &[("y", "approve"), ("d", "deny")]
        }
        View::Workspaces if !model.own_comments().is_empty() => {
            &[("c", "comment"), ("S", "send all")]
        }
        View::Workspaces if !model.diff().is_empty() => &[("c", "comment"), ("m", "merge")],
        View::Workspaces => &[("i", "reply"), ("n", "new"), ("s", "stop")],
        View::Runs => &[("s", "stop")],
        View::Schedules => &[("s", "stop"), ("a", "pause")],
    };
    [
        &[("?", "keys"), ("enter", "open")],
        own,
        &[("/", "filter"), ("tab", "pane"), ("q", "quit")],
    ]
    .concat()
}

fn help(frame: &mut Frame, area: Rect) {
    let lines =
        HELP.map(|(keys, does)| Line::from_iter([format!("{keys:16}").bold(), does.into()]));
    frame.render_widget(Clear, area);
    let block = frame_block()
        .title(" Keys ".not_dim().bold())
        .padding(Padding::horizontal(1));
    frame.render_widget(Paragraph::new(Vec::from(lines)).block(block), area);
}
