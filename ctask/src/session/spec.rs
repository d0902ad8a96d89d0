//! What a session is to do.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Handoff, Site};
use crate::plugin::Selection;
use crate::process;

#[derive(Clone, Deserialize, Serialize)]
pub struct Spec {
    pub site: Site,
    /// `None` for the user's shell.
    pub agent: Option<AgentSpec>,
    pub mode: Mode,
    pub plugins: Selection,
    /// Start even if another session is there.
    pub force: bool,
}

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct AgentSpec {
    /// The program and its arguments.
    pub command: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub prompt: Option<String>,
    /// `edit`, `plan` or `plan-auto`.
    pub mode: Option<String>,
    pub allowed_commands: Vec<String>,
    /// The id of a conversation to reopen.
    pub resume: Option<String>,
    pub handoff: Handoff,
}

/// Where the session's terminal is.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    #[default]
    Direct,
    Persistent,
    Headless,
}

impl Mode {
    pub fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Persistent => "persistent",
            Self::Headless => "headless",
        }
    }
}

impl Spec {
    /// The program's name alone: its arguments may hold secrets, and this goes into logs.
    pub fn agent_name(&self) -> String {
        self.agent.as_ref().map_or("shell".into(), AgentSpec::name)
    }
}

impl AgentSpec {
    pub fn name(&self) -> String {
        process::program_name(&self.command[0])
    }
}
