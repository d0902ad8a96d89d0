//! Calls every plugin around a session and in `ctask doctor`, and decides what a failure means there.

use crate::text;
use anyhow::{Result, bail, ensure};

use super::calls::{failure, stopped_launch};
use super::files::Ledger;
use super::host::{Check, Ended, Facts, Input, LaunchChanges, Plan};
use super::manifest::{Hook, Manifest};
use super::observers;
use super::registry::{Described, Plugin, Plugins, Standing};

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
    /// Runs the pre-launch hooks and merges their changes. Fails if a bundled plugin or a guard
    /// refuses the launch, fails or cannot run.
    pub fn pre_launch(&self, facts: &Facts) -> Result<LaunchChanges> {
        let input = Input {
            facts: facts.clone(),
            ..Input::default()
        };
        let mut changes = LaunchChanges::default();
        for plugin in self.active() {
            let merge = |plan: &mut Plan| {
                if let Some(reason) = &plan.refusal {
                    bail!("refused the launch: {reason}");
                }
                changes.env.append(&mut plan.launch.env);
                changes.args.append(&mut plan.launch.args);
                changes.context.append(&mut plan.launch.context);
                changes.wrapper.append(&mut plan.launch.wrapper);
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
                self.write_files(plugin, facts, plan, &mut ledger)?;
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
                plan.state.clear();
                review.notes.extend(
                    plan.notes
                        .iter()
                        .map(|note| format!("{}: {note}", plugin.name)),
                );
                review.holds.extend(
                    plan.refusal
                        .take()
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
        let stray = |name: &String| {
            let hint = text::did_you_mean(name, self.names());
            Check::info(format!(
                "config.toml has [plugins.{name}], and there is no such plugin{hint}"
            ))
        };
        let mut rows: Vec<_> = self.stray_tables.iter().map(stray).collect();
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
            if let Some(problem) =
                observers::problem(&self.dirs, name).filter(|_| !plugin.is_idle())
            {
                rows.push(Check::fail(
                    format!("plugin {name} is behind with events: {problem}"),
                    "it catches up at the next event or tick, once that is put right",
                ));
            }
            let called = self.call_if_exported(plugin, Hook::Check, &Input::default(), |plan| {
                rows.extend(plan.checks.drain(..).map(|row| Check {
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
}

fn has_bundled_guards_name(plugin: &Plugin) -> bool {
    let mut bundled = super::bundled::ALL.iter();
    bundled.any(|bundled| bundled.name == plugin.name && bundled.hooks.contains(&Hook::Finalize))
}
