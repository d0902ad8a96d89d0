//! `schedule list`, `show` and `history`.

use std::collections::HashMap;

use anstyle::Style;
use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::{Value, json};

use super::names;
use crate::cli::App;
use crate::remote::{Host, known};
use crate::schedule::{Run, Schedule, Status, Store, Work, tick};
use crate::text;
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

pub fn schedule_view(store: &Store, schedule: &Schedule) -> Result<Value> {
    let mut view = json!(schedule);
    if let Some(fields) = view.as_object_mut() {
        // A setting such as notify_command can hold a token.
        fields.shift_remove("environment");
    }
    view["env_file"] = json!(schedule.environment.env_file);
    view["when"] = schedule.describe_timing().into();
    view["next_run_at"] = json!(schedule.next_run_at.filter(|_| !schedule.paused && schedule.deleted_at.is_none()));
    view["last_run"] = store.history(Some(&schedule.id), 1)?.first().map(run_view).into();
    Ok(view)
}

pub fn run_view(run: &Run) -> Value {
    let mut view = json!(run);
    if let Some(fields) = view.as_object_mut() {
        fields.retain(|key, _| !["supervisor", "within", "tmux"].contains(&key.as_str()));
    }
    view["branch"] = json!(run.worktree.as_ref().map(|worktree| &worktree.branch));
    view["worktree"] = json!(run.worktree.as_ref().map(|worktree| worktree.path.to_string_lossy()));
    view["pid"] = json!(run.supervisor.as_ref().map(|supervisor| supervisor.pid));
    view
}

/// Looking must work where writing does not.
fn settle(app: &App, store: &Store) {
    tick::settle_orphans(&app.config, store).map(drop).unwrap_or_else(ui::warn);
}

fn style_of(status: Status) -> Style {
    match status {
        Status::Succeeded => ui::GOOD,
        Status::Failed | Status::Interrupted => ui::BAD,
        Status::Queued | Status::Waiting | Status::Running => ui::NOTICE,
        Status::Skipped => ui::FAINT,
    }
}

/// The part of a view that the list shows. Another host's come as JSON, so this host's go the same way.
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
        settle(app, &store);
        views = store.schedules()?.iter().map(|schedule| schedule_view(&store, schedule)).collect::<Result<_>>()?;
    }
    if args.all_hosts {
        views.iter_mut().for_each(|view| view["host"] = "local".into());
        views.extend(remote_views(&known::list(&app.config.dirs)?));
    }
    if app.json {
        return ui::print_json(&views);
    } else if views.is_empty() {
        ui::status("No schedules found.");
        return Ok(());
    }
    let (mut table, plain) = (Table::default(), Style::new());
    let headings = args.all_hosts.then_some("Host").into_iter().chain(["Id", "Name", "When", "Next", "Latest"]);
    table.styled_row(headings.map(|heading| (plain.bold(), heading)));
    let (troubled, lines): (Vec<_>, Vec<_>) = views
        .iter()
        .map(Line::deserialize)
        .collect::<Result<Vec<_>, _>>()?
        .into_iter()
        .partition(|line| line.error.is_some());
    for line in lines {
        let next = if line.paused { "paused".into() } else { line.next_run_at.map_or("—".into(), text::local_time) };
        let latest = line.last_run.map(|run| (style_of(run.status), format!("{} {}", run.id, run.status.name())));
        let cells = line.host.into_iter().chain([line.id, line.name, line.when, next]).map(|cell| (plain, cell));
        table.styled_row(cells.chain([latest.unwrap_or((ui::FAINT, "—".into()))]));
    }
    let troubles = troubled
        .into_iter()
        .filter_map(|line| line.error)
        .map(|error| ui::paint(ui::BAD, &text::one_line(&error)) + "\n");
    ui::print(table.render() + &troubles.collect::<String>())
}

/// A host that cannot say gets one entry, with an error.
fn remote_views(hosts: &[Host]) -> Vec<Value> {
    let surveys = ui::with_progress("asking the hosts", || Host::survey(hosts, &["schedule", "list", "--json"]));
    let mut views = Vec::new();
    for mut survey in surveys {
        match serde_json::from_str::<Vec<serde_json::Map<_, _>>>(&survey.output) {
            Ok(listed) => views.extend(listed.into_iter().map(|mut view| {
                view.insert("host".into(), json!(survey.host));
                view.into()
            })),
            Err(error) => {
                survey.error.get_or_insert_with(|| format!("cannot read the answer of {}: {error}", survey.host));
                views.push(json!(survey));
            }
        }
    }
    views
}

