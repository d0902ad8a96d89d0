//! The `ctask cost` command, which adds up tokens and dollars.

use anstyle::Style;
use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::App;
use crate::index::{Grouping, Sum};
use crate::ops::recall::cost;
use crate::ui::{self, Table};
use crate::usage::PRICES_DATE;
use crate::{dates, text};

const BAR_CELLS: f64 = 20.0;
const KEY_CHARS: usize = 60;

#[derive(clap::Args)]
pub struct Args {
    /// How far back to look, such as 12h, 7d or 2027-01-01 [default: all time]
    #[arg(long, value_name = "WHEN", value_parser = dates::parse_since)]
    since: Option<DateTime<Utc>>,
    /// What each row stands for
    #[arg(long, default_value = "day", ignore_case = true)]
    by: Grouping,
}

#[derive(Serialize)]
struct RowJson<'a> {
    key: Option<&'a str>,
    input_tokens: u64,
    output_tokens: u64,
    cache_read_tokens: u64,
    cache_write_tokens: u64,
    cost_usd: Option<f64>,
    is_estimate: bool,
    unpriced_tokens: u64,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let since = args.since.unwrap_or_default().timestamp_millis();
    let rows = cost::spending(&app.config, since, args.by)?;
    if app.json {
        return ui::print_json(&Vec::from_iter(rows.iter().map(as_json)));
    }
    if rows.is_empty() {
        ui::status(
            "Nothing has been spent. To add what the agents did on their own, run: ctask session import",
        );
        return Ok(());
    }
    let total = rows
        .iter()
        .fold(Sum::default(), |total, (_, sum)| total.plus(*sum));
    ui::print(table(args.by, &rows, total))?;
    if total.cost.is_estimate {
        ui::status(format_args!(
            "~ marks an estimate: list prices of {PRICES_DATE}, your own prices, or a subscription"
        ));
    }
    if total.cost.has_unpriced {
        let tokens = text::brief_number(total.unpriced_tokens);
        ui::status(format_args!(
            "{tokens} tokens are unpriced; `--by model` shows whose, and [prices] in config.toml can price them"
        ));
    }
    Ok(())
}

fn as_json((key, sum): &(Option<String>, Sum)) -> RowJson<'_> {
    RowJson {
        key: key.as_deref(),
        input_tokens: sum.tokens.input,
        output_tokens: sum.tokens.output,
        cache_read_tokens: sum.tokens.cache_read,
        cache_write_tokens: sum.tokens.cache_write,
        cost_usd: sum.cost.cost_usd,
        is_estimate: sum.cost.is_estimate,
        unpriced_tokens: sum.unpriced_tokens,
    }
}

fn table(by: Grouping, rows: &[(Option<String>, Sum)], total: Sum) -> String {
    let bold = |cell: String| (Style::new().bold(), cell);
    let dollars = |sum: &Sum| sum.cost.cost_usd.unwrap_or_default();
    let most = rows
        .iter()
        .map(|(_, sum)| dollars(sum))
        .fold(f64::MIN_POSITIVE, f64::max);
    let mut table = Table::default();
    table.align_right(1..6);
    let headings = [
        by.into(),
        "Input",
        "Output",
        "Cache read",
        "Cache write",
        "Cost",
    ];
    table.styled_row(headings.map(String::from).map(bold));
    for (key, sum) in rows {
        let plain = cells(key.as_deref().unwrap_or("(none)"), sum).map(|cell| (Style::new(), cell));
        let bar = "█".repeat((dollars(sum) / most * BAR_CELLS).ceil() as usize);
        table.styled_row(plain.into_iter().chain([(ui::FAINT, bar)]));
    }
    table.styled_row(cells("Total", &total).map(bold));
    table.render()
}

fn cells(key: &str, Sum { tokens, cost, .. }: &Sum) -> [String; 6] {
    [
        text::shorten(key, KEY_CHARS).into(),
        text::brief_number(tokens.input),
        text::brief_number(tokens.output),
        text::brief_number(tokens.cache_read),
        text::brief_number(tokens.cache_write),
        cost.describe().unwrap_or_default(),
    ]
}
