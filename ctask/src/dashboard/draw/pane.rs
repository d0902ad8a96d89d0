//! Draws the pane beside the list.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Padding, Paragraph};

use crate::dashboard::model::{Entry, Mode, Model};
use crate::dashboard::pane::{Flow, Pane};
use crate::{text, tui};

pub fn draw(frame: &mut Frame, area: Rect, model: &mut Model) {
    let tabs = Pane::all_of(model.view)
        .iter()
        .map(|&pane| super::tab(&format!("{pane:?}"), pane == model.pane()));
    let name = model.selected().map(|row| {
        row.workspace()
            .map_or(&row.title, |workspace| &workspace.label)
    });
    let name = name.map(|name| {
        format!(
            " {} ",
            tui::fit(name, usize::from(area.width).saturating_sub(4))
        )
    });
    let block = super::frame_block()
        .title(Line::from_iter(tabs))
        .title_bottom(name.unwrap_or_default());
    let block = block.padding(Padding::left(1));
    let inner = block.inner(area);
    frame.render_widget(block, area);

    model.pane_size = inner.as_size();
    if !model.diff().is_empty() {
        return draw_diff(frame, inner, model);
    }
    let Some(content) = &model.content else {
        return;
    };
    let last_start = content.lines.len().saturating_sub(inner.height.into());
    model.scroll = model.scroll.min(last_start);
    let start = if content.flow == Flow::Tail {
        last_start - model.scroll
    } else {
        model.scroll
    };
    let lines = content.lines[start..].iter().take(inner.height.into());
    let paragraph = Paragraph::new(Vec::from_iter(lines.map(|(style, line)| {
        Line::styled(tui::fit(line, inner.width.into()), tui::style(*style))
    })));
    frame.render_widget(paragraph, inner);
}

fn draw_diff(frame: &mut Frame, area: Rect, model: &mut Model) {
    let height = usize::from(area.height);
    let is_reviewing = matches!(
        model.mode,
        Mode::Reviewing | Mode::Typing(Entry::Comment(..), _)
    );
    let last = model.diff().len() - 1;
    model.scroll = model.scroll.min(last);
    model.diff_cursor = model.diff_cursor.min(last);
    if is_reviewing {
        // Each comment takes a line too.
        let room = height
            .saturating_sub(model.own_comments().len() + 1)
            .max(height / 2);
        model.scroll = model
            .scroll
            .clamp(model.diff_cursor.saturating_sub(room), model.diff_cursor);
    }
    let mut lines = Vec::new();
    for (at, line) in model
        .diff()
        .iter()
        .enumerate()
        .skip(model.scroll)
        .take(height)
    {
        let mark = if is_reviewing && at == model.diff_cursor {
            tui::POINTER.cyan()
        } else {
            " ".into()
        };
        let spans = line
            .spans
            .iter()
            .map(|(style, piece)| Span::styled(piece, tui::style(*style)));
        lines.push(Line::from_iter([mark].into_iter().chain(spans)));
        let comments = model
            .own_comments()
            .iter()
            .filter(|comment| line.place.as_ref() == Some(&comment.place));
        lines.extend(comments.map(|comment| {
            Line::from(format!("      └ {}", text::one_line(&comment.text)))
                .yellow()
                .bold()
        }));
    }
    frame.render_widget(Paragraph::new(lines), area);
}
