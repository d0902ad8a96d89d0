//! Workspaces: one directory for each piece of work, described by its `task.yaml`.

mod agent;
mod catalog;
mod create;
mod fields;
mod isolation;
mod metadata;
mod remove;
mod seed;
mod settings;
mod slug;
pub mod spare;
mod worktrees;

use std::path::{Path, PathBuf};

pub use agent::AgentCommand;
use anyhow::{Result, ensure};
pub use catalog::{Catalog, Scope};
pub use create::{Draft, NewWorkspace};
pub use metadata::{Kind, Metadata, Status};
pub use remove::OwnFiles;
pub use settings::{config_for, users_checkout};
pub use slug::slug;
pub use worktrees::{Planned, WorktreeRequest, recorded_worktrees};

use crate::config::Dirs;
use crate::event::WorkspaceRef;
use crate::logging::OrLog;
use crate::plugin::Facts;

pub const METADATA_FILE: &str = "task.yaml";
pub const NOTES_FILE: &str = "notes.md";
pub const INSTRUCTIONS_FILE: &str = "CLAUDE.md";
pub const LOG_FILE: &str = "logs/sessions.log";
pub const STATE_DIR: &str = ".ctask";

#[derive(Clone)]
pub struct Workspace {
    pub path: PathBuf,
    /// The workspace's path below its root, such as `general/2027-01-02_fix-auth-bug`.
    pub label: String,
    pub metadata: Metadata,
}

impl Workspace {
    /// Returns the workspace that a directory is in, if any.
    pub fn containing(dir: &Path) -> Result<Option<Self>> {
        for path in dir.ancestors() {
            let name = path.file_name().unwrap_or_default().to_string_lossy();
            match Metadata::read(path) {
                Ok(Some(metadata)) => {
                    return Ok(Some(Self {
                        path: path.into(),
                        label: format!("{}/{name}", metadata.category),
                        metadata,
                    }));
                }
                Err(error) if catalog::has_dated_name(&name) => return Err(error),
                Ok(None) | Err(_) => {}
            }
        }
        Ok(None)
    }

    pub fn basename(&self) -> &str {
        self.label.rsplit('/').next().unwrap_or(&self.label)
    }

    pub fn is_archived(&self) -> bool {
        self.metadata.status == Status::Archived
    }

    /// Fails if `launch_dir`, which an agent can edit, leads outside the workspace.
    pub fn check_launch_dir(&self) -> Result<()> {
        let launch_dir = Path::new(&self.metadata.launch_dir);
        let is_plain = launch_dir.components().all(|part| {
            matches!(
                part,
                std::path::Component::Normal(_) | std::path::Component::CurDir
            )
        });
        let escapes = || -> Result<bool> {
            let real = dunce::canonicalize(self.path.join(launch_dir))?;
            Ok(!real.starts_with(dunce::canonicalize(&self.path)?))
        };
        ensure!(
            is_plain && !escapes().or_log().unwrap_or(false),
            "launch_dir \"{}\" in {} leads outside the workspace; correct it",
            launch_dir.display(),
            self.path.join(METADATA_FILE).display()
        );
        Ok(())
    }

    pub fn event_ref(&self) -> WorkspaceRef {
        WorkspaceRef {
            workspace: self.label.clone(),
            path: self.path.to_string_lossy().into(),
        }
    }

    /// Returns the key of its history, memory and plugins' state. The key survives a move, and a new
    /// workspace that takes a deleted one's name gets a different key.
    pub fn key(&self) -> String {
        let Metadata { id, created_at, .. } = &self.metadata;
        crate::storage::sha256(format!("{id}\n{created_at}\n{}", self.basename()))[..24].into()
    }

    pub fn facts(&self) -> Facts {
        let Metadata {
            title,
            slug,
            category,
            kind,
            launch_dir,
            ..
        } = self.metadata.clone();
        Facts {
            title,
            slug,
            category,
            kind: kind.name().into(),
            path: self.path.clone(),
            launch_dir,
            owner: self.key(),
            ..Facts::default()
        }
    }

    /// Sets `updated_at` to now, and the status if one is given.
    pub fn update(&mut self, dirs: &Dirs, status: Option<Status>) -> Result<()> {
        spare::restore(dirs, &self.path)?;
        self.metadata = metadata::update(&self.path, &dirs.locks(), |metadata| {
            metadata.status = status.unwrap_or(metadata.status)
        })?;
        spare::save(dirs, &self.path).or_log();
        Ok(())
    }
}
