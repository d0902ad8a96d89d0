//! The work in a worktree that has not been committed.

use anyhow::{Result, bail, ensure};

use super::stores;
use crate::git::{Checkout, Git, RepoPath};
use crate::ui;
use crate::worktree::{Work, Worktree};

pub fn ensure_none(work: &Work) -> Result<()> {
    let (stores, others): (Vec<_>, Vec<_>) = work.uncommitted().partition(|path| stores::is_store(path));
    ensure!(
        others.is_empty(),
        "it has uncommitted work in {}; to include it, pass --commit MESSAGE",
        RepoPath::listing(others)
    );
    if !stores.is_empty() {
        ui::status(format_args!(
            "note: the worktree's own edits to {} stay there, uncommitted",
            RepoPath::listing(stores)
        ));
    }
    Ok(())
}

/// What [`commit`] would make, on no branch. `None` if there is nothing to commit.
pub fn trial_commit(worktree: &Worktree, work: &Work) -> Result<Option<String>> {
    let Some(status) = work.status.as_ref().filter(|status| !status.dirty.is_empty()) else { return Ok(None) };
    let is_busy = status.has_conflicts || Checkout::at(&worktree.path).is_some_and(|own| own.is_mid_operation());
    ensure!(!is_busy, "{} is in the middle of a merge or rebase; finish or abort that", worktree.path.display());
    if let Some(nested) = work.uncommitted().find(|path| path.is_repository()) {
        bail!(
            "{} is a repository of its own, whose files git would leave out; move or ignore it",
            RepoPath::listing([nested])
        );
    }
    let (git, _scratch) = with_everything_staged(worktree)?;
    let tree = git.run(["write-tree"])?;
    git.run(["commit-tree", "--no-gpg-sign", "-m", "Uncommitted work", "-p", &work.tip, &tree]).map(Some)
}

/// Hooks run as they would for the user. If one refuses, what was staged is as it was.
pub fn commit(worktree: &Worktree, message: &str) -> Result<()> {
    let (git, _scratch) = with_everything_staged(worktree)?;
    // A file that was staged and then put back differs from HEAD only in the index.
    if git.run(["diff", "--cached", "--quiet"]).is_err() {
        git.pipe(["commit", "--quiet", "--cleanup=whitespace", "--file=-"], message.as_bytes())?;
    }
    worktree.git().sheltered().run(["reset", "--quiet"]).map(drop)
}

fn with_everything_staged(worktree: &Worktree) -> Result<(Git, tempfile::TempDir)> {
    let (git, scratch) = worktree.git().with_scratch_index()?;
    git.run(["add", "--all"])?;
    Ok((git, scratch))
}
