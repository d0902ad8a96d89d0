//! One repository's landing, worked out without touching a branch or a file.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::{Conflict, Method, Proposal, dropped, obstacles, stores};
use crate::config::Dirs;
use crate::git::{Git, MergedTree};
use crate::logging::OrLog;
use crate::worktree::Worktree;

pub struct Plan<'a> {
    pub worktree: &'a Worktree,
    pub(super) method: Method,
    /// Where the base branch is checked out, if anywhere.
    pub(super) checkout: Option<PathBuf>,
    /// This runs in that checkout, or else in the repository.
    pub(super) git: Git,
    /// Where the base branch is.
    pub(super) head: String,
    pub(super) upstream: Option<String>,
    /// The last commit of the work.
    pub(super) tip: String,
    /// The commits that come in, oldest first.
    pub(super) own: Vec<String>,
    /// Commits under the work that the user has since taken off the base branch.
    pub(super) dropped: Vec<String>,
    /// The last commit that the base branch already has under another hash.
    pub(super) merged: Option<String>,
    /// The files that the base branch will have.
    pub(super) tree: String,
}

impl<'a> Plan<'a> {
    /// Plans to land `tip` on the worktree's base branch, or on its repository's detached HEAD.
    /// `git` gives the variables and the timeout for git's commands.
    pub fn make(worktree: &'a Worktree, tip: &str, method: Method, git: &Git) -> Result<Self> {
        Self::make_on(None, worktree, tip, method, git)
    }

    /// Plans the same as if the base branch were at `below`, which is other work that is to land with
    /// this.
    pub fn make_on(
        below: Option<&str>,
        worktree: &'a Worktree,
        tip: &str,
        method: Method,
        git: &Git,
    ) -> Result<Self> {
        if let Some(conflicts) = worktree.unresolved_conflicts() {
            bail!(Conflict(conflicts));
        }
        let mut plan = Self::outline(below, worktree, tip, method, git)?;
        let MergedTree { tree, conflicts } = plan.merge()?;
        ensure!(conflicts.is_empty(), Conflict(conflicts));
        plan.tree = tree;
        plan.check_checkout()?;
        Ok(plan)
    }

    /// Finds which commits would come in. The plan has no tree yet.
    pub(super) fn outline(
        below: Option<&str>,
        worktree: &'a Worktree,
        tip: &str,
        method: Method,
        git: &Git,
    ) -> Result<Self> {
        let repository = git.in_dir(&worktree.repository);
        let targets = worktree.targets();
        let name = worktree.base_branch.as_deref().unwrap_or("HEAD");
        let head = below
            .map(String::from)
            .or(targets.head)
            .with_context(|| format!("there is no branch {name}; name one with --into"))?;
        let checkout = match &worktree.base_branch {
            Some(branch) => repository.checkout_of(branch)?,
            None => Some(worktree.repository.clone()),
        };
        let git = repository.in_dir(checkout.as_ref().unwrap_or(&worktree.repository));

        let has_moved = head != worktree.base;
        let merged = has_moved
            .then(|| worktree.last_merged(tip, std::slice::from_ref(&head)))
            .flatten();
        let mut own = git.commits_beyond(tip, [&head].into_iter().chain(&merged))?;
        let dropped = dropped::among(&own, worktree, tip, &head)?;
        own.retain(|commit| !dropped.contains(commit));
        Ok(Self {
            worktree,
            method,
            checkout,
            git,
            tree: String::new(),
            head,
            upstream: targets.upstream,
            tip: tip.into(),
            own,
            dropped,
            merged,
        })
    }

    /// Plans the same landing from where the branches are now.
    pub(super) fn remake(self) -> Result<Self> {
        // Approving a proposal may have moved the worktree to it.
        let tip = self
            .git
            .tip_of(&self.worktree.branch)
            .context("the worktree's branch is gone")?;
        Self::make(self.worktree, &tip, self.method, &self.git)
    }

