//! Implements the `policies` interface, through which a policy judges a tool call.

use std::path::{Component, Path, PathBuf};

use serde::Deserialize;
use wasmtime::Result;
use wasmtime::component::Resource;

use super::api::policies::{self as api, Host, HostToolCall};
use super::{Call, getters, nothing_to_drop};
use crate::logging::OrLog;
use crate::plugin::words::message;
use crate::{config, text};

/// `wit/policies.wit` explains the fields.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolCall {
    pub kind: String,
    pub tool: String,
    pub command: Option<String>,
    pub paths: Vec<String>,
    pub directory: String,
    pub input: String,
}

/// A stricter decision sorts later.
#[derive(Clone, Debug, Default, Eq, Ord, PartialEq, PartialOrd)]
pub enum Decision {
    #[default]
    NoObjection,
    Ask(String),
    Deny(String),
}

impl ToolCall {
    /// Gives each path one spelling, so that no policy has to think of `..` or of links.
    pub fn resolved(self, start: &Path) -> Self {
        let directory = tidy(&start.join(&self.directory));
        let mut paths = Vec::new();
        for named in &self.paths {
            let path = directory.join(config::expand_home(named.as_ref()));
            paths.push(text::slash_path(&tidy(&path)));
            paths.extend(through_links(&path).map(|real| text::slash_path(&real)));
        }
        paths.dedup();
        Self {
            directory: text::slash_path(&directory),
            paths,
            ..self
        }
    }
}

fn tidy(path: &Path) -> PathBuf {
    let mut tidy = PathBuf::new();
    for part in path.components() {
        match part {
            Component::ParentDir => drop(tidy.pop()),
            _ => tidy.push(part),
        }
    }
    tidy
}

/// The file may be one that is about to be made, so only the part that exists is resolved.
fn through_links(path: &Path) -> Option<PathBuf> {
    let existing = path.ancestors().find(|part| part.exists())?;
    let real = dunce::canonicalize(existing).or_log()?;
    Some(tidy(&real.join(path.strip_prefix(existing).or_log()?)))
}

impl Host for Call {}

impl HostToolCall for Call {
    getters!(api::ToolCall, tool_call: kind -> String, tool -> String, command -> Option<String>);
    getters!(api::ToolCall, tool_call: paths -> Vec<String>, directory -> String, input -> String);
    nothing_to_drop!(api::ToolCall);

    fn deny(&mut self, _: Resource<api::ToolCall>, reason: String) -> Result<()> {
        self.plan.decision = Decision::Deny(message(&reason));
        Ok(())
    }

    fn ask(&mut self, _: Resource<api::ToolCall>, reason: String) -> Result<()> {
        self.plan.decision = Decision::Ask(message(&reason)).max(self.plan.decision.clone());
        Ok(())
    }
}
