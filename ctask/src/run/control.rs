//! A run as seen from outside: finding it, stopping it, and reading how it went.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Settings;
use crate::config::{Config, Dirs};
use crate::job::{self, Outcome, Place, Verdict, far, runs_dir};
use crate::logging::OrLog;
use crate::process::{self, Identity, Request, Tree, signals};
use crate::session::{self, RUN_VARIABLE};
use crate::storage::{self, Kind, Lock};
use crate::{event, text, tmux};

const VERSION: u32 = 1;
const STOPPING: Duration = Duration::from_secs(120);
/// A killed run may have begun a commit, which gets this long to finish.
pub(super) const GIT_FINISHES: Duration = Duration::from_secs(1);

#[derive(Deserialize, Serialize)]
pub struct Summary {
    pub id: String,
    pub tasks: Vec<Outcome>,
    /// What ended the run, if not the queue's end or a failed task.
    pub stopped_by: Option<String>,
    pub exit_code: i32,
}

impl Summary {
    pub fn headline(&self) -> String {
        let done = self
            .tasks
            .iter()
            .filter(|task| task.verdict.is_success())
            .count();
        let failures = self.tasks.iter().filter_map(|task| {
            let id = task.task.map(|id| format!("{id} ")).unwrap_or_default();
            let name = format!("{id}\"{}\"", task.title);
            match task.verdict {
                Verdict::Failed => Some(format!("; {name} failed: {}", task.error.as_ref()?)),
                Verdict::NeedsInput => Some(format!("; {name} needs input")),
                _ => None,
            }
        });
        let stop = self
            .stopped_by
            .iter()
            .map(|why| format!("; stopped: {why}"));
        format!(
            "{} done{}",
            text::count(done, "task"),
            failures.chain(stop).collect::<String>()
        )
    }
}

/// The latest run in a place.
#[derive(Deserialize, Serialize)]
pub struct Occupant {
    pub id: String,
    process: Option<Identity>,
    place: Option<Place>,
    pub tmux: Option<tmux::Session>,
    /// How it does its tasks, for a retry of one that it was killed in.
    pub settings: Option<job::Settings>,
}

fn occupant_of(state_dir: &std::path::Path) -> Option<Occupant> {
    storage::read_json(&state_dir.join("runner.json"), VERSION).or_log()?
}

/// The right to run in a place, and to claim tasks in the run's name.
pub(super) struct RunLock {
    pub id: String,
    _locks: [Lock; 2],
}

#[derive(Clone)]
pub struct Control {
    pub dir: PathBuf,
    pub place: Place,
}

impl Control {
    pub fn of(dirs: &Dirs, place: &Place) -> Self {
        Self {
            dir: place.state_dir(dirs),
            place: place.clone(),
        }
    }

    /// A run in a worktree that its caller made is in nobody's way, so it has a directory of its
    /// own.
    pub fn for_run(dirs: &Dirs, place: &Place, settings: &Settings) -> Self {
        match settings.callers_worktree() {
            Some(worktree) => Self {
                dir: job::state_dir(dirs, &worktree.path),
                place: place.clone(),
            },
            None => Self::of(dirs, place),
        }
    }

    pub(super) fn open(dir: PathBuf) -> Option<Self> {
        Some(Self {
            place: occupant_of(&dir)?.place?,
            dir,
        })
    }

    /// Returns one for each place that has had a run.
    pub fn everywhere(dirs: &Dirs) -> Vec<Self> {
        storage::entries_of(&runs_dir(dirs))
            .into_iter()
            .filter_map(Self::open)
            .collect()
    }

    /// Tells whether its runs are a schedule's, in a worktree apart from the place.
    pub fn is_scheduled(&self, dirs: &Dirs) -> bool {
        self.dir != self.place.state_dir(dirs) || self.place.queue_dir.starts_with(&dirs.data)
    }

    fn lock_path(&self) -> PathBuf {
        self.dir.join("runner.lock")
    }

    pub fn latest(&self) -> Option<Occupant> {
        occupant_of(&self.dir)
    }

