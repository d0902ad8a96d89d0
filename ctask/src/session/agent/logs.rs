//! Reads an agent's own logs through its adapter, each from where it was left.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};
use serde::{Deserialize, Serialize};

use super::lines::{BATCH_BYTES, for_each_batch, whole_lines};
use crate::index::Entry;
use crate::logging::OrLog;
use crate::plugin::{Adapter, Event, Facts, Log, Plugins, Request};
use crate::secrets;
use crate::session::record::progress::Progress;
use crate::storage::Stamp;

/// Rows are not committed in the order of their times, so those of the last moments are read again.
const OVERLAP_MILLISECONDS: i64 = 2000;

/// How far a log has been read.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Cursor {
    /// The bytes of a file, or the latest time in a database.
    position: u64,
    state: String,
    /// How its files stood then.
    stamps: Vec<Stamp>,
    /// The conversation that the last entries were of, and its directory.
    pub conversation: Option<(String, Option<PathBuf>)>,
}

impl Log {
    /// Returns the logs of one file each that this stands for.
    pub fn files(&self) -> Vec<Self> {
        let is_log = |entry: &walkdir::DirEntry| {
            let is_lines = entry.path().extension().is_some_and(|kind| kind == "jsonl");
            (entry.depth() == 0 || is_lines) && entry.path().is_file()
        };
        let entries = walkdir::WalkDir::new(&self.path).into_iter().flatten();
        let file = |entry: walkdir::DirEntry| Self {
            path: entry.into_path(),
            query: self.query.clone(),
        };
        entries.filter(is_log).map(file).collect()
    }

    pub fn has_changed_since(&self, cursor: &Cursor) -> bool {
        self.stamps() != cursor.stamps
    }

    fn stamps(&self) -> Vec<Stamp> {
        // SQLite may write to a second file first.
        let mut journal = self.path.clone().into_os_string();
        journal.push("-wal");
        let journal = self.query.as_ref().map(|_| PathBuf::from(journal));
        let files = [&self.path].into_iter().chain(&journal);
        files
            .flat_map(|file| file.metadata())
            .map(|file| Stamp::of(&file))
            .collect()
    }
}

pub struct LogReader<'a> {
    pub plugins: &'a Plugins,
    pub adapter: &'a Adapter,
    pub facts: &'a Facts,
    pub request: &'a Request,
}

impl LogReader<'_> {
    /// Returns all the logs that the agent has kept.
    pub fn all_logs(&self) -> Result<Vec<Log>> {
        let event = Event {
            kind: "import".into(),
            ..Event::default()
        };
        let mut progress = Progress::default();
        progress.apply(
            self.plugins
                .step(self.adapter, self.facts, self.request, event)?,
        );
        Ok(progress.logs)
    }

    /// Passes on what is new in a log of one file, a batch at a time.
    pub fn read(
        &self,
        log: &Log,
        cursor: &mut Cursor,
        mut take: impl FnMut(Vec<Entry>) -> Result<()>,
    ) -> Result<()> {
        cursor.stamps = log.stamps();
        let path = self.real_path(&log.path)?;
        if log.query.is_none() && path.metadata()?.len() < cursor.position {
            // The file has been written afresh.
            cursor.position = 0;
            cursor.state.clear();
        }
        let state = &mut cursor.state;
        let step = |lines: String| {
            let event = Event {
                kind: "log".into(),
                data: secrets::masked(lines),
                state: state.clone(),
                path: log.path.to_string_lossy().into(),
            };
            let mut progress = Progress {
                state: state.clone(),
                ..Progress::default()
            };
            let effects =
                progress.apply(
                    self.plugins
                        .step(self.adapter, self.facts, self.request, event)?,
                );
            *state = progress.state;
            take(effects.entries)
        };
        if let Some(query) = &log.query {
            let latest = read_rows(&path, query, cursor.position.cast_signed(), step);
            cursor.position = latest
                .with_context(|| format!("cannot read {}", path.display()))?
                .cast_unsigned();
        } else {
            let lines = whole_lines(&path, cursor.position)?;
            let length = lines.limit();
            for_each_batch(lines, step)?;
            cursor.position += length;
        }
        Ok(())
    }

    /// An isolated agent could make its log a link to somebody else's.
    fn real_path(&self, path: &Path) -> Result<PathBuf> {
        let real = dunce::canonicalize(path)?;
        if let Some(home) = &self.request.isolated_home {
            ensure!(
                real.starts_with(dunce::canonicalize(home)?),
                "{} is a link",
                path.display()
            );
        }
        Ok(real)
    }
}

/// Passes on the lines of the rows from about `since` on, and returns the latest time among them.
fn read_rows(
    path: &Path,
    query: &str,
    since: i64,
    mut take: impl FnMut(String) -> Result<()>,
) -> Result<i64> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NOFOLLOW;
    let database = Connection::open_with_flags(path, flags)?;
    // In a file that an agent has written, a view could go on for ever.
    database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_VIEW, false)?;
    let mut statement = database.prepare(query)?;
    let mut rows = statement.query([since - OVERLAP_MILLISECONDS])?;
    let mut latest = since;
    let mut batch = String::new();
    while let Some(row) = rows.next()? {
        latest = latest.max(row.get(0)?);
        batch += row.get_ref(1)?.as_str().or_log().unwrap_or_default();
        batch.push('\n');
        if batch.len() >= BATCH_BYTES {
            take(std::mem::take(&mut batch))?;
        }
    }
    take(batch)?;
    Ok(latest)
}
