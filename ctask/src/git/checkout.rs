//! What can be told of a checkout from its files alone.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Git, RepoPath};
use crate::logging::OrLog;
use crate::storage::fence::Fence;
use crate::storage::{self, Kind};

const OPERATIONS: [&str; 5] = [
    "MERGE_HEAD",
    "rebase-merge",
    "rebase-apply",
    "CHERRY_PICK_HEAD",
    "REVERT_HEAD",
];

/// This file, in a git directory that is apart from its checkout, names that checkout.
const ORIGIN_FILE: &str = "ctask-checkout";

const POINTER_LIMIT: u64 = 1 << 20;

pub struct Checkout {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

impl Checkout {
    pub fn containing(dir: &Path) -> Option<Self> {
        dir.ancestors().find_map(Self::at)
    }

    pub fn is_root(dir: &Path) -> bool {
        Self::at(dir).is_some()
    }

    /// An empty `.git` does not count. Some agents' sandboxes leave one in any writable directory.
    fn has_git_entry(dir: &Path) -> bool {
        let git = dir.join(".git");
        let has_entry = || {
            git.read_dir()
                .is_ok_and(|mut entries| entries.next().is_some())
        };
        git.metadata()
            .is_ok_and(|found| !found.is_dir() || has_entry())
    }

    /// The checkout whose root this is. One that an isolated program has made does not count.
    pub fn at(root: &Path) -> Option<Self> {
        if !Self::has_git_entry(root) {
            return None;
        }
        let pointer = storage::read_text(&root.join(".git"), POINTER_LIMIT).or_log();
        let pointer = pointer.flatten().unwrap_or_default();
        let git_dir = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        let fence = Fence::around(root).or_log()?;
        let is_known = fence.is_none_or(|fence| fence.knows(root, &git_dir));
        is_known.then(|| Self {
            root: root.into(),
            git_dir,
        })
    }

    /// The real path of the directory that it shares with the repository's other checkouts, if that
    /// exists.
    pub fn common_dir(&self) -> Option<PathBuf> {
        let common = std::fs::read_to_string(self.git_dir.join("commondir"))
            .or_log()
            .unwrap_or_default();
        dunce::canonicalize(self.git_dir.join(common.trim())).or_log()
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    /// For a linked worktree, returns the root of the main checkout, unless the repository is bare.
    pub fn main_root(&self) -> Option<PathBuf> {
        let common = self.is_linked().then(|| self.common_dir())??;
        let is_main = |root: &PathBuf| {
            Self::at(root).is_some_and(|main| {
                !main.is_linked() && main.common_dir().as_ref() == Some(&common)
            })
        };
        let setting = |name: &str| {
            Git::in_git_dir(&common)
                .run(["config", "--local", name])
                .or_log()
        };
        if let Some(beside) = common.parent().map(PathBuf::from).filter(is_main) {
            // A bare repository may be called `.git` too. Git is asked only if it could be one.
            let has_index = common.join("index").exists();
            return (has_index || setting("core.bare").as_deref() != Some("true"))
                .then_some(beside);
        }
        // Git records where a submodule is checked out, but not where a separate git directory's
        // is.
        let remembered = std::fs::read(common.join(ORIGIN_FILE)).or_log();
        let remembered = remembered.map(|path| RepoPath::from_bytes(&path).as_path().into_owned());
        let configured = || dunce::canonicalize(common.join(setting("core.worktree")?)).or_log();
        remembered
            .filter(is_main)
            .or_else(|| configured().filter(is_main))
    }

    /// The directory that stands for the repository, from whichever checkout it is asked.
    pub fn repository_root(&self) -> PathBuf {
        if !self.is_linked() {
            return self.root.clone();
        }
        let bare = || {
            let common = self.common_dir()?;
            let parent = common.parent().filter(|_| common.ends_with(".git"));
            Some(parent.map_or_else(|| common.clone(), PathBuf::from))
        };
        self.main_root()
            .or_else(bare)
            .unwrap_or_else(|| self.root.clone())
    }

    /// Notes that this worktree was made from the checkout at `origin`, if that is a main checkout
    /// which git could not find again.
    pub fn remember_origin(&self, origin: &Path) -> Result<()> {
        let is_main = Self::at(origin).is_some_and(|checkout| !checkout.is_linked());
        match self.common_dir() {
            Some(common) if is_main && common.parent() != Some(origin) => storage::replace(
                &common.join(ORIGIN_FILE),
                Kind::Record,
                origin.as_os_str().as_encoded_bytes(),
            ),
            _ => Ok(()),
        }
    }

    /// Returns the roots of the repository's linked worktrees that are still there, oldest first.
    pub fn linked_roots(&self) -> Vec<PathBuf> {
        let Some(common) = self.common_dir() else {
            return Vec::new();
        };
        let describe = |dir: PathBuf| {
            // Git writes this file once, when it makes the worktree.
            let made = dir
                .join("commondir")
                .metadata()
                .or_log()?
                .modified()
                .or_log()?;
            let pointer = std::fs::read_to_string(dir.join("gitdir")).or_log()?;
            let link = dunce::canonicalize(dir.join(pointer.trim_end())).or_log()?;
            Some((made, link.parent()?.to_path_buf()))
        };
        let mut worktrees: Vec<_> = storage::entries_of(&common.join("worktrees"))
            .into_iter()
            .filter_map(describe)
            .collect();
        worktrees.sort();
        worktrees.into_iter().map(|(_, root)| root).collect()
    }

    /// A commit made now would become part of that operation.
    pub fn is_mid_operation(&self) -> bool {
        let has_file = OPERATIONS
            .iter()
            .any(|name| self.git_dir.join(name).exists());
        // With reftable, these two are not files.
        let has_ref = |name: &&str| Git::at(&self.root).commit_of(name).is_some();
        has_file
            || self.git_dir.join("reftable").is_dir()
                && ["CHERRY_PICK_HEAD", "REVERT_HEAD"].iter().any(has_ref)
    }

    /// A squash or a stash can conflict too, and leaves only these behind.
    pub fn may_have_conflicts(&self) -> bool {
        self.is_mid_operation()
            || ["MERGE_MSG", "AUTO_MERGE"]
                .iter()
                .any(|name| self.git_dir.join(name).exists())
    }
}