    pub fn running(&self) -> Option<Occupant> {
        self.latest().filter(|_| Lock::is_held(&self.lock_path()))
    }

    pub fn refusal(&self) -> String {
        format!(
            "a run is already going in {}; see it with `ctask run --attach`, or end it with `ctask run --stop`",
            self.place.site.name
        )
    }

    /// Takes the run's lock, or fails if a run is going.
    pub(super) fn lock(&self) -> Result<Lock> {
        storage::create_private_dir(&self.dir)?;
        let mut lock = Ok(None);
        // Someone who is only looking holds the lock for an instant.
        process::poll(Duration::from_millis(50), || {
            lock = Lock::try_acquire(&self.lock_path());
            !matches!(lock, Ok(None))
        });
        let lock = lock?.with_context(|| self.refusal())?;
        signals::defer();
        Ok(lock)
    }

    /// Returns the latest run if it never got as far as its summary.
    pub fn killed_run(&self) -> Option<Occupant> {
        self.latest()
            .filter(|last| self.summary().is_none_or(|summary| summary.id != last.id))
    }

    /// Makes this process the place's latest run.
    pub(super) fn register(
        &self,
        lock: Lock,
        dirs: &Dirs,
        settings: &job::Settings,
        tmux: Option<&tmux::Session>,
    ) -> Result<RunLock> {
        let id = format!("run-{}", session::new_id(chrono::Utc::now()));
        let occupant = Occupant {
            id: id.clone(),
            process: Identity::of(std::process::id()),
            place: Some(self.place.clone()),
            tmux: tmux.cloned(),
            settings: Some(settings.clone()),
        };
        storage::write_json(
            &self.dir.join("runner.json"),
            Kind::Private,
            VERSION,
            &occupant,
        )?;
        Ok(RunLock {
            _locks: [lock, session::act_as_claimant(dirs, &id)?],
            id,
        })
    }

    pub(super) fn save_summary(&self, summary: &Summary) -> Result<()> {
        storage::write_json(
            &self.dir.join("summary.json"),
            Kind::Private,
            VERSION,
            summary,
        )
    }

    pub fn forget_session(&self, id: &str) -> Result<()> {
        let has_it = |summary: &Summary| {
            summary
                .tasks
                .iter()
                .any(|task| task.tally.sessions.iter().any(|it| it == id))
        };
        let Some(mut summary) = self.summary().filter(has_it) else {
            return Ok(());
        };
        summary
            .tasks
            .iter_mut()
            .for_each(|task| task.forget_session(id));
        self.save_summary(&summary)
    }

    /// Of the last run that ended.
    pub fn summary(&self) -> Option<Summary> {
        storage::read_json(&self.dir.join("summary.json"), VERSION).or_log()?
    }

    /// Stops the tries that the last run has left on other machines, and brings their work here.
    pub fn stop_far_jobs(&self, config: &Config) -> Result<()> {
        let _lock = self.lock()?;
        let last = self.latest().context("the last run left no record")?;
        far::stop_all(job::Context {
            config,
            settings: &last.settings.unwrap_or_default(),
            run_id: &last.id,
            home: &self.place,
            state_dir: &self.dir,
            project: &session::project_at(
                &config.dirs,
                &self.place.site.launch_path(),
                Some(last.id.clone()),
            ),
            tmux: None,
        })
    }

    /// The task that was under way stays in the queue, and the next run carries its work on.
    pub fn stop(&self) -> Result<()> {
        let run = self
            .running()
            .with_context(|| format!("no run is going in {}", self.place.site.name))?;
        signals::defer();
        run.process
            .iter()
            .for_each(|runner| runner.send(Request::End));
        let ended = event::with_progress("waiting for the run to end", || {
            Tree::new(None, RUN_VARIABLE, &run.id).end();
            process::poll(STOPPING, || !Lock::is_held(&self.lock_path()))
        });
        ensure!(ended, "the run has not ended");
        event::emit(event::Event::RunStopped { run: run.id });
        Ok(())
    }
}
