//! Finds the commits under a worktree's work that the user has since dropped or amended. Landing
//! must not bring them back.

use std::collections::HashSet;

use anyhow::Result;

use crate::worktree::Worktree;

/// A reflog entry that holds one of these records the making of a commit, and not just a move to
/// one.
const MAKING: [&str; 8] = [
    "commit",
    "cherry-pick",
    "revert",
    "(pick)",
    "(reword)",
    "(squash)",
    "(fixup)",
    "(continue)",
];

/// Returns those of `candidates` that the base branch once had, and that were not made in the
/// worktree. The candidates are the commits of `tip` that `head`, where the base branch is now,
/// lacks.
pub fn among(
    candidates: &[String],
    worktree: &Worktree,
    tip: &str,
    head: &String,
) -> Result<Vec<String>> {
    if candidates.is_empty() {
        return Ok(Vec::new());
    }
    let git = worktree.repository_git();
    let target = worktree
        .base_branch
        .as_ref()
        .map(|branch| format!("refs/heads/{branch}"));
    let history = target.map(|target| git.reflog(&target)).unwrap_or_default();
    let mut once_had: Vec<_> = history.into_iter().map(|(commit, _)| commit).collect();
    // The user may have cleared the reflog, to be rid of a password.
    once_had.extend(worktree.began_on_base_branch.then(|| worktree.base.clone()));
    let never_had: HashSet<_> = git
        .commits_beyond(tip, once_had.iter().chain([head]))?
        .into_iter()
        .collect();
    if candidates.iter().all(|commit| never_had.contains(commit)) {
        return Ok(Vec::new());
    }

    // Work that was merged and then undone may be merged again.
    let mut entries = git.reflog(&format!("refs/heads/{}", worktree.branch));
    if worktree.is_linked() {
        entries.extend(worktree.git().reflog("HEAD"));
    }
    let is_making = |action: &str| {
        let verb = action.split_once(": ").map_or(action, |(verb, _)| verb);
        MAKING
            .iter()
            .any(|word| verb.starts_with(word) || verb.ends_with(word))
            || action.contains(": Merge made")
    };
    let made_here: HashSet<_> = entries
        .into_iter()
        .filter(|(_, action)| is_making(action))
        .map(|(commit, _)| commit)
        .collect();
    // A commit on top of the worktree's own work is not dropped either, or that work would go with
    // it.
    let mut spared = HashSet::new();
    for commit in candidates {
        let builds_on_spared = || {
            Ok::<_, anyhow::Error>(
                git.parents_of(commit)?
                    .iter()
                    .any(|parent| spared.contains(parent)),
            )
        };
        if never_had.contains(commit)
            || made_here.contains(commit)
            || !spared.is_empty() && builds_on_spared()?
        {
            spared.insert(commit.clone());
        }
    }
    Ok(candidates
        .iter()
        .filter(|commit| !spared.contains(*commit))
        .cloned()
        .collect())
}
