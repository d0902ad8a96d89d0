//! Lists and calls the commands that plugins add.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Result, anyhow};

use super::cache::Source;
use super::host::{CommandPlan, Facts, Input, Invocation, Services};
use super::manifest::{Hook, Manifest};
use super::registry::{Plugin, Plugins};
use super::state::Changes;
use super::usage::Usage;
use super::words::message;
use crate::logging::OrLog;

pub struct DeclaredCommand {
    pub plugin: String,
    pub usage: Usage,
    pub summary: String,
}

/// What a command is run with.
pub struct CommandCall {
    pub invocation: Invocation,
    pub facts: Facts,
    pub work_dir: Option<PathBuf>,
    pub branch: Option<String>,
    pub services: Arc<dyn Services>,
}

/// The state that a command has set, which is saved once its plan has been applied.
pub struct PendingState {
    plugin: String,
    changes: Changes,
}

impl Plugins {
    /// Returns the commands of bundled and granted plugins, without loading any.
    pub fn commands(&self) -> Vec<DeclaredCommand> {
        self.commands_in(|plugin| self.granted_manifest(plugin))
    }

    /// Returns the commands that the plugins' files have now, granted or not. This may compile them.
    pub fn present_commands(&self) -> Vec<DeclaredCommand> {
        self.commands_in(|plugin| Some(&self.describe(plugin).or_log()?.manifest))
    }

    /// Each name goes to one plugin: to the user's before a bundled one, and then to the first.
    fn commands_in<'a>(
        &'a self,
        manifest_of: impl Fn(&'a Plugin) -> Option<&'a Manifest>,
    ) -> Vec<DeclaredCommand> {
        let mut plugins: Vec<_> = self.active().collect();
        plugins.sort_by_key(|plugin| plugin.is_bundled());
        let mut all = Vec::<DeclaredCommand>::new();
        for plugin in plugins {
            let lines = match plugin.source {
                Source::Bundled(bundled) => bundled.commands(),
                Source::File(_) => manifest_of(plugin)
                    .map(|manifest| manifest.commands.clone())
                    .unwrap_or_default(),
            };
            for (line, summary) in lines {
                let is_free = |usage: &Usage| {
                    all.iter().all(|other| {
                        other.plugin == plugin.name || other.usage.words[0] != usage.words[0]
                    })
                };
                if let Some(usage) = Usage::parse(&line).or_log().filter(is_free) {
                    all.push(DeclaredCommand {
                        plugin: plugin.name.clone(),
                        usage,
                        summary,
                    });
                }
            }
        }
        all
    }

    pub fn run_command(
        &self,
        name: &str,
        call: CommandCall,
    ) -> Result<(CommandPlan, PendingState)> {
        let plugin = self.named(name)?;
        let input = Input {
            invocation: call.invocation,
            facts: call.facts,
            work_dir: call.work_dir,
            branch: call.branch,
            services: Some(call.services),
            ..Input::default()
        };
        let plan = self
            .call(plugin, Hook::Command, input)
            .map_err(|cause| anyhow!("{name}: {}", message(&format!("{cause:#}"))))?;
        Ok((
            plan.command,
            PendingState {
                plugin: plugin.name.clone(),
                changes: plan.state,
            },
        ))
    }

    pub fn save_pending(&self, state: &PendingState) -> Result<()> {
        self.save_state(&state.plugin, &state.changes)
    }
}
