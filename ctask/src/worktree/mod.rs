//! A linked git worktree on a branch of its own. Workspaces, jobs and schedules all get theirs
//! here.
//!
//! Each step of a worktree's life has one home: `create`, `set_up`, `work` to look at it, `land` to
//! bring its commits onto another branch, and `retire` to remove it. `unsaved` is the one answer to
//! "what would be lost if this went?", and every removal asks it.

mod create;
mod includes;
pub mod land;
mod link;
mod merged;
mod origin;
mod port;
mod retire;
mod set_up;
mod submodules;
mod unsaved;
mod work;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

pub use origin::Origin;
pub use port::{PORT_VARIABLE, port_of};
pub use retire::Retired;
use serde::{Deserialize, Serialize};
pub use set_up::SetUpOptions;
pub use unsaved::Unsaved;
pub use work::{FileChange, Work};

use crate::git::{Checkout, Git, RepoPath};
use crate::isolation::{Policy, Zone};
use crate::logging::OrLog;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Worktree {
    /// The root of the checkout that it was made from.
    pub repository: PathBuf,
    /// This is empty for a branch that has no worktree.
    pub path: PathBuf,
    pub branch: String,
    /// The commit that it started at.
    pub base: String,
    /// The local branch that it started from, and would be merged into.
    pub base_branch: Option<String>,
    /// The base branch held the base commit then. If it does not now, the user has dropped that.
    #[serde(default)]
    pub began_on_base_branch: bool,
    /// The branch was there before the worktree, and so is never deleted with it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_users_branch: bool,
    /// How it is isolated whenever it is checked out. One in a workspace goes by the workspace.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Box<Policy>>,
    /// The hash of each ignored file that ctask 0.1.0 copied in. Later ones are in set-up's record.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    included: BTreeMap<RepoPath, String>,
}

impl Worktree {
    /// Describes a branch that ctask has no record of. Its base is what the repository has checked
    /// out.
    pub fn of_branch(repository: &Path, branch: &str, path: Option<PathBuf>) -> Self {
        let git = Git::at(repository);
        let base = git.run(["merge-base", "HEAD", &format!("refs/heads/{branch}")]);
        let common_dir = Checkout::at(repository).and_then(|checkout| checkout.common_dir());
        let zone = common_dir.and_then(|dir| Zone::of_branch(&dir, branch));
        Self {
            repository: repository.into(),
            path: path.unwrap_or_default(),
            branch: branch.into(),
            // With no common commit, none of its commits is passed over.
            base: base
                .or_log()
                .or_else(|| git.commit_of("HEAD"))
                .unwrap_or_default(),
            base_branch: git.branch().filter(|checked_out| checked_out != branch),
            began_on_base_branch: false,
            is_users_branch: false,
            isolation: zone.map(|zone| zone.policy.into()),
            included: BTreeMap::new(),
        }
    }

    pub fn git(&self) -> Git {
        Git::at(&self.path)
    }

    /// Returns git in the checkout that it was made from.
    pub fn repository_git(&self) -> Git {
        Git::at(&self.repository)
    }

    /// Returns the zone in which its work was done, if that was isolated. Its branch may have
    /// outlived its directory.
    pub fn zone(&self) -> Option<Zone> {
        let of_branch = || {
            Zone::of_branch(&self.common_dir()?, &self.branch)
                .filter(|_| self.isolation.is_some() || !self.is_linked())
        };
        Zone::around(&self.path)
            .or_log()
            .flatten()
            .or_else(of_branch)
    }

    /// Returns its directory's name.
    pub fn name(&self) -> String {
        self.path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into()
    }

    /// Returns its branch's name without ctask's prefix, to name other things after.
    pub fn label(&self) -> &str {
        self.branch
            .strip_prefix("ctask/")
            .or(self.branch.strip_prefix("ctask-"))
            .unwrap_or(&self.branch)
    }
}
