//! Calls every plugin at a hook, and decides what a failure means there.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Result, anyhow, bail, ensure};
use serde::{Deserialize, Serialize};

use super::bundled::Bundled;
use super::cache::Source;
use super::files::{self, Ledger};
use super::host::{Action, Check, Ended, Event, Facts, Input, LaunchChanges, Plan, Request};
use super::manifest::{Hook, Manifest, Permission};
use super::registry::{Described, Plugin, Plugins, Standing};
use super::settings::Settings;
use super::words::normal_name;
use crate::config::Dirs;
use crate::event;
use crate::logging::OrLog;
use crate::plugin::words::message;

#[derive(Default)]
pub struct Review {
    pub notes: Vec<String>,
    /// The reasons why the commit must wait.
    pub holds: Vec<String>,
}

pub struct Finalized {
    /// The plugins' notes to the user.
    pub notes: Vec<String>,
    pub wrote_files: bool,
}

impl Plugins {
    pub fn seed(&self, facts: &Facts, ledger: &mut Ledger) {
        let input = Input {
            facts: facts.clone(),
            ..Input::default()
        };
        for plugin in self.active() {
            let applied = self.call_if_exported(plugin, Hook::Seed, &input, |plan| {
                self.write_files(plugin, facts, &plan, ledger)
            });
            self.warn_of(plugin, Hook::Seed, applied);
        }
    }

    /// Runs the pre-launch hooks and merges their changes. Fails if a bundled plugin or a guard
    /// refuses the launch, fails or cannot run.
    pub fn pre_launch(&self, facts: &Facts) -> Result<LaunchChanges> {
        let input = Input {
            facts: facts.clone(),
            ..Input::default()
        };
        let mut changes = LaunchChanges::default();
        for plugin in self.active() {
            let merge = |plan: Plan| {
                if let Some(reason) = plan.refusal {
                    bail!("refused the launch: {reason}");
                }
                changes.env.extend(plan.launch.env);
                changes.args.extend(plan.launch.args);
                changes.context.extend(plan.launch.context);
                changes.wrapper.extend(plan.launch.wrapper);
                Ok(())
            };
            if plugin.is_bundled() || self.grants.is_guard(&plugin.name) {
                // The grant is checked first, so that a guard whose new file has lost the hook is
                // not silently skipped.
                let admitted = if plugin.is_bundled() {
                    Ok(())
                } else {
                    self.admit(plugin).map(drop)
                };
                let called = admitted
                    .and_then(|()| self.call_if_exported(plugin, Hook::PreLaunch, &input, merge));
                called.map_err(|cause| stopped_launch(plugin, Hook::PreLaunch, &cause))?;
            } else {
                self.warn_of(
                    plugin,
                    Hook::PreLaunch,
                    self.call_if_exported(plugin, Hook::PreLaunch, &input, merge),
                );
            }
        }
        Ok(changes)
    }

    pub fn finalize(&self, facts: &Facts, ended: Ended) -> Finalized {
        let input = Input {
            facts: facts.clone(),
            ended,
            ..Input::default()
        };
        let mut notes = Vec::new();
        let mut ledger = Ledger::default();
        for plugin in self.active() {
            let applied = self.call_if_exported(plugin, Hook::Finalize, &input, |plan| {
                self.write_files(plugin, facts, &plan, &mut ledger)?;
                notes.extend(
                    plan.notes
                        .iter()
                        .map(|note| format!("{}: {note}", plugin.name)),
                );
                Ok(())
            });
            self.warn_of(plugin, Hook::Finalize, applied);
        }
        Finalized {
            notes,
            wrote_files: ledger.entries().next().is_some(),
        }
    }

