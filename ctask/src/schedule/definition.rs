//! Defines a schedule and checks that it is valid.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::source::Source;
use super::{Environment, Timing, Zone};
use crate::config::Config;
use crate::event::ScheduleRef;
use crate::isolation::Choice;
use crate::job::Place;
use crate::plugin::Selection;
use crate::session::AgentMode;
use crate::text;

const NAME_CHARS: usize = 200;

#[derive(Clone, Deserialize, Serialize)]
pub struct Schedule {
    pub id: String,
    pub name: String,
    pub timing: Timing,
    pub timezone: Zone,
    /// The names of the events that start a run.
    pub triggers: Vec<String>,
    /// The plugin that is polled for those events.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Source>,
    #[serde(flatten)]
    pub work: Work,
    /// The place of the work: a workspace, a repository, a worktree or any other directory.
    pub root: PathBuf,
    /// The directory in which runs start, relative to `root`.
    pub working_directory: PathBuf,
    pub max_concurrency: NonZeroUsize,
    pub retries: u32,
    /// The time limit for each attempt.
    pub timeout_seconds: Option<f64>,
    pub environment: Environment,
    pub paused: bool,
    /// The time of the next run, which is in the past if a run is due.
    pub next_run_at: Option<DateTime<Utc>>,
    pub created_at: DateTime<Utc>,
    /// The time of deletion. A deleted schedule stays in the store, so that its memory and its
    /// unmerged work still have a name.
    pub deleted_at: Option<DateTime<Utc>>,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(untagged)]
#[expect(clippy::large_enum_variant, reason = "there is one for each schedule")]
pub enum Work {
    Command { command: String },
    Agent(AgentWork),
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct AgentWork {
    pub prompt: String,
    /// The agents' command lines. Each agent gets a run of its own.
    pub agents: Vec<String>,
    pub agent_args: Vec<String>,
    pub mode: AgentMode,
    /// Whether the agent runs interactively in a tmux session rather than headless.
    pub tmux: bool,
    pub verify: Option<String>,
    pub allow: Vec<String>,
    /// The command line of the agent that judges the work.
    pub reviewer: Option<String>,
    /// The command line of the agent that takes over at a usage limit.
    pub fallback: Option<String>,
    pub stall_seconds: Option<f64>,
    /// The dollars that each run may spend, over all its attempts.
    pub budget: Option<f64>,
    /// The other machines to run on, as `--on` names them.
    #[serde(default)]
    pub on: Vec<String>,
    pub no_commit: bool,
    pub plugins: Selection,
    #[serde(default)]
    pub isolation: Choice,
}

impl Schedule {
    /// Creates a schedule with default settings. Until its timing is set, the clock never starts
    /// it.
    pub fn new(name: String, work: Work, root: PathBuf, timezone: Zone) -> Self {
        Self {
            id: format!("{:.8}", uuid::Uuid::new_v4().simple().to_string()),
            name,
            timing: Timing::Event,
            timezone,
            triggers: Vec::new(),
            source: None,
            work,
            root,
            working_directory: PathBuf::new(),
            max_concurrency: NonZeroUsize::MIN,
            retries: 0,
            timeout_seconds: None,
            environment: Environment::default(),
            paused: false,
            next_run_at: None,
            created_at: Utc::now(),
            deleted_at: None,
        }
    }

    pub fn event_ref(&self) -> ScheduleRef {
        ScheduleRef {
            schedule: self.name.clone(),
            schedule_id: self.id.clone(),
        }
    }

    pub fn dir(&self) -> PathBuf {
        self.root
            .join(&self.working_directory)
            .components()
            .collect()
    }

    pub fn place(&self, config: &Config) -> Result<Place> {
        Ok(Place::find(config, Some(&self.dir()))?.0)
    }

    pub fn describe_timing(&self) -> String {
        let clock = (self.timing != Timing::Event).then(|| self.timing.describe(&self.timezone));
        let from = self
            .source
            .as_ref()
            .map(|source| format!(" from {}", source.plugin))
            .unwrap_or_default();
        let events =
            (!self.triggers.is_empty()).then(|| format!("on {}{from}", self.triggers.join(", ")));
        clock
            .into_iter()
            .chain(events)
            .collect::<Vec<_>>()
            .join("; ")
    }

    /// Fails if the schedule could never do its work.
    pub fn check(&self, config: &Config) -> Result<()> {
        text::check_name("a schedule's name", &self.name, NAME_CHARS)?;
        self.triggers
            .iter()
            .try_for_each(|name| text::check_name("a trigger's name", name, NAME_CHARS))?;
        ensure!(
            self.timing != Timing::Event || !self.triggers.is_empty(),
            "it would never run: name a --trigger"
        );
        ensure!(
            self.dir().is_dir(),
            "{} is not a directory",
            self.dir().display()
        );
        self.environment.read_file()?;
        match &self.work {
            Work::Command { command } => {
                ensure!(!command.trim().is_empty(), "the command is empty")
            }
            Work::Agent(work) => {
                ensure!(!work.prompt.trim().is_empty(), "the prompt is empty");
                let place = self.place(config)?;
                ensure!(
                    place.repository.is_some() || place.site.is_workspace || work.no_commit,
                    "{} is in no git repository or workspace; to let the agent work there directly, pass --no-commit",
                    self.dir().display()
                );
            }
        }
        Ok(())
    }
}
