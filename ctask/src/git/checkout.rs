//! What can be told of a checkout from its files alone.

use std::path::{Path, PathBuf};

const OPERATIONS: [&str; 5] = ["MERGE_HEAD", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

pub struct Checkout {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

impl Checkout {
    pub fn containing(dir: &Path) -> Option<Self> {
        dir.ancestors().find_map(Self::at)
    }

    /// The checkout whose root this is.
    pub fn at(root: &Path) -> Option<Self> {
        root.join(".git").metadata().ok()?;
        let pointer = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
        let git_dir = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        Some(Self { root: root.into(), git_dir })
    }

    /// The real path of the directory that it shares with the repository's other checkouts, if that exists.
    pub fn common_dir(&self) -> Option<PathBuf> {
        let common = std::fs::read_to_string(self.git_dir.join("commondir")).unwrap_or_default();
        dunce::canonicalize(self.git_dir.join(common.trim())).ok()
    }

    pub fn is_linked(&self) -> bool {
        self.git_dir.join("commondir").exists()
    }

    /// For a linked worktree, the root of the main checkout, unless the repository is bare.
    pub fn main_root(&self) -> Option<PathBuf> {
        let common = self.is_linked().then(|| self.common_dir())??;
        common.parent().filter(|_| common.ends_with(".git")).map(PathBuf::from)
    }

    /// Of the linked worktrees that are still there, the root of the one that was made first.
    pub fn oldest_linked_root(&self) -> Option<PathBuf> {
        let worktrees = self.common_dir()?.join("worktrees").read_dir().ok()?.flatten().filter_map(|entry| {
            // Git writes this file once, when it makes the worktree.
            let made = entry.path().join("commondir").metadata().ok()?.modified().ok()?;
            let pointer = std::fs::read_to_string(entry.path().join("gitdir")).ok()?;
            Some((made, dunce::canonicalize(entry.path().join(pointer.trim_end())).ok()?))
        });
        worktrees.min()?.1.parent().map(PathBuf::from)
    }

    /// A commit made now would become part of that operation.
    pub fn is_mid_operation(&self) -> bool {
        OPERATIONS.iter().any(|name| self.git_dir.join(name).exists())
    }

    /// A squash or a stash can conflict too, and leaves only these behind.
    pub fn may_have_conflicts(&self) -> bool {
        self.is_mid_operation() || ["MERGE_MSG", "AUTO_MERGE"].iter().any(|name| self.git_dir.join(name).exists())
    }
}
