//! The link between a worktree and its repository. An agent can rewrite the worktree's end of it, and either end can
//! move, so it is checked before git is run there.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Worktree;
use crate::git::{Checkout, Git};

impl Worktree {
    /// The directory that all of the repository's checkouts share, if the repository is still there.
    fn common_dir(&self) -> Option<PathBuf> {
        let bare = || dunce::canonicalize(&self.repository).ok().filter(|dir| dir.join("objects").is_dir());
        Checkout::at(&self.repository).map_or_else(bare, |checkout| checkout.common_dir())
    }

    pub fn has_repository(&self) -> bool {
        self.common_dir().is_some()
    }

    /// Whether git, run in the worktree, would work on its repository.
    pub fn is_linked(&self) -> bool {
        let reached = Checkout::at(&self.path).and_then(|checkout| checkout.common_dir());
        !self.path.is_symlink() && reached.is_some() && reached == self.common_dir()
    }

    pub(super) fn check_link(&self) -> Result<()> {
        let (path, repository) = (self.path.display(), self.repository.display());
        if !self.has_repository() {
            bail!("the repository {repository} has moved or gone; if it moved, run `git worktree repair` in it");
        } else if self.path.exists() && !self.is_linked() {
            bail!("{path} is no longer a worktree of {repository}; try `git worktree repair` in the repository");
        }
        Ok(())
    }

    /// Follows a repository that has moved, once git has repaired the link. The repository must claim the worktree too.
    pub fn follow_repository(&mut self) {
        let Some(checkout) = Checkout::at(&self.path).filter(|_| !self.has_repository()) else { return };
        let claimed = std::fs::read_to_string(checkout.git_dir.join("gitdir")).unwrap_or_default();
        let [claimed, own] = [checkout.git_dir.join(claimed.trim()), self.path.join(".git")].map(dunce::canonicalize);
        if claimed.is_ok_and(|claimed| own.is_ok_and(|own| own == claimed))
            && let Some(repository) = checkout.main_root().or_else(|| checkout.common_dir())
        {
            self.repository = repository;
        }
    }

    /// Tells the repository that the worktree is now at `path`. Returns false, and does nothing, if it is not there.
    pub fn follow_to(&mut self, path: &Path) -> bool {
        let moved = Self { path: path.into(), ..self.clone() };
        let args = ["worktree".as_ref(), "repair".as_ref(), path];
        let has_moved = moved.is_linked() && Git::at(&self.repository).run(args).is_ok();
        if has_moved {
            *self = moved;
        }
        has_moved
    }
}
