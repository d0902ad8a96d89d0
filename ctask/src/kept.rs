//! The kept area, in the data directory. Work that cannot be committed is moved here instead of
//! being deleted, and the user's edits are copied here before a run. Only `ctask clean` removes
//! anything from it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::event::{self, Event};
use crate::git::RepoPath;
use crate::logging::OrLog;
use crate::storage::{self, Kind};
use crate::text;

const VERSION: u32 = 1;
/// Holds the staged versions of files, where those differ from the files themselves.
pub const STAGED_DIR: &str = ".ctask-staged";

/// One directory of the kept area. Its files have the paths that they had where they came from.
pub struct Kept {
    pub name: String,
    pub dir: PathBuf,
}

/// What is known of a kept directory. It is stored beside the directory.
#[derive(Default, Deserialize, Serialize)]
pub struct About {
    pub content: Content,
    /// Says what it holds, such as "the uncommitted files of ctask/t3-add-search".
    pub description: String,
    /// Where the files came from.
    pub origin: PathBuf,
    pub kept_at: DateTime<Utc>,
    /// For saved edits, the state that each file was in.
    #[serde(default)]
    pub fingerprints: BTreeMap<RepoPath, String>,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Content {
    /// Files that exist nowhere else.
    #[default]
    Files,
    /// Copies of the user's uncommitted edits.
    Edits,
}

impl About {
    pub fn new(content: Content, description: String, origin: &Path) -> Self {
        Self {
            content,
            description,
            origin: origin.into(),
            kept_at: Utc::now(),
            fingerprints: BTreeMap::new(),
        }
    }
}

impl Kept {
    /// The same label and key give the same directory, so a repeat after a crash adds to it.
    pub fn named(dirs: &Dirs, label: &str, key: impl AsRef<[u8]>) -> Self {
        let is_plain = |c: char| c.is_alphanumeric() || c == '_';
        let label: String = label
            .chars()
            .take(40)
            .map(|c| if is_plain(c) { c } else { '-' })
            .collect();
        let name = format!("{}-{:.8}", label.trim_matches('-'), storage::sha256(key));
        Self {
            dir: area(dirs).join(&name),
            name,
        }
    }

    pub fn all(dirs: &Dirs) -> Vec<Self> {
        let open = |dir: PathBuf| {
            Some(Self {
                name: dir.file_name()?.to_string_lossy().into(),
                dir,
            })
        };
        let entries = storage::entries_of(&area(dirs)).into_iter();
        entries
            .filter(|path| path.is_dir())
            .filter_map(open)
            .collect()
    }

    fn about_path(&self) -> PathBuf {
        self.dir.with_file_name(format!("{}.json", self.name))
    }

    pub fn about(&self) -> Option<About> {
        storage::read_json(&self.about_path(), VERSION).or_log()?
    }

    /// Creates the directory if need be, and records what it is.
    pub fn describe(&self, about: &About) -> Result<()> {
        storage::create_private_dir(&self.dir)?;
        storage::write_json(&self.about_path(), Kind::Record, VERSION, about)?;
        event::emit(Event::WorkKept {
            name: self.name.clone(),
            path: self.dir.to_string_lossy().into(),
            reason: about.description.clone(),
        });
        Ok(())
    }

    /// Moves `source` here as `relative`. What is here already is never replaced.
    pub fn take(&self, source: &Path, relative: &Path) -> Result<()> {
        let mut target = self.dir.join(relative);
        let is_blocked = |target: &Path| {
            let mut parents = target
                .ancestors()
                .skip(1)
                .take_while(|dir| *dir != self.dir);
            target.symlink_metadata().is_ok()
                || parents.any(|dir| dir.is_symlink() || dir.is_file())
        };
        for number in 2.. {
            if !is_blocked(&target) {
                break;
            }
            target = self
                .dir
                .join(format!(".ctask-version-{number}"))
                .join(relative);
        }
        storage::move_tree(source, &target)
    }

    pub fn shown_path(&self) -> String {
        text::short_path(&self.dir)
    }

    pub fn remove(&self) -> Result<()> {
        // Without its description, what a crash leaves is not mistaken for a whole copy.
        storage::remove_file(&self.about_path())?;
        storage::remove_tree(&self.dir)
    }
}

pub fn area(dirs: &Dirs) -> PathBuf {
    dirs.data.join("kept")
}

/// Notes that a repository has a branch that ctask kept, so that `ctask clean` looks there.
pub fn remember_repository(dirs: &Dirs, root: &Path) -> Result<()> {
    let dir = dirs.data.join("repositories");
    storage::create_private_dir(&dir)?;
    storage::write_json(
        &dir.join(storage::path_key(root)),
        Kind::Transient,
        VERSION,
        &Repository { root: root.into() },
    )
}

pub fn remembered_repositories(dirs: &Dirs) -> Vec<PathBuf> {
    let files = storage::entries_of(&dirs.data.join("repositories"));
    let records = files
        .iter()
        .filter_map(|file| storage::read_json::<Repository>(file, VERSION).or_log()?);
    records.map(|repository| repository.root).collect()
}

#[derive(Deserialize, Serialize)]
struct Repository {
    root: PathBuf,
}
