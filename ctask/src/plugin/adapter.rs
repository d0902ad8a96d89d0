//! Finds an agent's adapter, and gives it events.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};

use super::bundled::Bundled;
use super::cache::Source;
use super::calls::{failure, stopped_launch};
use super::host::{Action, Event, Facts, Input, Request};
use super::manifest::{Hook, Manifest, Permission};
use super::policy::Policies;
use super::registry::{Pinned, Plugin, Plugins, Standing};
use super::words::normal_name;
use crate::config::{Config, Dirs};
use crate::logging::OrLog;

/// This adapts a protocol, and so is not the name of any agent.
pub const PROTOCOL_ADAPTER: &str = "acp";

/// An agent's adapter, with the policies that it must enforce.
#[derive(Clone, Deserialize, Serialize)]
pub struct Adapter {
    #[serde(flatten)]
    plugin: Pinned,
    #[serde(default)]
    pub policies: Vec<Pinned>,
}

impl Adapter {
    pub fn name(&self) -> &str {
        &self.plugin.name
    }

    /// Returns a set of plugins that holds only this adapter.
    pub fn load(&self, dirs: &Dirs) -> Result<Plugins> {
        Plugins::of(vec![self.plugin.to_plugin()?], dirs, None)
    }
}

impl Plugins {
    /// Returns the adapter for an agent program, if there is one. An adapter that cannot run is an
    /// error, because the agent would otherwise start without the settings that the user expects.
    pub fn adapter(&self, program: &str) -> Result<Option<Adapter>> {
        let name = normal_name(program);
        let Some(plugin) = self.active().find(|plugin| plugin.name == name) else {
            return Ok(None);
        };
        let admit = || -> Result<Option<Adapter>> {
            if !self.exports(plugin, Hook::Agent)? {
                return Ok(None);
            }
            let described = self.admit(plugin)?;
            let may_launch = described.manifest.permissions.contains(&Permission::Launch);
            ensure!(
                may_launch,
                "needs the `launch` permission, which it did not declare"
            );
            Ok(Some(Adapter {
                plugin: Pinned::of(plugin),
                policies: Vec::new(),
            }))
        };
        admit().map_err(|cause| stopped_launch(plugin, Hook::Agent, &cause))
    }

    /// Returns the names of the agent programs that have an adapter.
    pub fn agents(&self) -> Vec<String> {
        let adapters = self
            .active()
            .filter(|plugin| plugin.name != PROTOCOL_ADAPTER)
            .filter(|plugin| self.exports(plugin, Hook::Agent).or_log().unwrap_or(false));
        adapters.map(|plugin| plugin.name.clone()).collect()
    }

    /// Returns the user's settings for the bundled plugins that take part in starting an agent.
    pub fn session_settings(&self, config: &Config) -> toml::Table {
        let takes_part = |name: &str| {
            let bundled = self
                .named(name)
                .or_log()
                .filter(|plugin| plugin.is_bundled());
            let has = |plugin, hook| self.exports(plugin, hook).or_log() == Some(true);
            bundled.is_some_and(|plugin| {
                [Hook::PreLaunch, Hook::Agent]
                    .into_iter()
                    .any(|hook| has(plugin, hook))
            })
        };
        config
            .plugins
            .clone()
            .into_iter()
            .filter(|(name, _)| takes_part(name))
            .collect()
    }

    /// Returns the variables that the adapters' agents need.
    pub fn agent_variables(&self) -> Vec<String> {
        self.named_by_adapters(Bundled::variables, |manifest| &manifest.variables)
    }

    /// Returns the paths of the agents' settings in a repository.
    pub fn agent_files(&self) -> Vec<String> {
        self.named_by_adapters(Bundled::project_files, |manifest| &manifest.project_files)
    }

    fn named_by_adapters(
        &self,
        of_bundled: fn(&Bundled) -> BTreeSet<String>,
        in_manifest: fn(&Manifest) -> &BTreeSet<String>,
    ) -> Vec<String> {
        let named_by = |plugin: &Plugin| match plugin.source {
            Source::Bundled(bundled) => Some(of_bundled(bundled)),
            Source::File(_) => {
                let manifest = &self.admit(plugin).or_log()?.manifest;
                let is_adapter = manifest.permissions.contains(&Permission::Launch);
                is_adapter.then(|| in_manifest(manifest).clone())
            }
        };
        self.active().filter_map(named_by).flatten().collect()
    }

    /// Tells whether `name` is an agent plugin that is either bundled or granted.
    pub fn is_agent(&self, name: &str) -> bool {
        self.active()
            .filter(|plugin| plugin.name == name)
            .any(|plugin| {
                let is_granted = || {
                    self.describe(plugin).is_ok_and(|described| {
                        self.standing(plugin, described) == Standing::Granted
                    })
                };
                self.exports(plugin, Hook::Agent).or_log().unwrap_or(false)
                    && (plugin.is_bundled() || is_granted())
            })
    }

    /// Gives an adapter one event, and returns the actions that it asks for.
    pub fn step(
        &self,
        adapter: &Adapter,
        facts: &Facts,
        request: &Request,
        event: Event,
    ) -> Result<Vec<Action>> {
        let plugin = self.named(adapter.name())?;
        let policies = Policies {
            dirs: self.dirs.clone(),
            plugins: adapter.policies.clone(),
            facts: facts.clone(),
        };
        let is_launch = event.kind == "launch";
        let input = Input {
            facts: facts.clone(),
            request: request.clone(),
            event,
            services: Some(Arc::new(policies)),
            ..Input::default()
        };
        self.call(plugin, Hook::Agent, input)
            .and_then(|plan| {
                self.save_state(&plugin.name, &plan.state)
                    .map(|()| plan.actions)
            })
            .map_err(|cause| {
                if is_launch {
                    stopped_launch(plugin, Hook::Agent, &cause)
                } else {
                    anyhow!(failure(plugin, Hook::Agent, &cause))
                }
            })
    }
}
