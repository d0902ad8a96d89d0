//! Finds the store that a directory uses. It reads git's files rather than running git, which would
//! double a command's time.

use std::path::{Path, PathBuf};

use crate::git::Checkout;
use crate::logging::OrLog;

pub const STORE: &str = ".tasks/tasks.json";

pub struct Location {
    /// The directory that holds, or will hold, the store.
    pub root: PathBuf,
    /// The key under which ctask keeps data about the store outside the working tree. It is the
    /// store's path, unless the store can move.
    pub key: PathBuf,
}

impl Location {
    pub fn of(start: &Path) -> Self {
        Self::of_linked_worktree(start).unwrap_or_else(|| Self::above(start))
    }

    fn above(start: &Path) -> Self {
        let root = project_root(start);
        Self {
            key: root.join(STORE),
            root,
        }
    }

    fn of_linked_worktree(start: &Path) -> Option<Self> {
        let checkout = Checkout::containing(start).filter(Checkout::is_linked)?;
        let below = start.strip_prefix(&checkout.root).or_log()?;
        if let Some(main) = checkout.main_root() {
            return Some(Self::above(&main.join(below)));
        }
        // A bare repository has no main checkout, so its oldest worktree holds the store. The key
        // is under the repository's own directory, so that it outlives that worktree.
        let oldest = checkout.linked_roots().into_iter().next()?;
        let common = checkout.common_dir()?;
        let Self { root, key } = Self::above(&oldest.join(below));
        Some(Self {
            root,
            key: key
                .strip_prefix(&oldest)
                .map_or_else(|_| key.clone(), |inside| common.join(inside)),
        })
    }
}

/// Returns the directory that holds, or will hold, the store for `start`. The search stays inside
/// the workspace or repository, or a stray store in the home directory would be used by every
/// project below it.
fn project_root(start: &Path) -> PathBuf {
    let is_workspace = |dir: &&Path| dir.join("task.yaml").is_file() && dir.join("logs").is_dir();
    let is_root = |dir: &&Path| Checkout::is_root(dir) || is_workspace(dir);
    let is_inside = |dir: &&Path| {
        // A submodule shares its parent's store. Its `.git` is a file, so this skips it.
        let top = start
            .ancestors()
            .find(is_workspace)
            .or_else(|| start.ancestors().find(|dir| dir.join(".git/HEAD").exists()));
        top.is_none_or(|top| dir.starts_with(top))
    };
    let nearest = start.ancestors().find(|dir| dir.join(STORE).exists());
    let root = nearest
        .filter(|dir| *dir == start || is_inside(dir))
        .or_else(|| start.ancestors().find(is_root));
    root.unwrap_or(start).components().collect()
}
