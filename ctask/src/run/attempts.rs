//! Links each job to the earlier attempts at its task, and records it for the later ones.

use anyhow::Result;
use chrono::Utc;

use super::Retry;
use crate::event;
use crate::git::Git;
use crate::job::{Attempt, Attempts, Context, Job, Location, Origin, Outcome, Stage, Subject};
use crate::logging::OrLog;
use crate::task::Uid;
use crate::worktree::Worktree;

pub struct AttemptLog<'a> {
    run: Context<'a>,
    store: Attempts,
}

impl<'a> AttemptLog<'a> {
    pub fn open(run: Context<'a>) -> Result<Self> {
        let store = Attempts::open(&run.config.dirs)?;
        Ok(Self { run, store })
    }

    /// Lets a new job carry on from where the last attempt at its task ended.
    pub fn carry_on(&self, job: &mut Job) -> Result<()> {
        let attempts = self.store.at(&self.subject_of(job))?;
        let Some(mut earlier) = Attempt::legacy(&attempts) else {
            return Ok(());
        };
        earlier.kept = earlier.kept.and_then(|kept| self.usable(kept));
        if earlier.kept.is_some() {
            job.location = Location::NewWorktree;
        }
        let session = attempts.last().and_then(|last| last.session.clone());
        job.previous_session = session.or(job.previous_session.take());
        job.message = attempts.last().and_then(|last| last.message.clone());
        job.earlier = Some(earlier);
        Ok(())
    }

    /// Returns the worktree if its branch is still there, and can land where this run's work does.
    fn usable(&self, mut kept: Worktree) -> Option<Worktree> {
        kept.repository = self.run.home.repository.clone()?;
        let git = Git::at(&kept.repository);
        git.tip_of(&kept.branch)?;
        let obstacle = if self.run.settings.no_commit {
            "--no-commit keeps the task in your checkout"
        } else if self.run.settings.branch.clone().or_else(|| git.branch()) != kept.base_branch {
            "it was made for another branch"
        } else {
            return Some(kept);
        };
        event::note(format_args!(
            "the earlier work stays on {}, because {obstacle}",
            kept.branch
        ));
        None
    }

    pub fn record(&self, job: &Job, outcome: &Outcome) -> Result<()> {
        // Whoever gave a prompt keeps its record.
        if let Origin::Prompt = job.item.origin {
            return Ok(());
        }
        let is_retired = matches!(job.stage, Stage::Done { .. });
        let kept = match job.worktree() {
            Some(own) => (!is_retired || job.tally.branch.is_some()).then_some(own),
            None => job.kept_worktree(),
        };
        self.store.save(&Attempt {
            key: job.key.clone(),
            subject: self.subject_of(job),
            uid: self.uid_of(job),
            run: self.run.run_id.into(),
            place: self.run.home.site.name.clone(),
            dir: self.run.home.queue_dir.clone(),
            ended_at: Utc::now(),
            outcome: outcome.clone(),
            settings: self.run.settings.clone(),
            was_apart: !job.is_in_checkout(),
            kept: kept.cloned(),
            session: job.previous_session.clone(),
            message: job.message.clone(),
            users_edits: job
                .baseline
                .as_ref()
                .and_then(|baseline| Some((baseline.edited_paths(), baseline.saved_dir()?.into()))),
            is_undone: false,
        })
    }

    fn subject_of(&self, job: &Job) -> Subject {
        match self.uid_of(job) {
            Some(uid) => Subject::of_task(self.run.project, uid),
            None => Subject::of_todo(&self.run.home.queue_dir, &job.item.todo),
        }
    }

    /// A journal of version 1 has only the task's id.
    fn uid_of(&self, job: &Job) -> Option<Uid> {
        let in_store = || {
            let id = job.item.task_id()?;
            Some(self.run.project.read().or_log()?.get(id).or_log()?.uid)
        };
        job.item.uid.or_else(in_store)
    }
}

impl Retry {
    /// Applies what the user asked for to a job, which may be one that an earlier run left.
    pub(super) fn apply(&self, job: &mut Job) {
        if self.overrides_agent {
            job.item.agent = None;
        }
        job.reopens_conversation = !self.is_fresh;
        if let Some(message) = &self.message {
            let earlier = job.message.take().filter(|earlier| earlier != message);
            job.message = Some(earlier.map_or(message.clone(), |earlier| {
                format!("{earlier}\n\nAnd later:\n\n{message}")
            }));
            if !matches!(job.stage, Stage::Prepare) && !job.stage.is_past_commit() {
                job.stage = Stage::Work { feedback: None };
            }
        }
    }
}
