//! The command line, which parses arguments, calls the lower layers and prints the results. Each
//! command has its own file.

mod archive;
mod choose;
mod clean;
mod completion;
mod cost;
mod delete;
mod diff;
mod doctor;
mod events;
mod far;
mod help;
mod hook;
mod info;
mod isolated;
mod json;
mod list;
mod manual;
mod mcp;
mod memory;
mod merge;
mod new;
mod notes;
mod overview;
mod path;
mod peek;
mod plugin;
mod remote;
mod report;
mod resume;
mod retry;
mod run;
mod run_report;
mod schedule;
mod search;
mod send;
mod session;
mod session_flags;
mod session_report;
mod statusline;
mod task;
mod todo;
mod trust;
mod undo;
mod view;
mod worker;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::{Parser, Subcommand};

use crate::config::Config;
use crate::event;
use crate::job::Place;
use crate::logging::OrLog;
use crate::workspace::{Catalog, Scope, Workspace};
use crate::{exit, isolation, logging, notify, ui};

/// Workspaces, recorded sessions and sandboxed plugins for coding agents
#[derive(Parser)]
#[command(name = "ctask", version, max_term_width = 110)]
struct Cli {
    /// Print the result as JSON
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    /// Print tasks in the fewest tokens
    #[arg(long, global = true, display_order = 901, hide_short_help = true)]
    compact: bool,
    #[command(subcommand)]
    command: Command,
}

// Subcommands are built lazily, so that one command does not pay for defining the flags of all the
// others.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// Create a workspace and start the agent in it
    New(new::Args),
    /// Start the agent again in a workspace
    Resume(resume::ResumeArgs),
    /// Resume the most recently updated workspace
    Last(resume::LastArgs),
    /// Open a shell in a workspace, or where a task's work is
    Open(resume::OpenArgs),
    /// Join a workspace's session in tmux, starting one if need be
    Attach(resume::AttachArgs),
    /// Give an agent a message, or answer its permission request
    Send(send::Args),
    /// Show an agent's state, its request and its last message
    Peek(peek::PeekArgs),
    /// Wait until agents are idle, need you or have ended
    Wait(peek::WaitArgs),
    /// Show a workspace's details and session
    Info(info::Args),
    /// List workspaces; on a terminal, those that need you come first
    List(list::Args),
    /// See every workspace, run and schedule at a glance, and act on them
    Dashboard,
    /// Print a workspace's notes.md
    Notes(notes::Args),
    /// Print a workspace's absolute path
    Path(path::Args),
    /// Show all the work since the base: committed, uncommitted and untracked
    Diff(diff::Args),
    /// Bring the work onto the branch that it began on
    Merge(merge::Args),
    /// Hide a workspace from lists and queries, keeping its files
    Archive(archive::ArchiveArgs),
    /// Make an archived workspace active again
    Restore(archive::RestoreArgs),
    /// Remove a workspace for good
    Delete(delete::Args),
    /// List what ctask has kept or left behind, and remove what you name
    Clean(clean::CleanArgs),
    /// List, read, stop, import and forget sessions
    #[command(subcommand)]
    Session(session::Command),
    /// Find words in conversations, tasks, notes and memory, or who wrote a line
    Search(search::Args),
    /// Show the tokens and dollars that agents have used
    Cost(cost::Args),
    /// Keep the project's tasks and what blocks them
    #[command(subcommand)]
    Task(task::Command),
    /// Queue tasks in TODO.md
    Todo(todo::Args),
    /// Work through the queue, with a fresh session and one commit for each task
    Run(run::Args),
    /// Give a task another attempt, with its earlier work and your message
    Retry(retry::RetryArgs),
    /// Revert a task and the completed tasks that depend on it, and reopen them
    Undo(undo::UndoArgs),
    /// Show what needs you and what has landed, in every project and schedule
    Report(report::ReportArgs),
    /// Start commands and agents by the clock or on an event
    Schedule(schedule::Args),
    /// Print what has happened, as JSON lines
    Events(events::EventsArgs),
    /// Read and write documents that outlive runs
    Memory(memory::Args),
    /// Manage the other machines that have schedules
    #[command(subcommand)]
    Remote(remote::Command),
    /// Serve tasks and memory to an agent, over MCP on stdin and stdout
    Mcp(mcp::Args),
    /// Write this repository's .ctask.toml, and set it up for tasks
    Init(trust::Args),
    /// Approve this repository's .ctask.toml
    Trust(trust::Args),
    /// Install, grant and write plugins
    #[command(subcommand)]
    Plugin(plugin::Command),
    /// Check the set-up, and show where each setting comes from
    Doctor,
    /// Print a line about the current session, for an agent's status bar
    Statusline,
    /// Print a shell's completion script
    Completion(completion::Args),
    /// Install the man pages
    Man(manual::Args),
}

