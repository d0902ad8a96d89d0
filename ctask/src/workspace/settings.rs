//! Finds whose settings hold in a directory. An agent's worktree never supplies its own.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Workspace;
use crate::config::{Config, Dirs};
use crate::git::Checkout;
use crate::logging::OrLog;
use crate::prompter::Prompter;

/// Workspaces can be stacked on each other's worktrees, but no real stack is this high.
const STACK_LIMIT: usize = 100;

/// Returns the user's own checkout behind the one at `root`, which may be a worktree that ctask made.
pub fn users_checkout(dirs: &Dirs, root: &Path) -> PathBuf {
    let origins = std::iter::successors(Some(root.into()), |root: &PathBuf| made_from(dirs, root));
    origins.take(STACK_LIMIT).last().unwrap_or_default()
}

fn made_from(dirs: &Dirs, root: &Path) -> Option<PathBuf> {
    let checkout = Checkout::at(root).filter(Checkout::is_linked)?;
    if dunce::canonicalize(&dirs.data).is_ok_and(|data| root.starts_with(data)) {
        return checkout.main_root();
    }
    let workspace = Workspace::containing(root).or_log()??;
    let mut worktrees = workspace.worktrees(dirs).or_log()?.into_iter();
    Some(worktrees.find(|worktree| worktree.path == root)?.repository)
}

/// Returns the settings for work in the checkout at `root`, or the user's own if there is none.
pub fn config_for(config: &Config, root: Option<&Path>, user: &dyn Prompter) -> Result<Config> {
    match root {
        Some(root) => config.in_checkout(&users_checkout(&config.dirs, root), user),
        None => Ok(config.clone()),
    }
}

impl Workspace {
    /// Returns the root of the workspace's own checkout in which its agent starts, if there is one.
    pub fn launch_checkout(&self) -> Option<PathBuf> {
        let checkout = Checkout::containing(&self.path.join(&self.metadata.launch_dir))?;
        Some(checkout.root).filter(|root| root.starts_with(&self.path))
    }
}
