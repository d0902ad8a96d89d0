//! The one way by which a worktree's commits reach another branch, for `ctask merge` and for jobs.
//!
//! The result is built in git's object store and checked first. The branch is then only
//! fast-forwarded, so whatever stops a landing finds nothing to undo. If the branch moves
//! meanwhile, the landing is worked out again.

mod catch_up;
mod dropped;
mod history;
mod obstacles;
mod plan;
mod revert;
mod stores;

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use anyhow::{Result, bail};
pub use plan::Plan;
pub use revert::{Reversal, Revert};
pub use stores::{is_store, merge_stores};

use super::Worktree;
use super::submodules::follow_pointers;
use crate::config::Dirs;
use crate::event::{self, Event};
use crate::git::RepoPath;
use crate::git::wary;
use crate::logging::OrLog;
use crate::process::signals;
use crate::storage::Lock;

/// A branch that moves during this many tries in a row is left for later.
const TRIES: usize = 10;

/// What the landed history looks like.
#[derive(Clone)]
pub enum Method {
    /// Fast-forward if possible, and else make a merge commit.
    Merge,
    /// Make one commit with this subject.
    Squash(String),
    /// Fast-forward if possible, and else make the commits again on top of the branch.
    Rebase,
    /// Make one commit with this whole message.
    Fold(String),
}

/// The work itself stands in the way of landing, so trying again would not help.
#[derive(Debug)]
pub struct Obstacle(pub String);

/// The work conflicts with the branch in these paths.
#[derive(Debug)]
pub struct Conflict(pub Vec<RepoPath>);

/// A commit that the branch is about to move to.
pub struct Proposal {
    /// Where the branch is now.
    pub head: String,
    pub commit: String,
}

pub struct Landed {
    /// Where the branch was, and where it is now.
    pub before: String,
    pub after: String,
    /// How many of the worktree's commits came in.
    pub commits: usize,
    pub notes: Vec<String>,
}

/// The right to land in some repositories. Only one ctask has it for each.
pub struct Landing<'a> {
    dirs: &'a Dirs,
    _locks: Vec<Lock>,
}

impl<'a> Landing<'a> {
    pub fn begin(dirs: &'a Dirs, worktrees: &[Worktree]) -> Result<Self> {
        Self::lock(
            dirs,
            worktrees.iter().filter_map(Worktree::common_dir).collect(),
        )
    }

    fn lock(dirs: &'a Dirs, repositories: BTreeSet<PathBuf>) -> Result<Self> {
        // They are locked in one order, so that two landings cannot wait for each other.
        let locks = repositories
            .iter()
            .map(|dir| dirs.locks().acquire(&dir.join("refs")));
        Ok(Self {
            dirs,
            _locks: locks.collect::<Result<_>>()?,
        })
    }

    /// Carries out a plan. `approve` sees each proposal, and returns the commit to land in its
    /// place.
    pub fn land(
        &self,
        mut plan: Plan,
        mut approve: impl FnMut(&Proposal) -> Result<String>,
    ) -> Result<Landed> {
        let mut notes = plan.get_ready()?;
        for _ in 0..TRIES {
            let proposal = plan.propose()?;
            let advanced = approve(&proposal)
                .and_then(|commit| plan.advance(self.dirs, &commit).map(|()| commit));
            match advanced {
                Ok(commit) => {
                    notes.extend(plan.report(&commit)?);
                    return Ok(Landed {
                        before: plan.head,
                        after: commit,
                        commits: plan.own.len(),
                        notes,
                    });
                }
                Err(error) if !plan.is_outdated() => return Err(error),
                Err(error) => log::debug!("landing again, since the branch has moved: {error:#}"),
            }
            signals::check()?;
            plan = plan.remake()?;
        }
        bail!(
            "{} keeps moving; try again when it is still",
            plan.target_name()
        )
    }
}

