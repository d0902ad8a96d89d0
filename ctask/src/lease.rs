//! Reads and writes the lease file, by which other machines and tools see that a workspace is in
//! use.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::process::{self, Identity};
use crate::storage::{self, Kind};

pub const HEARTBEAT: Duration = Duration::from_secs(30);
const FRESH_FOR: TimeDelta = TimeDelta::seconds(60);
const VERSION: u32 = 1;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Lease {
    pub session_id: String,
    pub pid: u32,
    pub hostname: String,
    pub username: String,
    pub agent: String,
    pub mode: String,
    pub started_at: DateTime<Utc>,
    pub last_heartbeat_at: DateTime<Utc>,
}

impl Lease {
    pub fn path(workspace: &Path) -> PathBuf {
        workspace.join(".ctask").join("session.json")
    }

    /// Reads the workspace's lease, if it has one. An unreadable lease is returned as an empty one,
    /// which counts as stale.
    pub fn read(workspace: &Path) -> Option<Self> {
        // Any version of the file is accepted, because every version has a heartbeat and a newer
        // ctask's session must be respected.
        storage::read_json(&Self::path(workspace), u32::MAX)
            .unwrap_or_else(|_| Some(Self::default()))
    }

    pub fn write(&self, workspace: &Path) -> Result<()> {
        storage::write_json(&Self::path(workspace), Kind::Transient, VERSION, self)
    }

    pub fn is_local(&self) -> bool {
        self.hostname == process::hostname()
    }

    /// Tells whether the lease's holder still seems to be running: its heartbeat is recent and, if
    /// it is on this machine, its process exists.
    pub fn is_fresh(&self) -> bool {
        (Utc::now() - self.last_heartbeat_at).abs() < FRESH_FOR
            && (!self.is_local() || Identity::of(self.pid).is_some())
    }
}
