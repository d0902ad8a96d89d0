//! Stores what the user has decided about each of their plugins.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::manifest::{Hook, Manifest};
use crate::config::Dirs;
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

#[derive(Default, Deserialize, Serialize)]
pub struct Grants {
    plugins: BTreeMap<String, Decisions>,
}

#[derive(Default, Deserialize, Serialize)]
pub struct Decisions {
    /// The latest grant. It is kept after the file changes or the grant is revoked, to show what
    /// changed and to remember that the plugin is a guard.
    pub last_grant: Option<Grant>,
    /// The hash of a file that the user turned down, and is not asked about again.
    pub declined: Option<String>,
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
        self.last_grant(name)
            .is_some_and(|grant| grant.manifest.hooks.contains(&Hook::PreLaunch))
    }

    pub fn grant(&mut self, dirs: &Dirs, name: &str, grant: Grant) -> Result<()> {
        self.change(dirs, |plugins| {
            drop(plugins.insert(
                name.into(),
                Decisions {
                    last_grant: Some(grant),
                    declined: None,
                },
            ))
        })
    }

    pub fn decline(&mut self, dirs: &Dirs, name: &str, sha256: &str) -> Result<()> {
        self.change(dirs, |plugins| {
            plugins.entry(name.into()).or_default().declined = Some(sha256.into())
        })
    }

    pub fn forget(&mut self, dirs: &Dirs, name: &str) -> Result<()> {
        self.change(dirs, |plugins| drop(plugins.remove(name)))
    }

    fn change(
        &mut self,
        dirs: &Dirs,
        change: impl FnOnce(&mut BTreeMap<String, Decisions>),
    ) -> Result<()> {
        fs_err::create_dir_all(&dirs.config)?;
        *self =
            dirs.locks()
                .rewrite_json(&path(dirs), Kind::Document, VERSION, |all: &mut Self| {
                    change(&mut all.plugins)
                })?;
        Ok(())
    }
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.config.join("grants.json")
}
