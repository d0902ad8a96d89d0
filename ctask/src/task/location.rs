//! Which store a directory uses. This reads git's files rather than running git, which would double a command's time.

use std::path::{Path, PathBuf};

use crate::git::Checkout;

pub const STORE: &str = ".tasks/tasks.json";

pub struct Location {
    /// The directory that holds, or will hold, the store.
    pub root: PathBuf,
    /// Names what is kept outside the working tree. It is the store's path, unless the store can move.
    pub key: PathBuf,
}

impl Location {
    pub fn of(start: &Path) -> Self {
        Self::of_linked_worktree(start).unwrap_or_else(|| Self::above(start))
    }

    fn above(start: &Path) -> Self {
        let root = project_root(start);
        Self { key: root.join(STORE), root }
    }

    fn of_linked_worktree(start: &Path) -> Option<Self> {
        let checkout = Checkout::containing(start).filter(Checkout::is_linked)?;
        let below = start.strip_prefix(&checkout.root).ok()?;
        if let Some(main) = checkout.main_root() {
            return Some(Self::above(&main.join(below)));
        }
        // A bare repository has no main checkout, so its oldest worktree stands in. The key outlives that worktree.
        let (oldest, common) = (checkout.oldest_linked_root()?, checkout.common_dir()?);
        let Self { root, key } = Self::above(&oldest.join(below));
        Some(Self { root, key: key.strip_prefix(&oldest).map_or_else(|_| key.clone(), |inside| common.join(inside)) })
    }
}

fn project_root(start: &Path) -> PathBuf {
    let is_root =
        |dir: &&Path| dir.join(".git").exists() || dir.join("task.yaml").is_file() && dir.join("logs").is_dir();
    let root = start.ancestors().find(|dir| dir.join(STORE).exists()).or_else(|| start.ancestors().find(is_root));
    root.unwrap_or(start).components().collect()
}
