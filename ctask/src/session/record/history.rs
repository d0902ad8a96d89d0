//! Stores the records of past sessions in the user's data directory.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::logging::OrLog;
use crate::session::record::Record;

use crate::config::Dirs;
use crate::event;
use crate::storage::{self, Kind, entries_of};

const VERSION: u32 = 1;
/// The file that holds the id of the last session with a conversation, so that a new session need
/// not read all the records since.
const LATEST_CONVERSATION: &str = "latest-conversation";

/// The sessions of one site.
pub struct History {
    dir: PathBuf,
}

impl History {
    pub fn of(dirs: &Dirs, key: &str) -> Self {
        Self {
            dir: root(dirs).join(key),
        }
    }

    pub fn save(&self, record: &Record) -> Result<()> {
        storage::create_private_dir(&self.dir)?;
        storage::write_json(&self.path(&record.id), Kind::Record, VERSION, record)?;
        if record.essence.had_conversation() {
            storage::replace(
                &self.dir.join(LATEST_CONVERSATION),
                Kind::Record,
                &record.id,
            )?;
        }
        Ok(())
    }

    /// Replaces a record that was saved before.
    pub fn revise(&self, record: &Record) -> Result<()> {
        storage::write_json(&self.path(&record.id), Kind::Record, VERSION, record)
    }

    /// Removes a record, and what later sessions in its conversations have copied from it.
    pub fn forget(&self, record: &Record) -> Result<()> {
        let conversations =
            Vec::from_iter(record.account.conversations.iter().map(|it| it.id.as_str()));
        self.forget_earlier(&conversations, &record.id)?;
        storage::remove_file(&self.path(&record.id))
    }

    /// Empties what the sessions after the one with the id `after` keep of these conversations' past.
    pub fn forget_earlier(&self, conversations: &[&str], after: &str) -> Result<()> {
        let shares = |later: &Record| {
            let mut theirs = later.account.conversations.iter();
            later.id.as_str() > after && theirs.any(|it| conversations.contains(&it.id.as_str()))
        };
        for mut later in self.records().filter(shares) {
            // If ctask had no record of the conversation, its past counted as this session's own.
            if later.essence.earlier.replace(Box::default()).is_none() {
                later.essence.asked.clear();
            }
            self.revise(&later)?;
        }
        Ok(())
    }

    pub fn read(&self, id: &str) -> Result<Option<Record>> {
        read_file(&self.path(id))
    }

    /// Returns the last session to end in which somebody talked to the agent.
    pub fn latest_conversation(&self) -> Result<Option<Record>> {
        let id = storage::read_text(&self.dir.join(LATEST_CONVERSATION), 1 << 20)?;
        Ok(id.map(|id| self.read(&id)).transpose()?.flatten())
    }

    /// Returns the records, newest first. A damaged record is skipped with a warning.
    pub fn records(&self) -> impl Iterator<Item = Record> + use<> {
        read_newest_first(self.files())
    }

    pub fn files(&self) -> Vec<PathBuf> {
        entries_of(&self.dir)
    }

    fn path(&self, id: &str) -> PathBuf {
        self.dir.join(format!("{id}.json"))
    }
}

fn root(dirs: &Dirs) -> PathBuf {
    dirs.data.join("sessions")
}

pub fn every_file(dirs: &Dirs) -> Vec<PathBuf> {
    entries_of(&root(dirs))
        .iter()
        .flat_map(|site| entries_of(site))
        .collect()
}

pub fn id_of(file: &Path) -> Option<&str> {
    file.file_name()?.to_str()?.strip_suffix(".json")
}

/// Returns the key of the history that a record's file is in.
pub fn key_of(file: &Path) -> Option<&str> {
    file.parent()?.file_name()?.to_str()
}

pub fn read_newest_first(mut files: Vec<PathBuf>) -> impl Iterator<Item = Record> {
    files.retain(|file| id_of(file).is_some());
    files.sort_unstable_by(|a, b| id_of(b).cmp(&id_of(a)));
    files.into_iter().filter_map(|file| {
        read_file(&file)
            .inspect_err(|error| event::warn(error))
            .or_log()?
    })
}

pub fn read_file(file: &Path) -> Result<Option<Record>> {
    storage::read_json(file, VERSION)
}
