//! The detached process that manages one run. It waits for the run's turn, makes the attempts, and
//! records the output and the result.

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::environment::{EVENT_FILE_VARIABLE, run_variables};
use super::output::Recorder;
use super::{Run, RunId, Schedule, Status, Store, Work, prune, tick, turn};
use crate::config::{Config, Dirs};
use crate::event::{self, Event};
use crate::logging::OrLog;
use crate::process::{self, Alarm, Identity, signals};
use crate::secrets::{self, Secrets};
use crate::storage::{self, Kind};
use crate::{exit, text};

/// The exit code of a run that timed out, which is the one that the `timeout` program uses.
const TIMED_OUT: i32 = 124;
/// The exit codes that a shell reports after SIGHUP, SIGINT, SIGKILL and SIGTERM.
const KILLED: [i32; 4] = [129, 130, 137, 143];
/// The pause before the first retry. Each later pause is twice as long as the one before.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(300);

/// Supervises a run until it ends. The tick passes its data directory as `data`, so that a broken
/// configuration cannot stop the supervisor from finding the store.
pub fn supervise(data: &Path, id: RunId) -> Result<i32> {
    signals::defer();
    let store = Store::open(&Dirs {
        data: data.into(),
        ..Dirs::find()?
    })?;
    let run = store.database.write(|| store.run(id))?;
    if run.supervisor != Identity::of(std::process::id()) {
        return Ok(exit::FAILURE);
    }
    let _alive = run.lock_as_supervisor(&store.dirs)?;
    let schedule = store.find_even_if_deleted(&run.schedule_id)?;
    event::emit(Event::ScheduleStarted {
        schedule: schedule.event_ref(),
        run: id.to_string(),
    });
    let config = Config::load();
    let result = match &config {
        Ok(config) => Supervisor {
            config,
            store: &store,
            schedule: &schedule,
            run: &run,
        }
        .try_until_done(),
        Err(error) => Err(anyhow::anyhow!("{error:#}")),
    };
    // Read the run again to pick up what the agent's process has added.
    let mut run = store.run(id)?;
    run.exit_code = result
        .as_ref()
        .or_log()
        .map(|code| code.unwrap_or(TIMED_OUT));
    let (status, reason) = match result {
        Ok(Some(exit::SUCCESS)) => (Status::Succeeded, None),
        _ if signals::check().is_err() => (Status::Interrupted, Some("it was stopped".into())),
        _ if was_deleted_while_waiting(&store, id) => {
            (Status::Skipped, Some("the schedule was deleted".into()))
        }
        Ok(Some(code)) if KILLED.contains(&code) => {
            (Status::Interrupted, Some("it was killed".into()))
        }
        Ok(Some(code)) => (
            Status::Failed,
            run.reason
                .take()
                .or(Some(format!("it exited with code {code}"))),
        ),
        Ok(None) => (Status::Failed, Some("it timed out".into())),
        Err(error) => (Status::Failed, Some(format!("{error:#}"))),
    };
    run.end(status, reason);
    // Prune before saving the result, so that whoever waits for the run finds the pruning done.
    // Anything that cannot be pruned now is tried again next time.
    prune::prune(&store, &schedule).or_log();
    announce_end(&schedule, &run, signals::check().is_err());
    store.save_run(&run)?;
    tick::start_queued(&store).map(|_| exit::SUCCESS)
}

fn was_deleted_while_waiting(store: &Store, id: RunId) -> bool {
    let waiting = store.run(id).or_log().filter(Run::waits_for_place);
    let schedule = waiting.and_then(|run| store.find_even_if_deleted(&run.schedule_id).or_log());
    schedule.is_some_and(|schedule| schedule.deleted_at.is_some())
}

pub(super) fn announce_end(schedule: &Schedule, run: &Run, was_stopped: bool) {
    event::emit(Event::ScheduleEnded {
        schedule: schedule.event_ref(),
        run: run.id.to_string(),
        status: run.status.name().into(),
        reason: run.reason.clone(),
        failed: run.status.is_failure() && !was_stopped,
    });
}

