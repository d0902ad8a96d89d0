//! Prepare: a place to work in, and a baseline to tell the task's work by.

use std::path::Path;

use anyhow::{Context as _, Result, bail};

use super::{Worker, verify};
use crate::event;
use crate::git::{Git, Status};
use crate::isolation::Choice;
use crate::job::guard::Guard;
use crate::job::{Baseline, Conclusion, Context, Feedback, Job, Location, Stage};
use crate::process::signals;
use crate::session::RUN_VARIABLE;
use crate::workspace;
use crate::worktree::{Origin, SetUpOptions, Worktree};

pub fn create_worktree(run: Context, job: &mut Job) -> Result<()> {
    let (Location::NewWorktree, Stage::Prepare) = (&job.location, &job.stage) else {
        return Ok(());
    };
    job.lands_apart = run.settings.branch.is_some();
    let dirs = &run.config.dirs;
    let repository = run
        .home
        .repository
        .as_ref()
        .context("--jobs needs a git repository")?;
    if let Some(kept) = job.kept_worktree().cloned() {
        return reopen_worktree(run, job, &kept);
    }
    let path = run.state_dir.join("worktrees").join(&job.key);
    let name = format!(
        "{:.12}-{}",
        job.item.identity(),
        workspace::slug(job.title())
    );
    if job.is_saved(run.state_dir) {
        // A killed run may have made part of it. No agent has been there.
        let prefix = run.config.branch_prefix.as_deref();
        let branch = format!(
            "{}{name}",
            prefix.unwrap_or_else(|| Git::at(repository).branch_prefix())
        );
        Worktree::of_branch(repository, &branch, Some(path.clone())).discard_unused(dirs)?;
    }
    // This comes first, so that the next run knows where to look if this one is killed.
    job.save(run.state_dir)?;
    job.location = Location::OwnWorktree(Worktree::create(
        run.config,
        &origin_of(run, repository)?.isolated(run.settings.isolation.clone()),
        &path,
        &name,
    )?);
    job.save(run.state_dir)
}

/// The branch that the user named for the run is made at HEAD, if it is new. Once such a branch has
/// been merged it is brought up to HEAD, or each night's work would start from older code.
fn origin_of(run: Context, repository: &Path) -> Result<Origin> {
    let Some(branch) = &run.settings.branch else {
        return Origin::find(repository, None);
    };
    let git = Git::at(repository);
    // Any other branch, such as one for a release, may be behind on purpose.
    let mark = format!("branch.{branch}.ctaskFollowsHead");
    if !git.find_or_track(branch)? {
        git.writing()
            .run(["branch", "--quiet", "--no-track", branch, "HEAD"])?;
        git.writing().run(["config", &mark, "true"])?;
    } else if git.run(["config", "--get", &mark]).is_ok()
        && git.is_ancestor(&format!("refs/heads/{branch}"), "HEAD")
    {
        git.writing()
            .run(["branch", "--quiet", "--no-track", "--force", branch, "HEAD"])?;
    }
    Origin::find(repository, Some(&format!("refs/heads/{branch}")))
}

/// The worktree gets its old path, since some agents find their conversations by that.
fn reopen_worktree(run: Context, job: &mut Job, kept: &Worktree) -> Result<()> {
    job.save(run.state_dir)?;
    let checkout = kept.repository_git().checkout_of(&kept.branch)?;
    if let Some(elsewhere) = checkout.filter(|dir| *dir != kept.path) {
        let conclusion = Conclusion::refused(format_args!(
            "its branch {} is checked out in {}; leave that, or start over with `ctask retry --fresh`",
            kept.branch,
            elsewhere.display()
        ));
        job.stage = Stage::Retire {
            conclusion,
            landed_as: None,
        };
    } else {
        event::note(format_args!("carrying on the work on {}", kept.branch));
        let mut kept = kept.clone();
        // Isolated work stays so, unless the user says otherwise.
        let earlier = kept
            .isolation
            .filter(|_| run.settings.isolation_flags != Choice::Off);
        kept.isolation = run.settings.isolation.clone().map(Box::new).or(earlier);
        job.location = Location::OwnWorktree(kept.reopen(&run.config.dirs, &kept.path)?);
    }
    job.save(run.state_dir)
}

impl Worker<'_> {
    pub fn prepare(&mut self, earlier: Option<&Baseline>) -> Result<Stage> {
        let run = self.run;
        self.job.no_commit =
            run.settings.no_commit && !matches!(self.job.location, Location::OwnWorktree(_));
        // This comes before set-up, which may depend on what has landed meanwhile.
        let has_work = self.job.has_conflicted || self.job.kept_worktree().is_some();
        let behind = self
            .job
            .worktree()
            .filter(|_| has_work && !run.settings.is_far_side);
        let catch_up = behind
            .map(|worktree| worktree.catch_up(&run.config.dirs))
            .transpose()?;
        if let Some(worktree) = self.job.worktree()
            && let Err(error) =
                self.set_up(worktree, !has_work && self.job.tally.sessions.is_empty())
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
        if let Some(script) = &run.settings.verify {
            self.job.protection.scripts = verify::note_scripts(script, &self.place);
        }
        self.protect_checkout(status.as_ref(), earlier)?;
        let Some((catch_up, baseline)) = catch_up.zip(self.job.baseline.as_mut()) else {
            return Ok(Stage::Work { feedback: None });
        };
        self.job.tally.commits = baseline.adopt_commits_since(&catch_up.head)?;
        let paths = catch_up.conflicts;
        let conflict = (!paths.is_empty()).then_some(Feedback::Conflict { paths });
        let failure = run
            .settings
            .verify
            .clone()
            .zip(self.job.tally.verify_output.clone());
        let failure = failure.map(|(script, output)| Feedback::Check { script, output });
        Ok(Stage::Work {
            feedback: conflict.or(failure),
        })
    }

    fn set_up(&self, worktree: &Worktree, is_fresh: bool) -> Result<()> {
        let options = SetUpOptions {
            env: &[(RUN_VARIABLE, self.run.run_id)],
            deadline: self.deadline,
            agent_files: self.plugins.agent_files(),
            is_for_job: true,
            is_fresh,
            has_given_files: self.run.settings.is_far_side,
        };
        if self.job.away.is_some() {
            return worktree.furnish(&options);
        }
        worktree.set_up(self.run.config, &options)
    }

    /// Takes up a job that an earlier run had prepared.
    pub fn carry_on(&mut self, earlier: Option<&Baseline>) -> Result<()> {
        self.job
            .take_back_swapped_files(&self.run.config.dirs, self.run.state_dir)?;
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
