//! Counts a row's tasks and changes. That needs git or a task store, so it is done only for the
//! rows in view.

use super::row::{Row, Subject};
use crate::config::Config;
use crate::logging::OrLog;
use crate::session::{self, History};
use crate::task::Status;
use crate::worktree::FileChange;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Measure {
    /// The number of completed tasks, and the number of all tasks that are not archived.
    pub tasks: Option<(usize, usize)>,
    pub change: Option<Change>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Change {
    /// Lines added and removed since the base.
    Lines(usize, usize),
    /// The number of files that the last session changed, for a workspace with no worktree.
    Files(usize),
}

/// Measures a row. A figure that cannot be read is left blank, and the matching pane says why.
pub fn measure(config: &Config, row: &Row) -> Measure {
    let Subject::Workspace(workspace) = &row.subject else {
        return Measure::default();
    };
    let dirs = &config.dirs;
    let site = row.site(config);
    let board = session::project_at(dirs, &site.launch_path(), None)
        .read()
        .or_log();
    let tasks = board.map(|board| {
        (
            board.count(Status::Completed),
            board.tasks().len() - board.count(Status::Archived),
        )
    });

    let worktrees = workspace.worktrees(dirs).or_log().unwrap_or_default();
    let change = if worktrees.is_empty() {
        let last = History::of(dirs, &site.history).records().next();
        last.map(|record| record.files_changed)
            .filter(|&files| files > 0)
            .map(Change::Files)
    } else {
        let files: Vec<_> = worktrees
            .iter()
            .flat_map(|worktree| worktree.work()?.files())
            .flatten()
            .collect();
        let (added, removed) = FileChange::total(&files);
        (!files.is_empty()).then_some(Change::Lines(added, removed))
    };
    Measure {
        tasks: tasks.filter(|&(_, all)| all > 0),
        change,
    }
}
