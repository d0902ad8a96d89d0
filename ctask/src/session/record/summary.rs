//! Reads and writes the session files in a workspace: the start manifest, the last summary and the
//! log.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use chrono::{DateTime, Local, Utc};
use serde::de::{DeserializeOwned, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

use crate::logging::OrLog;
use crate::session::record::EndReason;
use crate::session::record::Record;
use crate::session::snapshot::{Changes, Snapshot};
use crate::session::spec::Mode;
use crate::storage::{self, Kind};
use crate::text;
use crate::workspace::{LOG_FILE, NOTES_FILE, STATE_DIR};

const VERSION: u32 = 1;

const LOGGED_FILES: usize = 200;

pub fn manifest_path(workspace: &Path) -> PathBuf {
    workspace.join(STATE_DIR).join("manifest-start.json")
}

fn summary_path(workspace: &Path) -> PathBuf {
    workspace.join(STATE_DIR).join("last-session-summary.json")
}

pub fn write_manifest(path: &Path, snapshot: &Snapshot) -> Result<()> {
    #[derive(Serialize)]
    struct Manifest<'a> {
        version: u32,
        #[serde(flatten)]
        snapshot: &'a Snapshot,
    }
    let manifest = Manifest {
        version: VERSION,
        snapshot,
    };
    storage::replace_with(path, Kind::Transient, |file| {
        Ok(serde_json::to_writer(file, &manifest)?)
    })
}

pub fn read_manifest(path: &Path) -> Option<Snapshot> {
    #[derive(Deserialize)]
    struct Manifest {
        #[serde(default)]
        version: u32,
    }
    read_streaming::<Manifest>(path)
        .filter(|manifest| manifest.version <= VERSION)
        .and_then(|_| read_streaming(path))
}

/// Parses a JSON file without holding its text in memory, since a manifest's text is several times
/// the size of its snapshot.
fn read_streaming<T: DeserializeOwned>(path: &Path) -> Option<T> {
    let (file, _) = storage::open_regular(path).or_log()?;
    serde_json::from_reader(BufReader::with_capacity(1 << 16, file)).or_log()
}

#[derive(Serialize)]
struct Summary<'a> {
    session_id: &'a str,
    hostname: &'a str,
    agent: &'a str,
    mode: Mode,
    started_at: DateTime<Utc>,
    ended_at: Option<DateTime<Utc>>,
    duration_seconds: i64,
    end_reason: Option<EndReason>,
    exit_code: Option<i32>,
    files_added: &'a [String],
    files_modified: &'a [String],
    files_deleted: &'a [String],
    notes_updated: bool,
    plugin_notes: &'a [String],
    end_manifest_digest: String,
    /// This comes last, so that a reader who does not need it can stop early.
    end_manifest: &'a Snapshot,
}

pub fn write_summary(record: &Record, changes: &Changes, end: &Snapshot) -> Result<()> {
    let mut written = changes.added.iter().chain(&changes.modified);
    let summary = Summary {
        session_id: &record.id,
        hostname: &record.hostname,
        agent: &record.agent,
        mode: record.mode,
        started_at: record.started_at,
        ended_at: record.ended_at,
        duration_seconds: record.seconds(),
        end_reason: record.end_reason,
        exit_code: record.exit_code,
        files_added: &changes.added,
        files_modified: &changes.modified,
        files_deleted: &changes.deleted,
        notes_updated: written.any(|path| path == NOTES_FILE),
        plugin_notes: &record.notes,
        end_manifest_digest: end.digest(),
        end_manifest: end,
    };
    storage::ensure_real_dir(&record.path.join(STATE_DIR))?;
    // The summary is not synced, because the synced record in the data directory has nearly all of
    // it but the manifest.
    storage::write_json(
        &summary_path(&record.path),
        Kind::Transient,
        VERSION,
        &summary,
    )
}

pub fn append_to_log(record: &Record, changes: &Changes) -> Result<()> {
    let mut lines = vec![
        format!("== Session {} ==", record.id),
        format!("Started: {}", text::local_time(record.started_at)),
        format!(
            "Ended: {} ({}, {})",
            text::local_time(record.ended_at.unwrap_or_default()),
            text::duration(record.seconds()),
            record.outcome()
        ),
        format!(
            "Agent: {} ({}) on {}",
            record.agent,
            record.mode.name(),
            record.hostname
        ),
    ];
    lines.extend(if changes.is_empty() {
        vec!["No files changed".into()]
    } else {
        changes.describe(LOGGED_FILES)
    });
    lines.extend(
        record
            .commits
            .iter()
            .map(|commit| format!("Commit: {commit}")),
    );
    lines.extend(record.notes.iter().map(|note| format!("Note: {note}")));
    let entry: String = lines
        .iter()
        .map(|line| text::one_line(line) + "\n")
        .collect();
    storage::ensure_real_dir(&record.path.join("logs"))?;
    storage::append(&record.path.join(LOG_FILE), &(entry + "\n"))
}

