//! Finds plugins and decides which may run. A plugin takes its name from its file, so it cannot
//! pose as another.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::bundled;
use super::cache::{Cache, Source};
use super::grants::{Grant, Grants};
use super::host::{Call, Input, Network, Plan};
use super::manifest::{Hook, Manifest};
use super::sandbox::{self, Outcome};
use super::settings::{Override, Settings};
use super::words::{is_version_of, name_of, normal_name};
use crate::config::{Config, Dirs};
use crate::logging::OrLog;
use crate::plugin::words::message;
use crate::{event, text};

/// What the command line says about plugins.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Selection {
    pub overrides: Vec<Override>,
    /// Whether to leave out the user's own plugins.
    pub bundled_only: bool,
}

pub struct Plugins {
    /// The plugins sorted by name, which is the order in which they run.
    pub(super) all: Vec<Plugin>,
    pub(super) dirs: Dirs,
    pub(super) grants: Grants,
    category: Option<String>,
    cache: Cache,
    /// The names under `[plugins]` in the settings that no plugin has.
    pub(super) stray_tables: Vec<String>,
    /// Nothing is saved, and requests may only read.
    pub is_dry_run: bool,
    /// The plans of the seed hooks that ran before the workspace existed, by plugin.
    pub(super) early_seeds: RefCell<BTreeMap<String, Plan>>,
}

pub struct Plugin {
    pub name: String,
    pub source: Source,
    pub settings: Settings,
    described: OnceCell<Result<Described, String>>,
    /// Whether the user has been told that the plugin cannot run.
    pub(super) reported: Cell<bool>,
}

#[derive(Clone)]
pub struct Described {
    pub sha256: String,
    pub manifest: Manifest,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Granted,
    /// The plugin wants no permissions, so it runs without a grant, but it cannot stop a launch.
    Harmless,
    Ungranted,
}

impl Described {
    pub fn to_grant(&self) -> Grant {
        Grant {
            sha256: self.sha256.clone(),
            manifest: self.manifest.clone(),
        }
    }
}

impl Plugin {
    pub(super) fn new(name: String, source: Source, settings: Settings) -> Self {
        Self {
            name,
            source,
            settings,
            described: OnceCell::new(),
            reported: Cell::new(false),
        }
    }

    fn configured(name: String, source: Source, config: &Config, overrides: &[Override]) -> Self {
        let table = config
            .plugins
            .iter()
            .find(|(key, _)| normal_name(key) == name)
            .map(|(_, table)| table);
        let settings = Settings::new(table, overrides.iter().filter(|set| set.plugin == name));
        Self::new(name, source, settings)
    }

    pub fn file(&self) -> Option<&Path> {
        if let Source::File(path) = &self.source {
            Some(path)
        } else {
            None
        }
    }

    pub fn is_bundled(&self) -> bool {
        self.file().is_none()
    }

    /// Tells whether it is a bundled plugin that has nothing to do until it has settings.
    pub(super) fn is_idle(&self) -> bool {
        matches!(self.source, Source::Bundled(bundled) if bundled.is_idle(&self.settings))
    }
}

/// A plugin in a form that the short-lived processes of an agent's hooks can load without reading
/// any settings.
#[derive(Clone, Deserialize, Serialize)]
pub struct Pinned {
    pub name: String,
    file: Option<PathBuf>,
    settings: Settings,
}

impl Pinned {
    pub fn is_bundled(&self) -> bool {
        self.file.is_none()
    }

    pub(super) fn of(plugin: &Plugin) -> Self {
        Self {
            name: plugin.name.clone(),
            file: plugin.file().map(PathBuf::from),
            settings: plugin.settings.clone(),
        }
    }

    pub(super) fn to_plugin(&self) -> Result<Plugin> {
        let bundled = || {
            bundled::ALL
                .iter()
                .find(|bundled| bundled.name == self.name)
                .map(Source::Bundled)
        };
        let source = self.file.clone().map(Source::File).or_else(bundled);
        let source = source.with_context(|| format!("plugin {} is gone", self.name))?;
        Ok(Plugin::new(
            self.name.clone(),
            source,
            self.settings.clone(),
        ))
    }
}