pub fn one(app: &App, store: &Store, name: &str) -> Result<()> {
    settle(app, store);
    let schedule = store.find_even_if_deleted(name)?;
    if app.json {
        return ui::print_json(&schedule_view(store, &schedule)?);
    }
    let mut table = Table::default();
    table.row(["Schedule:", &format!("{} ({})", schedule.name, schedule.id)]);
    table.row(["When:", &schedule.describe_timing()]);
    let next = match schedule.next_run_at {
        _ if schedule.deleted_at.is_some() => "deleted".into(),
        _ if schedule.paused => "paused".into(),
        next => next.map_or("—".into(), text::local_time),
    };
    table.row(["Next:", &next]);
    table.row(["Where:", &text::short_path(&schedule.dir())]);
    match &schedule.work {
        Work::Command { command } => table.row(["Command:", command]),
        Work::Agent(work) => {
            table.row(["Prompt:", &work.prompt]);
            let (how, args) = (if work.tmux { "in tmux" } else { "headless" }, text::command_line(&work.agent_args));
            for agent in &work.agents {
                table.row([
                    "Agent:",
                    &format!("{} ({}, {how})", format!("{agent} {args}").trim_end(), work.mode.name()),
                ]);
            }
            work.verify.iter().for_each(|verify| table.row(["Verify:", verify]));
            work.allow.iter().for_each(|allowed| table.row(["Allow:", allowed]));
        }
    }
    let timeout = schedule.timeout_seconds.map_or("none".into(), |seconds| text::duration(seconds.ceil() as i64));
    let (at_once, retries) = (schedule.max_concurrency, schedule.retries);
    table.row(["Limits:", &format!("{at_once} at once, retries {retries}, timeout {timeout}")]);
    schedule.environment.variables.get("PATH").into_iter().for_each(|path| table.row(["PATH:", path]));
    schedule.environment.env_file.iter().for_each(|path| table.row(["Env file:", &text::short_path(path)]));
    ui::print(table.render())
}

pub fn history(app: &App, store: &Store, args: &HistoryArgs) -> Result<()> {
    settle(app, store);
    let id = args.name.as_ref().map(|name| store.find_even_if_deleted(name)).transpose()?.map(|schedule| schedule.id);
    let mut runs = store.history(id.as_deref(), if args.limit == 0 { usize::MAX } else { args.limit })?;
    // A failure is not lost behind a busy schedule's successes.
    let oldest = runs.last().map(|run| run.queued_at);
    let is_missed = |run: &Run| id.as_ref().is_none_or(|id| *id == run.schedule_id) && Some(run.queued_at) < oldest;
    if !app.json {
        runs.extend(store.unseen_failures()?.into_iter().filter(is_missed));
    }
    print_runs(app, store, &runs)?;
    store.mark_seen(&runs).unwrap_or_else(ui::warn);
    Ok(())
}

pub fn print_runs(app: &App, store: &Store, runs: &[Run]) -> Result<()> {
    let mut names = HashMap::new();
    for run in runs {
        if !names.contains_key(&run.schedule_id) {
            names.insert(&run.schedule_id, store.find_even_if_deleted(&run.schedule_id)?.name);
        }
    }
    if app.json {
        let named = |run: &Run| {
            let mut view = run_view(run);
            view["schedule"] = json!(names[&run.schedule_id]);
            view
        };
        return ui::print_json(&runs.iter().map(named).collect::<Vec<_>>());
    } else if runs.is_empty() {
        ui::status("No runs found.");
        return Ok(());
    }
    let (mut table, plain) = (Table::default(), Style::new());
    table.styled_row(
        ["Run", "Schedule", "Trigger", "Started", "Time", "Status", ""].map(|heading| (plain.bold(), heading)),
    );
    for run in runs {
        let said = run.reason.as_ref().or(run.report.as_ref()).and_then(|said| said.lines().next());
        let parts = [run.agent.as_deref(), run.worktree.as_ref().map(|worktree| &*worktree.branch), said];
        table.styled_row([
            (plain, run.id.to_string()),
            (plain, text::shorten(&names[&run.schedule_id], 30).into()),
            (plain, run.describe_trigger()),
            (plain, text::local_time(run.started_at.unwrap_or(run.queued_at))),
            (plain, run.seconds().map_or("—".into(), text::duration)),
            (style_of(run.status), run.status.name().into()),
            (plain, text::shorten(&parts.into_iter().flatten().collect::<Vec<_>>().join(": "), 160).into()),
        ]);
    }
    ui::print(table.render())
}