/// Removes a session from its workspace's log and summary.
pub fn forget(locks: &storage::Locks, record: &Record) -> Result<()> {
    #[derive(Deserialize)]
    struct Summary {
        session_id: String,
    }
    let summary = summary_path(&record.path);
    if read_streaming::<Summary>(&summary).is_some_and(|it| it.session_id == record.id) {
        storage::remove_file(&summary)?;
    }
    if !is_logged(record) {
        return Ok(());
    }
    let heading = format!("== Session {} ==\n", record.id);
    locks.rewrite(&record.path.join(LOG_FILE), Kind::Record, u64::MAX, |log| {
        let log = log.unwrap_or_default();
        let entries = log.split_inclusive("\n\n");
        Ok(entries
            .filter(|entry| !entry.starts_with(&heading))
            .collect())
    })
}

pub fn is_logged(record: &Record) -> bool {
    let log = storage::open_regular(&record.path.join(LOG_FILE));
    let heading = format!("== Session {} ==", record.id);
    log.is_ok_and(|(log, _)| {
        BufReader::new(log)
            .split(b'\n')
            .map_while(OrLog::or_log)
            .any(|line| line == heading.as_bytes())
    })
}

/// The head of a workspace's last summary.
#[derive(Deserialize)]
pub struct LastSession {
    #[serde(default)]
    hostname: String,
    #[serde(default)]
    agent: String,
    started_at: DateTime<Utc>,
    ended_at: DateTime<Utc>,
    end_manifest_digest: Option<String>,
}

impl LastSession {
    /// Reads the last summary only as far as its manifest, which can run to megabytes and is seldom
    /// needed.
    pub fn read(workspace: &Path) -> Result<Option<Self>> {
        let path = summary_path(workspace);
        if !path.exists() {
            return Ok(None);
        }
        let (file, _) = storage::open_regular(&path)
            .with_context(|| format!("cannot read {}", path.display()))?;
        let mut head = SummaryHead::default();
        let read =
            serde_json::Deserializer::from_reader(BufReader::new(file)).deserialize_map(&mut head);
        // The parser reports an error when reading stops early, so an error counts only if the
        // manifest was not reached.
        if !head.has_reached_manifest && read.is_err() {
            return storage::read_json(&path, VERSION);
        }
        storage::parse_json(&serde_json::to_string(&head.members)?, &path, VERSION).map(Some)
    }

    /// Describes the session in one line, such as `2027-01-02 14:30-15:45 (desktop, claude)`.
    pub fn describe(&self) -> String {
        let start = self.started_at.with_timezone(&Local);
        let end = self.ended_at.with_timezone(&Local);
        let end_format = if start.date_naive() == end.date_naive() {
            "-%H:%M"
        } else {
            " to %Y-%m-%d %H:%M"
        };
        let line = format!(
            "{}{} ({}, {})",
            start.format("%Y-%m-%d %H:%M"),
            end.format(end_format),
            self.hostname,
            self.agent
        );
        text::one_line(&line).into()
    }

    /// Returns what has changed in the workspace since this session ended.
    pub fn changes_since(&self, workspace: &Path, now: &Snapshot) -> Changes {
        #[derive(Deserialize)]
        struct Summary {
            end_manifest: Snapshot,
        }
        if self.end_manifest_digest == Some(now.digest()) {
            return Changes::default();
        }
        let summary = read_streaming::<Summary>(&summary_path(workspace));
        summary
            .map(|summary| now.changes_since(&summary.end_manifest, workspace))
            .unwrap_or_default()
    }
}

/// The members of a summary that come before its manifest.
#[derive(Default)]
struct SummaryHead {
    members: serde_json::Map<String, serde_json::Value>,
    has_reached_manifest: bool,
}

impl<'de> Visitor<'de> for &mut SummaryHead {
    type Value = ();

    fn expecting(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("a session's summary")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        while let Some(key) = map.next_key::<String>()? {
            // If a script has sorted the keys, the digest and others are still to come.
            if key == "end_manifest" && self.members.contains_key("end_manifest_digest") {
                self.has_reached_manifest = true;
                break;
            }
            self.members.insert(key, map.next_value()?);
        }
        Ok(())
    }
}
