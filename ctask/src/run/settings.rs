//! What the user asked of a run.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use super::todo::Todo;
use crate::config::Config;
use crate::plugin::Selection;
use crate::session::AgentSpec;
use crate::task::Id;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Settings {
    pub source: Source,
    /// Its prompt and mode are set for each task.
    pub agent: AgentSpec,
    pub plugins: Selection,
    pub headless: bool,
    /// A shell command that must pass.
    pub verify: Option<String>,
    /// For each task.
    pub timeout: Option<Duration>,
    pub no_commit: bool,
    pub accept_held: bool,
    pub keep_going: bool,
    pub watch: bool,
    pub max_tasks: Option<usize>,
    /// How many tasks run at once, each in a worktree. With none they run in the checkout itself.
    pub jobs: Option<usize>,
    /// The session that the run was started from, which does not count as being in its way.
    pub within: Option<String>,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub enum Source {
    #[default]
    Todo,
    /// The task graph: these tasks, or all if there are none.
    Tasks(Vec<Id>),
    /// One task that no queue holds. Whoever gave it keeps its record and tells the user.
    Prompt(Todo),
}

impl Settings {
    /// For work that begins now.
    pub fn deadline(&self) -> Option<Instant> {
        self.timeout.map(|timeout| Instant::now() + timeout)
    }

    /// Adds what the configuration says to what the flags did. The agent may always run the verify command.
    pub fn fill_from(&mut self, config: &Config) {
        self.verify = self.verify.take().or(config.verify.clone()).filter(|script| !script.trim().is_empty());
        let verify_parts = self.verify.iter().flat_map(|script| script.split("&&")).map(|part| part.trim().to_string());
        self.agent.allowed_commands.extend(config.allow.iter().cloned().chain(verify_parts));
    }
}
