//! Gathers what is said and used in a session, in two files that any of its processes may add to.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use anyhow::Result;

use super::lines::whole_lines;
use crate::index::Entry;
use crate::logging::OrLog;
use crate::secrets::Secrets;
use crate::storage;
use crate::usage::{Report, Tally};

pub struct Minutes<'a> {
    pub dir: &'a Path,
    /// When the session began, in milliseconds of Unix time. A conversation that it reopens or forks
    /// has older entries, which are not its own.
    pub since: i64,
    /// The agent's own variables, which may hold secrets.
    pub variables: &'a BTreeMap<String, String>,
    pub takes_text: bool,
}

impl Minutes<'_> {
    pub fn add(&self, entries: Vec<Entry>) -> Result<()> {
        let secrets = LazyLock::new(|| Secrets::in_reach(self.variables.clone()));
        let mut said = String::new();
        let mut used = String::new();
        for entry in entries {
            match entry {
                Entry::Said(mut passage) if self.takes_text && passage.time >= self.since => {
                    passage.text = secrets.scrub(&passage.text);
                    said += &(serde_json::to_string(&passage)? + "\n");
                }
                Entry::Usage(Report::Used(request) | Report::Billed(request))
                    if request.time < self.since => {}
                Entry::Usage(report) => used += &(serde_json::to_string(&report)? + "\n"),
                Entry::Said(_) | Entry::Conversation { .. } => {}
            }
        }
        for (path, lines) in [(said_path(self.dir), said), (used_path(self.dir), used)] {
            if !lines.is_empty() {
                storage::append(&path, &lines)?;
            }
        }
        Ok(())
    }
}

pub fn said_path(dir: &Path) -> PathBuf {
    dir.join("said.jsonl")
}

fn used_path(dir: &Path) -> PathBuf {
    dir.join("used.jsonl")
}

/// Adds the usage that was reported from `offset` on to a tally. Returns how many bytes that was.
pub fn read_usage(dir: &Path, offset: u64, tally: &mut Tally) -> Result<u64> {
    let path = used_path(dir);
    if !path.metadata().is_ok_and(|file| file.len() > offset) {
        return Ok(0);
    }
    let lines = whole_lines(&path, offset)?;
    let length = lines.limit();
    for line in BufReader::new(lines).split(b'\n') {
        serde_json::from_slice(&line?)
            .or_log()
            .into_iter()
            .for_each(|report| tally.add(report));
    }
    Ok(length)
}
