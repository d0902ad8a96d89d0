//! The one answer to "what would be lost if this worktree went?".
//!
//! It lists what is safe, and never what is precious. A file is safe if git has it, if it is in a
//! cache, or if set-up made it and it has not changed since. A commit is safe if a lasting branch
//! holds it. Everything else is unsaved, and so is everything that cannot be examined.

mod files;

use std::collections::HashMap;

use anyhow::Result;
use files::Survey;

use super::Worktree;
use super::submodules::SubmoduleCommits;
use crate::git::{Checkout, Git, RepoPath, Status};
use crate::logging::OrLog;
use crate::storage::{self, Stamp};
use crate::text;

/// A rebase or a merge that has stopped holds the user's stashed edits in one of these files alone.
const AUTOSTASH_FILES: [&str; 3] = [
    "rebase-merge/autostash",
    "rebase-apply/autostash",
    "MERGE_AUTOSTASH",
];

#[derive(Default)]
pub struct Unsaved {
    /// Why the worktree could not be examined. All of it then counts as unsaved.
    pub doubt: Option<String>,
    /// Edits and new files that git would show, in submodules too, and nested repositories.
    pub uncommitted: Vec<RepoPath>,
    /// Ignored files that set-up made or copied in, and that have changed since.
    pub changed_copies: Vec<RepoPath>,
    /// Any other ignored files.
    pub ignored: Vec<RepoPath>,
    /// The status that the files were judged by, which also knows what is staged.
    pub(super) status: Status,
    /// Commits that only the worktree itself holds, as on a detached HEAD.
    pub stranded_commits: Vec<String>,
    pub submodule_commits: Vec<SubmoduleCommits>,
    /// How many commits only its branch holds. This is `None` if that cannot be told.
    pub branch_commits: Option<usize>,
}

impl Worktree {
    pub fn unsaved(&self) -> Unsaved {
        // A link in the worktree's place holds nothing, and is never followed.
        let has_files = self
            .path
            .symlink_metadata()
            .is_ok_and(|found| !found.is_symlink());
        let examined = if has_files {
            self.examine()
        } else {
            Ok(Unsaved::default())
        };
        let mut unsaved = examined.unwrap_or_else(|error| Unsaved {
            doubt: Some(format!("{error:#}")),
            ..Unsaved::default()
        });
        match self.unsaved_submodule_commits() {
            Ok(commits) => unsaved.submodule_commits = commits,
            Err(error) => unsaved.doubt = Some(format!("{error:#}")),
        }
        if self.is_linked() {
            unsaved.stranded_commits = self.stranded_commits();
        }
        unsaved.branch_commits = self.unmerged_commits(&[]);
        unsaved
    }

    fn examine(&self) -> Result<Unsaved> {
        self.check_link()?;
        let status = self.git().status()?;
        let made = self.set_up_record().files;
        let is_as_set_up = |path: &RepoPath, stamp: &Stamp| {
            let has_old_hash = |hash| {
                storage::sha256_of_file(&path.under(&self.path))
                    .or_log()
                    .as_ref()
                    == Some(hash)
            };
            made.get(path) == Some(stamp) || self.included.get(path).is_some_and(has_old_hash)
        };
        let survey = Survey::of(&self.path, &status)?;
        let mut unsaved = Unsaved::default();
        for path in survey.files_beyond(&is_as_set_up)? {
            let list = if status.dirty.contains_key(&path)
                || status.has_dirty_inside(&path)
                || survey.is_tracked(&path)
            {
                &mut unsaved.uncommitted
            } else if made.contains_key(&path) || self.included.contains_key(&path) {
                &mut unsaved.changed_copies
            } else {
                &mut unsaved.ignored
            };
            list.push(path);
        }
        let is_gone = |path: &&RepoPath| path.under(&self.path).symlink_metadata().is_err();
        let only_staged = status
            .dirty
            .iter()
            .filter(|(_, dirty)| dirty.has_staged_version)
            .map(|(path, _)| path);
        unsaved.uncommitted.extend(
            status
                .dirty
                .keys()
                .filter(is_gone)
                .chain(only_staged)
                .cloned(),
        );
        unsaved.uncommitted.sort();
        unsaved.uncommitted.dedup();
        Ok(Unsaved { status, ..unsaved })
    }

