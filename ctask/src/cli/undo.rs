//! The `ctask undo` command, which reverts a task and the completed tasks that depend on it.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::{App, task};
use crate::job::Place;
use crate::ops::undo::Undo;
use crate::prompter::Prompter;
use crate::task::Id;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct UndoArgs {
    /// The task, such as t4
    #[arg(value_parser = task::id, add = task::ids())]
    id: Id,
    /// The project's directory
    #[arg(long, short = 'C', value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct UndoJson {
    reopened: Vec<Id>,
    reverted: Vec<String>,
    commits: Vec<String>,
}

pub fn run(app: &App, args: &UndoArgs) -> Result<()> {
    let (place, _) = Place::find(&app.config, args.dir.as_deref())?;
    let mut undo = Undo::plan(&app.config.dirs, &place, args.id)?;
    ui::status(describe(&undo));
    ensure!(
        args.yes || ui::Terminal.confirm("Go ahead?"),
        "nothing was changed{}",
        if ui::is_interactive() {
            ""
        } else {
            "; to go ahead, pass --yes"
        }
    );
    let commits = undo.carry_out(&app.config.dirs)?;
    let reopened: Vec<_> = undo.tasks.iter().map(|task| task.id).collect();
    if app.json {
        let reverted = undo.tasks.iter().flat_map(|task| &task.commits);
        let reverted = reverted.map(|commit| commit.hash.clone()).collect();
        return ui::print_json(&UndoJson {
            reopened,
            reverted,
            commits,
        });
    }
    let ids: Vec<_> = reopened.iter().map(Id::to_string).collect();
    ui::done(format_args!(
        "reopened {}, with {}",
        ids.join(", "),
        text::count(commits.len(), "new commit")
    ));
    Ok(())
}

fn describe(undo: &Undo) -> String {
    let mut plan = String::from("this will reopen these tasks and withdraw their overviews:");
    for task in &undo.tasks {
        plan += &format!("\n  {}", text::task_name(Some(task.id), &task.title));
        if task.commits.is_empty() {
            plan += "\n    no run's commit for it is on this branch, so no file changes; use git for a squashed one";
        }
        for (path, saved) in &task.users_edits {
            plan += &format!(
                "\n    take back your own earlier edit to {path} too; a copy is in {}",
                text::short_path(saved)
            );
        }
        for (verb, commits) in [
            ("revert", &task.commits),
            ("keep someone else's", &task.spared),
        ] {
            for commit in commits {
                plan += &format!(
                    "\n    {verb} {:.7} {}",
                    commit.hash,
                    text::one_line(&commit.subject)
                );
            }
        }
    }
    plan
}
