//! The commands that set up and maintain the task store.

use std::path::Path;

use anyhow::Result;

use super::Tasks;
use super::output::Output;
use crate::cli::json::PathJson;
use crate::task::{self, Board, Id};
use crate::{text, ui};

pub fn init(tasks: &Tasks) -> Result<()> {
    task::init(&tasks.project, &tasks.app.config.dirs)?;
    let path = tasks.project.path();
    if tasks.output == Output::Json {
        return ui::print_json(&PathJson::new(&path));
    }
    ui::done(format_args!(
        "tasks are kept in {}",
        text::short_path(&path)
    ));
    Ok(())
}

pub fn delete(tasks: &Tasks, id: Id, force: bool) -> Result<()> {
    let ((deleted, edges), board) = tasks.project.change(|board| board.delete(id, force))?;
    tasks.output.confirm(&board, &deleted, "deleted")?;
    edges
        .iter()
        .for_each(|edge| ui::status(format_args!("removed edge: {edge}")));
    Ok(())
}

#[derive(clap::Args)]
pub struct CleanupArgs {
    /// How long ago a task must have been completed
    #[arg(long, short, default_value_t = 7)]
    days: u16,
    /// Only show what would be removed
    #[arg(long)]
    dry_run: bool,
}

pub fn cleanup(tasks: &Tasks, args: &CleanupArgs) -> Result<()> {
    let stale = |board: &Board| {
        board
            .stale(args.days)
            .into_iter()
            .cloned()
            .collect::<Vec<_>>()
    };
    let (removed, board) = if args.dry_run {
        tasks.project.read().map(|board| (stale(&board), board))?
    } else {
        tasks.project.change(|board| {
            let stale = stale(board);
            board.remove(&stale.iter().map(|task| task.id).collect());
            Ok(stale)
        })?
    };
    tasks.output.many(&board, &removed)?;
    ui::status(format_args!(
        "{} {}",
        if args.dry_run {
            "would remove"
        } else {
            "removed"
        },
        text::count(removed.len(), "task")
    ));
    Ok(())
}

#[derive(clap::Args)]
pub struct RepairArgs {
    /// Bring back the tasks and changes that `git stash` or `git reset` erased
    #[arg(long)]
    restore: bool,
}

pub fn repair(tasks: &Tasks, args: &RepairArgs) -> Result<()> {
    let messages = task::repair(
        &tasks.project,
        &tasks.app.config.dirs,
        &std::env::current_dir()?,
        args.restore,
    )?;
    if tasks.output == Output::Json {
        return ui::print_json(&messages);
    }
    if messages.is_empty() {
        ui::done("nothing needed repair");
    }
    messages.iter().for_each(ui::done);
    Ok(())
}

pub fn merge_driver(base: &Path, ours: &Path, theirs: &Path) -> Result<()> {
    task::merge_files(base, ours, theirs)?
        .iter()
        .for_each(ui::status);
    Ok(())
}
