//! Draws the list, in which each row takes three lines.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Paragraph, Wrap};
use unicode_width::UnicodeWidthStr;

use crate::dashboard::model::Model;
use crate::ops::overview::measure::{Change, Measure};
use crate::ops::overview::row::{Row, View};

use crate::tui::{self, POINTER, fit};

/// The width in columns of most state labels.
const STATE_WIDTH: usize = 10;

pub fn draw(frame: &mut Frame, area: Rect, model: &mut Model) {
    let filter = if model.filter.text.is_empty() {
        String::new()
    } else {
        format!(" / {} ", fit(&model.filter.text, 20))
    };
    let place = if model.shown.is_empty() {
        String::new()
    } else {
        format!(" {} of {} ", model.cursor.at + 1, model.shown.len())
    };
    let block = super::frame_block()
        .title(filter.not_dim().bold())
        .title_bottom(Line::from(place).right_aligned());
    let inner = block.inner(area);
    frame.render_widget(block, area);

    model.in_view = model
        .cursor
        .window(model.shown.len(), usize::from(inner.height / 3));
    if model.shown.is_empty() {
        return frame.render_widget(
            Paragraph::new(why_empty(model))
                .dim()
                .wrap(Wrap { trim: true }),
            inner,
        );
    }
    let lines = model
        .in_view
        .clone()
        .zip(model.rows_in_view())
        .flat_map(|(index, row)| {
            let measure = model.measures.get(&row.key).cloned().unwrap_or_default();
            row_lines(row, &measure, index == model.cursor.at, inner.width.into())
        });
    frame.render_widget(Paragraph::new(lines.collect::<Vec<_>>()), inner);
}

fn why_empty(model: &Model) -> &'static str {
    match model.view {
        _ if model.rows.is_none() => "",
        _ if !model.filter.text.is_empty() => "Nothing matches.",
        View::Workspaces => "There are no active workspaces. Press n to make one.",
        View::Runs => "There has been no run. `ctask run` starts one.",
        View::Schedules => "There are no schedules. `ctask schedule create` makes one.",
    }
}

fn row_lines(row: &Row, measure: &Measure, is_selected: bool, width: usize) -> [Line<'static>; 3] {
    let mark = || {
        if is_selected {
            POINTER.cyan()
        } else {
            " ".into()
        }
    };
    let age = row.age();
    let title = fit(&row.title, width.saturating_sub(age.len() + 3));
    let gap = " ".repeat(width.saturating_sub(title.width() + age.len() + 2));
    let title = if is_selected {
        title.bold()
    } else {
        title.into()
    };

    let (style, state) = row.state.label();
    let mut details = vec![
        mark(),
        Span::styled(format!(" {state:STATE_WIDTH$}"), tui::style(style)),
    ];
    let room = width.saturating_sub(STATE_WIDTH + 4);
    match (&row.permission, measure.change) {
        (Some(request), _) => details.push(format!(" {}", fit(&request.summary, room)).into()),
        (None, Some(change @ Change::Lines(..))) => {
            let [added, removed] = change.describe();
            details.extend([format!(" {added}").green(), format!(" {removed}").red()]);
        }
        (None, Some(change)) => details.push(format!(" {}", change.describe().concat()).dim()),
        (None, None) => details.push(format!(" {}", fit(&row.remark, room)).dim()),
    }
    let mut facts = vec![
        &measure.task,
        &measure.cost,
        &measure.repository,
        &measure.agent,
    ];
    facts.retain(|fact| !fact.is_empty());
    let facts = Vec::from_iter(facts.into_iter().cloned()).join(" · ");
    [
        Line::from(vec![mark(), title, gap.into(), age.dim()]),
        Line::from(details),
        Line::from(vec![
            mark(),
            format!("   {}", fit(&facts, width.saturating_sub(5))).dim(),
        ]),
    ]
}