    /// Returns the merged files. Those that conflict have git's markers in them.
    pub(super) fn merge(&self) -> Result<MergedTree> {
        let git = &self.git;
        let files_of = |commit| {
            Ok(MergedTree {
                tree: git.tree_of(commit)?,
                conflicts: Vec::new(),
            })
        };
        if self.own.is_empty() {
            return files_of(&self.head);
        }
        let mut passed_over: Vec<_> = self
            .merged
            .iter()
            .chain(&self.dropped)
            .map(String::as_str)
            .collect();
        let ours = if passed_over.is_empty() {
            self.head.clone()
        } else {
            passed_over.push(&self.head);
            git.as_if_after(&self.head, &passed_over)?
        };
        let base = git
            .run(["merge-base", &ours, &self.tip])
            .or_log()
            .context("the two share no history")?;
        // With commits to pass over there can be several bases, and the tip may hold what was dropped.
        if ours == self.head
            && base == self.head
            && !git
                .changed_between(&base, &self.tip, "D")?
                .iter()
                .any(stores::is_store)
        {
            return files_of(&self.tip);
        }
        let mut merged = git.merge_trees(&ours, &self.tip)?;
        let settled = stores::settle(
            git,
            self.checkout.as_deref(),
            [&base, &self.head, &self.tip],
        )?;
        merged.conflicts.retain(|path| !settled.contains_key(path));
        if !settled.is_empty() {
            merged.tree = git.put_in_tree(&merged.tree, &settled)?;
        }
        Ok(merged)
    }

    fn check_checkout(&self) -> Result<()> {
        match &self.checkout {
            Some(root) => obstacles::ensure_none(root, &self.head, &self.tree),
            None => Ok(()),
        }
    }

    /// Returns a commit, on no branch, with the files that the landing would give.
    pub fn preview(&self) -> Result<String> {
        self.worktree.deliver_pointers(&self.own)?;
        self.git.as_if_after(&self.tree, &[&self.head])
    }

    pub fn propose(&self) -> Result<Proposal> {
        Ok(Proposal {
            head: self.head.clone(),
            commit: self.build_history()?,
        })
    }

    pub fn is_empty(&self) -> bool {
        self.own.is_empty()
    }

    pub(super) fn target_name(&self) -> &str {
        self.worktree
            .base_branch
            .as_deref()
            .unwrap_or("the detached HEAD")
    }

    /// Tells whether the base branch has moved, or been checked out or left, since the plan was
    /// made.
    pub fn is_outdated(&self) -> bool {
        let checkout = match &self.worktree.base_branch {
            Some(branch) => self
                .worktree
                .repository_git()
                .checkout_of(branch)
                .or_log()
                .flatten(),
            None => self.checkout.clone(),
        };
        checkout != self.checkout || self.worktree.targets().head.as_ref() != Some(&self.head)
    }

    /// Moves the base branch to `commit`, provided that it is still where the plan found it.
    pub(super) fn advance(&self, dirs: &Dirs, commit: &str) -> Result<()> {
        // Git alone would also fast-forward a branch that the user has just reset, and undo that.
        ensure!(!self.is_outdated(), "{} has moved", self.target_name());
        if commit == self.head {
            return Ok(());
        }
        let Some(root) = &self.checkout else {
            // Unlike `update-ref`, this refuses a branch that is being rebased.
            let update = format!("{commit}:refs/heads/{}", self.target_name());
            let fetch = [
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                ".",
                &update,
            ];
            return self
                .git
                .with_hooks()
                .run(
                    ["-c", "protocol.file.allow=always"]
                        .into_iter()
                        .chain(fetch),
                )
                .map(drop);
        };
        let forward = || self.git.fast_forward(&self.head, commit);
        let moved = stores::carry_across(dirs, root, [&self.head, commit], forward);
        // The user may have edited a file while the proposal was being checked.
        moved.map_err(|error| self.check_checkout().err().unwrap_or(error))
    }
}
