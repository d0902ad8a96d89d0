//! Proves that nothing at all has changed in a new workspace.

use std::collections::BTreeMap;
use std::fs::Permissions;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::lease::Lease;
use crate::logging::OrLog;
use crate::session::record::summary::manifest_path;
use crate::storage::{self, Stamp};
use crate::workspace::STATE_DIR;

/// Files up to this size are hashed as well: a quick rewrite can leave a stamp as it was.
const HASH_LIMIT: u64 = 1 << 20;

/// The state of everything in a directory. Unlike a snapshot, it covers ignored files, directories,
/// permissions and `.git`.
pub struct Fingerprint {
    dir: PathBuf,
    /// The state of each path, or `None` if something could not be read, in which case the
    /// fingerprint never holds.
    entries: Option<BTreeMap<PathBuf, FileState>>,
}

#[derive(PartialEq)]
enum FileState {
    /// A directory's permissions. Its times are left out, because even `git status` changes them.
    Directory(Permissions),
    Other(Stamp, Option<String>),
}

impl Fingerprint {
    pub fn take(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            entries: walk(dir).collect::<Result<_>>().or_log(),
        }
    }

    pub fn still_holds(&self) -> bool {
        let Some(entries) = &self.entries else {
            return false;
        };
        let mut seen = 0;
        // The walk stops at the first difference, so a workspace that has grown large costs no
        // more.
        let all_match = walk(&self.dir)
            .inspect(|_| seen += 1)
            .all(|now| now.is_ok_and(|(path, entry)| entries.get(&path) == Some(&entry)));
        all_match && seen == entries.len()
    }
}

fn walk(dir: &Path) -> impl Iterator<Item = Result<(PathBuf, FileState)>> {
    let of_the_session = [dir.join(STATE_DIR), Lease::path(dir), manifest_path(dir)];
    let describe = |found: Result<walkdir::DirEntry, walkdir::Error>| {
        let found = found?;
        let metadata = fs_err::symlink_metadata(found.path())?;
        let entry = if metadata.is_dir() {
            FileState::Directory(metadata.permissions())
        } else {
            let is_hashed = metadata.is_file() && metadata.len() <= HASH_LIMIT;
            let contents = is_hashed.then(|| fs_err::read(found.path())).transpose()?;
            FileState::Other(Stamp::of(&metadata), contents.map(storage::sha256))
        };
        Ok((found.into_path(), entry))
    };
    let entries = walkdir::WalkDir::new(dir).into_iter();
    entries
        .filter(move |found| {
            !found
                .as_ref()
                .is_ok_and(|found| of_the_session.iter().any(|own| own == found.path()))
        })
        .map(describe)
}
