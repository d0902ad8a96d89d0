//! Works through the queue.

use std::collections::VecDeque;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Result, bail};
use notify_files::Watcher;

use super::attempt::{Attempt, Outcome, Verdict};
use super::changes::Baseline;
use super::control::{Control, Summary};
use super::integrate::integrate;
use super::queue::Queue;
use super::worker::{Context, Held, Worker};
use super::{Place, Settings, Source, job};
use crate::config::Config;
use crate::process::{Alarm, signals};
use crate::{exit, notify, text, tmux, ui};

/// Lets an editor finish saving.
const SAVE_SETTLES: Duration = Duration::from_millis(100);
/// A deferred task can come due with no change to any file.
const LOOK_ANYWAY: Duration = Duration::from_secs(3600);

/// DONE.md has more.
const VERIFY_LINES_SHOWN: usize = 10;

/// Runs in this process until the queue is empty or something stops it. `began` is called once the place is ours.
pub fn run(
    config: &Config,
    home: &Place,
    settings: &Settings,
    tmux: Option<&tmux::Session>,
    began: &dyn Fn(&str),
) -> Result<Summary> {
    let control = Control::of(&config.dirs, home);
    let seat = control.take_seat(&config.dirs, tmux)?;
    began(&seat.id);
    let run = Context { config, settings, run_id: &seat.id, home, tmux };
    let mut runner = Runner {
        run,
        queue: Queue::open(run)?,
        unfinished: Attempt::unfinished(&home.state_dir(&config.dirs))?.into(),
        outcomes: Vec::new(),
        started: 0,
        last_baseline: None,
    };
    let ended = runner.queue.keep_own(&mut runner.unfinished).and_then(|()| runner.work_through());
    let has_failed = runner.outcomes.iter().any(|outcome| !outcome.verdict.is_success());
    let exit_code = ended.as_ref().map_or_else(exit::code_of, |()| i32::from(has_failed));
    let summary = Summary {
        id: seat.id.clone(),
        tasks: runner.outcomes,
        stopped_by: ended.err().map(|error| format!("{error:#}")),
        exit_code,
    };
    control.save_summary(&summary)?;
    let is_news = !summary.tasks.is_empty() || exit_code != exit::SUCCESS;
    if is_news && signals::check().is_ok() && !matches!(settings.source, Source::Prompt(_)) {
        notify::send(config, &home.site.name, &summary.headline());
    }
    Ok(summary)
}

struct Runner<'a> {
    run: Context<'a>,
    queue: Queue<'a>,
    /// Left by earlier runs. They go first.
    unfinished: VecDeque<Attempt>,
    outcomes: Vec<Outcome>,
    started: usize,
    last_baseline: Option<Baseline>,
}

