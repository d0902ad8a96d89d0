//! Works through the queue.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, bail};

use super::control::{Control, Summary};
use super::queue::Queue;
use super::witness::{self, Witness};
use super::{Settings, Source};
use crate::config::Config;
use crate::event::{self, Event, TaskEnd};
use crate::job::{Baseline, Conclusion, Context, Held, Job, Outcome, Place, Verdict, far};
use crate::logging::OrLog;
use crate::process::{Alarm, signals};
use crate::usage::OverBudget;
use crate::watcher::DirWatcher;
use crate::{exit, session, tmux};

/// This pause lets an editor finish saving.
const SAVE_SETTLES: Duration = Duration::from_millis(100);
/// A deferred task can come due with no change to any file.
const LOOK_ANYWAY: Duration = Duration::from_secs(3600);

/// Runs in this process until the queue is empty or something stops it. `began` is called with the
/// run's id once no other run can start in the place.
pub fn run(
    config: &Config,
    home: &Place,
    settings: &Settings,
    tmux: Option<&tmux::Session>,
    began: &dyn Fn(&str),
) -> Result<Summary> {
    let dirs = &config.dirs;
    let control = Control::for_run(dirs, home, settings);
    let lock = control.lock()?;
    witness::recover(dirs, &control)?;
    let lock = control.register(lock, dirs, &settings.job, tmux)?;
    let works_at_home = !settings.uses_worktrees() && settings.callers_worktree().is_none();
    if works_at_home {
        home.isolate(dirs, settings.job.isolation.as_ref())?;
    }
    began(&lock.id);
    let project = session::project_at(dirs, &home.site.launch_path(), Some(lock.id.clone()));
    let run = Context {
        config,
        settings: &settings.job,
        run_id: &lock.id,
        home,
        state_dir: &control.dir,
        project: &project,
        tmux,
    };
    event::emit(Event::RunStarted(run.event_ref()));

    let mut runner = Runner {
        run,
        settings,
        control: &control,
        queue: Queue::open(run, settings)?,
        unfinished: VecDeque::new(),
        returned: Vec::new(),
        outcomes: Vec::new(),
        has_failed: false,
        started: 0,
        last_baseline: None,
        witness: None,
        told_budget: None,
    };
    let ended = runner.work_through();
    far::collect_abandoned(config, &control.dir);
    if let Some(witness) = runner.witness {
        witness.dismiss();
    }
    // A workspace stays isolated. The user's own checkout does only while a task's work is in it.
    if works_at_home
        && !home.site.is_workspace
        && settings.job.isolation.is_some()
        && Job::unfinished(&control.dir)?.is_empty()
    {
        home.isolate(dirs, None)?;
    }
    let has_failed = runner
        .outcomes
        .iter()
        .any(|outcome| !outcome.verdict.is_success());
    let summary = Summary {
        id: lock.id.clone(),
        tasks: runner.outcomes,
        exit_code: ended
            .as_ref()
            .map_or_else(exit::code_of, |()| i32::from(has_failed)),
        stopped_by: ended.err().map(|error| format!("{error:#}")),
    };
    control.save_summary(&summary)?;
    event::emit(Event::RunEnded {
        run: run.event_ref(),
        tasks_ended: summary.tasks.len(),
        summary: summary.headline(),
        exit_code: summary.exit_code,
        stopped: signals::check().is_err(),
        scheduled: matches!(settings.source, Source::Prompt { .. }),
    });
    Ok(summary)
}

struct Runner<'a> {
    run: Context<'a>,
    settings: &'a Settings,
    control: &'a Control,
    queue: Queue<'a>,
    /// Earlier runs left these, and they go first.
    unfinished: VecDeque<Job>,
    /// These have come back from Land with a conflict, and take the slot that they had.
    returned: Vec<Job>,
    outcomes: Vec<Outcome>,
    has_failed: bool,
    started: usize,
    /// The baseline of the last job in the checkout.
    last_baseline: Option<Baseline>,
    /// It is started with the first job in the checkout.
    witness: Option<Witness>,
    /// The last spent budget that the user was told of.
    told_budget: Option<OverBudget>,
}

