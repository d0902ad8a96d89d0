//! Keeps history and worktrees from growing for ever, without ever losing unmerged work.

use anyhow::Result;

use super::{Run, Schedule, Store};
use crate::git::Git;
use crate::session::Presence;
use crate::worktree::Worktree;
use crate::{run, storage};

/// Of each schedule, and as many again of the failures that the user has not been shown.
const RUNS_KEPT: usize = 100;
/// The latest runs keep even a worktree that holds nothing new, so that their conversations can be reopened.
const WORKTREES_KEPT: usize = 10;

pub(super) fn prune(store: &Store, schedule: &Schedule) -> Result<()> {
    let _alone = store.dirs.locks().acquire(&store.dirs.data.join("scheduled").join(&schedule.id))?;
    let worktrees_kept = if schedule.deleted_at.is_some() { 0 } else { WORKTREES_KEPT };
    let runs = store.history(Some(&schedule.id), usize::MAX)?;
    let unseen: Vec<_> = runs.iter().filter(|run| run.unseen).take(RUNS_KEPT).map(|run| run.id).collect();
    for (age, run) in runs.iter().enumerate().skip(worktrees_kept).filter(|(_, run)| run.status.is_finished()) {
        if remove_worktree(store, run)? && age >= RUNS_KEPT && !unseen.contains(&run.id) {
            storage::remove_tree(&run.dir(&store.dirs))?;
            store.forget_run(run.id)?;
        }
    }
    Ok(())
}

/// Returns whether the run is now without one.
fn remove_worktree(store: &Store, run: &Run) -> Result<bool> {
    let Some(worktree) = &run.worktree else { return Ok(true) };
    // A run that committed nothing may have left its whole result in ignored files.
    let has_output = || {
        let marker = run.set_up_marker(&store.dirs);
        run.commits.is_empty()
            && marker.exists()
            && worktree.path.exists()
            && worktree.has_ignored_files_newer_than(&marker)
    };
    if holds_work(worktree) || has_output() || Presence::at(&store.dirs, &worktree.path).active().is_some() {
        return Ok(false);
    }
    worktree.remove()?;
    storage::remove_tree(&run::state_dir(&store.dirs, &worktree.path))?;
    store.change_run(run.id, |run| run.worktree = None).map(|_| true)
}

/// In doubt, it does.
fn holds_work(worktree: &Worktree) -> bool {
    if !worktree.path.exists() {
        let git = Git::at(&worktree.repository);
        let is_branch_gone = git.commit_of("HEAD").is_some() && git.commit_of(&worktree.branch).is_none();
        return !is_branch_gone && worktree.unmerged_commits() != Some(0);
    }
    let is_clean =
        |status: crate::git::Status| status.dirty.is_empty() && status.branch.as_ref() == Some(&worktree.branch);
    worktree.unmerged_commits() != Some(0)
        || !worktree.git().status().is_ok_and(is_clean)
        || !worktree.changed_includes().is_empty()
}
