//! What every job of a run shares.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Away, Job, Origin, Place};
use crate::config::Config;
use crate::event::{RunRef, TaskRef};
use crate::git::{Checkout, Git, RepoPath};
use crate::isolation::{Choice, Policy};
use crate::logging::OrLog;
use crate::plugin::{Plugins, Selection};
use crate::session::{self, AgentMode, AgentSpec, JobMark, RUN_VARIABLE};
use crate::task::Project;
use crate::usage::{Budgets, Pot};
use crate::{process, text, tmux};

/// How each task is done.
#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Settings {
    /// Its prompt and mode are set for each task.
    pub agent: AgentSpec,
    pub plugins: Selection,
    pub headless: bool,
    /// A shell command that must pass.
    pub verify: Option<String>,
    /// Patterns of files that the check depends on.
    pub protect: Vec<String>,
    /// The command of the agent that judges each task's work.
    pub reviewer: Option<Vec<String>>,
    /// The command of the agent that takes over at a usage limit.
    pub fallback: Option<Vec<String>>,
    /// How long an agent may be silent.
    pub stall: Option<Duration>,
    /// How long each task may take.
    pub timeout: Option<Duration>,
    /// The dollars that the whole run may spend, and that each task may over all its attempts.
    pub budget: Option<f64>,
    pub task_budget: Option<f64>,
    /// The scheduled run that this is an attempt at. All its attempts share a budget.
    pub scheduled_run: Option<String>,
    /// The branch that gets the commits, if not the one that is checked out.
    pub branch: Option<String>,
    pub no_commit: bool,
    /// What this command's flags say of isolation. It decides the next field.
    pub isolation_flags: Choice,
    pub isolation: Option<Policy>,
    /// An agent that may edit may use every tool.
    pub is_auto: bool,
    /// The other machines on which the agents and the checks run.
    pub away: Option<Away>,
    /// This is such a machine. Whoever sent the job merges its work, and decides whether to hold it.
    pub is_far_side: bool,
    pub accept_held: bool,
    /// The session that the run was started from, which does not count as being in its way.
    pub within: Option<String>,
}

impl Settings {
    /// Returns the deadline for work that begins now.
    pub fn deadline(&self) -> Option<Instant> {
        self.timeout.map(|timeout| Instant::now() + timeout)
    }

    /// Decides how the run is isolated. A retry is isolated as the earlier run was.
    pub fn choose_isolation(&mut self, config: &Config, place: &Place) -> Result<()> {
        if let Some(away) = &mut self.away {
            self.isolation = None;
            away.choose_isolation(config, &self.isolation_flags, place.isolation()?.is_some())?;
            ensure!(!self.is_auto || away.is_isolated(), AgentMode::AUTO_REFUSAL);
            return Ok(());
        }
        let earlier = self
            .isolation
            .take()
            .map_or_else(|| place.isolation(), |policy| Ok(Some(policy)))?;
        self.isolation =
            self.isolation_flags
                .resolve(config, earlier.as_ref(), place.repository.as_deref())?;
        ensure!(
            !self.is_auto || self.isolation.is_some(),
            AgentMode::AUTO_REFUSAL
        );
        Ok(())
    }

    /// Returns the mode in which an agent starts on a task that asks for `wanted`.
    pub fn mode_for(&self, wanted: AgentMode) -> AgentMode {
        if self.is_auto && wanted == AgentMode::Edit {
            AgentMode::Auto
        } else {
            wanted
        }
    }

    /// Returns another agent, which is allowed what the run's own is.
    pub fn agent_with(&self, command: &[String]) -> AgentSpec {
        AgentSpec {
            command: command.into(),
            ..self.agent.clone()
        }
    }

    /// Returns the agent that a task names, or else the run's own. Anyone may have written the task
    /// store, so a name counts only if the user's settings or an adapter define it.
    pub fn agent_named(
        &self,
        config: &Config,
        plugins: &Plugins,
        name: Option<&str>,
    ) -> Result<AgentSpec> {
        let Some(name) = name.map(str::to_lowercase) else {
            return Ok(self.agent.clone());
        };
        ensure!(
            config.agents.contains_key(&name) || plugins.is_agent(&name),
            "no agent is called \"{name}\"; define it as [agents.{name}] in {}",
            text::short_path(&config.dirs.config_file())
        );
        let agent = self.agent_with(&process::split_command(&config.agent_line(&name))?);
        if self.away.is_none() {
            session::require_agent(config, plugins, &agent.command[0], self.isolation.as_ref())?;
        }
        Ok(agent)
    }