/// The configuration and output format that every command receives.
struct App {
    config: Config,
    json: bool,
}

impl App {
    fn load(json: bool) -> Result<Self> {
        let config = Config::load()?;
        config.unknown_keys.iter().for_each(ui::warn);
        Ok(Self { config, json })
    }

    /// Returns the same with the settings of the place's repository.
    fn in_place(&self, place: &Place) -> Result<Self> {
        Ok(Self {
            config: place.config(&self.config, &ui::Terminal)?,
            json: self.json,
        })
    }

    fn find(&self, query: &str, scope: Scope) -> Result<Workspace> {
        Catalog::load(&self.config)?.resolve(query, scope).cloned()
    }
}

pub fn main() -> ExitCode {
    // SAFETY: no other thread has been started yet.
    unsafe { crate::git::forget_inherited_repository() };
    logging::start();
    crate::storage::fence::locate_with(crate::config::Dirs::isolation);
    // The machine that has sent a job tells the user and the observers.
    match crate::config::job_dir() {
        Some(_) => event::listen(&[ui::show_problem]),
        None => event::listen(&[ui::show_event, log_event, notify::on_event]),
    }
    let args: Vec<OsString> = std::env::args_os().collect();
    // These are protocols between programs rather than user commands, so they bypass clap.
    let code = match args.get(1).and_then(|word| word.to_str()) {
        _ if isolated::must_ask_outside(&args[1..]) => conclude(isolation::ask_outside(&args[1..])),
        _ if let Some(answered) = far::ask_home(&args[1..]) => conclude(answered),
        Some("__job") => conclude(far::serve(&args[2..])),
        Some("__job-worker") => conclude(far::work()),
        Some("__pod") => conclude(far::keep_pod(&args[2..])),
        Some("__asked") => isolated::answer(&args[2..]),
        Some("__confine") => conclude(isolation::keep(&args[2..])),
        Some("__inside") => conclude(isolation::serve_inside(&args[2..])),
        Some("__git-hook") => conclude(isolation::run_git_hook(&args[2..])),
        Some("__filter") => conclude(isolation::run_filter(&args[2..])),
        Some("__hook") => hook::run(&args[2..]),
        Some("__policy") => hook::judge(&args[2..]),
        Some("__observe") => conclude(worker::observe()),
        Some("__index") => conclude(worker::index()),
        Some("__poll") => conclude(worker::poll(&args[2..])),
        Some("__session") => worker::run(&args[2..], crate::session::serve),
        Some("__pane") => conclude(crate::session::keep_pane(&args[2..])),
        Some("__run") => worker::run(&args[2..], crate::run::serve),
        Some("__witness") => conclude(worker::witness(&args[2..])),
        Some("__complete") => completion::answer(&args[2..]),
        Some("__scheduled") => conclude(worker::scheduled(&args[2..], crate::schedule::supervise)),
        Some("__scheduled-agent") => {
            conclude(worker::scheduled(&args[2..], worker::scheduled_agent))
        }
        Some("__remote") => conclude(crate::remote::receive(args.get(2)).map(run_here)),
        Some("__relay") => {
            event::relay::to_file(args.get(2).map(Into::into));
            run_here(args.iter().skip(3).cloned())
        }
        _ => match Cli::try_parse_from(&args) {
            Ok(cli) => {
                conclude(remote::forward(&cli.command, &args[1..]).unwrap_or_else(|| dispatch(cli)))
            }
            Err(error) if error.kind() == ErrorKind::InvalidSubcommand => {
                plugin::commands::try_run(&args)
                    .map_or_else(|error| explain_usage(&error), conclude)
            }
            Err(error) => explain_usage(&help::with_groups(error, &args)),
        },
    };
    ExitCode::from(u8::try_from(code).or_log().unwrap_or(1))
}

fn log_event(event: &event::Event) {
    if !event.is_remark() {
        crate::plugin::observers::log_and_announce(event);
    }
}

