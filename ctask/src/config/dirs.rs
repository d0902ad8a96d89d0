//! Finds the directories where ctask keeps its own files.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::storage::Locks;

/// This names the directory of a job that another machine has sent, for each of its processes.
pub const JOB_VARIABLE: &str = "CTASK_JOB_DIR";

#[derive(Clone, Deserialize, Serialize)]
pub struct Dirs {
    /// The directory for settings, seeds, plugins and grants.
    pub config: PathBuf,
    /// The directory for locks and records, out of reach of agents' edits and `git clean`.
    pub data: PathBuf,
    /// The directory for files that are safe to delete.
    pub cache: PathBuf,
}

impl Dirs {
    pub fn find() -> Result<Self> {
        let dot_config = || {
            if cfg!(windows) {
                dirs::config_dir()
            } else {
                Some(dirs::home_dir()?.join(".config"))
            }
        };
        Ok(Self {
            config: base("XDG_CONFIG_HOME", dot_config)?,
            data: data_dir()?,
            // On Windows the cache needs a subdirectory. Otherwise it would be the data directory,
            // which is not safe to delete.
            cache: base("XDG_CACHE_HOME", dirs::cache_dir).map(|dir| {
                if cfg!(windows) {
                    dir.join("cache")
                } else {
                    dir
                }
            })?,
        })
    }

    pub fn config_file(&self) -> PathBuf {
        self.config.join("config.toml")
    }

    /// Returns the directory for what isolation keeps.
    pub fn isolation() -> Option<PathBuf> {
        Some(data_dir().or_log()?.join("isolation"))
    }

    pub fn locks(&self) -> Locks {
        Locks::new(self.data.join("locks"))
    }

    /// Returns the directory for the private files of running processes. It is not under
    /// `XDG_RUNTIME_DIR`, which is erased at logout while a detached session goes on.
    pub fn runtime(&self) -> PathBuf {
        self.data.join("run")
    }
}

/// Returns the directory of the job that this process is part of, if another machine has sent that.
pub fn job_dir() -> Option<PathBuf> {
    std::env::var_os(JOB_VARIABLE).map(PathBuf::from)
}

/// A job from another machine keeps its records apart, so that they go with it.
fn data_dir() -> Result<PathBuf> {
    job_dir().map_or_else(
        || base("XDG_DATA_HOME", dirs::data_local_dir),
        |dir| Ok(dir.join("data")),
    )
}

fn base(variable: &str, default: impl Fn() -> Option<PathBuf>) -> Result<PathBuf> {
    let chosen = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    Ok(chosen
        .or_else(default)
        .context("cannot find your home directory; set HOME")?
        .join("ctask"))
}

/// Expands a leading `~`, which no shell has done for a path in a file.
pub fn expand_home(path: &Path) -> PathBuf {
    match (path.strip_prefix("~"), dirs::home_dir()) {
        (Ok(below), Some(home)) => home.join(below),
        _ => path.into(),
    }
}
