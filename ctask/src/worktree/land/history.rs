//! Builds the commits that a landing puts on the base branch.

use anyhow::Result;

use super::{Method, Plan};
use crate::git::CommitText;
use crate::logging::OrLog;
use crate::text;
use crate::worktree::merged::SQUASH_TRAILER;

impl Plan<'_> {
    /// Returns the commit for the base branch to move to.
    pub(super) fn build_history(&self) -> Result<String> {
        if self.own.is_empty() {
            return Ok(self.head.clone());
        }
        if let Method::Squash(subject) = &self.method {
            return self.squash(&self.squash_message(subject)?);
        }
        if let Method::Fold(message) = &self.method {
            return self.squash(message.trim_end());
        }
        let is_whole = self.dropped.is_empty() && self.merged.is_none();
        if is_whole
            && self.git.is_ancestor(&self.head, &self.tip)
            && self.git.tree_of(&self.tip)? == self.tree
        {
            return Ok(self.tip.clone());
        }
        // A merge commit would have what was dropped, amended or squashed among its ancestors.
        let may_merge = is_whole;
        if (matches!(self.method, Method::Rebase) || !may_merge)
            && let Some(replayed) = self.replay()?
        {
            return Ok(replayed);
        }
        if may_merge {
            let message = format!(
                "Merge branch '{}' into {}\n",
                self.worktree.branch,
                self.target_name()
            );
            return self.commit(&self.tree, &[&self.head, &self.tip], message);
        }
        // The newest commit comes first, since for a job that is the one with the task's title.
        let messages = self
            .own
            .iter()
            .rev()
            .map(|commit| Ok(self.git.text_of(commit)?.message));
        self.squash(&messages.collect::<Result<Vec<_>>>()?.join("\n"))
    }

    fn squash_message(&self, subject: &str) -> Result<String> {
        let own = self.git.commits_beyond(
            &self.tip,
            [&self.head, &self.worktree.base]
                .into_iter()
                .chain(&self.upstream),
        )?;
        let own: Vec<_> = own
            .into_iter()
            .filter(|commit| self.own.contains(commit))
            .collect();
        let args = [
            "log",
            "--no-walk=unsorted",
            "--no-show-signature",
            "--encoding=UTF-8",
            "--format=* %s",
            "--stdin",
        ];
        let subjects = if own.is_empty() {
            Vec::new()
        } else {
            self.git.pipe(args, (own.join("\n") + "\n").as_bytes())?
        };
        Ok(format!(
            "{}\n\n{}",
            text::lines(subject.trim()),
            String::from_utf8_lossy(&subjects)
        ))
    }

    fn squash(&self, message: &str) -> Result<String> {
        let parent = self.with_inherited_commits()?;
        self.commit(
            &self.tree,
            &[&parent],
            format!("{message}\n{SQUASH_TRAILER}: {}\n", self.tip),
        )
    }

    /// The work may build on teammates' commits that the base branch lacks. They come in as they
    /// are, and not as part of a squash. Returns the commit that has both them and the base branch.
    fn with_inherited_commits(&self) -> Result<String> {
        let git = &self.git;
        let sources = [&self.tip, &self.worktree.base]
            .into_iter()
            .chain(&self.upstream);
        let inherited = git
            .run(
                ["merge-base"]
                    .into_iter()
                    .chain(sources.map(String::as_str)),
            )
            .or_log();
        let Some(inherited) =
            inherited.filter(|commit| self.own.contains(commit) && self.dropped.is_empty())
        else {
            return Ok(self.head.clone());
        };
        if git.is_ancestor(&self.head, &inherited) {
            return Ok(inherited);
        }
        let merged = git.merge_trees(&self.head, &inherited)?;
        anyhow::ensure!(
            merged.conflicts.is_empty(),
            "it builds on commits that conflict with {0}; bring {0} up to date first",
            self.target_name()
        );
        let message = format!(
            "Merge commit '{inherited:.7}' into {}\n",
            self.target_name()
        );
        self.commit(&merged.tree, &[&self.head, &inherited], message)
    }

    /// Makes each commit again on top of the base branch. Returns `None` if one of them is a merge,
    /// or conflicts by itself.
    fn replay(&self) -> Result<Option<String>> {
        let git = &self.git;
        let mut head = self.head.clone();
        for (index, commit) in self.own.iter().enumerate() {
            let [parent] = &git.parents_of(commit)?[..] else {
                return Ok(None);
            };
            let mut text = git.text_of(commit)?;
            let is_last = index + 1 == self.own.len();
            let tree = if is_last {
                self.tree.clone()
            } else {
                let merged = git.merge_trees(&git.as_if_after(&head, &[parent])?, commit)?;
                if !merged.conflicts.is_empty() {
                    return Ok(None);
                }
                merged.tree
            };
            // A job's branch follows its replayed commits. A workspace's stays, and needs the
            // proof.
            if is_last && !matches!(self.method, Method::Rebase) {
                text.message += &format!("\n{SQUASH_TRAILER}: {}\n", self.tip);
            }
            head = git.commit_tree(&tree, &[&head], &text)?;
        }
        Ok(Some(head))
    }

    fn commit(&self, tree: &str, parents: &[&str], message: String) -> Result<String> {
        self.git.commit_tree(
            tree,
            parents,
            &CommitText {
                message,
                author: None,
            },
        )
    }
}
