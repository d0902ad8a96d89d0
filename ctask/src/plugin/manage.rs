//! Describes, removes, enables, disables and grants plugins.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;
use toml_edit::{DocumentMut, Item, Table};

use super::cache::Source;
use super::manifest::Hook;
use super::registry::{Plugin, Plugins, Standing};
use super::settings::Limits;
use super::state::StateStore;
use super::words::normal_name;
use super::{consent, observers};
use crate::config;
use crate::event;
use crate::logging::OrLog;
use crate::prompter::Prompter;
use crate::storage::Kind;

/// The details of a plugin that are shown to the user.
#[derive(Default, Serialize)]
pub struct Overview {
    pub name: String,
    pub version: String,
    pub description: String,
    /// The plugin's state: `ready`, `disabled`, `ungranted` or `broken`.
    pub state: &'static str,
    pub problem: Option<String>,
    /// The plugin's file, or `None` for a bundled plugin.
    pub file: Option<PathBuf>,
    pub sha256: String,
    pub granted: bool,
    pub hooks: BTreeSet<Hook>,
    pub permissions: Vec<String>,
    /// The keys of the plugin's settings. The values are left out because they may be secret.
    pub settings: Vec<String>,
    pub limits: Limits,
}

impl Plugins {
    pub fn has(&self, name: &str) -> bool {
        self.named(name).is_ok()
    }

    pub(super) fn users(&self, name: &str) -> Result<(&Plugin, &Path)> {
        match self.named(name)? {
            plugin @ Plugin {
                source: Source::File(path),
                ..
            } => Ok((plugin, path)),
            _ => bail!(
                "{name} is bundled with ctask and always granted; to turn it off, run: ctask plugin disable {name}"
            ),
        }
    }

    pub fn overview(&self, name: &str) -> Result<Overview> {
        let plugin = self.named(name)?;
        let described = self.describe(plugin);
        let limits = plugin.settings.limits();
        let problem = self.admit(plugin).and(plugin.settings.limits()).err();
        let state = match &problem {
            _ if !plugin.settings.is_enabled() => "disabled",
            None => "ready",
            Some(_) if described.is_ok() && limits.is_ok() => "ungranted",
            Some(_) => "broken",
        };
        let manifest = described
            .as_ref()
            .map(|described| described.manifest.clone())
            .or_log()
            .unwrap_or_default();
        Ok(Overview {
            name: plugin.name.clone(),
            version: manifest.version,
            description: manifest.description,
            state,
            problem: problem.map(|problem| problem.to_string()),
            file: plugin.file().map(PathBuf::from),
            granted: described
                .as_ref()
                .is_ok_and(|described| self.standing(plugin, described) == Standing::Granted),
            sha256: described
                .map(|described| described.sha256.clone())
                .or_log()
                .unwrap_or_default(),
            hooks: manifest.hooks,
            permissions: manifest
                .permissions
                .iter()
                .map(ToString::to_string)
                .collect(),
            settings: plugin.settings.keys(),
            limits: limits.or_log().unwrap_or_default(),
        })
    }

    pub fn remove(&mut self, name: &str) -> Result<()> {
        fs_err::remove_file(self.users(name)?.1)?;
        let name = &normal_name(name);
        observers::forget(&self.dirs, name)?;
        StateStore::existing(&self.dirs)?
            .map(|store| store.forget_plugin(name))
            .transpose()?;
        self.grants.forget(&self.dirs, name)
    }

    pub fn grant(&mut self, name: &str, user: &dyn Prompter) -> Result<()> {
        let (plugin, _) = self.users(name)?;
        let (name, grant) = (
            plugin.name.clone(),
            self.describe(plugin)
                .with_context(|| format!("plugin {name}"))?
                .to_grant(),
        );
        event::note(consent::explain(
            &name,
            &grant,
            self.grants.last_grant(&name),
        ));
        require_consent("Allow it?", user)?;
        self.grants.grant(&self.dirs, &name, grant)
    }

    pub fn revoke(&mut self, name: &str) -> Result<()> {
        let name = self.users(name)?.0.name.clone();
        let grant = self.grants.last_grant(&name);
        let sha256 = grant
            .with_context(|| {
                format!("{name} has no grant; to turn it off, run: ctask plugin disable {name}")
            })?
            .sha256
            .clone();
        self.grants.decline(&self.dirs, &name, &sha256)?;
        observers::forget(&self.dirs, &name)?;
        if self.grants.is_guard(&name) || self.grants.had_hook(&name, Hook::Policy) {
            event::warn(format_args!(
                "{name} may be a guard, so sessions will not start until you grant, disable or remove it"
            ));
        }
        Ok(())
    }

    /// Enables or disables a plugin in config.toml, keeping the file's comments and layout.
    pub fn set_enabled(&self, name: &str, enabled: bool) -> Result<()> {
        let name = &self.named(name)?.name;
        let path = self.dirs.config_file();
        fs_err::create_dir_all(&self.dirs.config)?;
        self.dirs
            .locks()
            .rewrite(&path, Kind::Document, config::FILE_LIMIT, |toml| {
                let toml = toml.unwrap_or_default();
                let mut document: DocumentMut = toml
                    .parse()
                    .with_context(|| format!("cannot parse {}", path.display()))?;
                let plugins = subtable(document.as_item_mut(), "plugins")?;
                subtable(plugins, name)?["enabled"] = toml_edit::value(enabled);
                let edited = document.to_string();
                Ok(if toml.contains("\r\n") {
                    edited.replace("\r\n", "\n").replace('\n', "\r\n")
                } else {
                    edited
                })
            })?;
        // Until it is off, any event would give it a place again.
        if !enabled {
            observers::forget(&self.dirs, name)?;
        }
        Ok(())
    }
}

/// Returns the table called `name`, however the user spelled it, and creates it if it is missing.
fn subtable<'a>(parent: &'a mut Item, name: &str) -> Result<&'a mut Item> {
    let parent = parent
        .as_table_like_mut()
        .context("plugins in config.toml is not a table")?;
    let key = parent
        .iter()
        .map(|(key, _)| key)
        .find(|key| normal_name(key) == name)
        .unwrap_or(name)
        .to_string();
    let mut empty = Table::new();
    empty.set_implicit(true);
    let table = parent.entry(&key).or_insert(Item::Table(empty));
    ensure!(table.is_table_like(), "{key} in config.toml is not a table");
    Ok(table)
}

pub(super) fn require_consent(question: &str, user: &dyn Prompter) -> Result<()> {
    match user.ask(question, false) {
        Some(true) => Ok(()),
        Some(false) => bail!("nothing was changed"),
        None => bail!("nothing was changed; confirm on a terminal, or pass --yes"),
    }
}