    /// Adds what the configuration says to what the flags did. The agent may always run the check.
    pub fn fill_from(&mut self, config: &Config) {
        let script = self.verify.take().or(config.verify.clone());
        self.verify = script.filter(|script| !script.trim().is_empty());
        let parts = self
            .verify
            .iter()
            .flat_map(|script| script.split("&&"))
            .map(|part| part.trim().to_string());
        self.agent
            .allowed_commands
            .extend(config.allow.iter().cloned().chain(parts));
        self.protect.extend(config.protect.iter().cloned());
        // A retry has the earlier run's settings, which have been filled before.
        for list in [&mut self.agent.allowed_commands, &mut self.protect] {
            let mut seen = HashSet::new();
            list.retain(|item| seen.insert(item.clone()));
        }
    }
}

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub config: &'a Config,
    pub settings: &'a Settings,
    pub run_id: &'a str,
    /// The place that the run was started in.
    pub home: &'a Place,
    /// The run's own directory, which holds the journals.
    pub state_dir: &'a Path,
    /// The project's tasks, with the run as the actor.
    pub project: &'a Project,
    pub tmux: Option<&'a tmux::Session>,
}

impl Context<'_> {
    /// Returns git whose processes are marked as the run's, and whose hooks keep to the timeout.
    pub(super) fn git(&self, dir: &Path) -> Git {
        Git::at(dir)
            .with_env(RUN_VARIABLE, self.run_id)
            .with_timeout(self.settings.timeout)
    }

    /// Returns the directory of the project's live task store and plans.
    pub(super) fn store_dir(&self) -> PathBuf {
        self.project
            .path()
            .with_file_name("")
            .components()
            .collect()
    }

    /// Returns where that directory is within any checkout of the repository.
    pub(super) fn store_in_checkout(&self) -> RepoPath {
        let dir = self.store_dir();
        let root = Checkout::containing(&self.project.root)
            .map_or(self.project.root.clone(), |checkout| checkout.root);
        RepoPath::new(dir.strip_prefix(root).or_log().unwrap_or(&dir))
    }

    /// Returns the limits that hold for a job, or with `None` for the run as a whole.
    pub fn budgets(&self, job: Option<&Job>) -> Budgets {
        Budgets {
            daily: self.config.daily_budget,
            run: (Pot::of_run(self.name()), self.settings.budget),
            task: job
                .map(|job| self.pot_of(job))
                .zip(self.settings.task_budget),
        }
    }

    /// Returns what counts a task's spending until it is done.
    pub fn pot_of(&self, job: &Job) -> Pot {
        Pot::of_task(&match (&job.item.origin, job.item.uid) {
            (Origin::Prompt, _) => self.name().into(),
            (_, Some(uid)) => uid.to_string(),
            (_, None) => format!("{} {}", self.home.queue_dir.display(), job.item.identity()),
        })
    }

    pub(super) fn mark_of(&self, job: &Job) -> JobMark {
        JobMark {
            key: job.key.clone(),
            task: text::task_name(job.item.task_id(), job.title()),
            run: self.name().into(),
            task_pot: self.pot_of(job),
            run_pot: Pot::of_run(self.name()),
        }
    }

    /// Returns the name that the user knows the run by.
    fn name(&self) -> &str {
        self.settings
            .scheduled_run
            .as_deref()
            .unwrap_or(self.run_id)
    }

    pub fn event_ref(&self) -> RunRef {
        let site = &self.home.site;
        RunRef {
            run: self.run_id.into(),
            place: site.name.clone(),
            path: site.dir().to_string_lossy().into(),
        }
    }

    pub fn task_ref(&self, job: &Job) -> TaskRef {
        TaskRef {
            run: self.event_ref(),
            task: job.item.task_id().map(|id| id.to_string()),
            title: job.title().into(),
        }
    }
}
