//! Draws the pane beside the list.

use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::text::Line;
use ratatui::widgets::{Padding, Paragraph};

use crate::dashboard::model::Model;
use crate::dashboard::pane::{Flow, Pane};
use crate::tui;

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