    /// Shows the finalize hooks everything that is about to be committed. Their files were written
    /// when the session ended, so only their notes and holds count here. A trusted plugin that
    /// fails to run also holds the commit.
    pub fn review(&self, facts: &Facts, ended: Ended) -> Review {
        let input = Input {
            facts: facts.clone(),
            ended,
            ..Input::default()
        };
        let mut review = Review::default();
        for plugin in self.active() {
            let is_guard = self.guards_commits(plugin);
            if is_guard && let Err(cause) = self.check_guard(plugin) {
                review.holds.push(failure(plugin, Hook::Finalize, &cause));
                continue;
            }
            let called = self.call_if_exported(plugin, Hook::Finalize, &input, |plan| {
                review.notes.extend(
                    plan.notes
                        .iter()
                        .map(|note| format!("{}: {note}", plugin.name)),
                );
                review.holds.extend(
                    plan.refusal
                        .map(|reason| format!("{} says {reason}", plugin.name)),
                );
                Ok(())
            });
            if let Err(cause) = called
                && (is_guard || self.admit(plugin).is_ok())
            {
                review.holds.push(failure(plugin, Hook::Finalize, &cause));
            }
        }
        review
    }

    /// Tells whether the user may be relying on the plugin to hold commits, whatever has become of
    /// its file.
    fn guards_commits(&self, plugin: &Plugin) -> bool {
        let has_hook = |manifest: &Manifest| manifest.hooks.contains(&Hook::Finalize);
        match self.grants.last_grant(&plugin.name) {
            _ if has_bundled_guards_name(plugin) => true,
            Some(grant) => has_hook(&grant.manifest),
            None => {
                let is_undecided_guard = |it: &Described| {
                    has_hook(&it.manifest) && !self.grants.is_declined(&plugin.name, &it.sha256)
                };
                self.describe(plugin).is_ok_and(is_undecided_guard)
                    || self.once_ran_as_guard(plugin)
            }
        }
    }

    /// Fails unless the guard is still the one that the user agreed to.
    fn check_guard(&self, plugin: &Plugin) -> Result<()> {
        if plugin.is_bundled() {
            return Ok(());
        }
        let described = self.admit(plugin)?;
        let name = &plugin.name;
        ensure!(
            described.manifest.hooks.contains(&Hook::Finalize),
            "it guards commits, but its file has no such hook; mend it, or run `ctask plugin remove {name}`"
        );
        let needs_grant = has_bundled_guards_name(plugin) || self.grants.last_grant(name).is_some();
        ensure!(
            !needs_grant || self.standing(plugin, described) == Standing::Granted,
            "this file has not been granted; review it with `ctask plugin grant {name}`"
        );
        Ok(())
    }

