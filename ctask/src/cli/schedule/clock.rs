//! The `ctask schedule tick`, `install` and `uninstall` commands.

use anyhow::Result;
use chrono::Utc;

use super::show;
use crate::cli::App;
use crate::logging::OrLog;
use crate::plugin::observers;
use crate::schedule::install::{self, System};
use crate::schedule::{Run, Store, Trigger, keeper, source, tick};
use crate::ui;

#[derive(clap::Args)]
pub struct TickArgs {
    /// Return only when the runs that it started have ended
    #[arg(long, short)]
    wait: bool,
}

#[derive(clap::Args)]
pub struct InstallArgs {
    /// [default: launchd on macOS; elsewhere systemd, if it can outlast a logout, or else cron]
    #[arg(long, value_name = "SYSTEM")]
    with: Option<System>,
    /// Only print the unit, the property list or the crontab line
    #[arg(long)]
    print: bool,
}

pub fn tick(app: &App, args: &TickArgs) -> Result<()> {
    keeper::note_tick(&app.config.dirs);
    let store = Store::open(&app.config.dirs)?;
    let mut runs: Vec<_> = tick::tick(&store)?
        .into_iter()
        .map(|started| started.run)
        .collect();
    observers::catch_up(&app.config.dirs).or_log();
    runs.extend(poll_sources(&store, args.wait)?);
    for run in runs.iter_mut().filter(|_| args.wait) {
        *run = tick::wait(&store, run.id, |_| Ok(()))?;
    }
    if app.json || !runs.is_empty() {
        show::print_runs(app, &store, &runs)
    } else {
        Ok(())
    }
}

/// If it waits for the polls, returns the runs that they have queued.
fn poll_sources(store: &Store, waits: bool) -> Result<Vec<Run>> {
    let began = Utc::now();
    let polls = source::start_polls(store)?;
    if !waits || polls.is_empty() {
        return Ok(Vec::new());
    }
    for mut poll in polls {
        poll.wait()?;
    }
    let mut runs = Vec::new();
    for schedule in store.with_sources()? {
        if let Some(problem) = schedule.source.and_then(|source| source.problem) {
            ui::warn(format_args!("{}: {problem}", schedule.name));
        }
        let is_new = |run: &Run| run.queued_at >= began && run.trigger == Trigger::Event;
        runs.extend(
            store
                .history(Some(&schedule.id), usize::MAX)?
                .into_iter()
                .rev()
                .filter(is_new),
        );
    }
    Ok(runs)
}

pub fn install(app: &App, args: &InstallArgs) -> Result<()> {
    if args.print {
        let system = args.with.map_or_else(System::best, Ok)?;
        return ui::print(install::render(&app.config, system)?);
    }
    ui::done(format_args!(
        "{} now keeps time for ctask",
        install::install(&app.config, args.with)?
    ));
    Ok(())
}

pub fn uninstall(app: &App) -> Result<()> {
    let removed = install::uninstall(&app.config.dirs)?;
    removed
        .iter()
        .for_each(|system| ui::done(format_args!("{system} no longer keeps time for ctask")));
    if removed.is_empty() {
        ui::status("it was not installed");
    }
    Ok(())
}
