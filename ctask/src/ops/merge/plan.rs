//! One repository's merge, worked out without touching a branch or a file.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Merged, obstacles, stores};
use crate::config::Dirs;
use crate::git::{Git, RepoPath};
use crate::text;
use crate::worktree::{SQUASH_TRAILER, Work, Worktree};

pub struct Plan<'a> {
    worktree: &'a Worktree,
    work: Work,
    into: &'a str,
    /// Where `into` is checked out, if anywhere.
    checkout: Option<PathBuf>,
    /// In that checkout, or else in the repository.
    git: Git,
    head: String,
    tree: String,
    is_fast_forward: bool,
    incoming: Vec<RepoPath>,
}

impl<'a> Plan<'a> {
    /// `None` if there is nothing to merge.
    pub fn make(worktree: &'a Worktree, work: Work) -> Result<Option<Self>> {
        let into = worktree.base_branch.as_ref().context("it began on no local branch; name one with --into")?;
        ensure!(*into != worktree.branch, "that is the branch to merge into; name another with --into");
        let repository = Git::at(&worktree.repository);
        let head =
            repository.tip_of(into).with_context(|| format!("there is no branch {into}; name one with --into"))?;
        if work.fork == work.tip {
            return Ok(None);
        }
        let checkout = repository.checkout_of(into)?;
        let git = checkout.as_deref().map_or(repository, Git::at);

        // After a squash, the branch holds that work as if it had been merged.
        let ours = match &work.squashed {
            Some(squashed) => {
                let tree = format!("{head}^{{tree}}");
                git.run(["commit-tree", "--no-gpg-sign", "-m", "As if merged", "-p", &head, "-p", squashed, &tree])?
            }
            None => head.clone(),
        };
        let base = git.run(["merge-base", &ours, &work.tip]).ok().context("the two share no history")?;
        let own_tree = git.run(["rev-parse", &format!("{}^{{tree}}", work.tip)])?;
        let (tree, mut conflicts) =
            if base == head { (own_tree.clone(), Vec::new()) } else { merge_trees(&git, &ours, &work.tip)? };
        let settled = stores::settle(&git, checkout.as_deref(), [&base, &head, &work.tip])?;
        conflicts.retain(|path| !settled.contains_key(path));
        ensure!(
            conflicts.is_empty(),
            "it conflicts with {into} in {}; {}merge {into} into it and resolve that, then try again",
            RepoPath::listing(&conflicts),
            work.status.as_ref().map_or(String::new(), |status| {
                let first = if status.dirty.is_empty() { "" } else { "commit the work, " };
                format!("in {}, {first}", text::short_path(&worktree.path))
            })
        );
        let tree = stores::put_in_tree(&git, tree, &settled)?;

        let incoming = git.changed_between(&head, &tree, "")?;
        if let Some(root) = &checkout {
            obstacles::ensure_none(root, &incoming, [&head, &tree])?;
        }
        let is_fast_forward = base == head && tree == own_tree;
        Ok(Some(Self { worktree, work, into, checkout, git, head, tree, is_fast_forward, incoming }))
    }

    /// The commit for the branch to move to. `squash_as` is the start of a squashed one's message.
    pub fn commit(&self, squash_as: Option<&str>) -> Result<String> {
        let (git, tip) = (&self.git, self.work.tip.as_str());
        let mut args = vec!["commit-tree", &self.tree, "-p", &self.head];
        let message = match squash_as {
            None if self.is_fast_forward => return Ok(tip.into()),
            None => {
                args.extend(["-p", tip]);
                format!("Merge branch '{}' into {}\n", self.worktree.branch, self.into)
            }
            Some(title) => {
                let subjects = self.subjects()?.iter().map(|subject| format!("* {subject}\n")).collect::<String>();
                format!("{}\n\n{subjects}\n{SQUASH_TRAILER}: {tip}\n", text::lines(title.trim()))
            }
        };
        // Unlike `commit`, it does not read this setting itself.
        args.extend(git.run(["config", "--type=bool", "commit.gpgSign"]).is_ok_and(|is| is == "true").then_some("-S"));
        Ok(String::from_utf8(git.pipe(args, message.as_bytes())?)?.trim().into())
    }

    /// Of the commits that come in, oldest first.
    fn subjects(&self) -> Result<Vec<String>> {
        let log = ["log", "--reverse", "--no-show-signature", "--format=%s", &self.work.tip, "--not", &self.head];
        let log = self.git.run(log.into_iter().chain(self.work.squashed.as_deref()).chain(["--"]))?;
        Ok(log.lines().map(String::from).collect())
    }

    pub fn land(&self, dirs: &Dirs, head: String) -> Result<Merged> {
        let (git, commits) = (self.git.sheltered(), self.subjects()?.len());
        if let Some(root) = &self.checkout {
            ensure!(git.branch().as_deref() == Some(self.into), "{} has just left {}", root.display(), self.into);
            let forward = || git.fast_forward(&self.head, &head);
            stores::carry_across(dirs, root, &self.incoming, [&self.head, &head], forward)?;
        } else {
            // Unlike `update-ref`, this refuses a branch that is being rebased.
            let update = format!("{head}:refs/heads/{}", self.into);
            git.run([
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-write-fetch-head",
                "--no-recurse-submodules",
                ".",
                &update,
            ])?;
        }
        let Worktree { repository, branch, .. } = self.worktree.clone();
        Ok(Merged { repository, branch, into: self.into.into(), commits, head })
    }
}

/// The merged tree, and the paths in it that conflict.
fn merge_trees(git: &Git, ours: &str, theirs: &str) -> Result<(String, Vec<RepoPath>)> {
    const BAD_USAGE: i32 = 129;
    let output =
        git.command(["merge-tree", "--write-tree", "-z", "--name-only", "--no-messages", ours, theirs]).output()?;
    ensure!(output.status.code() != Some(BAD_USAGE), "both branches have moved, and that needs git 2.38 or later");
    let mut fields = RepoPath::split(&output.stdout).into_iter();
    let failed = || format!("git merge-tree failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    let (tree, conflicts) = (fields.next().with_context(failed)?.to_string(), Vec::from_iter(fields));
    ensure!(output.status.success() || !conflicts.is_empty(), "the two rename directories in ways that conflict");
    Ok((tree, conflicts))
}
