//! The `ctask schedule create`, `update`, `pause`, `resume` and `delete` commands.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use chrono::Utc;
use serde::Serialize;

use super::place::PlaceFlags;
use super::timing::{TimingFlags, render_times};
use super::work::WorkFlags;
use super::{missing, names};
use crate::cli::App;
use crate::cli::json::schedule::ScheduleJson;
use crate::config::expand_home;
use crate::event::{self, Event};
use crate::logging::OrLog;
use crate::memory::{Memory, Owner};
use crate::schedule::{Schedule, Store, Timing, Work, Zone, keeper, tick};
use crate::{ops, text, ui};

const TIMES_SHOWN: usize = 3;

#[derive(clap::Args)]
pub struct CreateArgs {
    /// What to call it
    #[arg(long)]
    name: String,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
pub struct UpdateArgs {
    /// A schedule's id or name
    #[arg(value_name = "ID", required_unless_present = "task_id", add = names())]
    target: Option<String>,
    /// The same, as a flag
    #[arg(long, alias = "id", value_name = "ID", conflicts_with = "target")]
    task_id: Option<String>,
    /// A new name
    #[arg(long)]
    name: Option<String>,
    /// Go back to having none of these
    #[arg(long, value_name = "FLAG", value_delimiter = ',')]
    unset: Vec<Optional>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Optional {
    Trigger,
    Source,
    EnvFile,
    Timeout,
    Verify,
    Allow,
    NoCommit,
    Set,
    AgentArgs,
}

#[derive(clap::Args)]
struct Flags {
    /// Let events of this name start it; see `schedule trigger`
    #[arg(long = "trigger", value_name = "NAME")]
    triggers: Vec<String>,
    /// Poll this plugin for events at each tick; --trigger chooses among them
    #[arg(long, value_name = "PLUGIN")]
    source: Option<String>,
    /// How many of its runs may go at once [default: 1]
    #[arg(long, value_name = "N")]
    max_concurrency: Option<NonZeroUsize>,
    /// A file of NAME=VALUE lines, such as API keys, that is read at each run and never stored
    #[arg(long, value_name = "PATH")]
    env_file: Option<PathBuf>,
    #[command(flatten)]
    work: WorkFlags,
    #[command(flatten)]
    timing: TimingFlags,
    #[command(flatten)]
    place: PlaceFlags,
}

impl Flags {
    fn apply(self, app: &App, schedule: &mut Schedule) -> Result<()> {
        let has_triggers = !self.triggers.is_empty();
        if has_triggers {
            schedule.triggers = self.triggers;
        }
        schedule.max_concurrency = self.max_concurrency.unwrap_or(schedule.max_concurrency);
        if let Some(path) = self.env_file {
            schedule.environment.env_file = Some(std::path::absolute(expand_home(&path))?);
        }
        schedule.environment.capture(&app.config)?;
        self.place.apply(app, schedule)?;
        self.work.apply(schedule)?;
        if let Some(plugin) = &self.source {
            schedule.connect(&app.config, plugin, has_triggers)?;
        }
        let zone = self
            .timing
            .timezone
            .clone()
            .unwrap_or(schedule.timezone.clone());
        let now = Utc::now();
        let timing = self.timing.apply(&schedule.timing, &zone, now)?;
        // Work out the next run only for a new timing. That way a run that is due stays due, and a
        // one-off schedule that has already run can still be changed.
        if (&timing, &zone) != (&schedule.timing, &schedule.timezone)
            || schedule.next_run_at.is_none() && self.timing.is_given()
        {
            schedule.next_run_at = timing.upcoming(now, &zone, 1)?.pop();
        }
        schedule.timing = timing;
        schedule.timezone = zone;
        ops::schedule::complete(&app.config, schedule, &ui::Terminal)
    }
}

pub fn create(app: &App, CreateArgs { name, flags }: CreateArgs) -> Result<()> {
    if !flags.work.is_given() {
        return Err(missing("say what runs, with --command or --prompt"));
    } else if !flags.timing.is_given() && flags.triggers.is_empty() && flags.source.is_none() {
        return Err(missing("say when it runs, as in --schedule daily --hour 9"));
    }
    let zone = flags.timing.timezone.clone().map_or_else(Zone::local, Ok)?;
    let mut schedule = Schedule::new(
        name,
        Work::Command {
            command: String::new(),
        },
        dunce::canonicalize(".")?,
        zone,
    );
    flags.apply(app, &mut schedule)?;
    let store = Store::open(&app.config.dirs)?;
    store.create(&schedule)?;
    ops::schedule::warn_of_obstacles(&app.config, &schedule, &ui::Terminal);
    report(app, &store, "created", &schedule)
}

pub fn update(app: &App, store: &Store, args: UpdateArgs) -> Result<()> {
    let schedule = store.update(
        &args.target.or(args.task_id).unwrap_or_default(),
        |schedule| {
            schedule.name = args.name.unwrap_or(schedule.name.clone());
            args.unset
                .into_iter()
                .for_each(|flag| unset(schedule, flag));
            args.flags.apply(app, schedule)
        },
    )?;
    // The update may have raised the concurrency limit, which lets queued runs start.
    tick::start_queued(store)?;
    ops::schedule::warn_of_obstacles(&app.config, &schedule, &ui::Terminal);
    report(app, store, "updated", &schedule)
}

fn unset(schedule: &mut Schedule, flag: Optional) {
    match (flag, &mut schedule.work) {
        (Optional::Trigger, _) => schedule.triggers.clear(),
        (Optional::Source, _) => schedule.source = None,
        (Optional::EnvFile, _) => schedule.environment.env_file = None,
        (Optional::Timeout, _) => schedule.timeout_seconds = None,
        (_, Work::Command { .. }) => {}
        (Optional::Verify, Work::Agent(work)) => work.verify = None,
        (Optional::Allow, Work::Agent(work)) => work.allow.clear(),
        (Optional::NoCommit, Work::Agent(work)) => work.no_commit = false,
        (Optional::Set, Work::Agent(work)) => work.plugins = Default::default(),
        (Optional::AgentArgs, Work::Agent(work)) => work.agent_args.clear(),
    }
}

pub fn set_paused(app: &App, store: &Store, name: &str, paused: bool) -> Result<()> {
    let schedule = store.change(name, |schedule| {
        if std::mem::replace(&mut schedule.paused, paused) && !paused {
            schedule.next_run_at = schedule.timing.next_after(Utc::now(), &schedule.timezone)?;
        }
        Ok(())
    })?;
    let about = schedule.event_ref();
    event::emit(if paused {
        Event::SchedulePaused(about)
    } else {
        Event::ScheduleResumed(about)
    });
    tick::start_queued(store)?;
    report(
        app,
        store,
        if paused { "paused" } else { "resumed" },
        &schedule,
    )
}

#[derive(Serialize)]
struct DefinedJson<'a> {
    #[serde(flatten)]
    schedule: ScheduleJson,
    next_times: &'a [String],
}

fn report(app: &App, store: &Store, verb: &str, schedule: &Schedule) -> Result<()> {
    let timing = &schedule.timing;
    let zone = &schedule.timezone;
    let next = schedule.next_run_at.filter(|_| !schedule.paused);
    let later = next.and_then(|next| {
        timing
            .upcoming(next.max(Utc::now()), zone, TIMES_SHOWN - 1)
            .or_log()
    });
    let times = render_times(
        &next
            .into_iter()
            .chain(later.into_iter().flatten())
            .collect::<Vec<_>>(),
        zone,
    )?;
    if app.json {
        let schedule = ScheduleJson::new(store, schedule)?;
        ui::print_json(&DefinedJson {
            schedule,
            next_times: &times,
        })?;
    } else {
        ui::done(format_args!(
            "{verb} schedule {} ({}): {}",
            schedule.name,
            schedule.id,
            schedule.describe_timing()
        ));
        ui::print(
            times
                .iter()
                .map(|time| format!("  next: {time}\n"))
                .collect::<String>(),
        )?;
    }
    if times.is_empty() && !schedule.paused && *timing != Timing::Event {
        ui::status("its time has passed, so the clock will not start it again");
    } else if let Some(problem) = keeper::status(&app.config.dirs)
        .err()
        .filter(|_| !times.is_empty() || schedule.source.is_some())
    {
        ui::warn(format_args!("{problem}; {}", keeper::REMEDY));
    }
    Ok(())
}

pub fn delete(app: &App, store: &Store, name: &str) -> Result<()> {
    let schedule = store.delete(name)?;
    if app.json {
        ui::print_json(&ScheduleJson::new(store, &schedule)?)?;
    } else {
        ui::done(format_args!(
            "deleted schedule {} ({})",
            schedule.name, schedule.id
        ));
    }
    if !Memory::of(&app.config.dirs)
        .list(Some(&Owner::schedule(&schedule.id)))?
        .is_empty()
    {
        ui::status(format_args!(
            "its memory is kept; see it with: ctask memory list --schedule {}",
            schedule.id
        ));
    }
    let runs = store.history(Some(&schedule.id), usize::MAX)?;
    let (finished, going): (Vec<_>, Vec<_>) = runs.iter().partition(|run| run.status.is_finished());
    going.iter().for_each(|run| {
        ui::status(format_args!(
            "{0} goes on; to end it, run: ctask schedule stop {0}",
            run.id
        ))
    });
    let kept: Vec<_> = finished
        .iter()
        .filter_map(|run| Some(&run.worktree.as_ref()?.branch))
        .collect();
    if !kept.is_empty() {
        ui::status(format_args!(
            "unmerged work is kept on {}; `ctask schedule open RUN` goes there",
            text::first_few(&kept, 10)
        ));
    }
    Ok(())
}
