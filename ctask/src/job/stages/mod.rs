//! One file for each stage. Each does the stage's work, and returns the stage that comes next.

mod agent;
mod commit;
pub mod deliver;
mod judge;
pub mod land;
mod limit;
pub mod prepare;
pub mod retire;
mod review;
mod verify;
mod work;

use std::time::Instant;

use anyhow::Result;
pub use commit::TRAILER;
pub use review::Held;
pub use verify::{check_to_land, try_check};

use super::baseline::Changes;
use super::guard::Guard;
use super::{Conclusion, Context, Job, Location, Place, Stage};
use crate::git::wary;
use crate::isolation::{Hold, Zone};
use crate::plugin::Plugins;
use crate::secrets::KeyFile;

/// How often the agent may work on a task in one run, before a check or a hook has the last word.
const TRIES: usize = 3;

/// Runs the stages from Prepare to Commit, in the place where the job's files are.
pub struct Worker<'a> {
    pub run: Context<'a>,
    pub job: &'a mut Job,
    /// This is the run's home, or the same place in the job's worktree.
    pub place: Place,
    pub plugins: Plugins,
    /// Only a job in the checkout has one.
    guard: Option<Guard>,
    deadline: Option<Instant>,
    /// How often the agent has worked on the task in this run.
    tries: usize,
    /// The changes that Review has just let through. Commit commits nothing else.
    reviewed: Option<Changes>,
    _container: Option<Hold>,
}

impl<'a> Worker<'a> {
    pub fn new(run: Context<'a>, job: &'a mut Job) -> Result<Self> {
        job.key_file.iter().for_each(KeyFile::learn);
        job.key_file = job.key_file.take().or_else(KeyFile::of_this_run);
        let place = match job.worktree().filter(|worktree| worktree.is_linked()) {
            Some(worktree) => run.home.in_worktree(worktree)?,
            None => run.home.clone(),
        };
        // A worktree that an earlier run left may have had no isolation, or other settings for it.
        if let Some((worktree, policy)) = job.worktree().zip(run.settings.isolation.as_ref()) {
            Zone::set(&worktree.path, Some(policy))?;
        }
        wary::distrust_work_of(place.site.dir())?;
        let container = Hold::around(place.site.dir())?;
        let plugins = Plugins::discover(
            run.config,
            &run.settings.plugins,
            Some(&place.site.facts.category),
        )?;
        Ok(Self {
            run,
            job,
            place,
            plugins,
            guard: None,
            deadline: run.settings.deadline(),
            tries: 0,
            reviewed: None,
            _container: container,
        })
    }

    /// An agent can break its worktree's link, and git would then work on some other repository.
    pub fn fail_if_worktree_is_lost(&self) -> Option<Stage> {
        let worktree = self
            .job
            .worktree()
            .filter(|worktree| !worktree.is_linked())?;
        let conclusion = Conclusion::failed(format_args!(
            "{} is no longer a worktree of the repository",
            worktree.path.display()
        ));
        Some(Stage::Retire {
            conclusion,
            landed_as: None,
        })
    }

    /// Runs the agent or the check, and then puts back whatever that erased of the queue.
    fn guarded<T>(&mut self, work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let result = match &self.guard {
            Some(guard) => guard.watch(&self.run.config.dirs, || work(self)),
            None => work(self),
        };
        self.restore_queue()?;
        result
    }

    pub fn restore_queue(&mut self) -> Result<()> {
        if let Some(guard) = &self.guard {
            self.place.site.restore_metadata(&self.run.config.dirs)?;
            self.job
                .tally
                .add_notes(guard.restore(&self.run.config.dirs, self.run.project)?);
        }
        Ok(())
    }

    pub fn end_guard(&mut self) -> Result<()> {
        self.guard.take().map_or(Ok(()), |guard| guard.end())
    }

    fn has_timed_out(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| Instant::now() >= deadline)
    }

    /// Returns the stage for a job whose commit has been made, or that is to have none.
    fn after_commit(&self, conclusion: Conclusion) -> Stage {
        match &self.job.location {
            Location::OwnWorktree(worktree) if conclusion.failure().is_none() => Stage::Land {
                conclusion,
                verified: worktree
                    .git()
                    .commit_of("HEAD")
                    .filter(|_| !self.job.protection.is_check_stale),
                proposed: None,
            },
            Location::Checkout => Stage::Done { conclusion },
            _ => Stage::Retire {
                conclusion,
                landed_as: None,
            },
        }
    }
}
