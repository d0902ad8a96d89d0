//! Which store a directory uses. This reads git's files rather than running git, which would double a command's time.

use std::path::{Path, PathBuf};

use crate::git::Checkout;

pub const STORE: &str = ".tasks/tasks.json";

/// The directory that holds, or will hold, the store for `start`.
pub fn project_root(start: &Path) -> PathBuf {
    let in_main_checkout = Checkout::containing(start)
        .and_then(|checkout| Some(checkout.main_root()?.join(start.strip_prefix(&checkout.root).ok()?)));
    let start = in_main_checkout.as_deref().unwrap_or(start);
    let is_root =
        |dir: &&Path| dir.join(".git").exists() || dir.join("task.yaml").is_file() && dir.join("logs").is_dir();
    let root = start.ancestors().find(|dir| dir.join(STORE).exists()).or_else(|| start.ancestors().find(is_root));
    root.unwrap_or(start).components().collect()
}
