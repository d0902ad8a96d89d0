//! The lasting record of each session, in the user's data directory.

use std::path::PathBuf;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::essence::Essence;
use super::progress::Account;
use super::snapshot::Changes;
use super::{Mode, Site};
use crate::config::Dirs;
use crate::process;
use crate::storage::{self, Kind};

const VERSION: u32 = 1;
/// The workspace's summary has the whole lists.
const LISTED_FILES: usize = 500;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Record {
    pub id: String,
    pub workspace: String,
    pub path: PathBuf,
    pub hostname: String,
    pub agent: String,
    pub mode: Mode,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub end_reason: Option<EndReason>,
    pub exit_code: Option<i32>,
    pub files_added: Vec<String>,
    pub files_modified: Vec<String>,
    pub files_deleted: Vec<String>,
    /// How many files changed, including any that the lists leave out.
    pub files_changed: usize,
    pub commits: Vec<String>,
    /// From finalize plugins.
    pub notes: Vec<String>,
    #[serde(flatten)]
    pub account: Account,
    pub essence: Essence,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Exited,
    /// ctask was told to end it, or its terminal closed.
    Terminated,
    /// ctask itself died, and a later command finalized the session.
    Crashed,
}

impl Record {
    pub fn start(site: &Site, agent: String, mode: Mode) -> Self {
        let started_at = Utc::now();
        // Sorts by time, and its last six characters are enough to name it.
        let random = uuid::Uuid::new_v4().simple().to_string();
        let id =
            format!("{}-{:03x}{:.3}", started_at.format("%Y%m%d-%H%M%S"), started_at.timestamp_subsec_millis(), random);
        let (workspace, path) = (site.name.clone(), site.dir().into());
        Self { id, workspace, path, hostname: process::hostname(), agent, mode, started_at, ..Self::default() }
    }

    pub fn set_changes(&mut self, changes: &Changes) {
        let first = |paths: &[String]| paths.iter().take(LISTED_FILES).cloned().collect();
        (self.files_added, self.files_modified) = (first(&changes.added), first(&changes.modified));
        self.files_deleted = first(&changes.deleted);
        self.files_changed = changes.added.len() + changes.modified.len() + changes.deleted.len();
    }

    pub fn seconds(&self) -> i64 {
        (self.ended_at.unwrap_or_else(Utc::now) - self.started_at).num_seconds().max(0)
    }

    /// How it ended, in a few words.
    pub fn outcome(&self) -> String {
        match (self.end_reason, self.exit_code) {
            (None, _) => "running".into(),
            (Some(EndReason::Crashed), _) => "crashed".into(),
            (Some(EndReason::Terminated), _) => "terminated".into(),
            (Some(EndReason::Exited), Some(code)) => format!("exit {code}"),
            (Some(EndReason::Exited), None) => "ended".into(),
        }
    }
}

/// The records of one site's sessions.
pub struct History {
    dir: PathBuf,
}

impl History {
    pub fn of(dirs: &Dirs, key: &str) -> Self {
        Self { dir: dirs.data.join("sessions").join(key) }
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        storage::create_private_dir(&self.dir)?;
        storage::write_json(&self.path(&record.id), Kind::Record, VERSION, record)
    }

    pub fn read(&self, id: &str) -> Result<Option<Record>> {
        storage::read_json(&self.path(id), VERSION)
    }

    fn path(&self, id: &str) -> PathBuf {
        self.dir.join(format!("{id}.json"))
    }
}
