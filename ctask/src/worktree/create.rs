//! Adds a worktree to a repository.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{Origin, Worktree};
use crate::config::{Config, Dirs};
use crate::git::{Checkout, wary};
use crate::isolation::Zone;
use crate::logging::OrLog;
use crate::storage::Lock;
use crate::{event, storage};

/// Git-crypt looks for its keys in each worktree's own git directory.
const KEYS_DIR: &str = "git-crypt";

impl Worktree {
    /// Checks out the origin at `path`. The branch is `ctask/NAME`, with a number if that is taken.
    pub fn create(config: &Config, origin: &Origin, path: &Path, name: &str) -> Result<Self> {
        let mut worktree = Self::at_origin(origin, path);
        let turn = worktree.lock_registry(&config.dirs)?;
        worktree.branch = worktree
            .repository_git()
            .free_branch(name, config.branch_prefix.as_deref())?;
        worktree.check_out(&config.dirs, turn)
    }

    /// Checks out `branch` at `path`. If there is no such branch, it is made at the origin.
    pub fn create_on(dirs: &Dirs, origin: &Origin, path: &Path, branch: &str) -> Result<Self> {
        let mut worktree = Self::at_origin(origin, path);
        let turn = worktree.lock_registry(dirs)?;
        let git = worktree.repository_git();
        git.ensure_branch_is_usable(branch)?;
        worktree.branch = branch.into();
        worktree.is_users_branch = git.find_or_track(branch)?;
        if worktree.is_users_branch {
            let fork = git.run([
                "merge-base",
                &origin.commit,
                &format!("refs/heads/{branch}"),
            ]);
            worktree.base = fork.or_log().with_context(|| {
                format!("{branch} shares no history with its base; name one with --base")
            })?;
        }
        worktree.check_out(dirs, turn)
    }

    /// Checks the origin out at `path`, on no branch, to try something on its files. Whatever is there
    /// is taken for the remains of an earlier trial.
    pub fn for_trial(dirs: &Dirs, origin: &Origin, path: &Path) -> Result<Self> {
        let worktree = Self::at_origin(origin, path);
        if path.exists() {
            worktree.discard_files(dirs)?;
        }
        let _turn = worktree.lock_registry(dirs)?;
        worktree.add(&["--detach"], &worktree.base)?;
        Ok(worktree)
    }

    fn at_origin(origin: &Origin, path: &Path) -> Self {
        Self {
            repository: origin.repository.clone(),
            path: spelling_for(path, origin.isolation.is_some()),
            isolation: origin.isolation.clone().map(Box::new),
            branch: String::new(),
            base: origin.commit.clone(),
            base_branch: origin.branch.clone(),
            began_on_base_branch: origin.is_on_branch,
            is_users_branch: false,
            included: BTreeMap::new(),
        }
    }

    fn check_out(self, dirs: &Dirs, turn: Lock) -> Result<Self> {
        let added = event::with_progress("checking out the worktree", || {
            if self.is_users_branch {
                self.add(&[], &self.branch)
            } else {
                self.add(&["--no-track", "-b", &self.branch], &self.base)
            }
        });
        drop(turn);
        if added.is_err() {
            self.discard_unused(dirs).or_log();
        }
        added.map(|()| self)
    }

    /// Checks the branch of a retired worktree out again, at `path`. Whatever is there is taken for
    /// the remains of an earlier call, in which nobody has worked.
    pub fn reopen(&self, dirs: &Dirs, path: &Path) -> Result<Self> {
        let worktree = Self {
            path: spelling_for(path, self.isolation.is_some()),
            ..self.clone()
        };
        if path.exists() {
            worktree.discard_files(dirs)?;
        }
        let _turn = worktree.lock_registry(dirs)?;
        let add = || worktree.add(&[], &worktree.branch);
        event::with_progress("checking out the worktree", add)?;
        Ok(worktree)
    }

    fn add(&self, flags: &[&str], start: &str) -> Result<()> {
        Zone::begin(&self.path, self.isolation.as_deref())?;
        wary::distrust_work_of(&self.path)?;
        let keys = Checkout::at(&self.repository).map(|checkout| checkout.git_dir.join(KEYS_DIR));
        let keys = keys.filter(|keys| keys.is_dir());
        // It is forced for the sake of a path that git remembers and that has since been deleted.
        let mut args = ["worktree", "add", "--quiet", "--force"]
            .map(OsStr::new)
            .to_vec();
        args.extend(flags.iter().map(OsStr::new));
        args.extend(keys.is_some().then_some(OsStr::new("--no-checkout")));
        args.extend([self.path.as_os_str(), start.as_ref()]);
        self.repository_git().with_hooks().run(args)?;
        let Some(own) = Checkout::at(&self.path) else {
            return Ok(());
        };
        own.remember_origin(&self.repository)?;
        if let Some(keys) = keys {
            storage::copy_tree(&keys, &own.git_dir.join(KEYS_DIR))?;
            self.git().with_hooks().run([
                "checkout",
                "--quiet",
                "--force",
                "--no-recurse-submodules",
            ])?;
        }
        Ok(())
    }

    /// Git can trip over a worktree that another of its processes is making or removing.
    pub(super) fn lock_registry(&self, dirs: &Dirs) -> Result<Lock> {
        let shared = self.common_dir().unwrap_or_else(|| self.repository.clone());
        dirs.locks().acquire(&shared.join("worktrees"))
    }
}

/// Isolation knows a directory by its real path, and the data directory may be behind a link.
fn spelling_for(path: &Path, is_isolated: bool) -> PathBuf {
    let real = |above: &Path| {
        Some(
            dunce::canonicalize(above)
                .or_log()?
                .join(path.strip_prefix(above).or_log()?),
        )
    };
    let mut above = path.ancestors().skip(1).filter(|_| is_isolated);
    above.find_map(real).unwrap_or(path.into())
}
