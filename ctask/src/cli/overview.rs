//! Draws `ctask list` for a terminal.

use anstyle::Style;
use anyhow::Result;
use rayon::prelude::*;
use unicode_width::UnicodeWidthStr;

use crate::config::Config;
use crate::ops::overview::measure::{Change, Measure, measure_work};
use crate::ops::overview::row::{Row, State};
use crate::tui;
use crate::ui::{self, Table};

const HEADER: [&str; 7] = ["STATE", "TITLE", "REPO", "BRANCH", "AGENT", "CHANGE", "AGE"];
/// The columns that may be cut, each with its claim on the room.
const ELASTIC: [(usize, usize); 4] = [(1, 3), (2, 2), (3, 2), (4, 2)];
const GAP: usize = 2;
const NARROWEST: usize = 6;

type Cells = [(Style, String); 7];

pub fn print(config: &Config, rows: &[Row]) -> Result<()> {
    let describe = |row| cells_of(row, measure_work(config, row));
    let mut lines = vec![HEADER.map(|name| (ui::FAINT, name.into()))];
    lines.extend(rows.par_iter().map(describe).collect::<Vec<_>>());
    let widths = share_width(&lines, tui::width());
    let mut table = Table::default();
    for line in &lines {
        table.styled_row(
            line.iter()
                .zip(widths)
                .map(|((style, cell), width)| (*style, tui::fit(cell, width))),
        );
    }
    ui::print(table.render())?;
    if rows.iter().any(|row| row.state == State::Interrupted) {
        ui::status("to reopen what was interrupted, run: ctask resume --interrupted");
    }
    Ok(())
}

fn cells_of(row: &Row, measure: Measure) -> Cells {
    let (style, state) = row.state.label();
    let plain = Style::new();
    let change = measure
        .change
        .map(Change::describe)
        .unwrap_or_default()
        .join(" ");
    [
        (style, state.into()),
        (plain.bold(), crate::text::one_line(&row.title).into()),
        (plain, measure.repository),
        (ui::FAINT, measure.branch),
        (plain, measure.agent),
        (plain, change.trim().into()),
        (ui::FAINT, row.age()),
    ]
}

/// Narrows whichever column most exceeds its claim, until the lines fit.
fn share_width(lines: &[Cells], room: usize) -> [usize; 7] {
    let widest = |column: usize| {
        lines
            .iter()
            .map(|line| line[column].1.width().min(room))
            .max()
            .unwrap_or(0)
    };
    let mut widths = std::array::from_fn(widest);
    while widths.iter().sum::<usize>() + GAP * (HEADER.len() - 1) > room {
        let cuttable = ELASTIC
            .iter()
            .filter(|(column, _)| widths[*column] > NARROWEST);
        let Some((column, _)) = cuttable.max_by_key(|(column, claim)| widths[*column] * 6 / claim)
        else {
            break;
        };
        widths[*column] -= 1;
    }
    widths
}
