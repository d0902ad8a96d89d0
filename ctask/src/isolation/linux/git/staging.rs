//! Takes over what was staged inside. An index can name any path, so only the tree that it holds is
//! taken, once that is checked, and its conflicts.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::objects::Quarantine;
use super::{Loan, refs};
use crate::logging::OrLog;

const SUBMODULE_MODE: &str = "160000";

/// What an index holds.
#[derive(PartialEq)]
pub struct Staged {
    /// This has all that is not in conflict.
    pub tree: String,
    /// The entries that are in conflict, as `git ls-files --unmerged -z` lists them.
    conflicts: Vec<u8>,
}

impl Staged {
    pub fn of(tree: &str) -> Self {
        Self {
            tree: tree.into(),
            conflicts: Vec::new(),
        }
    }

    pub fn objects(&self) -> Vec<String> {
        let conflicts = String::from_utf8_lossy(&self.conflicts);
        let files = conflicts
            .split('\0')
            .filter(|entry| !entry.starts_with(SUBMODULE_MODE));
        let blobs = files.filter_map(|entry| refs::as_id(entry.split(' ').nth(1)?));
        blobs.chain([self.tree.clone()]).collect()
    }
}

impl Quarantine {
    pub fn read_index(&self, index: &[u8]) -> Result<Staged> {
        let copy = self.dir.path().join("index");
        fs_err::write(&copy, index)?;
        // An index with no time has no entry that is too new to trust, so git reads no file for it.
        std::fs::File::open(&copy)?.set_modified(std::time::UNIX_EPOCH)?;
        let git = self.git.with_env("GIT_INDEX_FILE", copy);
        if let Some(tree) = git.run(["write-tree"]).or_log() {
            return Ok(Staged::of(&tree));
        }
        let conflicts = git.pipe(["ls-files", "--unmerged", "-z"], b"")?;
        let entries = conflicts.split_inclusive(|&byte| byte == 0);
        let paths = entries.filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1));
        git.pipe(
            ["update-index", "--force-remove", "-z", "--stdin"],
            &Vec::from_iter(paths).concat(),
        )?;
        Ok(Staged {
            tree: git.run(["write-tree"])?,
            conflicts,
        })
    }
}

impl Loan {
    /// Returns where the real index is kept as it was lent. Git replaces that file and never changes
    /// it, so a second name is enough.
    pub(super) fn lent_index(&self, cell: &Path) -> PathBuf {
        cell.join(format!(
            "index-{}",
            crate::storage::path_key(&self.checkout.root)
        ))
    }

    /// Returns what both sides last had staged.
    pub(super) fn staged_before(&self, cell: &Path, quarantine: &Quarantine) -> Option<Staged> {
        match &self.followed_to {
            Some(commit) => Some(Staged::of(commit)),
            None => quarantine
                .read_index(&std::fs::read(self.lent_index(cell)).or_log()?)
                .or_log(),
        }
    }

    /// Changes the real index from `old` to `new`, and no file. What else the user has staged meanwhile
    /// stays, unless it is in the way.
    pub(super) fn stage(&self, old: Option<&Staged>, new: &Staged) -> Result<()> {
        let git = self.git().writing().with_env("GIT_INDEX_FILE", &self.index);
        let read = |how: &[&str]| {
            git.run(
                ["read-tree", "--no-recurse-submodules", "-i"]
                    .iter()
                    .chain(how),
            )
        };
        if old
            .and_then(|old| read(&["-m", &old.tree, &new.tree]).or_log())
            .is_none()
        {
            read(&["--reset", &new.tree])?;
        }
        if !new.conflicts.is_empty() {
            git.pipe(["update-index", "-z", "--index-info"], &new.conflicts)?;
        }
        Ok(())
    }
}
