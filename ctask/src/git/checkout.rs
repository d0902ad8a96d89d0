//! What can be told of a checkout from its files alone.

use std::path::{Path, PathBuf};

/// Git leaves one of these while a merge, rebase, cherry-pick or stash may have conflicts.
const SIGNS_OF_MERGING: [&str; 7] =
    ["MERGE_HEAD", "MERGE_MSG", "AUTO_MERGE", "rebase-merge", "rebase-apply", "CHERRY_PICK_HEAD", "REVERT_HEAD"];

pub struct Checkout {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

impl Checkout {
    pub fn containing(dir: &Path) -> Option<Self> {
        let root = dir.ancestors().find(|dir| dir.join(".git").exists())?;
        let pointer = std::fs::read_to_string(root.join(".git")).unwrap_or_default();
        let git_dir = root.join(pointer.strip_prefix("gitdir:").map_or(".git", str::trim));
        Some(Self { root: root.into(), git_dir })
    }

    /// For a linked worktree, the root of the main checkout, unless the repository is bare.
    pub fn main_root(&self) -> Option<PathBuf> {
        let common = std::fs::read_to_string(self.git_dir.join("commondir")).ok()?;
        let common = dunce::canonicalize(self.git_dir.join(common.trim())).ok()?;
        common.parent().filter(|_| common.ends_with(".git")).map(PathBuf::from)
    }

    pub fn may_have_conflicts(&self) -> bool {
        SIGNS_OF_MERGING.iter().any(|name| self.git_dir.join(name).exists())
    }
}