impl Plugins {
    /// Lists the plugins without loading any. If `category` is given, plugins that do not apply to
    /// it never run.
    pub fn discover(
        config: &Config,
        selection: &Selection,
        category: Option<&str>,
    ) -> Result<Self> {
        let mut sources: BTreeMap<_, _> = bundled::ALL
            .iter()
            .map(|plugin| (plugin.name.to_string(), Source::Bundled(plugin)))
            .collect();
        let users = user_files(&directory(&config.dirs))?;
        if let Some(set) = selection
            .overrides
            .iter()
            .find(|set| !sources.contains_key(&set.plugin) && !users.contains_key(&set.plugin))
        {
            let hint = text::did_you_mean(
                &set.plugin,
                sources.keys().chain(users.keys()).map(String::as_str),
            );
            bail!("--set: there is no plugin named \"{}\"{hint}", set.plugin);
        }
        let is_known = |name: &str| sources.contains_key(name) || users.contains_key(name);
        let strays = config
            .plugins
            .keys()
            .filter(|name| !is_known(&normal_name(name)))
            .cloned()
            .collect();
        if !selection.bundled_only {
            sources.extend(
                users
                    .into_iter()
                    .map(|(name, path)| (name, Source::File(path))),
            );
        }
        let configure =
            |(name, source)| Plugin::configured(name, source, config, &selection.overrides);
        let plugins = Self::of(
            sources.into_iter().map(configure).collect(),
            &config.dirs,
            category,
        )?;
        Ok(Self {
            stray_tables: strays,
            ..plugins
        })
    }

    /// Loads the plugin in `file`, which need not be installed. Returns a set that holds only that
    /// plugin, with its name and description.
    pub(super) fn candidate(
        config: &Config,
        file: &Path,
        overrides: &[Override],
    ) -> Result<(Self, String, Described)> {
        let load = |name: &str| {
            let plugin =
                Plugin::configured(name.into(), Source::File(file.into()), config, overrides);
            let plugins = Self::of(vec![plugin], &config.dirs, None)?;
            let described = plugins
                .describe(&plugins.all[0])
                .with_context(|| file.display().to_string())?
                .clone();
            anyhow::Ok((plugins, described))
        };
        let stem = name_of(file);
        let own_name = normal_name(&load(&stem)?.1.manifest.name);
        // Otherwise each release of `ticket-1.2.0.wasm` would be another plugin, with no settings.
        let name = if is_version_of(&stem, &own_name) {
            own_name
        } else {
            stem
        };
        if let Some(set) = overrides.iter().find(|set| set.plugin != name) {
            bail!(
                "--set: this plugin is named \"{name}\", not \"{}\"",
                set.plugin
            );
        }
        let (plugins, described) = load(&name)?;
        Ok((plugins, name, described))
    }

    pub(super) fn named(&self, name: &str) -> Result<&Plugin> {
        let plugin = self
            .all
            .iter()
            .find(|plugin| plugin.name == normal_name(name));
        plugin.with_context(|| {
            format!(
                "there is no plugin named \"{name}\"{}",
                text::did_you_mean(name, self.names())
            )
        })
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.all.iter().map(|plugin| plugin.name.as_str())
    }

    /// Returns the manifest that the user granted, which takes no look at the plugin's file.
    pub(super) fn granted_manifest(&self, plugin: &Plugin) -> Option<&Manifest> {
        let grant = self.grants.last_grant(&plugin.name)?;
        (!self.grants.is_declined(&plugin.name, &grant.sha256)).then_some(&grant.manifest)
    }

    /// Returns an empty set of plugins.
    pub fn none(dirs: &Dirs) -> Result<Self> {
        Self::of(Vec::new(), dirs, None)
    }

    pub(super) fn of(all: Vec<Plugin>, dirs: &Dirs, category: Option<&str>) -> Result<Self> {
        let grants = if all.iter().all(Plugin::is_bundled) {
            Grants::default()
        } else {
            Grants::read(dirs)?
        };
        Ok(Self {
            all,
            dirs: dirs.clone(),
            grants,
            category: category.map(String::from),
            cache: Cache::new(dirs),
            stray_tables: Vec::new(),
            is_dry_run: false,
            early_seeds: RefCell::default(),
        })
    }

    /// Returns the plugins that are enabled and apply to the category.
    pub(super) fn active(&self) -> impl Iterator<Item = &Plugin> {
        let applies = |plugin: &Plugin| {
            self.category
                .as_ref()
                .is_none_or(|category| plugin.settings.applies_to(category))
        };
        self.all
            .iter()
            .filter(move |plugin| plugin.settings.is_enabled() && applies(plugin))
    }

