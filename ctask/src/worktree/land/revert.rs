//! Reverts commits in a checkout, all of them or none. As in a landing, the new commits are built in
//! git's object store, and the checkout is then only fast-forwarded.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Landing, obstacles, stores};
use crate::config::Dirs;
use crate::git::{Checkout, CommitText, Git, RepoPath};
use crate::worktree::submodules::follow_pointers;

/// Some commits that one new commit is to revert.
pub struct Revert {
    pub message: String,
    /// The newest comes first. None is a merge.
    pub commits: Vec<String>,
}

/// The reverts, worked out without touching a branch or a file.
pub struct Reversal {
    root: PathBuf,
    head: String,
    /// The tree and the message of each new commit.
    steps: Vec<(String, String)>,
}

impl Reversal {
    /// Fails if a revert conflicts with later work, or would overwrite an edit. The task store is
    /// left as it is.
    pub fn plan(root: &Path, reverts: &[Revert]) -> Result<Self> {
        let git = Git::at(root);
        let head = git.commit_of("HEAD").context("there is no commit")?;
        let mut tree = git.tree_of(&head)?;
        let mut steps = Vec::new();
        for revert in reverts {
            let before = tree.clone();
            for commit in &revert.commits {
                tree = revert_in(&git, &tree, commit)?;
            }
            if tree != before {
                steps.push((tree.clone(), revert.message.clone()));
            }
        }
        obstacles::ensure_none(root, &head, &tree)?;
        Ok(Self {
            root: root.into(),
            head,
            steps,
        })
    }

    /// Returns the new commits.
    pub fn carry_out(self, dirs: &Dirs) -> Result<Vec<String>> {
        let common_dir = Checkout::at(&self.root).and_then(|checkout| checkout.common_dir());
        let _landing = Landing::lock(dirs, common_dir.into_iter().collect())?;
        let git = Git::at(&self.root);
        let mut commits = Vec::<String>::new();
        for (tree, message) in self.steps {
            let text = CommitText {
                message,
                author: None,
            };
            let parent = commits.last().unwrap_or(&self.head);
            commits.push(git.commit_tree(&tree, &[parent], &text)?);
        }
        let Some(last) = commits.last() else {
            return Ok(commits);
        };
        ensure!(
            git.commit_of("HEAD").as_ref() == Some(&self.head),
            "the branch has moved meanwhile, so nothing was changed; try again"
        );
        let forward = || git.fast_forward(&self.head, last);
        stores::carry_across(dirs, &self.root, [&self.head, last], forward)?;
        let behind = follow_pointers(&self.root, &self.root, &self.head, last)?;
        if !behind.is_empty() {
            crate::event::warn(format_args!(
                "{} still has the undone work checked out; to go back there too, run: git submodule update --init",
                RepoPath::listing(&behind)
            ));
        }
        Ok(commits)
    }
}

/// Returns `tree` without the change that `commit` made.
fn revert_in(git: &Git, tree: &str, commit: &str) -> Result<String> {
    let mut before = match git.parents_of(commit)?.first() {
        Some(parent) => git.tree_of(parent)?,
        None => git.run(["mktree"])?,
    };
    let mut stores = git.changed_between(&before, commit, "")?;
    stores.retain(stores::is_store);
    for path in &stores {
        if let Some(contents) = git.file_at(commit, path) {
            before = git.put_in_tree(&before, [(path, &contents)])?;
        }
    }
    let ours = git.as_if_after(tree, &[commit])?;
    let merged = git.merge_trees(&ours, &git.as_if_after(&before, &[commit])?)?;
    ensure!(
        merged.conflicts.is_empty(),
        "reverting {commit:.7} conflicts with later work in {}, so nothing was changed",
        RepoPath::listing(&merged.conflicts)
    );
    Ok(merged.tree)
}
