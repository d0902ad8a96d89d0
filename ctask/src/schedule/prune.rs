//! Keeps history and worktrees from growing for ever, without ever losing unsaved work.

use anyhow::Result;

use super::{Run, Schedule, Store};
use crate::session::Presence;
use crate::worktree::Retired;
use crate::{job, storage};

/// Each schedule keeps this many runs, plus up to as many failures that the user has not seen.
const RUNS_KEPT: usize = 100;
/// This many of the latest runs keep their worktree even if it holds nothing new, so that their
/// conversations can be reopened.
const WORKTREES_KEPT: usize = 10;

pub(super) fn prune(store: &Store, schedule: &Schedule) -> Result<()> {
    let _alone = store
        .dirs
        .locks()
        .acquire(&store.dirs.data.join("scheduled").join(&schedule.id))?;
    let worktrees_kept = if schedule.deleted_at.is_some() {
        0
    } else {
        WORKTREES_KEPT
    };
    let runs = store.history(Some(&schedule.id), usize::MAX)?;
    let unseen: Vec<_> = runs
        .iter()
        .filter(|run| run.unseen)
        .take(RUNS_KEPT)
        .map(|run| run.id)
        .collect();
    for (age, run) in runs
        .iter()
        .enumerate()
        .skip(worktrees_kept)
        .filter(|(_, run)| run.status.is_finished())
    {
        if remove_worktree_if_spent(store, run)? && age >= RUNS_KEPT && !unseen.contains(&run.id) {
            storage::remove_tree(&run.dir(&store.dirs))?;
            store.forget_run(run.id)?;
        }
    }
    Ok(())
}

/// Removes the run's worktree unless it is in use or holds unsaved work. Returns whether the run is
/// now without a worktree.
fn remove_worktree_if_spent(store: &Store, run: &Run) -> Result<bool> {
    let Some(worktree) = &run.worktree else {
        return Ok(true);
    };
    if Presence::at(&store.dirs, &worktree.path).active().is_some()
        || !worktree.unsaved().is_empty()
    {
        return Ok(false);
    }
    store.retire_worktree(run).map(|_| true)
}

impl Store {
    /// Removes a finished run's worktree, saving any work that exists nowhere else.
    pub fn retire_worktree(&self, run: &Run) -> Result<Retired> {
        let Some(worktree) = &run.worktree else {
            return Ok(Retired::default());
        };
        let retired = worktree.retire(&self.dirs)?;
        storage::remove_tree(&job::state_dir(&self.dirs, &worktree.path))?;
        self.change_run(run.id, |run| run.worktree = None)?;
        Ok(retired)
    }
}
