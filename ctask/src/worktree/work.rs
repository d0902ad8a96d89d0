//! The work in a worktree or on its branch, measured from the last commit that it shares with its base.

use std::ffi::OsString;

use anyhow::{Context, Result};
use serde::Serialize;

use super::Worktree;
use crate::git::{Git, RepoPath, Status};

/// Names, in a squashed commit, the last commit that went into it. If the squash is undone, the proof goes with it.
pub const SQUASH_TRAILER: &str = "Ctask-Squashed";

pub struct Work {
    /// In the worktree, or in the repository if only the branch is left.
    git: Git,
    /// `None` if only the branch is left.
    pub status: Option<Status>,
    pub tip: String,
    /// The last of its commits that was squashed onto the base branch.
    pub squashed: Option<String>,
    /// Where the work that the base branch lacks begins.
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
        (files.iter().filter_map(|file| file.added).sum(), files.iter().filter_map(|file| file.removed).sum())
    }
}

impl Worktree {
    pub fn work(&self) -> Result<Work> {
        self.check_link()?;
        let status = self.path.exists().then(|| self.git().status()).transpose()?;
        let git = if status.is_some() { self.git() } else { Git::at(&self.repository) };
        let tip = status.as_ref().map_or_else(|| git.tip_of(&self.branch), |status| status.head.clone());
        let tip = tip.with_context(|| format!("{} has no branch {}", self.repository.display(), self.branch))?;
        if tip == self.base {
            return Ok(Work { git, status, fork: tip.clone(), tip, squashed: None });
        }
        let target = self.base_branch.as_ref().and_then(|branch| git.tip_of(branch));
        let squashed = target.as_ref().and_then(|target| self.last_squashed(&tip, &[target]));
        let known = [&tip, &self.base].into_iter().chain(&target).chain(&squashed).map(String::as_str);
        // With no common commit, all of it is new.
        let fork = git.run(["merge-base"].into_iter().chain(known)).unwrap_or_else(|_| self.base.clone());
        Ok(Work { git, status, tip, squashed, fork })
    }

    /// The newest commit up to `tip` that the history of `targets` names as squashed.
    pub(super) fn last_squashed(&self, tip: &str, targets: &[&str]) -> Option<String> {
        let git = Git::at(&self.repository);
        let (filter, format) =
            (format!("--grep=^{SQUASH_TRAILER}"), format!("--format=%(trailers:key={SQUASH_TRAILER},valueonly)"));
        let log = [&["log", "--no-show-signature", &filter, &format], targets, &["--not", &self.base, "--"]].concat();
        let named = git.run(log).ok().filter(|named| !named.is_empty())?;
        let own = git.run(["rev-list", "--topo-order", tip, "--not", &self.base, "--"]).ok()?;
        own.lines().find(|commit| named.lines().any(|line| line == *commit)).map(String::from)
    }

    /// The ignored files that were copied in, and have been edited since.
    pub fn changed_includes(&self) -> Vec<&RepoPath> {
        let has_changed = |(file, hash): &(&RepoPath, &String)| {
            let copy = file.under(&self.path);
            copy.is_file() && crate::storage::sha256_of_file(&copy).ok().as_ref() != Some(hash)
        };
        self.included.iter().filter(has_changed).map(|(file, _)| file).collect()
    }
}

impl Work {
    pub fn commits_ahead(&self) -> Result<usize> {
        Ok(self.git.run(["rev-list", "--count", &self.tip, "--not", &self.fork, "--"])?.parse()?)
    }

    /// Modified, staged and untracked.
    pub fn uncommitted(&self) -> impl Iterator<Item = &RepoPath> {
        self.status.iter().flat_map(|status| status.dirty.keys())
    }

    /// Those with edits inside, which no commit of the worktree's own would hold.
    pub fn edited_submodules(&self) -> Vec<RepoPath> {
        let args = ["diff", "-z", "--name-only", "--ignore-submodules=none"];
        let Some(status) = &self.status else { return Vec::new() };
        self.git.paths(args).unwrap_or_default().into_iter().filter(|path| !status.dirty.contains_key(path)).collect()
    }

    /// `directory` goes in front of each path.
    pub fn patch(&self, directory: &str) -> Result<Vec<u8>> {
        self.diff(&[&format!("--src-prefix=a/{directory}"), &format!("--dst-prefix=b/{directory}")])
    }

    pub fn files(&self) -> Result<Vec<FileChange>> {
        let parse = |line: &[u8]| {
            let mut fields = line.splitn(3, |&byte| byte == b'\t');
            let mut number = || str::from_utf8(fields.next()?).ok()?.parse().ok();
            let (added, removed) = (number(), number());
            Some(FileChange { path: RepoPath::split(fields.next()?).pop()?, added, removed })
        };
        Ok(self.diff(&["--numstat", "-z", "--no-renames"])?.split(|&byte| byte == 0).filter_map(parse).collect())
    }

    fn diff(&self, flags: &[&str]) -> Result<Vec<u8>> {
        let mut args = [&["diff", "--no-color", "--no-ext-diff", "--no-textconv"], flags, &[&self.fork]].concat();
        let Some(status) = self.status.as_ref().filter(|status| !status.dirty.is_empty()) else {
            args.extend([&self.tip, "--"]);
            return if self.fork == self.tip { Ok(Vec::new()) } else { self.git.pipe(args, b"") };
        };
        // Untracked files show once the index knows of them, and the agent's own index must not change.
        let (git, _scratch) = self.git.with_scratch_index()?;
        let nested = self.uncommitted().filter(|path| path.is_repository());
        let excluded =
            nested.map(|path| OsString::from_iter([":(exclude,literal)".as_ref(), path.as_path().as_os_str()]));
        if status.dirty.values().any(|dirty| !dirty.is_tracked || dirty.is_staged) {
            git.run(["add", "--intent-to-add", "--", "."].map(OsString::from).into_iter().chain(excluded))?;
        }
        args.push("--");
        git.pipe(args, b"")
    }
}
