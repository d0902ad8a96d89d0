//! Defines a plugin's manifest: its name, its hooks and the permissions that it wants.

use std::collections::BTreeSet;
use std::fmt;

use serde::{Deserialize, Serialize};

/// The version of the WIT package in `wit/`.
pub const API_VERSION: (u64, u64) = (1, 1);

#[derive(
    Clone, Copy, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Hook {
    Seed,
    PreLaunch,
    Finalize,
    Check,
    Agent,
}

impl Hook {
    pub const ALL: [Self; 5] = [
        Self::Seed,
        Self::PreLaunch,
        Self::Finalize,
        Self::Check,
        Self::Agent,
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
        }
    }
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
        }
    }
}

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
pub struct Manifest {
    pub name: String,
    pub version: String,
    pub description: String,
    pub hooks: BTreeSet<Hook>,
    pub permissions: BTreeSet<Permission>,
    /// The variables that an adapter's agent needs, which schedules save.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub variables: BTreeSet<String>,
    /// The paths of an agent's settings in a repository, which worktrees get a copy of.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub project_files: BTreeSet<String>,
}
