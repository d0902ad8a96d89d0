//! Remembers how a workspace's agent was started, until its session ends as the user meant it to.
//! What is left after a reboot is therefore what was interrupted.

use std::path::PathBuf;

use anyhow::Result;

use crate::config::Dirs;
use crate::logging::OrLog;
use crate::session::spec::{AgentSpec, Spec};
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

/// The start of the session that has this history key.
pub struct Unfinished(PathBuf);

impl Unfinished {
    pub fn of(dirs: &Dirs, history: &str) -> Self {
        Self(dirs.data.join("unfinished").join(format!("{history}.json")))
    }

    pub fn note(&self, spec: &Spec) -> Result<()> {
        let agent = spec.agent.clone().map(|agent| AgentSpec {
            prompt: None,
            ..agent
        });
        storage::create_private_dir(&self.0.with_file_name(""))?;
        storage::write_json(
            &self.0,
            Kind::Private,
            VERSION,
            &Spec {
                agent,
                ..spec.clone()
            },
        )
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
        self.0.exists()
    }

    pub fn spec(&self) -> Option<Spec> {
        storage::read_json(&self.0, VERSION).or_log()?
    }

    pub fn forget(&self) -> Result<()> {
        storage::remove_file(&self.0)
    }
}
