//! The link between a worktree and its repository. An agent can rewrite the worktree's end of it,
//! and either end can move, so it is checked before git is run there.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Worktree;
use crate::git::{Checkout, Git};
use crate::logging::OrLog;

impl Worktree {
    /// The directory that all of the repository's checkouts share, if the repository is still
    /// there.
    pub fn common_dir(&self) -> Option<PathBuf> {
        let bare = || {
            dunce::canonicalize(&self.repository)
                .or_log()
                .filter(|dir| dir.join("objects").is_dir())
        };
        Checkout::at(&self.repository).map_or_else(bare, |checkout| checkout.common_dir())
    }

    /// Returns the directory in which git keeps the worktree's index and submodules. If the
    /// worktree's own link to it is gone, the repository's record of the worktree still finds it.
    pub(super) fn own_git_dir(&self) -> Option<PathBuf> {
        if let Some(checkout) = Checkout::at(&self.path).filter(|_| self.is_linked()) {
            return dunce::canonicalize(checkout.git_dir).or_log();
        }
        let claims_it = |dir: &PathBuf| {
            let claimed = std::fs::read_to_string(dir.join("gitdir"))
                .or_log()
                .unwrap_or_default();
            Path::new(claimed.trim()) == self.path.join(".git")
        };
        crate::storage::entries_of(&self.common_dir()?.join("worktrees"))
            .into_iter()
            .find(claims_it)
    }

    pub fn has_repository(&self) -> bool {
        self.common_dir().is_some()
    }

    /// Whether git, run in the worktree, would work on its repository.
    pub fn is_linked(&self) -> bool {
        let reached = Checkout::at(&self.path).and_then(|checkout| checkout.common_dir());
        // An empty path would be taken for the current directory.
        self.path.is_absolute()
            && !self.path.is_symlink()
            && reached.is_some()
            && reached == self.common_dir()
    }

    pub(super) fn check_link(&self) -> Result<()> {
        let path = self.path.display();
        let repository = self.repository.display();
        if !self.has_repository() {
            bail!(
                "the repository {repository} has moved or gone; if it moved, run `git worktree repair` in it"
            );
        } else if self.path.exists() && !self.is_linked() {
            bail!(
                "{path} is no longer a worktree of {repository}; try `git worktree repair` in the repository"
            );
        }
        Ok(())
    }

    /// Follows a repository that has moved, once git has repaired the link. The repository must
    /// claim the worktree too.
    pub fn follow_repository(&mut self) {
        let Some(checkout) = Checkout::at(&self.path).filter(|_| !self.has_repository()) else {
            return;
        };
        if self.is_claimed_at(&self.path)
            && let Some(repository) = checkout.main_root().or_else(|| checkout.common_dir())
        {
            self.repository = repository;
        }
    }

    /// Tells whether the repository has the worktree that is now at this one's path down as being
    /// at `path`, which need no longer exist.
    fn is_claimed_at(&self, path: &Path) -> bool {
        let Some(checkout) = Checkout::at(&self.path) else {
            return false;
        };
        let claimed = std::fs::read_to_string(checkout.git_dir.join("gitdir"))
            .or_log()
            .unwrap_or_default();
        let real = |path: PathBuf| dunce::canonicalize(&path).or_log().unwrap_or(path);
        real(checkout.git_dir.join(claimed.trim())) == real(path.join(".git"))
    }

    /// Follows the branch if the user has renamed it.
    pub fn follow_branch(&mut self) {
        let Some(checkout) = Checkout::at(&self.path) else {
            return;
        };
        let head = std::fs::read_to_string(checkout.git_dir.join("HEAD"))
            .or_log()
            .unwrap_or_default();
        if head.trim_end().strip_prefix("ref: refs/heads/") == Some(&self.branch)
            || !self.is_linked()
        {
            return;
        }
        let git = self.git();
        let Some(branch) = git.branch().filter(|branch| *branch != self.branch) else {
            return;
        };
        let renaming = format!("Branch: renamed refs/heads/{} to ", self.branch);
        let history = git.reflog(&format!("refs/heads/{branch}"));
        if history
            .iter()
            .any(|(_, action)| action.starts_with(&renaming))
        {
            self.branch = branch;
        }
    }

    /// Tells the repository that the worktree is now at `path`. Returns false, and does nothing, if
    /// it is not there.
    pub fn follow_to(&mut self, path: &Path) -> bool {
        let moved = Self {
            path: path.into(),
            ..self.clone()
        };
        let args = ["worktree".as_ref(), "repair".as_ref(), path];
        // The user may have run `git worktree repair` already.
        let is_repaired =
            || moved.is_claimed_at(path) && moved.git().branch().as_ref() == Some(&self.branch);
        let is_same = moved.is_linked() && (moved.is_claimed_at(&self.path) || is_repaired());
        let has_moved = is_same && Git::at(&self.repository).run(args).is_ok();
        if has_moved {
            *self = moved;
        }
        has_moved
    }
}
