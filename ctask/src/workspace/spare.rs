//! Keeps a spare copy of `task.yaml` for a workspace that is itself a repository. There, `git
//! clean` and `git stash -u` remove an uncommitted `task.yaml`, and the workspace would vanish.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::METADATA_FILE;
use crate::config::Dirs;
use crate::storage::{self, Kind};

pub fn save(dirs: &Dirs, workspace: &Path) -> Result<()> {
    let file = workspace.join(METADATA_FILE);
    if !workspace.join(".git").exists() || !file.exists() {
        return Ok(());
    }
    let spare = dir(dirs, workspace);
    storage::create_private_dir(&spare)?;
    storage::link_or_copy(&file, &spare.join(METADATA_FILE))
}

/// Puts `task.yaml` back if it is gone, and returns whether it did.
pub fn restore(dirs: &Dirs, workspace: &Path) -> Result<bool> {
    let Some(spare) = stand_in(dirs, workspace) else {
        return Ok(false);
    };
    storage::replace(
        &workspace.join(METADATA_FILE),
        Kind::Record,
        fs_err::read(spare.join(METADATA_FILE))?,
    )?;
    Ok(true)
}

/// Returns the directory that has the spare copy, if the workspace needs it.
pub(super) fn stand_in(dirs: &Dirs, workspace: &Path) -> Option<PathBuf> {
    let is_missing = !workspace.join(METADATA_FILE).exists() && workspace.join(".git").exists();
    is_missing
        .then(|| dir(dirs, workspace))
        .filter(|spare| spare.join(METADATA_FILE).exists())
}

pub(super) fn forget(dirs: &Dirs, workspace: &Path) -> Result<()> {
    storage::remove_tree(&dir(dirs, workspace))
}

fn dir(dirs: &Dirs, workspace: &Path) -> PathBuf {
    dirs.data.join("spare").join(storage::path_key(workspace))
}
