//! The `ctask task` commands, which work on the task graph.

mod attempts;
mod breakdown;
mod change;
mod import;
mod output;
mod read;
mod upkeep;

use std::path::PathBuf;

use anyhow::Result;
use clap_complete::ArgValueCompleter;
use output::Output;

use super::{App, completion};
use crate::session;
use crate::task::{Id, Link, Project};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Create the store, tell agents about it in CLAUDE.md, and set up git to merge it
    Init,
    /// Add a task
    Add(change::AddArgs),
    /// List tasks
    List(read::ListArgs),
    /// Show one task
    Show(Target),
    /// Show the next task that is ready to work on
    Next(read::NextArgs),
    /// Show a task with the overviews of its blockers and references
    Context(Target),
    /// Count the tasks in each state
    Summary,
    /// Draw the tasks and their blockers
    Graph(read::GraphArgs),
    /// Claim a task and mark it in progress
    Start(change::StartArgs),
    /// Mark a task completed
    Complete(change::CompleteArgs),
    /// Put a task off until something happens
    Defer(change::DeferArgs),
    /// Give a task any status
    Status(change::StatusArgs),
    /// Change a task's text, priority or tags
    Edit(change::EditArgs),
    /// Set what a task came to, for the tasks that depend on it
    Overview(change::OverviewArgs),
    /// Set the file that holds a task's plan
    Plan(change::PlanArgs),
    /// Make a task wait for others
    Block(change::BlockArgs),
    /// Stop a task waiting for others
    Unblock(change::BlockArgs),
    /// Make a task refer to others, without waiting for them
    Ref(change::RefArgs),
    /// Remove references
    Unref(change::RefArgs),
    /// Delete a task and its edges
    Delete(change::ClaimedTarget),
    /// Remove old completed tasks that no unfinished task needs
    Cleanup(upkeep::CleanupArgs),
    /// Have an agent, read-only, turn a specification into tasks
    Breakdown(breakdown::Args),
    /// Add the tasks of spec-kit, ralph, beads, Task Master or Taskwarrior
    Import(import::Args),
    /// Merge a conflicted store from git's index, or bring back what git erased
    Repair(upkeep::RepairArgs),
    #[command(hide = true)]
    MergeDriver {
        base: PathBuf,
        ours: PathBuf,
        theirs: PathBuf,
    },
}

#[derive(clap::Args)]
pub struct Target {
    /// The task, such as t5
    #[arg(add = ids(), value_parser = id)]
    id: Id,
}

/// Parses a task id, accepting `5` as short for `t5`.
pub fn id(text: &str) -> Result<Id> {
    text.parse()
        .or_else(|error| format!("t{text}").parse().map_err(|_| error))
}

pub fn ids() -> ArgValueCompleter {
    completion::with(|config, _| {
        let board = session::project_here(&config.dirs)?.read()?;
        Ok(board
            .tasks()
            .iter()
            .map(|task| task.id.to_string())
            .collect())
    })
}

/// The project and output format that every task command receives.
struct Tasks<'a> {
    app: &'a App,
    project: Project,
    output: Output,
}

pub fn run(app: &App, compact: bool, command: Command) -> Result<()> {
    let tasks = Tasks {
        app,
        project: session::project_here(&app.config.dirs)?,
        output: Output::new(app.json, compact),
    };
    match command {
        Command::Init => upkeep::init(&tasks),
        Command::Add(args) => change::add(&tasks, args),
        Command::List(args) => read::list(&tasks, args),
        Command::Show(Target { id }) => read::show(&tasks, id),
        Command::Next(args) => read::next(&tasks, &args),
        Command::Context(Target { id }) => read::context(&tasks, id),
        Command::Summary => read::summary(&tasks),
        Command::Graph(args) => read::graph(&tasks, &args),
        Command::Start(args) => change::start(&tasks, &args),
        Command::Complete(args) => change::complete(&tasks, args),
        Command::Defer(args) => change::defer(&tasks, args),
        Command::Status(args) => change::status(&tasks, args),
        Command::Edit(args) => change::edit(&tasks, args),
        Command::Overview(args) => change::overview(&tasks, args),
        Command::Plan(args) => change::plan(&tasks, args),
        Command::Block(args) => tasks.update(args.task.id, "blocked", |board, id| {
            board.link(id, Link::BlockedBy, &args.by)
        }),
        Command::Unblock(args) => tasks.update(args.task.id, "unblocked", |board, id| {
            board.unlink(id, Link::BlockedBy, &args.by)
        }),
        Command::Ref(args) => tasks.update(args.task.id, "updated", |board, id| {
            board.link(id, Link::References, &args.to)
        }),
        Command::Unref(args) => tasks.update(args.task.id, "updated", |board, id| {
            board.unlink(id, Link::References, &args.to)
        }),
        Command::Delete(target) => upkeep::delete(&tasks, target.task.id, target.force),
        Command::Cleanup(args) => upkeep::cleanup(&tasks, &args),
        Command::Breakdown(args) => breakdown::run(&tasks, args),
        Command::Import(args) => import::run(&tasks, &args),
        Command::Repair(args) => upkeep::repair(&tasks, &args),
        Command::MergeDriver { base, ours, theirs } => upkeep::merge_driver(&base, &ours, &theirs),
    }
}
