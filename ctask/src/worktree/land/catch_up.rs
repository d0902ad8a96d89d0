//! Merges the base branch into a worktree, so that conflicts can be resolved there.
//!
//! Git is never left in the middle of a merge, which an agent may have no permission to finish. The
//! merge is committed with its conflict markers, and a record keeps that commit from landing. Once
//! the files have been edited, the commit is replaced by a clean one, or else taken back.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Method, Plan};
use crate::config::Dirs;
use crate::git::{Checkout, CommitText, RepoPath};
use crate::logging::OrLog;
use crate::storage::{self, Kind};
use crate::worktree::Worktree;

const VERSION: u32 = 1;
const RECORD_FILE: &str = "ctask-conflict.json";

#[derive(Deserialize, Serialize)]
pub struct CatchUp {
    /// The commit of the base branch that the worktree now has.
    pub head: String,
    pub conflicts: Vec<RepoPath>,
    /// Where the worktree's branch was before.
    tip: String,
    /// The merge, with any markers.
    commit: String,
}

/// What became of a merge that had conflicts.
#[derive(Default)]
pub struct Resolution {
    /// If any conflict is left, the branch is back where it was.
    pub unresolved: Vec<RepoPath>,
    /// Says where the edits went that did not resolve them all.
    pub note: Option<String>,
}

impl Worktree {
    /// Merges the base branch in. If that has conflicts, [`Self::conclude_catch_up`] must follow.
    /// After a crash it can be called again.
    pub fn catch_up(&self, dirs: &Dirs) -> Result<CatchUp> {
        let catch_up = match self.pending_catch_up() {
            Some(pending) => pending,
            None => self.plan_catch_up()?,
        };
        if self.head()? == catch_up.tip {
            self.move_to(dirs, &catch_up.commit)?;
        }
        Ok(catch_up)
    }

    fn plan_catch_up(&self) -> Result<CatchUp> {
        let tip = self.head()?;
        let plan = Plan::outline(None, self, &tip, Method::Merge, &self.git())?;
        let mut catch_up = CatchUp {
            head: plan.head.clone(),
            conflicts: Vec::new(),
            commit: tip.clone(),
            tip,
        };
        if plan.dropped.is_empty() && self.git().is_ancestor(&plan.head, &plan.tip) {
            return Ok(catch_up);
        }
        let merged = plan.merge()?;
        catch_up.conflicts = merged.conflicts;
        if catch_up.conflicts.is_empty() {
            catch_up.commit = self.commit_merge(&merged.tree, &catch_up, "")?;
        } else {
            catch_up.commit = self.commit_merge(&merged.tree, &catch_up, " (with conflicts)")?;
            let record = self.conflict_record().context("the worktree is gone")?;
            storage::write_json(&record, Kind::Record, VERSION, &catch_up)?;
        }
        Ok(catch_up)
    }

    /// Judges the commits made since a catch-up that had conflicts. Does nothing if there was none.
    pub fn conclude_catch_up(&self, dirs: &Dirs) -> Result<Resolution> {
        let Some(pending) = self.pending_catch_up() else {
            return Ok(Resolution::default());
        };
        let git = self.git();
        let now = self.head()?;
        let has_base = git.is_ancestor(&pending.head, &now);
        let edited = git.changed_between(&pending.commit, &now, "")?;
        // A binary or deleted file gets no markers, so only an edit shows that it was looked at.
        let is_resolved = |path: &RepoPath| {
            has_base
                && edited.contains(path)
                && !git
                    .file_at(&now, path)
                    .is_some_and(|file| has_marker(&file))
        };
        let mut resolution = Resolution {
            unresolved: pending.conflicts.clone(),
            note: None,
        };
        resolution.unresolved.retain(|path| !is_resolved(path));
        if resolution.unresolved.is_empty() {
            self.move_to(dirs, &self.commit_merge(&git.tree_of(&now)?, &pending, "")?)?;
        } else {
            if now != pending.commit && now != pending.tip {
                let branch = git.keep_on_branch(&now, &format!("{}.unresolved", self.label()))?;
                resolution.note =
                    Some(format!("the try at resolving the conflicts is on {branch}"));
            }
            self.move_to(dirs, &pending.tip)?;
        }
        self.conflict_record()
            .map(|record| storage::remove_file(&record))
            .transpose()?;
        Ok(resolution)
    }

    /// Returns the conflicts of a catch-up that has not been concluded.
    pub(super) fn unresolved_conflicts(&self) -> Option<Vec<RepoPath>> {
        Some(self.pending_catch_up()?.conflicts)
    }

    fn commit_merge(&self, tree: &str, sides: &CatchUp, remark: &str) -> Result<String> {
        let base = self.base_branch.as_deref().unwrap_or("HEAD");
        let text = CommitText {
            message: format!("Merge branch '{base}' into {}{remark}\n", self.branch),
            author: None,
        };
        self.git()
            .commit_tree(tree, &[&sides.tip, &sides.head], &text)
    }

    fn head(&self) -> Result<String> {
        let head = self.git().commit_of("HEAD");
        head.with_context(|| format!("{} has no commit", self.path.display()))
    }

    fn pending_catch_up(&self) -> Option<CatchUp> {
        storage::read_json(&self.conflict_record()?, VERSION).or_log()?
    }

    fn conflict_record(&self) -> Option<PathBuf> {
        let checkout = Checkout::at(&self.path).filter(|_| self.is_linked())?;
        Some(checkout.git_dir.join(RECORD_FILE))
    }
}

/// The markers are labelled with commits' hashes, which tells them from any that a file is meant to
/// have.
fn has_marker(file: &[u8]) -> bool {
    file.split(|&byte| byte == b'\n').any(|line| {
        let label = line
            .strip_prefix(b"<<<<<<< ")
            .or(line.strip_prefix(b">>>>>>> "));
        let hash = label.and_then(|label| label.get(..40));
        hash.is_some_and(|hash| hash.iter().all(u8::is_ascii_hexdigit))
    })
}
