//! Describes what a session is to do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::config::ADAPTER_WORD;
use crate::plugin::Selection;
use crate::process;
use crate::session::site::Site;
use crate::usage::Pot;

/// This stands for the agent's name in a shell's session.
pub const SHELL: &str = "shell";

#[derive(Clone, Deserialize, Serialize)]
pub struct Spec {
    pub site: Site,
    /// The agent to run, or `None` to run the user's shell.
    pub agent: Option<AgentSpec>,
    pub mode: Mode,
    pub plugins: Selection,
    /// Whether to start even if another session is active at the site.
    pub force: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct AgentSpec {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub prompt: Option<String>,
    /// The mode to put the agent in, or `None` to leave it in its own default mode.
    pub mode: Option<AgentMode>,
    pub allowed_commands: Vec<String>,
    /// The id of a conversation to reopen.
    pub resume: Option<String>,
    pub handoff: Handoff,
    /// Paragraphs to add to its briefing.
    #[serde(default)]
    pub context: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub job: Option<JobMark>,
    /// It runs in a pod of its own, which isolates it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_in_pod: bool,
}

/// The job that a session works for.
#[derive(Clone, Deserialize, Serialize)]
pub struct JobMark {
    pub key: String,
    /// The task's id and title.
    pub task: String,
    pub run: String,
    pub task_pot: Pot,
    pub run_pot: Pot,
}

/// What an agent may do: edit, only plan, plan and then edit, or anything at all.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    Deserialize,
    Eq,
    Hash,
    PartialEq,
    Serialize,
    clap::ValueEnum,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum AgentMode {
    #[default]
    Edit,
    Plan,
    PlanAuto,
    Auto,
}

impl AgentMode {
    pub const AUTO_REFUSAL: &str =
        "--mode auto exists only in isolation; add --sandbox or --container";

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// What the agent is told of earlier work when it starts.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Handoff {
    /// Whether to include the essence of the last session that had a conversation.
    pub last_session: bool,
    /// A session whose essence is included instead of the last one's.
    pub session: Option<String>,
    pub memory: bool,
    pub tasks: bool,
    /// A session whose unfinished tasks go first.
    pub tasks_from: Option<String>,
}

impl Handoff {
    pub fn everything() -> Self {
        Self {
            last_session: true,
            tasks: true,
            memory: true,
            ..Self::default()
        }
    }
}

/// Where the session's terminal is.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Mode {
    #[default]
    Direct,
    Persistent,
    Headless,
}

impl Mode {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Spec {
    /// Returns the program's name without its arguments, which may hold secrets that must stay out
    /// of logs.
    pub fn agent_name(&self) -> String {
        self.agent.as_ref().map_or(SHELL.into(), AgentSpec::name)
    }
}

impl AgentSpec {
    pub fn name(&self) -> String {
        process::program_name(&self.command[0])
    }

    /// Returns the adapter that the user has named, if they have.
    pub fn chosen_adapter(&self) -> Option<&str> {
        self.command
            .iter()
            .rev()
            .find_map(|word| word.strip_prefix(ADAPTER_WORD))
    }

    pub fn adapter_name(&self) -> String {
        self.chosen_adapter()
            .map_or_else(|| self.name(), String::from)
    }

    /// Returns the command as the agent is to get it.
    pub fn own_command(&self) -> Vec<String> {
        self.command
            .iter()
            .filter(|word| !word.starts_with(ADAPTER_WORD))
            .cloned()
            .collect()
    }
}
