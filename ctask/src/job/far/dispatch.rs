//! Finds a machine for a job, and another if that one is lost.

use anyhow::{Context as _, Result, anyhow};

use super::collect::take_result;
use super::fleet::{self, Slot};
use super::follow::{Follower, Outcome};
use super::messages::Status;
use super::order::Errand;
use super::posting::{Phase, Posting};
use super::preflight::is_reachable;
use crate::event;
use crate::job::stages::Worker;
use crate::job::{Conclusion, Context, Job, Stage};
use crate::logging::OrLog;
use crate::process::signals;
use crate::remote::{Target, Trouble};
use crate::session::{Briefer, Handoff};
use crate::worktree::land::Proposal;

impl<'a> Worker<'a> {
    /// Runs Work, Verify and Judge on another machine, from whichever the job is at.
    pub(in crate::job) fn work_far(&mut self) -> Result<Stage> {
        let errand = self.errand()?;
        let (posting, outcome) = match see_through(&errand, self.job) {
            Ok(ended) => ended,
            Err(error) => {
                signals::check()?;
                return match error.downcast() {
                    Ok(Trouble::Fatal(reason)) => Ok(Stage::review(Conclusion::failed(reason))),
                    Ok(other) => Err(other.into()),
                    Err(error) if error.is::<crate::usage::OverBudget>() => {
                        Ok(Stage::review(Conclusion::refused(error)))
                    }
                    Err(error) => Err(error),
                };
            }
        };
        self.accept(posting, outcome)
    }

    /// Takes a try's result, and then lets the far side remove it.
    pub(super) fn accept(&mut self, mut posting: Posting, outcome: Outcome) -> Result<Stage> {
        let run = self.run;
        let Outcome {
            report,
            pack,
            kept_files,
            connection,
        } = outcome;
        let error = take_result(self, &posting, report, pack, kept_files)?;
        posting.reach(&run.config.dirs, Phase::Spent)?;
        self.job.posting = None;
        self.job.save(run.state_dir)?;
        posting.release(run.config, Some(connection)).or_log();
        match error {
            _ if self.job.stage.conclusion().is_some() => Ok(self.job.stage.clone()),
            Some(error) => Err(anyhow!("on {}: {error}", posting.target)),
            // Somebody else has stopped it, if this run has not.
            None => signals::check().map(|()| self.job.stage.clone()),
        }
    }

    pub(super) fn errand(&self) -> Result<Errand<'a>> {
        let job = &*self.job;
        let dirs = &self.run.config.dirs;
        let baseline = job
            .baseline
            .as_ref()
            .context("--on needs a git repository")?;
        let start = match Posting::of(dirs, job)? {
            Some(posting) => posting.start,
            None => baseline.snapshot(&self.place)?,
        };
        let handoff = Handoff {
            session: job.previous_session.clone(),
            memory: true,
            ..Handoff::default()
        };
        let briefing = Briefer {
            handoff,
            context: String::new(),
        }
        .compose(dirs, &self.place.site, None);
        let instructions = self
            .missing_instructions()
            .map(|text| format!("The workspace's instructions:\n\n{text}"));
        Ok(Errand {
            run: self.run,
            away: job.away.clone().context("the job runs here")?,
            worktree: job.worktree().context("the job has no worktree")?.clone(),
            start,
            base: baseline
                .first_head()
                .context("there is no commit")?
                .to_string()
                .try_into()?,
            only_checks: false,
            briefing: instructions
                .into_iter()
                .chain([briefing])
                .filter(|text| !text.is_empty())
                .collect(),
        })
    }
}

/// Runs the check on a commit that is about to land. Returns what it printed if it fails.
pub fn check(run: Context, job: &Job, proposal: &Proposal) -> Result<Option<String>> {
    let errand = Errand {
        run,
        away: job.away.clone().context("the job runs here")?,
        worktree: job.worktree().context("the job has no worktree")?.clone(),
        start: proposal.commit.clone().try_into()?,
        base: proposal.head.clone().try_into()?,
        only_checks: true,
        briefing: Vec::new(),
    };
    let (mut posting, outcome) = see_through(&errand, &mut job.clone())?;
    posting
        .release(run.config, Some(outcome.connection))
        .or_log();
    signals::check()?;
    match outcome.report.stage {
        Stage::Judge => Ok(outcome.report.tally.verify_output),
        _ => Err(anyhow!(
            "cannot check on {}: {}",
            posting.target,
            outcome.report.error.unwrap_or("it was stopped".into())
        )),
    }
}

