//! Holds the sessions that have ended and are not in the index yet. Ending a session only moves a
//! file here, so it takes no longer for a large index, and never waits for an import.

use std::io::{BufRead, BufReader};
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Feed, Index, Passage, Source, SourceId};
use crate::config::Dirs;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Lock};
use crate::usage::Request;
use crate::{event, process};

const VERSION: u32 = 1;
/// Up to these amounts, the next search takes them in without a delay that anyone would notice.
const FEW_BYTES: u64 = 32 << 10;
const FEW_FILES: usize = 100;

/// A session, apart from the passages that it gathered as it ran.
#[derive(Deserialize, Serialize)]
pub struct Delivery {
    pub source: Source,
    pub conversations: Vec<String>,
    /// From its start to its end, in milliseconds of Unix time.
    pub times: RangeInclusive<i64>,
    pub requests: Vec<Request>,
    pub passages: Vec<Passage>,
}

impl Delivery {
    /// Puts it in the inbox, with the file of passages at `said`, if there is one.
    pub fn post(&self, dirs: &Dirs, said: Option<&Path>) -> Result<()> {
        storage::create_private_dir(&dir(dirs))?;
        let path = dir(dirs).join(format!("{}.json", self.source.name));
        let bytes = said
            .and_then(|said| said.metadata().or_log())
            .map(|file| file.len());
        if let Some(said) = said.filter(|_| bytes.is_some()) {
            fs_err::rename(said, path.with_extension("said"))?;
        }
        storage::write_json(&path, Kind::Private, VERSION, self)?;
        let is_much = bytes > Some(FEW_BYTES) || storage::entries_of(&dir(dirs)).len() > FEW_FILES;
        // A job's sessions go to the index of the machine that sent it.
        if is_much && crate::config::job_dir().is_none() {
            process::start_errand("__index", &dirs.data).or_log();
        }
        Ok(())
    }

    pub fn add_to(&self, feed: &mut Feed) -> Result<SourceId> {
        let source = feed.source(&self.source)?;
        for conversation in &self.conversations {
            feed.span(source, conversation, self.times.clone())?;
        }
        for request in &self.requests {
            feed.request(source, request)?;
        }
        for passage in &self.passages {
            feed.passage(source, passage)?;
        }
        Ok(source)
    }
}

pub(super) fn take_in(index: &Index) -> Result<()> {
    let dir = dir(&index.config.dirs);
    let waiting = || {
        let mut paths = storage::entries_of(&dir);
        paths.retain(|path| path.extension().is_some_and(|kind| kind == "json"));
        paths
    };
    if waiting().is_empty() {
        return Ok(());
    }
    let _turn = Lock::acquire(&dir.with_extension("lock"), &dir)?;
    let paths = waiting();
    index.feed(|feed| {
        feed.is_first_hand = true;
        paths.iter().try_for_each(|path| take_one(feed, path))
    })?;
    for path in paths {
        storage::remove_file(&path.with_extension("said"))?;
        storage::remove_file(&path)?;
    }
    Ok(())
}

fn take_one(feed: &mut Feed, path: &Path) -> Result<()> {
    // The file is not synced, since the session's record and the agent's log have it all.
    if path.metadata()?.len() == 0 {
        event::warn("a session is missing from the index; to add it, run: ctask session import");
        return Ok(());
    }
    let Some(delivery) = storage::read_json::<Delivery>(path, VERSION)? else {
        return Ok(());
    };
    let source = delivery.add_to(feed)?;
    passages_beside(path).try_for_each(|passage| feed.passage(source, &passage).map(drop))
}

/// Returns a session that is in the inbox, with all its passages.
pub fn read(dirs: &Dirs, session: &str) -> Result<Option<Delivery>> {
    let path = dir(dirs).join(format!("{session}.json"));
    let mut delivery = storage::read_json::<Delivery>(&path, VERSION)?;
    delivery
        .iter_mut()
        .for_each(|delivery| delivery.passages.extend(passages_beside(&path)));
    Ok(delivery)
}

fn passages_beside(path: &Path) -> impl Iterator<Item = Passage> + use<> {
    let file = storage::open_regular(&path.with_extension("said")).or_log();
    let lines = file
        .into_iter()
        .flat_map(|(file, _)| BufReader::new(file).split(b'\n'));
    // A crash or a full disk may have left half a line.
    lines
        .map_while(OrLog::or_log)
        .filter_map(|line| serde_json::from_slice(&line).or_log())
}

fn dir(dirs: &Dirs) -> PathBuf {
    dirs.data.join("index-inbox")
}
