//! Moves a job from stage to stage, and saves it on the way.

use anyhow::{Context as _, Result};

use super::baseline::Cutoff;
use super::stages::{Worker, deliver, land, prepare, retire};
use super::{Baseline, Context, Interruption, Job, Settings, Stage};
use crate::logging::OrLog;
use crate::process::signals;

impl Job {
    /// Makes the job's worktree, if it is to have one and has none yet.
    pub fn begin(&mut self, run: Context) -> Result<()> {
        self.interruption = None;
        self.choose_where(run.settings);
        self.distrust_if_away()?;
        prepare::create_worktree(run, self)
    }

    /// Runs the stages from Prepare to Commit. After an error, the job is left for the next run.
    /// `earlier` is the baseline of the run's last job in the checkout.
    pub fn work(&mut self, run: Context, earlier: Option<&Baseline>) -> Result<()> {
        if self.stage.is_past_commit() {
            return Ok(());
        }
        let settings = &self.with_own_check(run.settings);
        let run = Context { settings, ..run };
        let worktree_path = self.worktree().map(|worktree| worktree.path.clone());
        let worked = Worker::new(run, self).and_then(|worker| worker.work_until_committed(earlier));
        // An interruption causes errors of its own, which would only hide it.
        worked.or_else(|error| {
            signals::check()?;
            match worktree_path {
                Some(path) => Err(error).with_context(|| format!("in {}", path.display())),
                None => Err(error),
            }
        })
    }

    /// A run that carries the job on may have been started without `--verify`.
    fn with_own_check(&self, settings: &Settings) -> Settings {
        Settings {
            verify: settings.verify.clone().or(self.protection.check.clone()),
            ..settings.clone()
        }
    }

    /// Runs Land for as many of these jobs as one check can serve. [`Self::finish`] does the rest.
    pub fn land_together(run: Context, jobs: &mut [&mut Self]) -> Result<()> {
        if jobs.len() < 2 || run.settings.verify.is_none() {
            return Ok(());
        }
        let ready = |job: &mut &mut Self| job.get_ready_to_land(run).or_log().is_some();
        let is_ready: Vec<_> = jobs.iter_mut().map(ready).collect();
        let jobs = jobs.iter_mut().zip(is_ready);
        land::land_together(
            run,
            jobs.filter_map(|(job, is_ready)| is_ready.then_some(&mut **job)),
        )
    }

    fn get_ready_to_land(&mut self, run: Context) -> Result<()> {
        self.distrust_if_away()?;
        self.take_back_swapped_files(&run.config.dirs, run.state_dir)?;
        self.end_visit(run)?;
        deliver::deliver_queue_files(run, self)?;
        land::conclude_conflicts(run, self)
    }

    /// Runs Land and Retire. After a conflict, the job is back at Prepare instead.
    pub fn finish(&mut self, run: Context) -> Result<()> {
        if matches!(self.stage, Stage::Prepare) {
            return Ok(());
        }
        let settings = &self.with_own_check(run.settings);
        let run = Context { settings, ..run };
        self.get_ready_to_land(run)?;
        loop {
            self.stage = match self.stage.clone() {
                Stage::Land {
                    conclusion,
                    verified,
                    proposed,
                } => land::land(run, self, conclusion, verified, proposed)?,
                Stage::Retire {
                    conclusion,
                    landed_as,
                } => retire::retire(run, self, conclusion, landed_as)?,
                _ => return Ok(()),
            };
            self.save(run.state_dir)?;
        }
    }
}

impl Worker<'_> {
    fn work_until_committed(mut self, earlier: Option<&Baseline>) -> Result<()> {
        self.carry_on(earlier)?;
        let worked = self.run_stages(earlier);
        if worked.is_err() {
            // If this fails too, the next run treats it as a crash.
            self.halt().or_log();
        }
        worked
    }

    fn run_stages(&mut self, earlier: Option<&Baseline>) -> Result<()> {
        while !self.job.stage.is_past_commit() {
            self.job.stage = match self.job.stage.clone() {
                _ if let Some(stage) = self.fail_if_worktree_is_lost() => stage,
                Stage::Prepare => self.prepare(earlier)?,
                Stage::Work { .. } | Stage::Verify | Stage::Judge if self.job.away.is_some() => {
                    self.work_far()?
                }
                Stage::Work { feedback } => self.run_agent(feedback.as_ref())?,
                Stage::Verify => self.verify()?,
                Stage::Judge => self.judge()?,
                Stage::Review {
                    conclusion,
                    was_held,
                } => self.review(conclusion, was_held)?,
                Stage::Commit { conclusion } => self.commit(conclusion)?,
                later => later,
            };
            // Saving takes longer than a stage that has nothing to do. Review is quick too, and a
            // job that is held there is saved as it halts.
            let is_quick = match self.job.stage {
                Stage::Verify => self.run.settings.verify.is_none(),
                Stage::Judge => self.run.settings.reviewer.is_none(),
                Stage::Review { .. } => true,
                _ => false,
            };
            if !is_quick {
                self.job.save(self.run.state_dir)?;
            }
        }
        self.end_guard()
    }

    fn halt(&mut self) -> Result<()> {
        if matches!(self.job.stage, Stage::Prepare) && !self.job.is_saved(self.run.state_dir) {
            return self.end_guard();
        }
        self.restore_queue()?;
        self.job
            .halt(&self.place, Cutoff::NONE, Interruption::Stopped)?;
        self.job.save(self.run.state_dir)?;
        self.end_guard()
    }
}
