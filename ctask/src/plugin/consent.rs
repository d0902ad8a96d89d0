//! Asks the user to grant a plugin the permissions that it wants.

use anyhow::Result;

use super::grants::Grant;
use super::manifest::{Hook, Manifest};
use super::registry::{Plugins, Standing};
use crate::event;
use crate::prompter::Prompter;

impl Plugins {
    /// Asks the user about the ungranted plugins that a session of `agent` would call, once for
    /// each version of a file. If no user is present, it asks nothing and grants nothing.
    pub fn ask_for_grants(&mut self, agent: &str, user: &dyn Prompter) -> Result<()> {
        if !user.is_present() {
            return Ok(());
        }
        let mut questions = Vec::new();
        for plugin in self.active().filter(|plugin| !plugin.is_bundled()) {
            // A broken plugin is reported later, when its hooks are called.
            let Ok(described) = self.describe(plugin) else {
                continue;
            };
            let is_called = |hook: &Hook| match hook {
                Hook::Check | Hook::Command | Hook::Source => false,
                Hook::Agent => plugin.name == agent,
                _ => true,
            };
            if self.standing(plugin, described) == Standing::Ungranted
                && !self.grants.is_declined(&plugin.name, &described.sha256)
                && (described.manifest.hooks.iter().any(is_called)
                    || self.grants.is_guard(&plugin.name))
            {
                questions.push((plugin.name.clone(), described.to_grant()));
            }
        }
        for (name, grant) in questions {
            event::note(explain(&name, &grant, self.grants.last_grant(&name)));
            match user.ask("Allow it?", false) {
                Some(true) => self.grants.grant(&self.dirs, &name, grant)?,
                Some(false) => self.grants.decline(&self.dirs, &name, &grant.sha256)?,
                None => {}
            }
        }
        Ok(())
    }
}

/// Describes what the user would be agreeing to, and how that differs from the earlier grant.
pub fn explain(name: &str, wanted: &Grant, before: Option<&Grant>) -> String {
    let Manifest {
        version,
        description,
        hooks,
        permissions,
        ..
    } = &wanted.manifest;
    let before = before.filter(|before| before.sha256 != wanted.sha256);
    let mut text = format!("plugin {name} {version}");
    if !description.is_empty() {
        text += &format!(": \"{description}\"");
    }
    if let Some(Grant { sha256, manifest }) = before {
        text += &format!(
            "\n  Its file has changed since you allowed it: it was {} ({:.12}),",
            manifest.version, sha256
        );
        text += &format!(" and is now {version} ({:.12}).", wanted.sha256);
    }
    let mark = |is_old: &dyn Fn(&Manifest) -> bool| {
        if before.is_some_and(|old| !is_old(&old.manifest)) {
            " (new)"
        } else {
            ""
        }
    };
    let hook_names: Vec<_> = hooks
        .iter()
        .map(|hook| format!("{}{}", hook.name(), mark(&|old| old.hooks.contains(hook))))
        .collect();
    text += &format!("\n  It runs at: {}.", hook_names.join(", "));
    text += if permissions.is_empty() {
        "\n  It wants no permissions."
    } else {
        "\n  It wants to:"
    };
    for permission in permissions {
        text += &format!(
            "\n    - {}{}",
            permission.explain(),
            mark(&|old| old.permissions.contains(permission))
        );
    }
    for dropped in before
        .iter()
        .flat_map(|old| old.manifest.permissions.difference(permissions))
    {
        text += &format!("\n  It no longer wants `{dropped}`.");
    }
    if hooks.contains(&Hook::PreLaunch) {
        text += "\n  Once allowed, it can also stop a session from starting.";
    }
    text
}
