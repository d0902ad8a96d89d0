//! Records each try on another machine, so that none is forgotten whenever ctask is killed.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::messages::Status;
use crate::config::Dirs;
use crate::git::Hash;
use crate::job::Job;
use crate::logging::OrLog;
use crate::remote::Target;
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

#[derive(Clone, Deserialize, Serialize)]
pub struct Posting {
    /// This is also the name of its directory there, and of its Kubernetes Job.
    pub name: String,
    pub target: Target,
    /// The task's id and title.
    pub task: String,
    /// What to name a branch after.
    pub(super) label: String,
    pub repository: PathBuf,
    /// The directory of the run that sent it.
    pub state_dir: PathBuf,
    /// The key under which its sessions are recorded, and the name of their place.
    pub(super) history: (String, String),
    pub(super) start: Hash,
    pub(super) phase: Phase,
    /// The last that was heard of it, and how many bytes of its events.
    pub status: Status,
    pub(super) events_read: u64,
}

#[derive(Clone, Copy, Deserialize, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Phase {
    /// The far side has had no order.
    Planned,
    /// It may have had one.
    Sent,
    /// It has said that it has begun.
    Begun,
    /// Nothing of it is needed any more.
    Spent,
}

impl Posting {
    pub fn all(dirs: &Dirs) -> Vec<Self> {
        let paths = storage::entries_of(&dir(dirs)).into_iter();
        paths
            .filter_map(|path| storage::read_json(&path, VERSION).or_log()?)
            .collect()
    }

    /// Returns the try that a job is waiting for, if there is one.
    pub fn of(dirs: &Dirs, job: &Job) -> Result<Option<Self>> {
        job.posting.as_ref().map_or(Ok(None), |name| {
            storage::read_json(&path(dirs, name), VERSION)
        })
    }

    /// Returns the tries of a run's directory that no job is waiting for.
    pub fn abandoned(dirs: &Dirs, state_dir: &Path) -> Result<Vec<Self>> {
        let mut postings = Self::all(dirs);
        postings.retain(|posting| posting.state_dir == state_dir);
        if !postings.is_empty() {
            let jobs = Job::unfinished(state_dir)?;
            postings.retain(|posting| {
                !jobs
                    .iter()
                    .any(|job| job.posting.as_ref() == Some(&posting.name))
            });
        }
        Ok(postings)
    }

    pub(super) fn new_name() -> String {
        format!("ctask-{:.16}", uuid::Uuid::new_v4().simple().to_string())
    }

    pub(super) fn reach(&mut self, dirs: &Dirs, phase: Phase) -> Result<()> {
        self.phase = phase;
        self.save(dirs)
    }

    pub(super) fn save(&self, dirs: &Dirs) -> Result<()> {
        storage::create_private_dir(&dir(dirs))?;
        storage::write_json(&path(dirs, &self.name), Kind::Record, VERSION, self)
    }

    pub(super) fn forget(&self, dirs: &Dirs) -> Result<()> {
        storage::remove_file(&path(dirs, &self.name))
    }
}

fn dir(dirs: &Dirs) -> PathBuf {
    dirs.data.join("postings")
}

fn path(dirs: &Dirs, name: &str) -> PathBuf {
    dir(dirs).join(format!("{name}.json"))
}
