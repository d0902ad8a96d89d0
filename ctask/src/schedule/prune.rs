//! Keeps history and worktrees from growing for ever, without ever losing unsaved work.

use anyhow::Result;
use chrono::Utc;

use super::{Run, Schedule, Status, Store};
use crate::session::Presence;
use crate::worktree::Retired;
use crate::{job, storage};

/// Each schedule keeps this many runs, plus up to as many failures that the user has not seen.
const RUNS_KEPT: usize = 100;
/// This many of the latest runs keep their worktree even if it holds nothing new, so that their
/// conversations can be reopened.
const WORKTREES_KEPT: usize = 10;
/// Each pruning asks git about this many of the older worktrees, in turn, however many have been
/// kept.
const WORKTREES_EXAMINED: usize = 3;

pub(super) fn prune(store: &Store, schedule: &Schedule) -> Result<()> {
    let _alone = store
        .dirs
        .locks()
        .acquire(&store.dirs.data.join("scheduled").join(&schedule.id))?;
    let mut runs = store.history(Some(&schedule.id), usize::MAX)?;
    runs.retain(|run| run.status != Status::Queued);
    let (worktrees_kept, examined) = match schedule.deleted_at {
        Some(_) => (0, usize::MAX),
        None => (WORKTREES_KEPT, WORKTREES_EXAMINED),
    };
    let may_go = |run: &Run| run.status.is_finished() && !run.is_awaited(&store.dirs);

    let mut with_worktrees: Vec<_> = runs
        .iter_mut()
        .skip(worktrees_kept)
        .filter(|run| run.worktree.is_some())
        .collect();
    with_worktrees.sort_by_key(|run| run.examined_at);
    for run in with_worktrees
        .into_iter()
        .filter(|run| may_go(run))
        .take(examined)
    {
        store.change_run(run.id, |run| run.examined_at = Some(Utc::now()))?;
        if remove_worktree_if_spent(store, run)? {
            run.worktree = None;
        }
    }

    let unseen = runs.iter().filter(|run| run.unseen).take(RUNS_KEPT);
    let unseen: Vec<_> = unseen.map(|run| run.id).collect();
    for run in runs.iter().skip(RUNS_KEPT) {
        if run.worktree.is_none() && !unseen.contains(&run.id) && may_go(run) {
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