    /// Returns the plugin's hash and manifest, compiling it if this version is new.
    pub fn describe<'a>(&self, plugin: &'a Plugin) -> Result<&'a Described> {
        let describe = || -> Result<Described> {
            let sha256 = self.cache.sha256(&plugin.source)?;
            if self.cache.manifest(&sha256).is_none() {
                self.cache.code(&plugin.name, &plugin.source, &sha256)?;
            }
            Ok(Described {
                manifest: self
                    .cache
                    .manifest(&sha256)
                    .context("it has no description")?,
                sha256,
            })
        };
        let described = plugin
            .described
            .get_or_init(|| describe().map_err(|error| message(&format!("{error:#}"))));
        described.as_ref().map_err(|cause| anyhow!("{cause}"))
    }

    pub(super) fn exports(&self, plugin: &Plugin, hook: Hook) -> Result<bool> {
        match plugin.source {
            Source::Bundled(bundled) => Ok(bundled.hooks.contains(&hook)),
            Source::File(_) => Ok(self.describe(plugin)?.manifest.hooks.contains(&hook)),
        }
    }

    /// Tells whether an earlier version of the plugin's file held commits with no need of a grant.
    pub(super) fn once_ran_as_guard(&self, plugin: &Plugin) -> bool {
        // Describing it is what notices that the file has changed.
        self.describe(plugin).or_log();
        plugin.file().is_some_and(|file| self.cache.was_guard(file))
    }

    pub fn standing(&self, plugin: &Plugin, described: &Described) -> Standing {
        if plugin.is_bundled()
            || self
                .grants
                .is_granted(&plugin.name, &described.sha256, &described.manifest)
        {
            Standing::Granted
        } else if described.manifest.permissions.is_empty()
            && !self.grants.is_guard(&plugin.name)
            && !self.grants.had_hook(&plugin.name, Hook::Policy)
        {
            Standing::Harmless
        } else {
            Standing::Ungranted
        }
    }

    /// Returns the plugin's description if it may run. Fails, saying why, if it is broken or lacks
    /// a grant.
    pub(super) fn admit<'a>(&self, plugin: &'a Plugin) -> Result<&'a Described> {
        let described = self.describe(plugin)?;
        if self.standing(plugin, described) != Standing::Ungranted {
            return Ok(described);
        }
        let why = match self.grants.last_grant(&plugin.name) {
            Some(grant) if grant.sha256 != described.sha256 => {
                "its file has changed since it was granted"
            }
            _ => "it has not been granted",
        };
        bail!("{why}; review it with `ctask plugin grant {}`", plugin.name)
    }

    /// Runs a hook with the permissions in `described`. The caller must have checked that the
    /// plugin may have them.
    pub(super) fn invoke(
        &self,
        plugin: &Plugin,
        described: &Described,
        hook: Hook,
        mut input: Input,
    ) -> Outcome {
        input
            .home
            .get_or_insert_with(|| (plugin.name.clone(), self.dirs.clone()));
        if self.is_dry_run && matches!(input.network, Network::Open) {
            input.network = Network::ReadOnly;
        }
        let limits = match hook {
            Hook::Command | Hook::Observe | Hook::Source => plugin.settings.background_limits(),
            _ => plugin.settings.limits(),
        };
        let code = self
            .cache
            .code(&plugin.name, &plugin.source, &described.sha256);
        let prepared = code.and_then(|code| Ok((code, limits?)));
        match prepared {
            Ok((code, limits)) => {
                let permissions = described.manifest.permissions.clone();
                sandbox::run(
                    &code,
                    hook,
                    Call::new(input, plugin.settings.clone(), permissions, limits),
                )
            }
            Err(error) => Outcome {
                plan: Err(error),
                logs: Vec::new(),
            },
        }
    }
}

pub fn directory(dirs: &Dirs) -> PathBuf {
    dirs.config.join("plugins")
}

pub fn wasm_files(dir: &Path) -> Result<Vec<PathBuf>> {
    let mut paths: Vec<_> = match fs_err::read_dir(dir) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        entries => entries?
            .map(|entry| Ok(entry?.path()))
            .collect::<Result<_>>()?,
    };
    // Hidden files are skipped, such as the `._name.wasm` that macOS leaves on other file systems.
    paths.retain(|path| {
        path.extension()
            .is_some_and(|kind| kind.eq_ignore_ascii_case("wasm"))
            && !name_of(path).starts_with('.')
    });
    paths.sort();
    Ok(paths)
}

fn user_files(dir: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut files = BTreeMap::<_, PathBuf>::new();
    for path in wasm_files(dir)? {
        let name = name_of(&path);
        match files.get(&name) {
            Some(first) => event::warn(format_args!(
                "{} is ignored: {} has the same name",
                path.display(),
                first.display()
            )),
            None => {
                files.insert(name, path);
            }
        }
    }
    Ok(files)
}
