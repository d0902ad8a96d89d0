//! Installs and updates a plugin, from a file, a directory or an address.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::cache::read_plugin;
use super::compile::FILE_LIMIT;
use super::manage::require_consent;
use super::manifest::Hook;
use super::registry::{self, Plugin, Plugins};
use super::{authoring, consent};
use crate::config::Config;
use crate::logging::OrLog;
use crate::prompter::Prompter;
use crate::storage::{self, Kind};
use crate::{event, exit, http};

const DOWNLOAD_TIME: Duration = Duration::from_secs(600);

/// A plugin's file, ready to be looked at.
struct Fetched {
    file: PathBuf,
    /// Where `plugin update` looks next time.
    origin: String,
    /// This holds a download.
    _scratch: Option<tempfile::TempDir>,
}

impl Fetched {
    fn new(source: &str, sha256: Option<&str>) -> Result<Self> {
        let fetched = if source.starts_with("https://") || source.starts_with("http://") {
            let message = "a download needs --sha256, with the hash that the plugin's author gives";
            sha256.ok_or_else(|| exit::error(exit::MISSING_ARGUMENT, message))?;
            Self::download(source)?
        } else {
            let origin = std::path::absolute(source)?.to_string_lossy().into();
            Self {
                file: authoring::fresh_build(source.as_ref())?,
                origin,
                _scratch: None,
            }
        };
        // This comes before the file is compiled, since no limit applies to the compiler.
        if let Some(wanted) = sha256 {
            let wanted = wanted.trim().trim_start_matches("sha256:").to_lowercase();
            let found = storage::sha256_of_file(&fetched.file)?;
            ensure!(
                found == wanted,
                "its SHA-256 is {found}, not {wanted}; nothing was changed"
            );
        }
        Ok(fetched)
    }

    fn download(address: &str) -> Result<Self> {
        let url = http::parse_url(address)?;
        let last = url.path().rsplit('/').next().unwrap_or_default();
        let name = percent_encoding::percent_decode_str(last)
            .decode_utf8_lossy()
            .replace(['/', '\\', ':'], "-");
        ensure!(
            name.to_lowercase().ends_with(".wasm"),
            "the address must end in the plugin's name and .wasm"
        );
        let send = || {
            http::Request::get(url.clone()).send(Instant::now() + DOWNLOAD_TIME, FILE_LIMIT, |_| {
                Ok(Vec::new())
            })
        };
        let response = event::with_progress("downloading", send)?;
        ensure!(
            response.status == 200,
            "{} answered with status {}",
            http::origin(&url),
            response.status
        );
        let scratch = tempfile::tempdir()?;
        let file = scratch.path().join(name);
        fs_err::write(&file, response.body)?;
        // The rest of the address may hold a token.
        let origin = format!("{}{}", http::origin(&url), url.path());
        Ok(Self {
            file,
            origin,
            _scratch: Some(scratch),
        })
    }
}

impl Plugins {
    /// Checks a plugin, asks for consent if that is needed, and copies it into place. Returns its
    /// name.
    pub fn install(
        &mut self,
        config: &Config,
        source: &str,
        sha256: Option<&str>,
        user: &dyn Prompter,
    ) -> Result<String> {
        self.put_in_place(config, &Fetched::new(source, sha256)?, None, user)
    }

    /// Installs a plugin again, from where it came from unless `source` is given. Returns whether it
    /// has changed.
    pub fn update(
        &mut self,
        config: &Config,
        name: &str,
        source: Option<&str>,
        sha256: Option<&str>,
        user: &dyn Prompter,
    ) -> Result<bool> {
        let (plugin, file) = self.users(name)?;
        let name = plugin.name.clone();
        let source = source.or(self.grants.origin(&name)).with_context(|| {
            format!("where {name} came from is not known; name its new file or address")
        })?;
        let fetched = Fetched::new(source, sha256)?;
        if storage::sha256_of_file(file).or_log() == Some(storage::sha256_of_file(&fetched.file)?) {
            return Ok(false);
        }
        self.put_in_place(config, &fetched, Some(name), user)
            .map(|_| true)
    }

    fn put_in_place(
        &mut self,
        config: &Config,
        fetched: &Fetched,
        name: Option<String>,
        user: &dyn Prompter,
    ) -> Result<String> {
        let file: &Path = &fetched.file;
        let (_, own_name, described) = Self::candidate(config, file, &[])?;
        let name = name.unwrap_or(own_name);
        ensure!(
            !name.starts_with('.'),
            "{} is hidden; rename it",
            file.display()
        );
        let wasm = read_plugin(file)?;
        ensure!(
            storage::sha256(&wasm) == described.sha256,
            "{} changed while it was being checked",
            file.display()
        );

        let grant = described.to_grant();
        let old = self.named(&name).or_log();
        // One that needed no permission has no grant, but its file still shows what is new.
        let installed = old
            .filter(|old| !old.is_bundled())
            .and_then(|old| Some(self.describe(old).or_log()?.to_grant()));
        event::note(consent::explain(
            &name,
            &grant,
            self.grants.last_grant(&name).or(installed.as_ref()),
        ));
        let replaces_bundled = old.is_some_and(Plugin::is_bundled);
        if replaces_bundled {
            event::warn(format_args!("it replaces the bundled {name} plugin"));
        }
        // A plugin that would run without consent if it were copied in by hand needs no consent
        // here either, and gets no grant.
        let is_guard = grant.manifest.hooks.contains(&Hook::PreLaunch)
            || self.grants.is_guard(&name)
            || self.grants.had_hook(&name, Hook::Policy);
        let needs_grant = !grant.manifest.permissions.is_empty() || is_guard;
        if needs_grant || replaces_bundled {
            require_consent("Install it?", user)?;
        }
        let dir = registry::directory(&self.dirs);
        fs_err::create_dir_all(&dir)?;
        let target = old
            .and_then(Plugin::file)
            .map_or_else(|| dir.join(format!("{name}.wasm")), PathBuf::from);
        storage::replace(&target, Kind::Record, wasm)?;
        if needs_grant {
            self.grants.grant(&self.dirs, &name, grant)?;
        }
        self.grants
            .note_origin(&self.dirs, &name, &fetched.origin)?;
        Ok(name)
    }
}
