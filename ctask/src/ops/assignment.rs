//! Ties a workspace to the task that it was made for. The tie is kept in the data directory, so that
//! an agent cannot point it at another task.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use serde::{Deserialize, Serialize};

use crate::config::{Config, Dirs};
use crate::event;
use crate::job::prompt;
use crate::logging::OrLog;
use crate::session::{self, History};
use crate::storage::{self, Kind};
use crate::task::{Board, Id, Project, Status, Task, Uid};
use crate::workspace::{Catalog, Scope, Workspace};
use crate::worktree::Worktree;

const VERSION: u32 = 1;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Assignment {
    project: PathBuf,
    uid: Uid,
}

/// A task that is free to start.
pub struct Brief {
    pub assignment: Assignment,
    pub title: String,
    pub prompt: String,
}

impl Brief {
    /// Changes nothing. `dir` is in the task's project.
    pub fn of(dirs: &Dirs, dir: &Path, id: Id) -> Result<Self> {
        let project = session::project_at(dirs, dir, None);
        // The advice is for `task claim`, and `new` has no such flag.
        let without_advice = |error: anyhow::Error| {
            anyhow!(
                "{}",
                error
                    .to_string()
                    .split("; use --force")
                    .next()
                    .unwrap_or_default()
            )
        };
        project.preview(|board| board.claim(id).map_err(without_advice))?;
        let board = project.read()?;
        let task = board.get(id)?;
        Ok(Self {
            title: task.title.clone(),
            prompt: prompt::of_task(&board, task, &project.root),
            assignment: Assignment {
                project: project.root,
                uid: task.uid,
            },
        })
    }
}

impl Assignment {
    pub fn of(dirs: &Dirs, workspace: &Workspace) -> Option<Self> {
        storage::read_json(&path_of(dirs, workspace), VERSION).or_log()?
    }

    /// Claims the task in the user's own name, since the claim must outlast each session.
    pub fn give_to(&self, dirs: &Dirs, workspace: &Workspace) -> Result<()> {
        if !self.is_given(dirs) {
            self.change(dirs, |board, id| board.claim(id))?;
        }
        storage::create_private_dir(&records_dir(dirs))?;
        storage::write_json(&path_of(dirs, workspace), Kind::Record, VERSION, self)
    }

    /// Tells whether some workspace has the task in progress.
    fn is_given(&self, dirs: &Dirs) -> bool {
        let is_in_progress = self
            .task(dirs)
            .is_some_and(|task| task.status == Status::Progress);
        let records = storage::entries_of(&records_dir(dirs));
        let mut others = records
            .iter()
            .filter_map(|path| storage::read_json::<Self>(path, VERSION).or_log()?);
        is_in_progress && others.any(|other| other == *self)
    }

    fn project(&self, dirs: &Dirs) -> Project {
        session::project_at(dirs, &self.project, None)
    }

    pub fn task(&self, dirs: &Dirs) -> Option<Task> {
        self.find(&self.project(dirs).read().or_log()?).cloned()
    }

    /// The task is found by its uid, because a merge may have given it another id.
    fn find<'a>(&self, board: &'a Board) -> Option<&'a Task> {
        board.tasks().iter().find(|task| task.uid == self.uid)
    }

    fn change(&self, dirs: &Dirs, change: impl FnOnce(&mut Board, Id) -> Result<()>) -> Result<()> {
        let changed = self.project(dirs).change(|board| match self.find(board) {
            Some(task) => change(board, task.id),
            None => Ok(()),
        });
        changed.map(drop)
    }
}

/// Completes the task of a workspace that has been merged, with its agent's last report.
pub fn complete(dirs: &Dirs, workspace: &Workspace) -> Result<()> {
    let Some(assignment) = Assignment::of(dirs, workspace) else {
        return Ok(());
    };
    let Some(task) = assignment.task(dirs).filter(Task::is_unfinished) else {
        return Ok(());
    };
    let last = History::of(dirs, &workspace.key()).latest_conversation()?;
    let live = session::Live::at(dirs, &workspace.path)
        .into_iter()
        .find_map(|live| live.record_so_far().essence.report);
    let report = live.or(last.and_then(|record| record.essence.report));
    assignment.change(dirs, |board, id| {
        board.complete(id, task.overview.clone().or(report), true)
    })?;
    event::note(format_args!("completed {}", task.id));
    Ok(())
}

/// Does the same if the work was merged by other means, such as a pull request.
pub fn complete_if_merged(dirs: &Dirs, workspace: &Workspace) -> Result<()> {
    if Assignment::of(dirs, workspace).is_none() {
        return Ok(());
    }
    let worktrees = workspace.worktrees(dirs)?;
    let is_settled = |worktree: &Worktree| {
        worktree.is_merged()
            || worktree
                .work()
                .is_ok_and(|work| work.commits_ahead().is_ok_and(|count| count == 0))
    };
    if worktrees.iter().any(Worktree::is_merged) && worktrees.iter().all(is_settled) {
        complete(dirs, workspace)?;
    }
    Ok(())
}

/// Returns the one workspace that is working on a task of the project here, if the query is its id.
pub fn workspace_for(config: &Config, query: &str) -> Result<Option<Workspace>> {
    let dirs = &config.dirs;
    let Some(id) = query
        .starts_with('t')
        .then(|| query.parse::<Id>().or_log())
        .flatten()
    else {
        return Ok(None);
    };
    let board = session::project_here(dirs)?.read()?;
    let Some(task) = board.get(id).or_log().filter(|task| task.is_unfinished()) else {
        return Ok(None);
    };
    let catalog = Catalog::load_quietly(config)?;
    let has_it = |workspace: &&Workspace| {
        workspace.metadata.slug == query
            || Assignment::of(dirs, workspace).is_some_and(|it| it.uid == task.uid)
    };
    Ok(
        match Vec::from_iter(catalog.iter(Scope::Active).filter(has_it))[..] {
            [only] => Some(only.clone()),
            _ => None,
        },
    )
}

/// Frees the task of a workspace that has gone, unless another workspace is trying it too.
pub fn withdraw(dirs: &Dirs, workspace: &Workspace) -> Result<()> {
    let Some(assignment) = Assignment::of(dirs, workspace) else {
        return Ok(());
    };
    storage::remove_file(&path_of(dirs, workspace))?;
    let task = assignment
        .task(dirs)
        .filter(|task| task.status == Status::Progress);
    if let Some(task) = task.filter(|_| !assignment.is_given(dirs)) {
        assignment.change(dirs, Board::reopen)?;
        event::note(format_args!("{} is open again", task.id));
    }
    Ok(())
}

fn records_dir(dirs: &Dirs) -> PathBuf {
    dirs.data.join("assignments")
}

fn path_of(dirs: &Dirs, workspace: &Workspace) -> PathBuf {
    records_dir(dirs).join(workspace.key() + ".json")
}