    /// Returns the stamp of every file that is neither committed nor in a cache.
    pub(super) fn stamp_uncommitted_files(&self) -> Result<HashMap<RepoPath, Stamp>> {
        let stamps = std::cell::RefCell::new(HashMap::new());
        let note = |path: &RepoPath, stamp: &Stamp| {
            stamps.borrow_mut().insert(path.clone(), stamp.clone());
            true
        };
        Survey::of(&self.path, &self.git().status()?)?.files_beyond(&note)?;
        Ok(stamps.into_inner())
    }

    pub fn stranded_commits(&self) -> Vec<String> {
        let git = self.git();
        let mut commits = Vec::from_iter(git.commit_of("HEAD"));
        commits.extend(
            git.lines(["for-each-ref", "--format=%(objectname)", "refs/worktree/"])
                .or_log()
                .unwrap_or_default(),
        );
        // Git only warns of the commits that are left behind on the way from a detached HEAD.
        let left_behind = |(_, action): (String, String)| {
            let from = action
                .strip_prefix("checkout: moving from ")?
                .split(' ')
                .next()?;
            (from.len() >= 40 && from.bytes().all(|byte| byte.is_ascii_hexdigit()))
                .then(|| from.to_string())
        };
        let history = git.reflog("HEAD");
        let was_made_here = |commit: &String| {
            history
                .iter()
                .any(|(made, action)| made == commit && action.starts_with("commit"))
        };
        commits.extend(
            history
                .iter()
                .cloned()
                .filter_map(left_behind)
                .filter(was_made_here),
        );
        if let Some(checkout) = Checkout::at(&self.path) {
            // An agent may have made worktrees of its own inside this one.
            let inner = checkout
                .linked_roots()
                .into_iter()
                .filter(|root| root.starts_with(&self.path) && *root != self.path);
            commits.extend(inner.filter_map(|root| Git::at(&root).commit_of("HEAD")));
            let files = AUTOSTASH_FILES
                .iter()
                .map(|name| checkout.git_dir.join(name))
                .filter(|path| path.exists());
            commits.extend(
                files.filter_map(|path| {
                    git.commit_of(std::fs::read_to_string(path).or_log()?.trim())
                }),
            );
        }
        commits.sort();
        commits.dedup();
        commits.retain(|commit| !git.is_on_a_branch(commit));
        commits
    }
}

impl Unsaved {
    pub fn files(&self) -> impl Iterator<Item = &RepoPath> {
        self.uncommitted
            .iter()
            .chain(&self.changed_copies)
            .chain(&self.ignored)
    }

    pub fn is_empty(&self) -> bool {
        self.has_only_ignored_files() && self.files().next().is_none()
    }

    pub fn has_only_ignored_files(&self) -> bool {
        self.doubt.is_none()
            && self.uncommitted.is_empty()
            && self.stranded_commits.is_empty()
            && self.submodule_commits.is_empty()
            && self.branch_commits == Some(0)
    }

    /// Names each kind of unsaved work, in words that can follow "the worktree has".
    pub fn describe(&self) -> Vec<String> {
        let lists = [
            ("uncommitted work", &self.uncommitted),
            (
                "changes to ignored files that were copied in",
                &self.changed_copies,
            ),
            ("new ignored files", &self.ignored),
        ];
        let lists = lists.into_iter().filter(|(_, paths)| !paths.is_empty());
        let mut kinds: Vec<_> = lists
            .map(|(kind, paths)| format!("{kind}: {}", RepoPath::listing(paths)))
            .collect();
        kinds.extend(
            self.submodule_commits
                .iter()
                .map(|it| format!("commits in the submodule {}", text::one_line(&it.name))),
        );
        if !self.stranded_commits.is_empty() {
            kinds.push("commits that are on no branch".into());
        }
        kinds
    }
}