/// Follows the job's try, or a new one, until there is a result.
fn see_through(errand: &Errand, job: &mut Job) -> Result<(Posting, Outcome)> {
    let Context { config, .. } = errand.run;
    loop {
        let (mut posting, mut slot) = match Posting::of(&config.dirs, job)? {
            Some(posting) => (posting.clone(), Slot::on(&posting.target)),
            None => post(errand, job)?,
        };
        let mut follower = Follower {
            config,
            posting: &mut posting,
            owner: Some((errand, job)),
            slot: &mut slot,
            is_stopping: false,
        };
        let error = match follower.follow() {
            Ok(outcome) => return Ok((posting, outcome)),
            Err(error) => error,
        };
        if posting.phase == Phase::Planned {
            posting.cancel(config);
            give_up(errand, job)?;
        }
        signals::check()?;
        recover(errand, job, &mut posting, error.downcast()?)?;
    }
}

/// Records a new try. The job names it first, so that it is never taken for an abandoned one.
fn post(errand: &Errand, job: &mut Job) -> Result<(Posting, Slot)> {
    let run = errand.run;
    if !errand.only_checks {
        run.budgets(Some(job)).check(&run.config.dirs)?;
    }
    let slot = Slot::take(&errand.away, errand.only_checks)?;
    let site = &run.home.site;
    let posting = Posting {
        name: Posting::new_name(),
        target: slot.target.clone(),
        task: job.outcome().name(),
        label: errand.worktree.label().into(),
        repository: errand.worktree.repository.clone(),
        state_dir: run.state_dir.into(),
        history: (site.history.clone(), site.name.clone()),
        start: errand.start.clone(),
        phase: Phase::Planned,
        status: Status::default(),
        events_read: 0,
    };
    job.posting = Some(posting.name.clone());
    if !errand.only_checks {
        job.protection.check.clone_from(&run.settings.verify);
        job.tally.ran_on = Some(posting.target.to_string());
        job.save(run.state_dir)?;
        event::note(format_args!("{} runs on {}", posting.task, posting.target));
    }
    posting.save(&run.config.dirs)?;
    Ok((posting, slot))
}

/// Makes the job stop waiting for its try. Whatever comes of that is kept as a branch.
fn give_up(errand: &Errand, job: &mut Job) -> Result<()> {
    job.posting = None;
    if errand.only_checks {
        Ok(())
    } else {
        job.save(errand.run.state_dir)
    }
}

/// Returns if the job is to be started again.
fn recover(errand: &Errand, job: &mut Job, posting: &mut Posting, trouble: Trouble) -> Result<()> {
    let config = errand.run.config;
    let target = posting.target.clone();
    let has_begun = job.posting.is_some();
    match &trouble {
        Trouble::Unfit(_) => return Err(anyhow!("cannot run on {target}: {trouble}")),
        Trouble::Unreachable(_) if !has_begun => {
            fleet::drop_target(&target, &trouble);
            return Ok(());
        }
        Trouble::Unreachable(_) => {
            // If no other machine answers either, it is this one that is cut off.
            let others = errand.away.targets.iter().map(|(other, _)| other);
            let mut others =
                others.filter(|other| **other != target || matches!(other, Target::Kubernetes(_)));
            if !others.any(|other| !fleet::is_dropped(other) && is_reachable(config, other)) {
                return Err(anyhow!(
                    "{target} cannot be reached ({trouble}); the next run collects {}",
                    posting.task
                ));
            }
            if let Target::Ssh(_) = target {
                fleet::drop_target(&target, &trouble);
            }
        }
        Trouble::Lost(_) | Trouble::Fatal(_) if has_begun => {
            posting.release(config, None).or_log();
        }
        Trouble::Lost(_) | Trouble::Fatal(_) => {}
    }
    let is_last =
        matches!(trouble, Trouble::Fatal(_)) || std::mem::replace(&mut job.has_moved, true);
    give_up(errand, job)?;
    if is_last {
        return Err(Trouble::Fatal(format!("on {target}: {trouble}")).into());
    }
    event::note(format_args!(
        "{} was lost on {target} ({trouble}), and starts again",
        posting.task
    ));
    Ok(())
}
