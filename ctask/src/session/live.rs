//! The runtime directory of a session that has begun and not been finalized. It, not the lease in the workspace, is the
//! authority on this machine: an agent cannot edit or clean it away.

use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::{ID_VARIABLE, Record, Site};
use crate::config::Dirs;
use crate::lease::Lease;
use crate::plugin::Selection;
use crate::process::{self, Identity};
use crate::storage::{self, Kind, Lock};

const VERSION: u32 = 1;

#[derive(Clone, Deserialize, Serialize)]
pub struct Live {
    #[serde(skip)]
    pub dir: PathBuf,
    pub record: Record,
    pub site: Site,
    pub plugins: Selection,
    /// The ctask that runs the lifecycle.
    pub owner: Option<Identity>,
    /// The commit that was checked out at the start.
    pub head: Option<String>,
}

impl Live {
    /// Registers a session that this process owns for as long as it holds the lock.
    pub fn begin(dirs: &Dirs, site: &Site, record: Record, plugins: Selection) -> Result<(Self, Lock)> {
        let dir = site_dir(dirs, site.dir()).join(&record.id);
        storage::create_private_dir(&dir)?;
        let lock = Lock::acquire(&dir.join("owner.lock"), &dir)?;
        let live = Self {
            dir,
            record,
            site: site.clone(),
            plugins,
            owner: Identity::of(std::process::id()),
            head: site.head(),
        };
        storage::write_json(&live.dir.join("session.json"), Kind::Private, VERSION, &live)?;
        Ok((live, lock))
    }

    pub fn open(dir: &Path) -> Option<Self> {
        let live = storage::read_json(&dir.join("session.json"), VERSION).ok()??;
        Some(Self { dir: dir.into(), ..live })
    }

    /// The sessions in a directory, oldest first.
    pub fn at(dirs: &Dirs, site: &Path) -> Vec<Self> {
        subdirectories(&site_dir(dirs, site)).iter().filter_map(|dir| Self::open(dir)).collect()
    }

    /// Removes what is left of sessions that died while they were being registered or removed.
    pub fn sweep(dirs: &Dirs, site: &Path) -> Result<()> {
        let is_debris = |dir: &&PathBuf| {
            let registration = dir.join("session.json").metadata();
            !registration.is_ok_and(|file| file.len() > 0) && !Lock::is_held(&dir.join("owner.lock"))
        };
        subdirectories(&site_dir(dirs, site)).iter().filter(is_debris).try_for_each(|dir| storage::remove_tree(dir))
    }

    pub fn note_agent(&self, pid: u32) -> Result<()> {
        let identity = Identity::of(pid);
        identity
            .map_or(Ok(()), |agent| storage::write_json(&self.dir.join("agent.json"), Kind::Private, VERSION, &agent))
    }

    pub fn has_owner(&self) -> bool {
        Lock::is_held(&self.dir.join("owner.lock"))
    }

    /// The agent's process, if that is alive.
    pub fn agent(&self) -> Option<Identity> {
        match storage::read_json::<Identity>(&self.dir.join("agent.json"), VERSION) {
            Ok(Some(agent)) => Some(agent).filter(Identity::is_alive),
            // The owner may have died between starting the agent and noting it.
            _ => process::marked_with(ID_VARIABLE, &self.record.id).into_iter().next(),
        }
    }

    pub fn is_active(&self) -> bool {
        self.has_owner() || self.agent().is_some()
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.dir.join("manifest-start.json")
    }

    pub fn lease(&self) -> Lease {
        let process = if self.has_owner() { self.owner.clone() } else { self.agent() };
        Lease {
            session_id: self.record.id.clone(),
            pid: process.or(self.owner.clone()).map_or(0, |process| process.pid),
            hostname: process::hostname(),
            username: process::username(),
            agent: self.record.agent.clone(),
            mode: self.record.mode.name().into(),
            started_at: self.record.started_at,
            last_heartbeat_at: Utc::now(),
        }
    }

    pub fn remove(&self) -> Result<()> {
        storage::remove_file(&self.dir.join("session.json"))?;
        // A late hook can add a file meanwhile. What that leaves is swept later.
        let _ = storage::remove_tree(&self.dir);
        // This fails while the site has other sessions.
        let _ = self.dir.parent().map(std::fs::remove_dir);
        Ok(())
    }
}

fn site_dir(dirs: &Dirs, site: &Path) -> PathBuf {
    dirs.runtime().join("sessions").join(storage::path_key(site))
}

fn subdirectories(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = dir.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