/// Runs a command that another ctask has sent. It runs on this machine even if it has a `--host`.
fn run_here(words: impl IntoIterator<Item = impl Into<OsString>>) -> i32 {
    let args = [OsString::from("ctask")]
        .into_iter()
        .chain(words.into_iter().map(Into::into));
    match Cli::try_parse_from(args) {
        Ok(cli) => conclude(dispatch(cli)),
        Err(error) => explain_usage(&error),
    }
}

fn conclude(result: Result<i32>) -> i32 {
    result
        .inspect_err(event::error)
        .unwrap_or_else(|error| exit::code_of(&error))
}

/// Returns the argument itself, or the contents of standard input if the argument is `-`.
fn text_or_stdin(argument: &str, limit: usize) -> Result<String> {
    if argument != "-" {
        return Ok(argument.into());
    }
    crate::storage::read_stdin(limit.try_into()?, crate::remote::promised_input())
}

/// Parses a free-text argument. The text may start with a hyphen, but anything that looks like a
/// mistyped flag is refused.
fn text_argument(text: &str) -> Result<String, &'static str> {
    let after_hyphens = text.strip_prefix("--").or(text.strip_prefix('-'));
    let is_flag =
        after_hyphens.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic()));
    let name = text.split('=').next().unwrap_or(text);
    if is_flag && !name.contains(char::is_whitespace) {
        Err("there is no such flag")
    } else {
        Ok(text.into())
    }
}

fn explain_usage(error: &clap::Error) -> i32 {
    // Printing fails if the pipe is closed, which is not worth reporting.
    error.print().or_log();
    match error.kind() {
        ErrorKind::DisplayHelp | ErrorKind::DisplayVersion => exit::SUCCESS,
        ErrorKind::MissingRequiredArgument
        | ErrorKind::MissingSubcommand
        | ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => exit::MISSING_ARGUMENT,
        _ => exit::FAILURE,
    }
}

fn dispatch(
    Cli {
        json,
        compact,
        command,
    }: Cli,
) -> Result<i32> {
    let app = || App::load(json);
    match command {
        Command::New(args) => return new::run(&app()?, args),
        Command::Resume(args) => return resume::resume(&app()?, args),
        Command::Last(args) => return resume::last(&app()?, args),
        Command::Open(args) => return resume::open(&app()?, args),
        Command::Attach(args) => return resume::attach(&app()?, args),
        Command::Plugin(command) => return plugin::run(&app()?, command),
        Command::Run(args) => return run::run(&app()?, args),
        Command::Retry(args) => return retry::run(&app()?, args),
        Command::Schedule(args) => return schedule::run(&app()?, args),
        Command::Clean(args) => return clean::run(&app()?, &args),
        Command::Send(args) => return send::run(&app()?, &args),
        Command::Wait(args) => return peek::wait(&app()?, &args),
        Command::Peek(args) => peek::peek(&app()?, &args),
        Command::Doctor => return doctor::run(json),
        Command::Init(args) => trust::init(&app()?, &args),
        Command::Trust(args) => trust::trust(&app()?, &args),
        Command::Info(args) => info::run(&app()?, &args),
        Command::List(args) => list::run(&app()?, &args),
        Command::Dashboard => crate::dashboard::run(app()?.config),
        Command::Notes(args) => notes::run(&app()?, &args),
        Command::Path(args) => path::run(&app()?, &args),
        Command::Diff(args) => diff::run(&app()?, &args),
        Command::Merge(args) => merge::run(&app()?, args),
        Command::Archive(args) => return archive::archive(&app()?, &args),
        Command::Restore(args) => archive::restore(&app()?, &args),
        Command::Delete(args) => return delete::run(&app()?, &args),
        Command::Session(command) => session::run(&app()?, command),
        Command::Search(args) => search::run(&app()?, args),
        Command::Cost(args) => cost::run(&app()?, &args),
        Command::Task(command) => task::run(&app()?, compact, command),
        Command::Todo(args) => todo::run(&app()?, args),
        Command::Undo(args) => undo::run(&app()?, &args),
        Command::Report(args) => report::run(&app()?, &args),
        Command::Events(args) => events::run(&app()?, &args),
        Command::Memory(args) => memory::run(&app()?, &args),
        Command::Remote(command) => remote::run(&app()?, command),
        Command::Mcp(args) => mcp::run(args),
        Command::Man(args) => manual::run(args),
        Command::Statusline => statusline::run(),
        Command::Completion(args) => completion::print_script(&args),
    }?;
    Ok(exit::SUCCESS)
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_arguments_are_consistent() {
        <super::Cli as clap::CommandFactory>::command().debug_assert();
    }
}