impl Runner<'_> {
    fn work_through(&mut self) -> Result<()> {
        let alarm = Alarm::new()?;
        let mut watcher = self.run.settings.watch.then(|| watch_files(&alarm)).transpose()?;
        let mut announced = None;
        loop {
            // Before reading the queue, so that no change is missed; and again each time, for a store that is new.
            for dir in self.queue.watched_dirs() {
                watcher
                    .as_mut()
                    .map(|watcher| watcher.watch(&dir, notify_files::RecursiveMode::NonRecursive))
                    .transpose()?;
            }
            let before = self.outcomes.len();
            self.drain()?;
            if self.must_stop() {
                return Ok(());
            } else if watcher.is_none() {
                return self.queue.check_none_left();
            }
            if announced.replace(self.outcomes.len()) != Some(self.outcomes.len()) {
                ui::status("the queue is empty; watching for more");
            }
            if self.outcomes.len() > before {
                notify::send(self.run.config, &self.run.home.site.name, "the queue is empty");
            }
            self.queue.note_idle();
            alarm.sleep(LOOK_ANYWAY);
            if signals::check().is_err() {
                return Ok(());
            }
            std::thread::sleep(SAVE_SETTLES);
        }
    }

    fn must_stop(&self) -> bool {
        let settings = self.run.settings;
        settings.max_tasks.is_some_and(|max| self.started >= max)
            || !settings.keep_going && self.outcomes.iter().any(|outcome| outcome.verdict == Verdict::Failed)
    }

    fn next(&mut self) -> Result<Option<Attempt>> {
        signals::check()?;
        if self.must_stop() {
            return Ok(None);
        }
        let attempt = loop {
            match self.unfinished.pop_front() {
                Some(attempt) if self.queue.reclaim(&attempt)? => break Some(attempt),
                Some(withdrawn) => {
                    let dir = withdrawn.worktree.as_ref().map_or(self.run.home.site.dir(), |worktree| &worktree.path);
                    ui::status(format_args!(
                        "\"{}\" is no longer queued; what it had done stays in {}",
                        withdrawn.outcome.title,
                        dir.display()
                    ));
                    withdrawn.forget()?;
                }
                None => break self.queue.take()?,
            }
        };
        if let Some(attempt) = &attempt {
            self.started += 1;
            ui::status(format_args!("task {}: {}", self.started, text::one_line(&attempt.outcome.title)));
        }
        Ok(attempt)
    }

    /// Tasks in worktrees run on threads, and come back here to be integrated one at a time. After an error nothing new
    /// starts, and those that are running are seen to their end.
    fn drain(&mut self) -> Result<()> {
        let (run, (sender, finished)) = (self.run, mpsc::channel());
        let (mut running, mut stopped) = (0, Ok(()));
        std::thread::scope(|scope| {
            loop {
                let has_room = stopped.is_ok() && running < run.settings.jobs.unwrap_or(1);
                let step = match has_room.then(|| self.next()) {
                    Some(Err(error)) => Err(error),
                    Some(Ok(Some(attempt))) if !self.needs_worktree(&attempt) => self.do_in_checkout(attempt),
                    Some(Ok(Some(attempt))) => job::prepare(run, attempt).map(|(mut attempt, worktree)| {
                        let sender = sender.clone();
                        running += 1;
                        scope.spawn(move || {
                            let worked = job::work(run, &mut attempt, &worktree);
                            drop(sender.send((attempt, worktree, worked)));
                        });
                    }),
                    _ if running == 0 => return stopped,
                    _ => {
                        let (mut attempt, worktree, worked) = finished.recv()?;
                        running -= 1;
                        let landed = worked.and_then(|()| integrate(run, &self.queue, &mut attempt, &worktree));
                        self.conclude(attempt, landed)
                    }
                };
                stopped = stopped.and(step);
            }
        })
    }

    /// An attempt goes on as it began, whatever this run's flags are.
    fn needs_worktree(&self, attempt: &Attempt) -> bool {
        attempt.worktree.is_some()
            || self.run.settings.jobs.is_some() && attempt.baseline.is_none() && attempt.item.task_id().is_some()
    }

    fn do_in_checkout(&mut self, mut attempt: Attempt) -> Result<()> {
        let worker = Worker::new(self.run, self.run.home.clone())?;
        if self.run.settings.no_commit && self.started == 1 {
            worker.save_edits_alone()?;
        }
        worker.begin(&mut attempt, self.last_baseline.as_ref())?;
        self.last_baseline.clone_from(&attempt.baseline);
        let worked = worker.carry_out(&mut attempt, &|attempt| self.queue.update_graph(attempt));
        let has_switched = attempt.has_switched_branch;
        self.conclude(attempt, worked)?;
        if has_switched {
            bail!("the branch was switched");
        }
        Ok(())
    }

    fn conclude(&mut self, mut attempt: Attempt, worked: Result<()>) -> Result<()> {
        let finished = worked.and_then(|()| self.queue.finish(&mut attempt));
        let mut outcome = attempt.outcome;
        if let Err(error) = &finished {
            outcome.verdict = if error.is::<Held>() { Verdict::Held } else { Verdict::Unfinished };
        }
        let why = outcome.error.as_ref().map(|error| format!(": {}", text::one_line(error))).unwrap_or_default();
        ui::status(format_args!("{}: {}{why}", text::one_line(&outcome.title), outcome.verdict.name()));
        if let Some(output) = outcome.verify_output.as_ref().filter(|_| outcome.verdict == Verdict::Failed) {
            let lines: Vec<_> = output.lines().collect();
            let last = &lines[lines.len().saturating_sub(VERIFY_LINES_SHOWN)..];
            ui::status(format_args!("the verification ended with:\n  {}", last.join("\n  ")));
        }
        outcome.notes.iter().for_each(|note| ui::status(format_args!("note: {note}")));
        self.outcomes.push(outcome);
        finished
    }
}

fn watch_files(alarm: &Alarm) -> Result<impl Watcher + use<>> {
    let ring = alarm.bell()?;
    // Reading the queue is an event too, and would wake the run for ever.
    Ok(notify_files::recommended_watcher(move |event: notify_files::Result<notify_files::Event>| {
        if !event.is_ok_and(|event| event.kind.is_access()) {
            ring();
        }
    })?)
}
