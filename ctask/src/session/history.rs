//! The records of past sessions, in the user's data directory, and those of present ones beside them.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::Record;
use super::live::Live;
use crate::config::Dirs;
use crate::storage::{self, Kind, entries_of};
use crate::ui;

const VERSION: u32 = 1;
/// Holds an id, which spares each new session reading through all the quick visits since.
const LATEST_CONVERSATION: &str = "latest-conversation";

/// The sessions of one site.
pub struct History {
    dir: PathBuf,
}

impl History {
    pub fn of(dirs: &Dirs, key: &str) -> Self {
        Self { dir: root(dirs).join(key) }
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        storage::create_private_dir(&self.dir)?;
        storage::write_json(&self.path(&record.id), Kind::Record, VERSION, record)?;
        if record.essence.had_conversation() {
            storage::replace(&self.dir.join(LATEST_CONVERSATION), Kind::Record, &record.id)?;
        }
        Ok(())
    }

    pub fn read(&self, id: &str) -> Result<Option<Record>> {
        storage::read_json(&self.path(id), VERSION)
    }

    /// The last session to end in which somebody talked to the agent.
    pub fn latest_conversation(&self) -> Result<Option<Record>> {
        let id = storage::read_text(&self.dir.join(LATEST_CONVERSATION), 1 << 20)?;
        Ok(id.map(|id| self.read(&id)).transpose()?.flatten())
    }

    /// Newest first. A damaged record is passed over with a warning.
    pub fn records(&self) -> impl Iterator<Item = Record> + use<> {
        read_newest_first(entries_of(&self.dir))
    }

    fn path(&self, id: &str) -> PathBuf {
        self.dir.join(format!("{id}.json"))
    }
}

fn root(dirs: &Dirs) -> PathBuf {
    dirs.data.join("sessions")
}

fn every_file(dirs: &Dirs) -> Vec<PathBuf> {
    entries_of(&root(dirs)).iter().flat_map(|site| entries_of(site)).collect()
}

fn id_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_suffix(".json")
}

fn read_newest_first(mut files: Vec<PathBuf>) -> impl Iterator<Item = Record> {
    files.retain(|file| id_of(file).is_some());
    files.sort_unstable_by(|a, b| id_of(b).cmp(&id_of(a)));
    files.into_iter().filter_map(|file| storage::read_json(&file, VERSION).inspect_err(|error| ui::warn(error)).ok()?)
}

/// The latest sessions, unfinalized ones included, of one history or of all.
pub fn list(dirs: &Dirs, key: Option<&str>, limit: usize) -> Vec<Record> {
    let files = key.map_or_else(|| every_file(dirs), |key| entries_of(&History::of(dirs, key).dir));
    let mut records: Vec<_> = read_newest_first(files).take(limit).collect();
    let present = Live::everywhere(dirs).into_iter().filter(|live| key.is_none_or(|key| key == live.site.history));
    records.extend(present.map(|live| live.record_so_far()));
    records.sort_by(|a, b| b.id.cmp(&a.id));
    records.dedup_by(|a, b| a.id == b.id);
    records.truncate(limit);
    records
}

pub enum Found {
    Past(Box<Record>),
    Present(Box<Live>),
}

/// Finds a session by its id, or by the start or end of it.
pub fn find(dirs: &Dirs, part: &str) -> Result<Found> {
    let is_it = |id: &str| part.len() >= 4 && (id.starts_with(part) || id.ends_with(part));
    let mut files = every_file(dirs);
    files.retain(|file| id_of(file).is_some_and(is_it));
    let mut present = Live::everywhere(dirs);
    present.retain(|live| is_it(&live.record.id) && !files.iter().any(|file| id_of(file) == Some(&live.record.id)));
    match (&files[..], &present[..]) {
        ([file], []) if let Some(record) = storage::read_json(file, VERSION)? => Ok(Found::Past(record)),
        ([], [live]) => Ok(Found::Present(live.clone().into())),
        ([], []) => bail!("no session has the id \"{part}\"; see `ctask session list`"),
        _ => bail!("several sessions match \"{part}\"; give more of the id"),
    }
}

impl Found {
    pub fn record(self) -> Record {
        match self {
            Self::Past(record) => *record,
            Self::Present(live) => live.record_so_far(),
        }
    }

    /// With the essence, which a session that is running or has crashed does not have yet.
    pub fn distilled(self) -> Result<Record> {
        match self {
            Self::Past(record) => Ok(*record),
            Self::Present(live) => super::distill::distill(&live),
        }
    }
}
