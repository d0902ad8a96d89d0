//! Asks the user's policies about an agent's tool calls. A policy that cannot run says no.

use anyhow::{Result, bail, ensure};

use super::calls::{failure, stopped_launch};
use super::host::{Decision, Facts, Input, Services, ToolCall};
use super::manifest::Hook;
use super::registry::{Pinned, Plugin, Plugins};
use crate::config::Dirs;
use crate::logging::OrLog;

impl Plugins {
    /// Returns the policies that a session is under. Fails if the user may be relying on one that
    /// cannot run.
    pub fn policies(&self) -> Result<Vec<Pinned>> {
        // The user would think that they were guarded.
        if let Some(name) = self
            .stray_tables
            .iter()
            .find(|name| strsim::damerau_levenshtein(&name.to_lowercase(), "guard") == 1)
        {
            bail!(
                "config.toml has [plugins.{name}], and there is no such plugin; did you mean \"guard\"?"
            );
        }
        let mut policies = Vec::new();
        for plugin in self.active().filter(|plugin| !plugin.is_idle()) {
            let has_hook = self.exports(plugin, Hook::Policy).or_log() == Some(true);
            let is_relied_on = if plugin.is_bundled() {
                has_hook
            } else {
                self.grants.had_hook(&plugin.name, Hook::Policy) || self.replaces_guard(plugin)
            };
            if is_relied_on {
                self.check_policy(plugin)
                    .map_err(|cause| stopped_launch(plugin, Hook::Policy, &cause))?;
                policies.push(Pinned::of(plugin));
            } else if has_hook {
                self.warn_of(plugin, Hook::Policy, self.admit(plugin).map(drop));
            }
        }
        Ok(policies)
    }

    /// Tells whether the user's file stands in for the bundled guard, which they have set up.
    fn replaces_guard(&self, plugin: &Plugin) -> bool {
        plugin.name == "guard"
            && plugin
                .settings
                .keys()
                .iter()
                .any(|key| key.starts_with("deny_"))
    }

    fn check_policy(&self, plugin: &Plugin) -> Result<()> {
        let has_hook = self.admit(plugin)?.manifest.hooks.contains(&Hook::Policy);
        ensure!(has_hook, "its file has no such hook");
        plugin.settings.limits().map(drop)
    }

    fn decide(&self, plugin: &Plugin, input: &Input) -> Result<Decision> {
        let plan = self.call(plugin, Hook::Policy, input.clone())?;
        self.save_state(&plugin.name, &plan.state)?;
        let name = &plugin.name;
        Ok(match plan.decision {
            Decision::NoObjection => Decision::NoObjection,
            Decision::Ask(reason) => {
                Decision::Ask(format!("ctask's {name} plugin asks for approval: {reason}"))
            }
            Decision::Deny(reason) => {
                Decision::Deny(format!("ctask's {name} plugin denies this: {reason}"))
            }
        })
    }
}

/// The policies of one session.
pub struct Policies {
    pub dirs: Dirs,
    pub plugins: Vec<Pinned>,
    pub facts: Facts,
}

impl Policies {
    fn strictest(&self, call: &ToolCall) -> Result<Decision> {
        let all = self
            .plugins
            .iter()
            .map(Pinned::to_plugin)
            .collect::<Result<_>>()?;
        let plugins = Plugins::of(all, &self.dirs, None)?;
        let input = Input {
            facts: self.facts.clone(),
            tool_call: call.clone().resolved(&self.facts.launch_path()),
            ..Input::default()
        };
        let decide = |plugin| {
            let denial = |cause| {
                Decision::Deny(format!(
                    "denied, because a policy failed: {}",
                    failure(plugin, Hook::Policy, &cause)
                ))
            };
            plugins.decide(plugin, &input).unwrap_or_else(denial)
        };
        Ok(plugins.all.iter().map(decide).max().unwrap_or_default())
    }
}

impl Services for Policies {
    fn judge(&self, call: &ToolCall) -> Decision {
        self.strictest(call).unwrap_or_else(|error| {
            Decision::Deny(format!(
                "denied, because the policies cannot be loaded: {error:#}"
            ))
        })
    }
}
