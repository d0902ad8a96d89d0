//! Reads the agent that `task.yaml` names. Agents and cloned repositories can write that file, so
//! ctask records elsewhere which command the user chose.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_yaml::Value;

use super::Workspace;
use crate::config::Dirs;
use crate::storage::{self, Kind};
use crate::text;

const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct AgentCommand {
    /// The command line, which is split like shell words. An empty line means the default agent.
    pub line: String,
    pub env: BTreeMap<String, String>,
}

impl AgentCommand {
    pub fn new(line: &str) -> Self {
        Self {
            line: line.into(),
            env: BTreeMap::new(),
        }
    }

    pub(super) fn from_yaml(value: Value) -> Result<Self> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Detailed {
            r#type: String,
            command: String,
            args: Vec<Value>,
            env: BTreeMap<String, Value>,
        }
        if !value.is_mapping() {
            return Ok(Self::new(&scalar(value)?));
        }
        let detailed: Detailed = serde_yaml::from_value(value).context("bad agent")?;
        let program = if detailed.command.is_empty() {
            detailed.r#type
        } else {
            detailed.command
        };
        let args = detailed
            .args
            .into_iter()
            .map(scalar)
            .collect::<Result<Vec<_>>>()?;
        let env = detailed
            .env
            .into_iter()
            .map(|(name, value)| Ok((name, scalar(value)?)))
            .collect::<Result<_>>()?;
        Ok(Self {
            line: format!("{program} {}", text::command_line(&args))
                .trim()
                .into(),
            env,
        })
    }
}

fn scalar(value: Value) -> Result<String> {
    match value {
        Value::Null => Ok(String::new()),
        Value::Bool(word) => Ok(word.to_string()),
        Value::Number(number) => Ok(number.to_string()),
        other => serde_yaml::from_value(other).context("bad agent"),
    }
}

impl fmt::Display for AgentCommand {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.env
            .iter()
            .try_for_each(|(name, value)| write!(f, "{name}={} ", text::command_line(&[value])))?;
        f.write_str(&self.line)
    }
}

impl Workspace {
    /// Tells whether the agent in `task.yaml` is the one that the user last chose or confirmed
    /// here.
    pub fn agent_is_confirmed(&self, dirs: &Dirs) -> Result<bool> {
        Ok(
            storage::read_json(&record_path(dirs, &self.path), VERSION)?.as_ref()
                == Some(&self.metadata.agent),
        )
    }

    pub fn confirm_agent(&self, dirs: &Dirs) -> Result<()> {
        storage::create_private_dir(&dirs.data.join("agents"))?;
        storage::write_json(
            &record_path(dirs, &self.path),
            Kind::Record,
            VERSION,
            &self.metadata.agent,
        )
    }
}

pub(super) fn forget(dirs: &Dirs, workspace: &Path) -> Result<()> {
    storage::remove_file(&record_path(dirs, workspace))
}

fn record_path(dirs: &Dirs, workspace: &Path) -> PathBuf {
    dirs.data
        .join("agents")
        .join(storage::path_key(workspace) + ".json")
}
