//! Remembers how a workspace's agent was started. That counts as unfinished until the session ends
//! as the user meant it to, so what is unfinished after a reboot is what was interrupted.

use std::path::{Path, PathBuf};

use anyhow::Result;
use fs_err as fs;

use crate::config::Dirs;
use crate::logging::OrLog;
use crate::session::spec::Spec;
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

/// The start of the session that has this history key.
pub struct Unfinished {
    file: PathBuf,
    /// The file moves here when the session ends.
    finished: PathBuf,
}

impl Unfinished {
    pub fn of(dirs: &Dirs, history: &str) -> Self {
        let name = format!("{history}.json");
        Self {
            file: dirs.data.join("unfinished").join(&name),
            finished: dirs.data.join("last-starts").join(name),
        }
    }

    pub fn note(&self, spec: &Spec) -> Result<()> {
        write(&self.file, spec)
    }

    /// Notes the start of a session that is not to be reopened after a reboot.
    pub fn note_as_finished(&self, spec: &Spec) -> Result<()> {
        write(&self.finished, spec)
    }

    /// Returns the history key of each site that has one.
    pub fn all(dirs: &Dirs) -> Vec<String> {
        let files = storage::entries_of(&dirs.data.join("unfinished"));
        files
            .iter()
            .filter_map(|file| Some(file.file_stem()?.to_str()?.into()))
            .collect()
    }

    pub fn exists(&self) -> bool {
        self.file.exists()
    }

    pub fn spec(&self) -> Option<Spec> {
        storage::read_json(&self.file, VERSION).or_log()?
    }

    /// Returns how the last session that has finished was started.
    pub fn last_spec(&self) -> Option<Spec> {
        storage::read_json(&self.finished, VERSION).or_log()?
    }

    pub fn finish(&self) -> Result<()> {
        if self.exists() {
            storage::create_private_dir(&self.finished.with_file_name(""))?;
            fs::rename(&self.file, &self.finished)?;
        }
        Ok(())
    }

    pub fn forget(&self) -> Result<()> {
        storage::remove_file(&self.file)?;
        storage::remove_file(&self.finished)
    }
}

fn write(file: &Path, spec: &Spec) -> Result<()> {
    let mut spec = spec.clone();
    if let Some(agent) = &mut spec.agent {
        agent.prompt = None;
    }
    storage::create_private_dir(&file.with_file_name(""))?;
    storage::write_json(file, Kind::Private, VERSION, &spec)
}
