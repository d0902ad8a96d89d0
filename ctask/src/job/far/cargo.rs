//! Packs a job's files for the journey, in either direction.

use std::fs::File;
use std::io::Seek;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::git::Hash;
use crate::job::baseline::Cutoff;
use crate::job::{Baseline, Place};

impl Baseline {
    /// Stages the task's uncommitted work, and returns a commit that has it and is on no branch.
    pub(super) fn snapshot(&self, place: &Place) -> Result<Hash> {
        let changes = self.changes(place, Cutoff::NONE)?;
        let head = changes.head.context("there is no commit")?;
        if changes.uncommitted.is_empty() {
            return head.try_into();
        }
        let git = self.git().writing();
        git.stage(&changes.uncommitted)?;
        let tree = git.run(["write-tree"])?;
        git.run([
            "commit-tree",
            "--no-gpg-sign",
            "-m",
            "Work so far",
            "-p",
            &head,
            &tree,
        ])?
        .try_into()
    }
}

/// Returns an archive of these files and directories, each under the name that comes with it.
pub fn archive(paths: impl IntoIterator<Item = (PathBuf, PathBuf)>) -> Result<File> {
    let mut builder = tar::Builder::new(tempfile::tempfile()?);
    builder.follow_symlinks(false);
    for (name, path) in paths {
        let found = path.symlink_metadata()?;
        if found.is_dir() {
            builder.append_dir_all(name, &path)
        } else {
            builder.append_path_with_name(&path, name)
        }
        .with_context(|| format!("cannot pack {}", path.display()))?;
    }
    let mut file = builder.into_inner()?;
    file.rewind()?;
    Ok(file)
}

/// Nothing is written outside `dir`, whatever names and links the archive has.
pub fn unpack(archive: File, dir: &Path) -> Result<()> {
    tar::Archive::new(archive)
        .unpack(dir)
        .context("cannot unpack the job's files")
}
