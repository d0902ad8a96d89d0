//! The work in a worktree or on its branch, measured from the last commit that it shares with its
//! base.

use std::ffi::OsString;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Worktree;
use crate::git::{Git, RepoPath, Status};
use crate::logging::OrLog;

pub struct Work {
    /// In the worktree, or in the repository if only the branch is left.
    git: Git,
    /// `None` if only the branch is left.
    pub status: Option<Status>,
    pub tip: String,
    /// Where the work begins that neither the base branch nor its upstream has.
    pub fork: String,
}

#[derive(Serialize)]
pub struct FileChange {
    pub path: RepoPath,
    /// Lines; `None` for a binary file.
    pub added: Option<usize>,
    pub removed: Option<usize>,
}

impl FileChange {
    /// The lines added and removed in all.
    pub fn total(files: &[Self]) -> (usize, usize) {
        (
            files.iter().filter_map(|file| file.added).sum(),
            files.iter().filter_map(|file| file.removed).sum(),
        )
    }
}

impl Worktree {
    pub fn work(&self) -> Result<Work> {
        self.check_link()?;
        let status = self
            .path
            .exists()
            .then(|| self.git().status())
            .transpose()?;
        let git = if status.is_some() {
            self.git()
        } else {
            Git::at(&self.repository)
        };
        let tip = status
            .as_ref()
            .map_or_else(|| git.tip_of(&self.branch), |status| status.head.clone());
        let tip = tip.with_context(|| {
            format!(
                "{} has no branch {}",
                self.repository.display(),
                self.branch
            )
        })?;
        if tip == self.base {
            return Ok(Work {
                git,
                status,
                fork: tip.clone(),
                tip,
            });
        }
        let mut known = self.targets().all();
        known.extend(self.last_merged(&tip, &known));
        let args = ["merge-base", &tip, &self.base]
            .into_iter()
            .chain(known.iter().map(String::as_str));
        // With no common commit, all of it is new.
        let fork = git.run(args).or_log().unwrap_or_else(|| self.base.clone());
        Ok(Work {
            git,
            status,
            tip,
            fork,
        })
    }
}

impl Work {
    /// Returns the work of the commits from `first` to `last`.
    pub fn of_commits(git: &Git, first: &str, last: &str) -> Result<Self> {
        let parent = git.parents_of(first)?.into_iter().next();
        Ok(Self {
            git: git.clone(),
            status: None,
            tip: last.into(),
            fork: parent.map_or_else(|| git.run(["mktree"]), Ok)?,
        })
    }

    /// Returns all that has changed in a checkout since a commit.
    pub fn since(git: &Git, commit: &str) -> Result<Self> {
        let status = git.status()?;
        Ok(Self {
            git: git.clone(),
            tip: status.head.clone().unwrap_or(commit.into()),
            status: Some(status),
            fork: commit.into(),
        })
    }

    /// Returns the changes that would turn another work's files into these.
    pub fn compared_with(&self, other: &Self) -> Result<Self> {
        Ok(Self {
            git: self.git.clone(),
            status: None,
            tip: self.tree()?,
            fork: other.tree()?,
        })
    }

    /// Returns a tree of the files as they are, committed or not.
    fn tree(&self) -> Result<String> {
        if self.uncommitted().next().is_none() {
            return self.git.tree_of(&self.tip);
        }
        let (git, _scratch) = self.git.with_scratch_index()?;
        // A nested repository with no commit cannot be added, and is left out.
        git.run(["add", "--all", "--sparse", "--ignore-errors"])
            .or_log();
        git.run(["write-tree"])
    }

    pub fn commits_ahead(&self) -> Result<usize> {
        Ok(self
            .git
            .run(["rev-list", "--count", &self.tip, "--not", &self.fork, "--"])?
            .parse()?)
    }

    /// Modified, staged and untracked.
    pub fn uncommitted(&self) -> impl Iterator<Item = &RepoPath> {
        self.status.iter().flat_map(|status| status.dirty.keys())
    }

    /// `directory` goes in front of each path.
    pub fn patch(&self, directory: &str) -> Result<Vec<u8>> {
        self.diff(&[
            "--submodule=diff",
            "--unified=3",
            &format!("--src-prefix=a/{directory}"),
            &format!("--dst-prefix=b/{directory}"),
        ])
    }

    pub fn files(&self) -> Result<Vec<FileChange>> {
        let parse = |line: &[u8]| {
            let mut fields = line.splitn(3, |&byte| byte == b'\t');
            let mut number = || str::from_utf8(fields.next()?).or_log()?.parse().or_log();
            let added = number();
            let removed = number();
            Some(FileChange {
                path: RepoPath::split(fields.next()?).pop()?,
                added,
                removed,
            })
        };
        Ok(self
            .diff(&["--numstat", "-z", "--no-renames"])?
            .split(|&byte| byte == 0)
            .filter_map(parse)
            .collect())
    }

    fn diff(&self, flags: &[&str]) -> Result<Vec<u8>> {
        let mut args = [
            &[
                "diff",
                "--no-color",
                "--no-ext-diff",
                "--no-textconv",
                "--no-relative",
                "--ignore-submodules=none",
            ],
            flags,
            &[&self.fork],
        ]
        .concat();
        let Some(status) = self
            .status
            .as_ref()
            .filter(|status| !status.dirty.is_empty())
        else {
            args.extend([&self.tip, "--"]);
            return if self.fork == self.tip {
                Ok(Vec::new())
            } else {
                self.git.pipe(args, b"")
            };
        };
        // Untracked files show once the index knows of them, and the agent's own index must not
        // change.
        let (git, _scratch) = self.git.with_scratch_index()?;
        let is_in_submodule = |path: &RepoPath| {
            status
                .submodules
                .keys()
                .any(|submodule| path.inside(submodule).is_some())
        };
        let nested = self
            .uncommitted()
            .filter(|path| path.is_repository() && !is_in_submodule(path));
        let excluded = nested.map(|path| {
            OsString::from_iter([":(exclude,literal)".as_ref(), path.as_path().as_os_str()])
        });
        if status
            .dirty
            .values()
            .any(|dirty| !dirty.is_tracked || dirty.is_staged)
        {
            git.run(
                ["add", "--sparse", "--intent-to-add", "--", "."]
                    .map(OsString::from)
                    .into_iter()
                    .chain(excluded),
            )?;
        }
        args.push("--");
        git.pipe(args, b"")
    }
}
