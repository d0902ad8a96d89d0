//! Brings work onto its base branch. The result is built in git's object store and checked first, for every repository,
//! and then the branch is only fast-forwarded. So whatever stops a merge finds nothing to undo.

mod obstacles;
mod plan;
mod stores;
mod uncommitted;

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use plan::Plan;
use serde::Serialize;

use super::source::Source;
use crate::config::Dirs;
use crate::worktree::{Work, Worktree};

pub struct Wish {
    pub squash: bool,
    /// The message with which to commit uncommitted work first.
    pub commit: Option<String>,
    /// A branch to merge into, instead of the base branch.
    pub into: Option<String>,
}

#[derive(Serialize)]
pub struct Merged {
    pub repository: PathBuf,
    pub branch: String,
    pub into: String,
    pub commits: usize,
    /// Where `into` is now.
    pub head: String,
}

/// Returns what was merged, which leaves out the repositories that had nothing new.
pub fn merge(dirs: &Dirs, source: &Source, wish: &Wish) -> Result<Vec<Merged>> {
    if let Some(id) = source.unfinished_run {
        bail!("run {id} has not ended; wait for it, or run: ctask schedule stop {id}");
    }
    let retarget = |worktree: &Worktree| Worktree {
        base_branch: wish.into.clone().or(worktree.base_branch.clone()),
        ..worktree.clone()
    };
    let worktrees: Vec<_> = source.worktrees.iter().map(retarget).collect();
    // In one order, so that two merges cannot wait for each other.
    let repositories: BTreeSet<_> = worktrees.iter().map(|worktree| worktree.repository.join(".git/refs")).collect();
    let _turns = repositories.iter().map(|refs| dirs.locks().acquire(refs)).collect::<Result<Vec<_>>>()?;

    if let Some(message) = &wish.commit {
        let rehearse = |worktree| {
            let mut work = work_on_its_branch(worktree)?;
            let trial = uncommitted::trial_commit(worktree, &work)?;
            let is_dirty = trial.is_some();
            work.tip = trial.unwrap_or(work.tip);
            Plan::make(worktree, work).map(|_| is_dirty.then_some(worktree))
        };
        let dirty = for_each(&worktrees, rehearse)?;
        dirty.into_iter().try_for_each(|worktree| uncommitted::commit(worktree, message))?;
    }
    let plans = for_each(&worktrees, |worktree| {
        let work = work_on_its_branch(worktree)?;
        uncommitted::ensure_none(&work)?;
        Plan::make(worktree, work)
    })?;

    let squash_as = wish.squash.then(|| wish.commit.as_ref().unwrap_or(&source.title).as_str());
    let heads = plans.iter().map(|plan| plan.commit(squash_as)).collect::<Result<Vec<_>>>()?;
    let mut merged = Vec::<Merged>::new();
    for (plan, head) in plans.iter().zip(heads) {
        let landed = plan.land(dirs, head).with_context(|| match merged.last() {
            None => "nothing was merged".into(),
            Some(last) => format!("merged only up to {}; merge again for the rest", last.repository.display()),
        });
        merged.push(landed?);
    }
    Ok(merged)
}

fn for_each<'a, T>(worktrees: &'a [Worktree], step: impl Fn(&'a Worktree) -> Result<Option<T>>) -> Result<Vec<T>> {
    let explained = |worktree: &'a Worktree| {
        step(worktree).with_context(|| format!("cannot merge {} in {}", worktree.branch, worktree.repository.display()))
    };
    worktrees.iter().map(explained).filter_map(Result::transpose).collect()
}

/// Whatever else the agent has checked out may be somebody else's work.
fn work_on_its_branch(worktree: &Worktree) -> Result<Work> {
    let work = worktree.work()?;
    if let Some(status) = work.status.as_ref().filter(|status| status.branch.as_ref() != Some(&worktree.branch)) {
        let other = status.branch.as_deref().unwrap_or("no branch");
        bail!("{} is on {other}; switch it back, or merge with git", worktree.path.display());
    }
    Ok(work)
}