struct Supervisor<'a> {
    config: &'a Config,
    store: &'a Store,
    schedule: &'a Schedule,
    run: &'a Run,
}

impl Supervisor<'_> {
    /// Makes attempts until one succeeds, the retries run out or the run is stopped. Returns the
    /// last attempt's exit code, or `None` if it timed out.
    fn try_until_done(&self) -> Result<Option<i32>> {
        let mut pause = FIRST_PAUSE;
        for tries in 1.. {
            let result = self.try_once(tries);
            if matches!(result, Ok(Some(exit::SUCCESS)))
                || tries > self.schedule.retries
// Trying again would only bring the same question.
|| self.store.run(self.run.id)?.question.is_some()
                || signals::check().is_err()
                || was_deleted_while_waiting(self.store, self.run.id)
            {
                return result;
            }
            let alarm = Alarm::new()?;
            let until = Instant::now() + pause;
            while let Some(left) = until.checked_duration_since(Instant::now()) {
                signals::check()?;
                alarm.sleep(left);
            }
            pause = LONGEST_PAUSE.min(pause * 2);
        }
        unreachable!("there are fewer retries than numbers")
    }

    fn try_once(&self, tries: u32) -> Result<Option<i32>> {
        let schedule = self.schedule;
        let dir = self.run.dir(&self.store.dirs);
        let place = schedule.place(self.config)?;
        let is_agent = matches!(schedule.work, Work::Agent(_));
        // An agent in its own worktree need not wait for anyone, unless it shares a workspace's
        // tasks and notes with other sessions.
        let _turn = match &place.repository {
            None if is_agent => Some(turn::take(self.store, self.run, &place)?),
            Some(_) if is_agent && !place.site.is_workspace => None,
            _ => turn::await_vacancy(self.store, self.run, &place).map(|()| None)?,
        };
        self.store
            .change_run(self.run.id, |run| (run.tries, run.reason) = (tries, None))?;

        let from_file = schedule.environment.read_file()?;
        let mut command = self.command()?;
        command
            .current_dir(schedule.dir())
            .env("PWD", schedule.dir())
            .envs(from_file.iter().cloned());
        let private = from_file.iter().map(|(name, _)| name.as_str());
        let private: Vec<_> = private
            .filter(|name| !schedule.environment.variables.contains_key(*name))
            .collect();
        command
            .envs(run_variables(schedule, self.run))
            .env(secrets::NAMES_VARIABLE, private.join(" "));
        if let Some(file) = &schedule.environment.env_file {
            command.env(secrets::FILE_VARIABLE, file);
        }
        if let Some(payload) = self.store.payload(self.run.id)? {
            storage::replace(&dir.join("event.json"), Kind::Private, payload)?;
            command.env(EVENT_FILE_VARIABLE, dir.join("event.json"));
        }
        let heading =
            (tries > 1).then(|| format!("[ctask] try {tries} of {}\n", schedule.retries + 1));
        let (recorder, pipe) = Recorder::start(&dir, Secrets::among(from_file), heading)?;
        command
            .stdin(Stdio::null())
            .stdout(pipe.try_clone()?)
            .stderr(pipe);
        let deadline = schedule
            .timeout_seconds
            .map(|seconds| Instant::now() + Duration::from_secs_f64(seconds));
        let code = process::run_job(&mut command, deadline);
        // The command holds the pipe open, so it must be dropped before the recorder can finish.
        drop(command);
        recorder.finish();
        code.with_context(|| format!("cannot start it in {}", text::short_path(&schedule.dir())))
    }

    fn command(&self) -> Result<Command> {
        if let Work::Command { command } = &self.schedule.work {
            return Ok(process::shell(command));
        }
        let mut command = Command::new(process::own_path()?);
        command
            .arg("__scheduled-agent")
            .arg(&self.store.dirs.data)
            .arg(self.run.id.to_string());
        Ok(command)
    }
}
