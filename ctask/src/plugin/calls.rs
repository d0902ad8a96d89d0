//! Calls one plugin's hook, and saves the state in its plan once the rest has been accepted.

use anyhow::{Result, anyhow};

use super::files::{self, Ledger};
use super::host::{Facts, Input, Plan};
use super::manifest::{Hook, Permission};
use super::registry::{Plugin, Plugins};
use super::state::{Changes, StateStore};
use super::words::message;
use crate::event;

impl Plugins {
    pub(super) fn call_if_exported(
        &self,
        plugin: &Plugin,
        hook: Hook,
        input: &Input,
        accept: impl FnOnce(&mut Plan) -> Result<()>,
    ) -> Result<()> {
        if plugin.is_idle() || !self.exports(plugin, hook)? {
            return Ok(());
        }
        let mut plan = self.call(plugin, hook, input.clone())?;
        accept(&mut plan)?;
        self.save_state(&plugin.name, &plan.state)
    }

    pub(super) fn call(&self, plugin: &Plugin, hook: Hook, input: Input) -> Result<Plan> {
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

    pub(super) fn write_files(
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

    pub(super) fn warn_of(&self, plugin: &Plugin, hook: Hook, result: Result<()>) {
        let Err(cause) = result else { return };
        // A plugin that cannot run at all is reported only once, rather than at every hook.
        if self.admit(plugin).is_ok() || !plugin.reported.replace(true) {
            event::warn(format_args!("{} (skipped)", failure(plugin, hook, &cause)));
        }
    }

    pub(super) fn save_state(&self, plugin: &str, changes: &Changes) -> Result<()> {
        if changes.is_empty() || self.is_dry_run {
            return Ok(());
        }
        StateStore::open(&self.dirs)?.save(plugin, changes)
    }
}

pub fn failure(plugin: &Plugin, hook: Hook, cause: &anyhow::Error) -> String {
    format!(
        "plugin {}, {} hook: {}",
        plugin.name,
        hook.name(),
        message(&format!("{cause:#}"))
    )
}

pub fn stopped_launch(plugin: &Plugin, hook: Hook, cause: &anyhow::Error) -> anyhow::Error {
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
