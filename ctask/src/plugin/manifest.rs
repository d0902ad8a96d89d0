//! Defines a plugin's manifest: its name, its hooks and the permissions that it wants.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};

/// The version of the WIT package in `wit/`.
pub const API_VERSION: (u64, u64) = (1, 1);

#[derive(
    Clone,
    Copy,
    Debug,
    Deserialize,
    Eq,
    Ord,
    PartialEq,
    PartialOrd,
    Serialize,
    clap::ValueEnum,
    strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    Seed,
    PreLaunch,
    Finalize,
    Check,
    Agent,
    Command,
    Observe,
    Source,
    Policy,
}

impl Hook {
    pub const ALL: [Self; 9] = [
        Self::Seed,
        Self::PreLaunch,
        Self::Finalize,
        Self::Check,
        Self::Agent,
        Self::Command,
        Self::Observe,
        Self::Source,
        Self::Policy,
    ];

    /// Returns the hook's name, which names both its WIT interface and the function in it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}

#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Permission {
    ReadWorkspace,
    ReadPath(String),
    ReadVariable(String),
    Run(String),
    Write,
    Launch,
    ReadProject,
    ReadSessions,
    /// An origin, or `setting:KEY`.
    Http(String),
    SecretHeader {
        origin: String,
        header: String,
    },
    State,
    SteerNew,
    Command(String),
    ChangeTasks,
    CreateWorkspace,
    SendMessage,
    Push,
    Observe(String),
    Trigger(String),
    Policy,
}

impl Permission {
    /// Describes the permission in words that complete the phrase "It wants to".
    pub fn explain(&self) -> String {
        match self {
            Self::ReadWorkspace => "read any file in the workspace".into(),
            Self::ReadPath(path) => format!("read {path} and anything under it"),
            Self::ReadVariable(name) => format!("read the environment variable {name}"),
            Self::Run(program) => format!("run {program} as you, outside the sandbox, with any arguments"),
            Self::Write => {
                "write any file in the workspace, such as scripts and agent instructions; this can get code run".into()
            }
            Self::Launch => {
                "change the agent's command, arguments, environment and context; this can get code run".into()
            }
            Self::ReadProject => "read the repository's path, branches, remotes and commit subjects, and the tasks".into(),
            Self::ReadSessions => "read what you asked in sessions, and what the agents answered".into(),
            Self::Http(origin) => format!("send anything that it can read to {}", explain_origin(origin)),
            Self::SecretHeader { origin, header } => {
                format!("act in your name at {}, with the header `{header}`, whose value it cannot see", explain_origin(origin))
            }
            Self::State => "save values of its own between calls".into(),
            Self::SteerNew => "choose a new workspace's title, branch and first prompt, or stop it; this can get code run".into(),
            Self::Command(name) => format!("add the command `ctask {name}`"),
            Self::ChangeTasks => "add and change tasks, which agents then carry out".into(),
            Self::CreateWorkspace => "create workspaces, and start your agent in them; this can get code run".into(),
            Self::SendMessage => "send your agents messages in your name; this can get code run".into(),
            Self::Push => "push the branch to your remotes when you run its command".into(),
            Self::Observe(kinds) => format!("be told of events that match {kinds}, with their titles and messages"),
            Self::Trigger(name) => format!("start schedules that you connect to it, on \"{name}\""),
            Self::Policy => "see each of your agents' tool calls, and deny it".into(),
        }
    }
}

/// An origin that starts with this is the one of the address in a setting.
pub const FROM_SETTING: &str = "setting:";

fn explain_origin(origin: &str) -> String {
    origin
        .strip_prefix(FROM_SETTING)
        .map_or(origin.into(), |key| {
            format!("the server in its `{key}` setting")
        })
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::ReadWorkspace => f.write_str("read-workspace"),
            Self::ReadPath(path) => write!(f, "read-path {path}"),
            Self::ReadVariable(name) => write!(f, "read-variable {name}"),
            Self::Run(program) => write!(f, "run {program}"),
            Self::Write => f.write_str("write"),
            Self::Launch => f.write_str("launch"),
            Self::ReadProject => f.write_str("read-project"),
            Self::ReadSessions => f.write_str("read-sessions"),
            Self::Http(origin) => write!(f, "http {origin}"),
            Self::SecretHeader { origin, header } => write!(f, "secret-header {origin} {header}"),
            Self::State => f.write_str("state"),
            Self::SteerNew => f.write_str("steer-new"),
            Self::Command(name) => write!(f, "command {name}"),
            Self::ChangeTasks => f.write_str("change-tasks"),
            Self::CreateWorkspace => f.write_str("create-workspace"),
            Self::SendMessage => f.write_str("send-message"),
            Self::Push => f.write_str("push"),
            Self::Observe(kinds) => write!(f, "observe {kinds}"),
            Self::Trigger(name) => write!(f, "trigger {name}"),
            Self::Policy => f.write_str("policy"),
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    #[serde(deserialize_with = "known_only")]
    pub hooks: BTreeSet<Hook>,
    #[serde(deserialize_with = "known_only")]
    pub permissions: BTreeSet<Permission>,
    /// The usage line and the summary of each of its commands.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub commands: Vec<(String, String)>,
    /// The variables that an adapter's agent needs, which schedules save.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub variables: BTreeSet<String>,
    /// The paths of an agent's settings in a repository, which worktrees get a copy of.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub project_files: BTreeSet<String>,
}

impl Manifest {
    pub fn triggers(&self) -> Vec<String> {
        let name = |permission: &Permission| match permission {
            Permission::Trigger(name) => Some(name.clone()),
            _ => None,
        };
        self.permissions.iter().filter_map(name).collect()
    }

    pub fn subscriptions(&self) -> Vec<String> {
        let kinds = |permission: &Permission| match permission {
            Permission::Observe(kinds) => Some(kinds.clone()),
            _ => None,
        };
        self.permissions.iter().filter_map(kinds).collect()
    }
}

/// Passes over what a newer ctask has stored. No plugin that runs here can ask for it.
fn known_only<'de, D: Deserializer<'de>, T: Deserialize<'de> + Ord>(
    stored: D,
) -> Result<BTreeSet<T>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Item<T> {
        Known(T),
        Unknown(IgnoredAny),
    }
    let known = |item| match item {
        Item::Known(known) => Some(known),
        Item::Unknown(_) => None,
    };
    Ok(Vec::<Item<T>>::deserialize(stored)?
        .into_iter()
        .filter_map(known)
        .collect())
}
