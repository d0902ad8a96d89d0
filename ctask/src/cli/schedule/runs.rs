//! The `ctask schedule run`, `trigger`, `logs`, `open` and `stop` commands.

use anyhow::Result;
use serde::Serialize;

use super::{Name, RunName};
use crate::cli::json::schedule::ScheduledRunJson;
use crate::cli::session_report::report;
use crate::cli::{App, text_or_stdin};
use crate::event;
use crate::schedule::{self, Event, PAYLOAD_LIMIT, Run, Status, Store, tick};
use crate::{exit, ops, session, ui};

#[derive(clap::Args)]
pub struct RunArgs {
    #[command(flatten)]
    schedule: Name,
    /// Print its output as it goes, and exit with its result
    #[arg(long, short)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct TriggerArgs {
    /// One of the schedule's triggers
    #[arg(long, value_name = "NAME")]
    trigger: String,
    /// The sender's id for this event; one that has come before starts nothing
    #[arg(long, value_name = "ID", allow_hyphen_values = true)]
    event_id: String,
    /// JSON, or - to read it from standard input; the run finds it in the file $CTASK_EVENT_FILE
    #[arg(long, value_name = "JSON", allow_hyphen_values = true)]
    pub payload: Option<String>,
    #[command(flatten)]
    run: RunArgs,
}

#[derive(clap::Args)]
pub struct LogsArgs {
    #[command(flatten)]
    run: RunName,
    /// Go on printing until the run ends
    #[arg(long, short)]
    follow: bool,
}

#[derive(Serialize)]
struct StartedJson {
    /// The run that failed, or the first run if none did.
    #[serde(flatten)]
    run: Option<ScheduledRunJson>,
    duplicate: bool,
    runs: Vec<ScheduledRunJson>,
}

#[derive(Serialize)]
struct LogsJson {
    #[serde(flatten)]
    run: ScheduledRunJson,
    output: String,
}

pub fn run(app: &App, store: &Store, args: &RunArgs) -> Result<i32> {
    start(
        app,
        store,
        store.queue_by_hand(&args.schedule.name, session::current_id())?,
        args.wait,
    )
}

pub fn trigger(app: &App, store: &Store, args: TriggerArgs) -> Result<i32> {
    let payload = args
        .payload
        .map(|payload| text_or_stdin(&payload, PAYLOAD_LIMIT))
        .transpose()?;
    let runs = store.queue_event(
        &args.run.schedule.name,
        Event {
            trigger: args.trigger,
            id: args.event_id,
            payload,
        },
    )?;
    if !runs.is_empty() {
        return start(app, store, runs, args.run.wait);
    } else if app.json {
        ui::print_json(&StartedJson {
            run: None,
            duplicate: true,
            runs: Vec::new(),
        })?;
    } else {
        ui::done("this event has come before, so nothing was started");
    }
    Ok(exit::SUCCESS)
}

fn start(app: &App, store: &Store, mut runs: Vec<Run>, wait: bool) -> Result<i32> {
    let awaited = runs
        .iter()
        .filter(|_| wait)
        .map(|run| run.keep_while_awaited(&app.config.dirs));
    let _awaited = awaited.collect::<Result<Vec<_>>>()?;
    tick::start_queued(store)?;
    for run in &mut runs {
        *run = store.run(run.id)?;
        let schedule = store.find_even_if_deleted(&run.schedule_id)?;
        let news = match run.status {
            _ if tick::is_held(&schedule, run) => "is held until the schedule is resumed",
            Status::Queued => "is queued behind an earlier run",
            _ => "has started",
        };
        let news = format!("run {} of {} {news}", run.id, schedule.name);
        if app.json || wait {
            ui::status(news)
        } else {
            ui::done(news)
        }
    }
    for run in runs.iter_mut().filter(|_| wait) {
        *run = follow(app, store, run, !app.json)?;
        let reason = run
            .reason
            .as_ref()
            .map(|reason| format!(": {reason}"))
            .unwrap_or_default();
        let branch = run
            .worktree
            .as_ref()
            .map(|worktree| format!(" on {}", worktree.branch))
            .unwrap_or_default();
        ui::status(format_args!(
            "run {} {}{branch}{reason}",
            run.id,
            run.status.name()
        ));
    }
    let failed = runs
        .iter()
        .find(|run| wait && run.status != Status::Succeeded);
    if app.json {
        ui::print_json(&StartedJson {
            run: failed.or(runs.first()).map(ScheduledRunJson::new),
            duplicate: false,
            runs: runs.iter().map(ScheduledRunJson::new).collect(),
        })?;
    }
    let code = failed.map(|run| {
        run.exit_code
            .filter(|&code| code != exit::SUCCESS)
            .unwrap_or(exit::FAILURE)
    });
    store
        .mark_seen(if wait { &runs } else { &[] })
        .map(|()| code.unwrap_or(exit::SUCCESS))
}

fn follow(app: &App, store: &Store, run: &Run, prints_output: bool) -> Result<Run> {
    let dir = run.dir(&app.config.dirs);
    let mut position = Default::default();
    let mut status = Status::Queued;
    tick::wait(store, run.id, |run| {
        if std::mem::replace(&mut status, run.status) != run.status && run.status == Status::Waiting
        {
            ui::status(format_args!(
                "waiting: {}",
                run.reason.as_deref().unwrap_or_default()
            ));
        }
        if prints_output {
            ui::print_document(schedule::read_output(&dir, &mut position)?)
        } else {
            Ok(())
        }
    })
}

pub fn logs(app: &App, store: &Store, args: &LogsArgs) -> Result<()> {
    let mut run = store.find_run(&args.run.run)?;
    let _awaited = args
        .follow
        .then(|| run.keep_while_awaited(&app.config.dirs));
    if args.follow {
        run = follow(app, store, &run, !app.json)?;
    }
    let output = || schedule::read_output(&run.dir(&app.config.dirs), &mut Default::default());
    if app.json {
        let output = String::from_utf8_lossy(&output()?).into();
        ui::print_json(&LogsJson {
            run: ScheduledRunJson::new(&run),
            output,
        })?;
    } else if !args.follow {
        ui::print_document(output()?)?;
    }
    run.reason.iter().for_each(|reason| {
        ui::status(format_args!(
            "run {} {}: {reason}",
            run.id,
            run.status.name()
        ))
    });
    store.mark_seen(&[run]).unwrap_or_else(ui::warn);
    Ok(())
}

pub fn open(app: &App, store: &Store, name: &str) -> Result<i32> {
    tick::settle_orphans(store)?;
    let visit = ops::schedule::open(&app.config, store, &store.find_run(name)?, &ui::Terminal)?;
    visit.map_or(Ok(exit::SUCCESS), |visit| report(app, visit))
}

pub fn stop(store: &Store, name: &str) -> Result<()> {
    for Run { id, .. } in store.find_going_runs(name)? {
        event::with_progress("waiting for the run to end", || tick::stop(store, id))?;
        ui::done(format_args!("stopped run {id}"));
    }
    Ok(())
}
