//! Saves a job before each of its stages, so that a killed run can be carried on.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::Deserialize;

use super::{Job, upgrade};
use crate::config::Dirs;
use crate::logging::OrLog;
use crate::storage::{self, Kind};
use crate::worktree::Worktree;

const VERSION: u32 = 2;

impl Job {
    /// Returns the jobs that earlier runs left in a run's directory, oldest first.
    pub fn unfinished(state_dir: &Path) -> Result<Vec<Self>> {
        let mut paths = storage::entries_of(&journals_dir(state_dir));
        paths.retain(|path| path.extension().is_some_and(|kind| kind == "json"));
        paths
            .iter()
            .filter_map(|path| read(path).transpose())
            .collect()
    }

    /// Tells whether any run has left a held job in the worktree.
    pub fn is_held_in(dirs: &Dirs, worktree: &Worktree) -> bool {
        let runs = storage::entries_of(&super::runs_dir(dirs));
        let mut jobs = runs
            .iter()
            .filter_map(|dir| Self::unfinished(dir).or_log())
            .flatten();
        jobs.any(|job| {
            job.stage.is_held() && job.worktree().is_some_and(|own| own.path == worktree.path)
        })
    }

    pub fn save(&self, state_dir: &Path) -> Result<()> {
        storage::create_private_dir(&journals_dir(state_dir))?;
        storage::write_json(&self.journal_path(state_dir), Kind::Record, VERSION, self)
    }

    pub(super) fn is_saved(&self, state_dir: &Path) -> bool {
        self.journal_path(state_dir).exists()
    }

    pub fn forget(&self, state_dir: &Path) -> Result<()> {
        storage::remove_file(&self.journal_path(state_dir))
    }

    fn journal_path(&self, state_dir: &Path) -> PathBuf {
        journals_dir(state_dir).join(format!("{}.json", self.key))
    }
}

fn read(path: &Path) -> Result<Option<Job>> {
    #[derive(Deserialize)]
    struct Header {
        version: u32,
    }
    match storage::read_json::<Header>(path, VERSION)? {
        Some(Header { version: 1 }) => {
            Ok(storage::read_json::<upgrade::OldJob>(path, VERSION)?.map(Job::from))
        }
        _ => storage::read_json(path, VERSION),
    }
}

fn journals_dir(state_dir: &Path) -> PathBuf {
    state_dir.join("attempts")
}