impl Landing<'_> {
    /// Moves the branch once, to the last of these commits. Each plan is made on the commit before it,
    /// and has been got ready. Returns the notes for each.
    pub fn land_stack(&self, stack: &[(Plan, String)]) -> Result<Vec<Vec<String>>> {
        if let Some(((bottom, _), (_, top))) = stack.first().zip(stack.last()) {
            bottom.advance(self.dirs, top)?;
        }
        stack
            .iter()
            .map(|(plan, commit)| plan.report(commit))
            .collect()
    }
}

impl Plan<'_> {
    /// Does what must come before the work reaches the checkout. Returns notes for the user.
    pub fn get_ready(&self) -> Result<Vec<String>> {
        if let Some(zone) = self.worktree.zone() {
            wary::distrust(&zone.root)?;
            let target = self
                .worktree
                .common_dir()
                .zip(self.worktree.base_branch.as_ref());
            target
                .iter()
                .try_for_each(|(common_dir, branch)| zone.mark_branch(common_dir, branch))?;
        }
        self.worktree.deliver_pointers(&self.own)
    }

    /// Tells of a landing, and brings the checkout's submodules along. Returns notes for the user.
    fn report(&self, commit: &str) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        if commit == self.head {
            return Ok(notes);
        }
        event::emit(Event::WorkLanded {
            repository: self.worktree.repository.to_string_lossy().into(),
            branch: self.worktree.branch.clone(),
            into: self.target_name().into(),
            head: commit.into(),
        });
        if !self.dropped.is_empty() {
            let count = crate::text::count(self.dropped.len(), "commit");
            notes.push(format!(
                "left out {count} that {} once had and no longer has",
                self.target_name()
            ));
        }
        if let Some(root) = &self.checkout {
            let behind = follow_pointers(root, root, &self.head, commit)?;
            if !behind.is_empty() {
                notes.push(format!(
                    "to check out the new commit of {}, run: git submodule update --init",
                    RepoPath::listing(&behind)
                ));
            }
        }
        Ok(notes)
    }
}

impl Worktree {
    /// Gives the worktree the files of a commit that is no part of its branch, until
    /// [`Self::end_visit`].
    pub fn visit(&self, dirs: &Dirs, commit: &str) -> Result<()> {
        self.git()
            .writing()
            .run(["update-ref", "--no-deref", "HEAD", "HEAD"])?;
        self.move_to(dirs, commit)
    }

    pub fn end_visit(&self, dirs: &Dirs) -> Result<()> {
        let branch = format!("refs/heads/{}", self.branch);
        if let Some(tip) = self.git().commit_of(&branch) {
            self.move_to(dirs, &tip)?;
            self.git()
                .writing()
                .run(["symbolic-ref", "HEAD", &branch])?;
        }
        Ok(())
    }

    /// Moves the worktree and its branch to a commit that a landing has built. Any file that is in
    /// the way goes to the kept area.
    pub fn move_to(&self, dirs: &Dirs, commit: &str) -> Result<()> {
        let git = self.git();
        let status = git.status()?;
        let Some(old) = status.head.clone().filter(|head| head != commit) else {
            return Ok(());
        };
        let blocking = obstacles::blocking(&self.path, &status, &old, commit)?;
        self.move_to_kept(dirs, &blocking)?;
        git.stage_from(&old, &blocking)?;
        // Unlike other commands, this reset takes a file whose time has changed for an edited one.
        git.writing()
            .run(["update-index", "-q", "--ignore-submodules", "--refresh"])
            .or_log();
        git.with_hooks().run([
            "reset",
            "--quiet",
            "--no-recurse-submodules",
            "--keep",
            commit,
        ])?;
        follow_pointers(&self.path, &self.repository, &old, commit).map(drop)
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "it conflicts with other work in {}",
            RepoPath::listing(&self.0)
        )
    }
}

impl std::error::Error for Obstacle {}

impl std::error::Error for Conflict {}