impl Runner<'_> {
    fn work_through(&mut self) -> Result<()> {
        self.unfinished = self.queue.unfinished_jobs()?;
        if self.settings.watch {
            return self.watch();
        }
        self.drain()?;
        if self.must_stop() {
            Ok(())
        } else {
            self.queue.check_none_left()
        }
    }

    fn watch(&mut self) -> Result<()> {
        let alarm = Alarm::new()?;
        let mut watcher = DirWatcher::ringing(&alarm)?;
        let mut is_first_round = true;
        loop {
            // This comes before reading the queue, so that no change is missed. It is repeated for
            // the sake of a store that is new.
            for dir in self.queue.watched_dirs() {
                watcher.watch(&dir)?;
            }
            let before = self.outcomes.len();
            self.drain()?;
            if self.must_stop() {
                return Ok(());
            }
            let tasks_ended = self.outcomes.len() - before;
            if is_first_round || tasks_ended > 0 {
                event::emit(Event::RunIdle {
                    run: self.run.event_ref(),
                    tasks_ended,
                });
            }
            is_first_round = false;
            self.queue.note_idle();
            alarm.sleep(LOOK_ANYWAY);
            if signals::check().is_err() {
                return Ok(());
            }
            std::thread::sleep(SAVE_SETTLES);
        }
    }

    fn must_stop(&self) -> bool {
        self.settings
            .max_tasks
            .is_some_and(|max| self.started >= max)
            || !self.settings.keep_going && self.has_failed
    }

    /// Returns the next job, with its worktree if it is to have one.
    fn next(&mut self) -> Result<Option<Job>> {
        signals::check()?;
        if self.must_stop() {
            return Ok(None);
        }
        if let Err(spent) = self.run.budgets(None).check(&self.run.config.dirs)
            && !matches!(self.settings.source, Source::Prompt { .. })
        {
            let is_left =
                !super::upcoming(&self.run.config.dirs, self.run.home, self.settings)?.is_empty();
            return if is_left {
                Err(self.tell_of(spent).into())
            } else {
                Ok(None)
            };
        }
        let Some(mut job) = self
            .next_unfinished()?
            .map_or_else(|| self.queue.take(), |job| Ok(Some(job)))?
        else {
            return Ok(None);
        };
        self.started += 1;
        event::emit(Event::TaskStarted {
            task: self.run.task_ref(&job),
            number: self.started,
        });
        job.begin(self.run)?;
        Ok(Some(job))
    }

    fn next_unfinished(&mut self) -> Result<Option<Job>> {
        while let Some(job) = self.unfinished.pop_front() {
            if self.queue.reclaim(&job)? {
                return Ok(Some(job));
            }
            // It would judge every later task.
            if let Some(script) = job
                .rigged_script()
                .filter(|_| job.is_in_checkout() && !self.settings.job.accept_held)
            {
                bail!(
                    "\"{}\" was held for changing {}; put that back, or pass --accept-held",
                    job.title(),
                    script.display()
                );
            }
            let dir = job
                .worktree()
                .map_or(self.run.home.site.dir(), |worktree| &worktree.path);
            event::note(format_args!(
                "\"{}\" is no longer queued; what it had done stays in {}",
                job.title(),
                dir.display()
            ));
            job.tally
                .notes
                .iter()
                .for_each(|note| event::note(format_args!("note: {note}")));
            job.forget(self.run.state_dir)?;
        }
        Ok(None)
    }

    /// Jobs in worktrees work on threads, and come back here to land. After an error nothing new
    /// starts, and those that are working are seen to their end.
    fn drain(&mut self) -> Result<()> {
        let run = self.run;
        let slots = self.settings.slots();
        let (sender, finished) = mpsc::channel();
        let mut working = 0;
        let mut arrived = Vec::<(Job, Result<()>)>::new();
        let mut stopped = Ok(());
        std::thread::scope(|scope| {
            loop {
                // Landing takes as long as a check, so the free slots are filled first.
                let can_wait =
                    slots > 1 && run.settings.verify.is_some() && arrived.iter().all(is_on_course);
                let has_room =
                    stopped.is_ok() && working < slots && (arrived.is_empty() || can_wait);
                let next = match self.returned.pop() {
                    None if has_room => self.next(),
                    returned => Ok(returned),
                };
                let step = match next {
                    Err(error) => Err(error),
                    Ok(Some(job)) if job.is_in_checkout() => self.work_in_checkout(job),
                    Ok(Some(mut job)) => {
                        let sender = sender.clone();
                        working += 1;
                        scope.spawn(move || {
                            let worked = job.work(run, None);
                            sender
                                .send((job, worked))
                                .expect("the runner waits for every job");
                        });
                        Ok(())
                    }
                    Ok(None) if working == 0 && arrived.is_empty() => return stopped,
                    Ok(None) => {
                        let first = arrived.is_empty().then(|| finished.recv()).transpose()?;
                        let new: Vec<_> = first.into_iter().chain(finished.try_iter()).collect();
                        working -= new.len();
                        let is_complete = new.is_empty();
                        arrived.extend(new);
                        if is_complete {
                            self.conclude_all(std::mem::take(&mut arrived))
                        } else {
                            Ok(())
                        }
                    }
                };
                stopped = stopped.and(step);
            }
        })
    }

    fn conclude_all(&mut self, mut arrived: Vec<(Job, Result<()>)>) -> Result<()> {
        let sound = arrived.iter_mut().filter(|(_, worked)| worked.is_ok());
        // Each job that this leaves at Land then meets the same trouble, and reports it.
        Job::land_together(self.run, &mut Vec::from_iter(sound.map(|(job, _)| job))).or_log();
        let mut concluded = Ok(());
        for (job, worked) in arrived {
            concluded = concluded.and(self.conclude(job, worked));
        }
        concluded
    }

    fn work_in_checkout(&mut self, mut job: Job) -> Result<()> {
        if self.witness.is_none() {
            self.witness = Some(Witness::start(self.control)?);
        }
        let worked = job.work(self.run, self.last_baseline.as_ref());
        self.last_baseline.clone_from(&job.baseline);
        self.conclude(job, worked)
    }

    fn conclude(&mut self, mut job: Job, worked: Result<()>) -> Result<()> {
        let finished = worked.and_then(|()| job.finish(self.run));
        if finished.is_ok() && !job.stage.is_past_commit() {
            self.returned.push(job);
            return Ok(());
        }
        let finished = finished.and_then(|()| self.queue.finish(&mut job));
        self.has_failed |= matches!(job.stage.conclusion(), Some(Conclusion::Failed { .. }));
        let mut outcome = job.outcome();
        if let Err(error) = &finished {
            outcome.verdict = if error.is::<Held>() {
                Verdict::Held
            } else {
                Verdict::Unfinished
            };
            let explained = Outcome {
                error: Some(format!("{error:#}")),
                ..outcome.clone()
            };
            // The journal still has the job, and the first error is the one to report.
            self.queue.attempts.record(&job, &explained).or_log();
        }
        self.announce(&job, &outcome);
        let dirs = &self.run.config.dirs;
        if outcome.verdict.is_success() {
            self.run.pot_of(&job).empty(dirs).or_log();
        } else if let Err(spent) = self.run.budgets(Some(&job)).check(dirs) {
            self.tell_of(spent);
        }
        self.outcomes.push(outcome);
        finished?;
        match job.stop_reason.as_ref().filter(|_| job.is_in_checkout()) {
            Some(_) => bail!("the checkout needs your attention before any other task runs"),
            None => Ok(()),
        }
    }

    /// Tells the user of a spent budget, but not again for each job that it stops.
    fn tell_of(&mut self, spent: OverBudget) -> OverBudget {
        if self.told_budget.replace(spent.clone()).as_ref() != Some(&spent) {
            event::emit(Event::BudgetSpent {
                run: self.run.event_ref(),
                message: spent.0.clone(),
            });
        }
        spent
    }

    fn announce(&self, job: &Job, outcome: &Outcome) {
        let tally = outcome.tally.clone();
        let end = TaskEnd {
            task: self.run.task_ref(job),
            result: outcome.verdict.name().into(),
            error: outcome.error.clone(),
            check_output: outcome
                .failing_lines()
                .filter(|_| outcome.question().is_none()),
            commits: tally.commits,
            branch: tally.branch,
            ran_on: tally.ran_on,
            caveats: tally.caveats,
            notes: tally.notes,
        };
        event::emit(match outcome.verdict {
            Verdict::Completed | Verdict::NoChanges | Verdict::Planned => Event::TaskCompleted(end),
            Verdict::Failed => Event::TaskFailed(end),
            Verdict::NeedsInput => Event::TaskNeedsInput(end),
            Verdict::Held | Verdict::Unfinished => Event::TaskHalted(end),
        });
    }
}

/// Tells whether nothing is known of a job that would stop the run.
fn is_on_course((job, worked): &(Job, Result<()>)) -> bool {
    worked.is_ok()
        && job
            .stage
            .conclusion()
            .and_then(Conclusion::failure)
            .is_none()
}
