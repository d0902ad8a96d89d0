//! Finds sessions, both the recorded ones and those that are still running.

use anyhow::{Result, bail};

use crate::config::Dirs;
use crate::session::agent::distill::distill;
use crate::session::presence::live::Live;
use crate::session::record::Record;
use crate::session::record::history::{self, History, every_file, id_of, read_newest_first};

/// Returns the latest sessions, including unfinalized ones, from the history `key` or from all
/// histories.
pub fn list(dirs: &Dirs, key: Option<&str>, limit: usize) -> Vec<Record> {
    let files = key.map_or_else(|| every_file(dirs), |key| History::of(dirs, key).files());
    let mut records: Vec<_> = read_newest_first(files).take(limit).collect();
    let present = Live::everywhere(dirs)
        .into_iter()
        .filter(|live| key.is_none_or(|key| key == live.site.history));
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
    present.retain(|live| {
        is_it(&live.record.id)
            && !files
                .iter()
                .any(|file| id_of(file) == Some(&live.record.id))
    });
    match (&files[..], &present[..]) {
        ([file], []) if let Some(record) = history::read_file(file)? => {
            Ok(Found::Past(record.into()))
        }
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

    /// Returns the record with its essence, which is worked out now if the session is running or
    /// has crashed.
    pub fn distilled(self) -> Result<Record> {
        match self {
            Self::Past(record) => Ok(*record),
            Self::Present(live) => distill(&live),
        }
    }
}
