//! The `ctask report` command, which says what needs the user and what has landed.

use std::time::Duration;

use anstyle::Style;
use anyhow::Result;
use chrono::Utc;

use super::App;
use super::json::report::ReportJson;
use crate::ops::report::{Entry, Report};
use crate::ui::{self, Table};
use crate::{dates, text};

const REASON_LINES: usize = 12;

#[derive(clap::Args)]
pub struct ReportArgs {
    /// How far back to look, such as 12h or 7d
    #[arg(long, value_name = "DURATION", default_value = "1d", value_parser = dates::parse_duration)]
    since: Duration,
    /// Print Markdown
    #[arg(long, conflicts_with = "json")]
    markdown: bool,
}

pub fn run(app: &App, args: &ReportArgs) -> Result<()> {
    let report = Report::gather(&app.config, Utc::now() - args.since)?;
    if app.json {
        ui::print_json(&ReportJson::new(&report))
    } else if args.markdown {
        ui::print(markdown(&report))
    } else {
        ui::print(plain(&report))
    }
}

fn plain(report: &Report) -> String {
    let heading = |name: &str, entries: &[Entry]| {
        ui::paint(Style::new().bold(), &format!("{name} ({})", entries.len())) + "\n"
    };
    let mut sections = Vec::new();
    if report.needs_you.is_empty() {
        sections.push("Nothing needs you.\n".into());
    } else {
        let entries: Vec<_> = report.needs_you.iter().map(plain_need).collect();
        sections.push(heading("Needs you", &report.needs_you) + &entries.join("\n"));
    }
    for (name, entries) in [("Landed", &report.landed), ("Blocked", &report.blocked)] {
        let mut table = Table::default();
        for entry in entries {
            let style = if entry.caveats.is_empty() {
                Style::new()
            } else {
                ui::NOTICE
            };
            table.styled_row([
                (
                    Style::new(),
                    format!("  {}", text::shorten(&name_of(entry), 60)),
                ),
                (ui::FAINT, entry.place.clone()),
                (style, remark(entry)),
            ]);
        }
        sections.extend((!entries.is_empty()).then(|| heading(name, entries) + &table.render()));
    }
    sections.push(totals(report) + "\n");
    sections.join("\n")
}

fn plain_need(entry: &Entry) -> String {
    let mut shown = format!(
        "  {}: {}  {}\n",
        name_of(entry),
        ui::paint(ui::BAD, entry.result),
        ui::paint(ui::FAINT, &text::one_line(&whereabouts(entry)))
    );
    let mut add = |margin: &str, lines: &str| {
        for line in text::lines(lines).lines() {
            shown += format!("    {margin}{line}").trim_end();
            shown.push('\n');
        }
    };
    add("", &explanation(entry));
    add("│ ", entry.failing_lines.as_deref().unwrap_or_default());
    add("$ ", &entry.commands.join("\n"));
    shown
}

fn markdown(report: &Report) -> String {
    let mut document = String::from("# Report\n\n## Needs you\n\n");
    if report.needs_you.is_empty() {
        document += "Nothing.\n\n";
    }
    for entry in &report.needs_you {
        document += &format!(
            "### {}: {}\n\n{}\n\n",
            escaped(&name_of(entry)),
            entry.result,
            escaped(&whereabouts(entry))
        );
        let explanation = explanation(entry);
        let quoted: Vec<_> = explanation
            .lines()
            .map(|line| format!("> {}\n", escaped(line.trim())))
            .collect();
        document.extend((!quoted.is_empty()).then(|| quoted.concat() + "\n"));
        document.extend(
            entry
                .failing_lines
                .as_ref()
                .map(|lines| fenced("text", lines)),
        );
        document += &fenced("sh", &entry.commands.join("\n"));
    }
    for (name, entries) in [("Landed", &report.landed), ("Blocked", &report.blocked)] {
        let item = |entry: &Entry| {
            format!(
                "- **{}** in {}: {}\n",
                escaped(&name_of(entry)),
                escaped(&entry.place),
                escaped(&remark(entry))
            )
        };
        let items: String = entries.iter().map(item).collect();
        document.extend((!items.is_empty()).then(|| format!("## {name}\n\n{items}\n")));
    }
    document + &format!("## Totals\n\n{}\n", totals(report))
}

fn escaped(line: &str) -> String {
    let mut escaped = String::new();
    for (index, c) in text::one_line(line).chars().enumerate() {
        if "\\`*_[]<>#|~&".contains(c) || index == 0 && "-+=".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

fn fenced(language: &str, lines: &str) -> String {
    let longest_run = lines.split(|c| c != '`').map(str::len).max();
    let fence = "`".repeat(longest_run.unwrap_or_default().max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}\n\n", text::lines(lines))
}

fn name_of(entry: &Entry) -> String {
    text::task_name(entry.id.as_ref(), &entry.title)
}

fn whereabouts(entry: &Entry) -> String {
    let branch = entry.branch.as_ref().map(|branch| format!(", on {branch}"));
    format!("in {}{}", entry.place, branch.unwrap_or_default())
}

/// Returns the question or the error, and then any caveats. A long question is at its text's end.
fn explanation(entry: &Entry) -> String {
    let reason: Vec<_> = entry
        .reason
        .iter()
        .flat_map(|reason| reason.lines())
        .collect();
    let cut = reason.len().saturating_sub(REASON_LINES);
    let lines = (cut > 0)
        .then_some("…")
        .into_iter()
        .chain(reason[cut..].iter().copied());
    let caveats = entry.caveats.iter().map(|caveat| format!("It {caveat}."));
    lines
        .map(String::from)
        .chain(caveats)
        .chain(
            entry
                .ran_on
                .iter()
                .map(|place| format!("It ran on {place}.")),
        )
        .collect::<Vec<_>>()
        .join("\n")
}

/// Says in one line what became of an entry that needs nothing.
fn remark(entry: &Entry) -> String {
    let outcome = match &entry.reason {
        Some(reason) => reason.clone(),
        None if entry.commits.is_empty() => entry.result.into(),
        None => text::first_few(&entry.commits, 2),
    };
    let place = Vec::from_iter(entry.ran_on.iter().map(|place| format!("ran on {place}")));
    [&[outcome], &entry.caveats[..], &place].concat().join("; ")
}

fn totals(report: &Report) -> String {
    let totals = &report.totals;
    let mut parts = vec![
        format!("{} waiting for you", report.needs_you.len()),
        format!("{} landed", report.landed.len()),
        format!("{} blocked", report.blocked.len()),
        text::count(totals.attempts, "attempt"),
        text::count(totals.scheduled_runs, "scheduled run"),
        format!("{} of work", text::duration(totals.seconds)),
    ];
    parts.extend(totals.cost.describe());
    format!(
        "Since {}: {}",
        text::local_time(report.since),
        parts.join(", ")
    )
}
