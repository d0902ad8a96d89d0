//! The `ctask schedule list`, `show` and `history` commands.

use anstyle::Style;
use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::names;
use crate::cli::App;
use crate::cli::json::schedule::{ScheduleJson, ScheduledRunJson};
use crate::event;
use crate::remote::{Host, known};
use crate::schedule::{Run, Status, Store, tick};
use crate::text;
use crate::ui::schedule::{details, runs_table, schedule_names, style_of};
use crate::ui::{self, Table};

#[derive(clap::Args)]
pub struct ListArgs {
    /// Include the hosts that `ctask remote` has
    #[arg(long)]
    all_hosts: bool,
}

#[derive(clap::Args)]
pub struct HistoryArgs {
    /// Only this schedule's
    #[arg(value_name = "ID", add = names())]
    name: Option<String>,
    /// Show at most this many; 0 shows all
    #[arg(long, short = 'n', default_value_t = 50)]
    limit: usize,
}

#[derive(Serialize)]
struct ListedJson<T> {
    #[serde(flatten)]
    schedule: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<String>,
}

#[derive(Serialize)]
struct HistoryJson<'a> {
    #[serde(flatten)]
    run: ScheduledRunJson,
    schedule: &'a str,
}

/// Marks runs whose supervisor has died as interrupted. A failure is only a warning, so that
/// schedules can still be viewed when the store cannot be written.
fn settle(store: &Store) {
    tick::settle_orphans(store)
        .map(drop)
        .unwrap_or_else(ui::warn);
}

/// The fields of a schedule that the list shows. Other hosts send their schedules as JSON, so local
/// schedules are converted through JSON too.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Line {
    host: Option<String>,
    error: Option<String>,
    id: String,
    name: String,
    when: String,
    paused: bool,
    next_run_at: Option<DateTime<Utc>>,
    last_run: Option<LastRun>,
}

#[derive(Deserialize)]
struct LastRun {
    id: String,
    status: Status,
}

pub fn list(app: &App, args: &ListArgs) -> Result<()> {
    let mut views = Vec::new();
    if let Some(store) = Store::existing(&app.config.dirs)? {
        settle(&store);
        for schedule in store.schedules()? {
            let schedule = ScheduleJson::new(&store, &schedule)?;
            let host = args.all_hosts.then(|| "local".into());
            views.push(serde_json::to_value(ListedJson { schedule, host })?);
        }
    }
    if args.all_hosts {
        views.extend(remote_views(&known::list(&app.config.dirs)?)?);
    }
    if app.json {
        return ui::print_json(&views);
    } else if views.is_empty() {
        ui::status("No schedules found.");
        return Ok(());
    }
    let mut table = Table::default();
    let plain = Style::new();
    let headings = args
        .all_hosts
        .then_some("Host")
        .into_iter()
        .chain(["Id", "Name", "When", "Next", "Latest"]);
    table.styled_row(headings.map(|heading| (plain.bold(), heading)));
    let (troubled, lines): (Vec<_>, Vec<_>) = views
        .iter()
        .map(Line::deserialize)
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .partition(|line| line.error.is_some());
    for line in lines {
        let next = if line.paused {
            "paused".into()
        } else {
            line.next_run_at.map_or("—".into(), text::local_time)
        };
        let latest = line.last_run.map(|run| {
            (
                style_of(run.status),
                format!("{} {}", run.id, run.status.name()),
            )
        });
        let cells = line
            .host
            .into_iter()
            .chain([line.id, line.name, line.when, next])
            .map(|cell| (plain, cell));
        table.styled_row(cells.chain([latest.unwrap_or((ui::FAINT, "—".into()))]));
    }
    let troubles = troubled
        .into_iter()
        .filter_map(|line| line.error)
        .map(|error| ui::paint(ui::BAD, &text::one_line(&error)) + "\n");
    ui::print(table.render() + &troubles.collect::<String>())
}

/// Asks each host for its schedules. A host that gives no usable answer gets one entry with an
/// error.
fn remote_views(hosts: &[Host]) -> Result<Vec<Value>> {
    let surveys = event::with_progress("asking the hosts", || {
        Host::survey(hosts, &["schedule", "list", "--json"])
    });
    let mut views = Vec::new();
    for mut survey in surveys {
        match serde_json::from_str::<Vec<serde_json::Map<String, Value>>>(&survey.output) {
            Ok(listed) => {
                for schedule in listed {
                    let host = Some(survey.host.to_string());
                    views.push(serde_json::to_value(ListedJson { schedule, host })?);
                }
            }
            Err(error) => {
                survey.error.get_or_insert_with(|| {
                    format!("cannot read the answer of {}: {error}", survey.host)
                });
                views.push(serde_json::to_value(survey)?);
            }
        }
    }
    Ok(views)
}

pub fn one(app: &App, store: &Store, name: &str) -> Result<()> {
    settle(store);
    let schedule = store.find_even_if_deleted(name)?;
    if app.json {
        return ui::print_json(&ScheduleJson::new(store, &schedule)?);
    }
    ui::print(details(&schedule).render())
}

pub fn history(app: &App, store: &Store, args: &HistoryArgs) -> Result<()> {
    settle(store);
    let id = args
        .name
        .as_ref()
        .map(|name| store.find_even_if_deleted(name))
        .transpose()?
        .map(|schedule| schedule.id);
    let mut runs = store.history(
        id.as_deref(),
        if args.limit == 0 {
            usize::MAX
        } else {
            args.limit
        },
    )?;
    // Add older failures that the user has not seen, so that a busy schedule's successes cannot
    // hide them.
    let oldest = runs.last().map(|run| run.queued_at);
    let is_missed = |run: &Run| {
        id.as_ref().is_none_or(|id| *id == run.schedule_id) && Some(run.queued_at) < oldest
    };
    if !app.json {
        runs.extend(store.unseen_failures()?.into_iter().filter(is_missed));
    }
    print_runs(app, store, &runs)?;
    store.mark_seen(&runs).unwrap_or_else(ui::warn);
    Ok(())
}

pub fn print_runs(app: &App, store: &Store, runs: &[Run]) -> Result<()> {
    let names = schedule_names(store, runs)?;
    if app.json {
        let named = |run: &Run| HistoryJson {
            run: ScheduledRunJson::new(run),
            schedule: &names[&run.schedule_id],
        };
        return ui::print_json(&runs.iter().map(named).collect::<Vec<_>>());
    } else if runs.is_empty() {
        ui::status("No runs found.");
        return Ok(());
    }
    ui::print(runs_table(runs, &names).render())
}