    /// Returns the rows for `ctask doctor`: those from each check hook, and one for each of the
    /// user's plugins that says whether it loads.
    pub fn check(&self) -> Vec<Check> {
        let mut rows = Vec::new();
        for plugin in self.active() {
            let name = &plugin.name;
            let fix = format!("mend or replace it, or run `ctask plugin disable {name}`");
            if !plugin.is_bundled() {
                match self
                    .admit(plugin)
                    .and_then(|described| plugin.settings.limits().map(|_| described))
                {
                    Ok(described) => rows.push(Check::pass(format!(
                        "Plugin {name} {} loads",
                        described.manifest.version
                    ))),
                    Err(cause) => {
                        rows.push(Check::fail(format!("plugin {name}: {cause:#}"), fix));
                        continue;
                    }
                }
            }
            let called = self.call_if_exported(plugin, Hook::Check, &Input::default(), |plan| {
                rows.extend(plan.checks.into_iter().map(|row| Check {
                    message: format!("{name}: {}", row.message),
                    ..row
                }));
                Ok(())
            });
            rows.extend(
                called
                    .err()
                    .map(|cause| Check::fail(failure(plugin, Hook::Check, &cause), fix)),
            );
        }
        rows
    }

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
            let file = plugin.file().map(PathBuf::from);
            Ok(Some(Adapter {
                name: plugin.name.clone(),
                file,
                settings: plugin.settings.clone(),
            }))
        };
        admit().map_err(|cause| stopped_launch(plugin, Hook::Agent, &cause))
    }

    /// Returns the names of the agent programs that have an adapter.
    pub fn agents(&self) -> Vec<String> {
        let adapters = self
            .active()
            .filter(|plugin| self.exports(plugin, Hook::Agent).or_log().unwrap_or(false));
        adapters.map(|plugin| plugin.name.clone()).collect()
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
        let plugin = self.all.iter().find(|plugin| plugin.name == adapter.name);
        let plugin = plugin.ok_or_else(|| anyhow!("plugin {} is gone", adapter.name))?;
        let is_launch = event.kind == "launch";
        let input = Input {
            facts: facts.clone(),
            request: request.clone(),
            event,
            ..Input::default()
        };
        self.call(plugin, Hook::Agent, input)
            .map(|plan| plan.actions)
            .map_err(|cause| {
                if is_launch {
                    stopped_launch(plugin, Hook::Agent, &cause)
                } else {
                    anyhow!(failure(plugin, Hook::Agent, &cause))
                }
            })
    }

    fn call_if_exported(
        &self,
        plugin: &Plugin,
        hook: Hook,
        input: &Input,
        accept: impl FnOnce(Plan) -> Result<()>,
    ) -> Result<()> {
        let is_idle =
            matches!(plugin.source, Source::Bundled(bundled) if bundled.is_idle(&plugin.settings));
        if !is_idle && self.exports(plugin, hook)? {
            accept(self.call(plugin, hook, input.clone())?)
        } else {
            Ok(())
        }
    }

    fn call(&self, plugin: &Plugin, hook: Hook, input: Input) -> Result<Plan> {
        let outcome = self.invoke(plugin, self.admit(plugin)?, hook, input);
        if !outcome.logs.is_empty()
            && std::env::var_os("CTASK_PLUGIN_LOG").is_some_and(|value| value == "1")
        {
            outcome.logs.iter().for_each(|line| {
                event::note(format_args!("plugin {}: {}", plugin.name, message(line)))
            });
        }
        outcome.plan
    }

    fn write_files(
        &self,
        plugin: &Plugin,
        facts: &Facts,
        plan: &Plan,
        ledger: &mut Ledger,
    ) -> Result<()> {
        let may_write = self
            .describe(plugin)?
            .manifest
            .permissions
            .contains(&Permission::Write);
        files::apply(&facts.path, &plugin.name, may_write, &plan.files, ledger)
    }

    fn warn_of(&self, plugin: &Plugin, hook: Hook, result: Result<()>) {
        let Err(cause) = result else { return };
        // A plugin that cannot run at all is reported only once, rather than at every hook.
        if self.admit(plugin).is_ok() || !plugin.reported.replace(true) {
            event::warn(format_args!("{} (skipped)", failure(plugin, hook, &cause)));
        }
    }
}

/// An agent's adapter, in a form that the short-lived processes of its hooks can load without
/// reading any settings.
#[derive(Clone, Deserialize, Serialize)]
pub struct Adapter {
    pub name: String,
    file: Option<PathBuf>,
    settings: Settings,
}

impl Adapter {
    /// Returns a set of plugins that holds only this adapter.
    pub fn load(&self, dirs: &Dirs) -> Result<Plugins> {
        let bundled = || {
            super::bundled::ALL
                .iter()
                .find(|bundled| bundled.name == self.name)
                .map(Source::Bundled)
        };
        let source = self.file.clone().map(Source::File).or_else(bundled);
        let plugin =
            source.map(|source| Plugin::new(self.name.clone(), source, self.settings.clone()));
        Plugins::of(plugin.into_iter().collect(), dirs, None)
    }
}

fn has_bundled_guards_name(plugin: &Plugin) -> bool {
    let mut bundled = super::bundled::ALL.iter();
    bundled.any(|bundled| bundled.name == plugin.name && bundled.hooks.contains(&Hook::Finalize))
}

fn failure(plugin: &Plugin, hook: Hook, cause: &anyhow::Error) -> String {
    format!(
        "plugin {}, {} hook: {}",
        plugin.name,
        hook.name(),
        message(&format!("{cause:#}"))
    )
}

fn stopped_launch(plugin: &Plugin, hook: Hook, cause: &anyhow::Error) -> anyhow::Error {
    let flag = if plugin.is_bundled() {
        ""
    } else {
        "pass --no-plugins or "
    };
    anyhow!(
        "{}. To start without it, {flag}run `ctask plugin disable {}`",
        failure(plugin, hook, cause),
        plugin.name
    )
}
