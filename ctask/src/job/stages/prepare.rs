//! Prepare: a place to work in, and a baseline to tell the task's work by.

use anyhow::{Context as _, Result, bail};

use super::Worker;
use crate::git::{Git, Status};
use crate::job::guard::Guard;
use crate::job::{Baseline, Conclusion, Context, Job, Location, Stage};
use crate::process::signals;
use crate::session::RUN_VARIABLE;
use crate::workspace;
use crate::worktree::{Origin, Worktree};

pub fn create_worktree(run: Context, job: &mut Job) -> Result<()> {
    let Location::NewWorktree = job.location else {
        return Ok(());
    };
    let dirs = &run.config.dirs;
    let repository = run
        .home
        .repository
        .as_ref()
        .context("--jobs needs a git repository")?;
    let path = run.state_dir.join("worktrees").join(&job.key);
    let name = format!("{}-{}", job.item.identity(), workspace::slug(job.title()));
    if job.is_saved(run.state_dir) {
        // A killed run may have made part of it. No agent has been there.
        let branch = format!("{}{name}", Git::at(repository).branch_prefix());
        Worktree::of_branch(repository, &branch, Some(path.clone())).discard_unused(dirs)?;
    }
    // This comes first, so that the next run knows where to look if this one is killed.
    job.save(run.state_dir)?;
    job.location = Location::OwnWorktree(Worktree::create(
        dirs,
        &Origin::find(repository, None)?,
        &path,
        &name,
    )?);
    job.save(run.state_dir)
}

impl Worker<'_> {
    pub fn prepare(&mut self, earlier: Option<&Baseline>) -> Result<Stage> {
        let run = self.run;
        self.job.no_commit =
            run.settings.no_commit && !matches!(self.job.location, Location::OwnWorktree(_));
        if let Some(worktree) = self.job.worktree()
            && let Err(error) =
                worktree.set_up(run.config, &[(RUN_VARIABLE, run.run_id)], self.deadline)
        {
            signals::check()?;
            return Ok(Stage::Retire {
                conclusion: Conclusion::failed(error),
                landed_as: None,
            });
        }
        // The agent gets the whole of its time, however long set-up took.
        self.deadline = run.settings.deadline();
        let status = self.status()?;
        if let Some((root, status)) = self.place.repository.as_ref().zip(status.as_ref()) {
            self.job.baseline = Some(Baseline::of(
                &self.place,
                root,
                run.store_in_checkout(),
                status,
            ));
        }
        self.protect_checkout(status.as_ref(), earlier)?;
        Ok(Stage::Work { feedback: None })
    }

    /// Takes up a job that an earlier run had prepared.
    pub fn carry_on(&mut self, earlier: Option<&Baseline>) -> Result<()> {
        if matches!(self.job.stage, Stage::Prepare) || !self.job.is_in_checkout() {
            return Ok(());
        }
        let status = self.status()?;
        if let Some((baseline, status)) = self.job.baseline.as_mut().zip(status.as_ref()) {
            // Its work so far is on that branch, and the user may only have been looking at
            // another.
            if baseline.branch != status.branch
                && !baseline.halted.as_ref().is_some_and(|work| work.is_empty())
            {
                bail!(
                    "{}; go back to carry on \"{}\"",
                    baseline.describe_switch(status),
                    self.job.item.todo.title
                );
            }
            baseline.branch.clone_from(&status.branch);
            baseline.resume(&self.place, status);
        }
        self.protect_checkout(status.as_ref(), earlier)?;
        self.job.save(self.run.state_dir)
    }

    fn status(&self) -> Result<Option<Status>> {
        self.place
            .repository
            .as_ref()
            .map(|root| Git::at(root).status())
            .transpose()
    }

    /// Saves the user's edits and guards the queue, if the agent is going to work among them.
    fn protect_checkout(
        &mut self,
        status: Option<&Status>,
        earlier: Option<&Baseline>,
    ) -> Result<()> {
        if !self.job.is_in_checkout() {
            return Ok(());
        }
        let dirs = &self.run.config.dirs;
        let mut plans = Vec::new();
        if let Some((baseline, status)) = self.job.baseline.as_mut().zip(status) {
            if let Some(earlier) = earlier.filter(|earlier| earlier.branch != status.branch) {
                bail!(earlier.describe_switch(status));
            }
            baseline.save_edits(
                dirs,
                status,
                earlier.and_then(|earlier| earlier.saved_dir.as_deref()),
            )?;
            baseline.reclaim_halted_work();
            if self.job.item.task_id().is_some() {
                baseline.adopt_store();
            }
            let beside_store = status
                .dirty
                .keys()
                .filter(|path| baseline.is_in_store(path) && **path != baseline.store_file());
            plans.extend(beside_store.map(|path| path.under(&baseline.root)));
        }
        let head = status.and_then(|status| status.head.clone());
        self.guard = Some(Guard::start(
            dirs,
            &self.place,
            self.run.project,
            head,
            plans,
        )?);
        Ok(())
    }
}

impl Baseline {
    pub(super) fn describe_switch(&self, now: &Status) -> String {
        let name = |branch: &Option<String>| branch.clone().unwrap_or("a detached HEAD".into());
        format!(
            "the branch was switched from {} to {}",
            name(&self.branch),
            name(&now.branch)
        )
    }
}
