//! The `ctask schedule` commands, which define and inspect scheduled work.

mod clock;
mod define;
mod place;
mod runs;
mod show;
mod timing;
mod work;

use anyhow::Result;
use clap_complete::ArgValueCompleter;

use super::{App, completion, remote};
use crate::exit;
use crate::schedule::Store;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    pub host: remote::HostFlag,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    /// Make a schedule, and print its next times
    Create(Box<define::CreateArgs>),
    /// Change a schedule; what is not named stays as it is
    Update(Box<define::UpdateArgs>),
    /// List schedules, with their next and latest runs
    List(show::ListArgs),
    /// Show one schedule in full
    Show(Name),
    /// List runs, the newest first
    History(show::HistoryArgs),
    /// Print what a run printed
    Logs(runs::LogsArgs),
    /// Go to a run: its live terminal, or its finished conversation
    Open(RunName),
    /// Start a run now, in the environment that the timer gives it, even if paused
    Run(runs::RunArgs),
    /// Start a run for an event, unless that event has come before
    Trigger(runs::TriggerArgs),
    /// End a run and all that it started, or take it off the queue
    Stop(RunName),
    /// Start nothing by the clock, and hold queued runs
    Pause(Name),
    /// Undo a pause; the times that were missed are not made up
    Resume(Name),
    /// Remove a schedule, keeping its memory and its unmerged work
    Delete(Name),
    /// Print the times that these flags would give
    Preview(timing::PreviewArgs),
    /// Start what is due, and return
    Tick(clock::TickArgs),
    /// Keep time in the foreground
    Daemon,
    /// Have systemd, launchd or cron keep time
    Install(clock::InstallArgs),
    /// Undo install
    Uninstall,
}

#[derive(clap::Args)]
struct Name {
    /// A schedule's id or name
    #[arg(value_name = "ID", add = names())]
    name: String,
}

#[derive(clap::Args)]
struct RunName {
    /// A run's id, such as r17, or a schedule's id or name for its latest run
    #[arg(add = names())]
    run: String,
}

pub fn names() -> ArgValueCompleter {
    completion::with(|config, _| {
        let schedules = Store::existing(&config.dirs)?
            .map(|store| store.schedules())
            .transpose()?;
        Ok(schedules
            .into_iter()
            .flatten()
            .map(|schedule| schedule.name)
            .collect())
    })
}

impl Args {
    pub fn needs_terminal(&self) -> bool {
        matches!(self.command, Command::Open(_))
    }

    pub fn reads_stdin(&self) -> bool {
        matches!(&self.command, Command::Trigger(args) if args.payload.as_deref() == Some("-"))
    }
}

pub fn run(app: &App, args: Args) -> Result<i32> {
    let store = || Store::open(&app.config.dirs);
    match args.command {
        Command::Open(RunName { run }) => return runs::open(app, &store()?, &run),
        Command::Run(args) => return runs::run(app, &store()?, &args),
        Command::Trigger(args) => return runs::trigger(app, &store()?, args),
        Command::Create(args) => define::create(app, *args),
        Command::Update(args) => define::update(app, &store()?, *args),
        Command::List(args) => show::list(app, &args),
        Command::Show(Name { name }) => show::one(app, &store()?, &name),
        Command::History(args) => show::history(app, &store()?, &args),
        Command::Logs(args) => runs::logs(app, &store()?, &args),
        Command::Stop(RunName { run }) => runs::stop(&store()?, &run),
        Command::Pause(Name { name }) => define::set_paused(app, &store()?, &name, true),
        Command::Resume(Name { name }) => define::set_paused(app, &store()?, &name, false),
        Command::Delete(Name { name }) => define::delete(app, &store()?, &name),
        Command::Preview(args) => timing::preview(app, args),
        Command::Tick(args) => clock::tick(app, &args),
        Command::Daemon => crate::schedule::keeper::daemon(&app.config),
        Command::Install(args) => clock::install(app, &args),
        Command::Uninstall => clock::uninstall(app),
    }?;
    Ok(exit::SUCCESS)
}

fn missing(what: &str) -> anyhow::Error {
    exit::error(exit::MISSING_ARGUMENT, what)
}
