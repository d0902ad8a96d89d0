//! Stores what the user has decided about each of their plugins.

use serde_json::{Map, Value};
use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::manifest::{Hook, Manifest};
use crate::config::Dirs;
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

#[derive(Default, Deserialize)]
pub struct Grants {
    plugins: BTreeMap<String, Decisions>,
}

/// The file as it is, so that a change keeps whatever a newer ctask has put there.
#[derive(Default, Deserialize, Serialize)]
struct Stored {
    plugins: BTreeMap<String, Map<String, Value>>,
    #[serde(flatten)]
    other: Map<String, Value>,
}

#[derive(Default, Deserialize)]
pub struct Decisions {
    /// The latest grant. It is kept after the file changes or the grant is revoked, to show what
    /// changed and to remember that the plugin is a guard.
    pub last_grant: Option<Grant>,
    /// The hash of a file that the user turned down, and is not asked about again.
    pub declined: Option<String>,
    /// The address or path that it was installed from.
    pub origin: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub struct Grant {
    pub sha256: String,
    pub manifest: Manifest,
}

impl Grants {
    pub fn read(dirs: &Dirs) -> Result<Self> {
        Ok(storage::read_json(&path(dirs), VERSION)?.unwrap_or_default())
    }

    pub fn last_grant(&self, name: &str) -> Option<&Grant> {
        self.plugins.get(name)?.last_grant.as_ref()
    }

    pub fn is_granted(&self, name: &str, sha256: &str, manifest: &Manifest) -> bool {
        // A plugin can describe itself differently each time it is asked, so the hash alone is not
        // enough.
        let covers = |grant: &Grant| {
            grant.sha256 == sha256 && manifest.permissions.is_subset(&grant.manifest.permissions)
        };
        self.last_grant(name).is_some_and(covers) && !self.is_declined(name, sha256)
    }

    pub fn is_declined(&self, name: &str, sha256: &str) -> bool {
        self.plugins
            .get(name)
            .is_some_and(|decisions| decisions.declined.as_deref() == Some(sha256))
    }

    /// Tells whether the plugin is a guard: it had a pre-launch hook when it was last granted, so
    /// the user may be relying on it to stop launches.
    pub fn is_guard(&self, name: &str) -> bool {
        self.had_hook(name, Hook::PreLaunch)
    }

    /// Tells whether the plugin had this hook when it was last granted.
    pub fn had_hook(&self, name: &str, hook: Hook) -> bool {
        self.last_grant(name)
            .is_some_and(|grant| grant.manifest.hooks.contains(&hook))
    }

    pub fn origin(&self, name: &str) -> Option<&str> {
        self.plugins.get(name)?.origin.as_deref()
    }

    pub fn grant(&mut self, dirs: &Dirs, name: &str, grant: Grant) -> Result<()> {
        self.set(
            dirs,
            name,
            [
                ("last_grant", serde_json::to_value(grant)?),
                ("declined", Value::Null),
            ],
        )
    }

    pub fn decline(&mut self, dirs: &Dirs, name: &str, sha256: &str) -> Result<()> {
        self.set(dirs, name, [("declined", sha256.into())])
    }

    pub fn note_origin(&mut self, dirs: &Dirs, name: &str, origin: &str) -> Result<()> {
        self.set(dirs, name, [("origin", origin.into())])
    }

    pub fn forget(&mut self, dirs: &Dirs, name: &str) -> Result<()> {
        self.change(dirs, |stored| drop(stored.plugins.remove(name)))
    }

    fn set<const N: usize>(
        &mut self,
        dirs: &Dirs,
        name: &str,
        fields: [(&str, Value); N],
    ) -> Result<()> {
        let fields = fields.map(|(key, value)| (key.to_string(), value));
        self.change(dirs, |stored| {
            stored
                .plugins
                .entry(name.into())
                .or_default()
                .extend(fields)
        })
    }

    fn change(&mut self, dirs: &Dirs, change: impl FnOnce(&mut Stored)) -> Result<()> {
        fs_err::create_dir_all(&dirs.config)?;
        dirs.locks().rewrite_json(
            &path(dirs),
            Kind::Document,
            VERSION,
            |stored: &mut Stored| {
                // The version is written along with the rest.
                stored.other.remove("version");
                change(stored);
            },
        )?;
        *self = Self::read(dirs)?;
        Ok(())
    }
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.config.join("grants.json")
}
