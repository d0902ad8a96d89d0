//! The log of events that every ctask process of a user appends to.
//!
//! It is a series of numbered files of JSON lines. When the newest is full, the next is begun and
//! the oldest is dropped. No file is ever renamed, so a reader can always keep its place.

use std::io::{Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::event::Event;
use crate::logging::OrLog;

use crate::storage::{self, Lock};

const VERSION: u32 = 1;
const SEGMENT_BYTES: u64 = 2 << 20;
const SEGMENTS_KEPT: usize = 4;

/// One line of the log.
#[derive(Deserialize, Serialize)]
pub struct LoggedEvent {
    pub id: uuid::Uuid,
    pub time: DateTime<Utc>,
    #[serde(flatten)]
    pub event: Event,
    version: u32,
}

/// The start of a line of the log.
#[derive(Clone, Copy, Default, Deserialize, PartialEq, PartialOrd, Serialize)]
pub struct Position {
    segment: u64,
    offset: u64,
}

/// Logs an event. The work must go on without the log, so a failure is passed over.
pub fn record(event: &Event) {
    Dirs::find()
        .and_then(|dirs| append(&dir(&dirs), event))
        .or_log();
}

pub fn dir(dirs: &Dirs) -> PathBuf {
    dirs.data.join("events")
}

fn append(dir: &Path, event: &Event) -> Result<()> {
    storage::create_private_dir(dir)?;
    let _turn = Lock::acquire(&dir.join("lock"), dir)?;
    let logged = LoggedEvent {
        id: uuid::Uuid::now_v7(),
        time: Utc::now(),
        event: event.clone(),
        version: VERSION,
    };
    let mut line = serde_json::to_vec(&logged)?;

    line.push(b'\n');

    let mut numbers = segments(dir);
    let newest = numbers.last().copied().unwrap_or(1);
    let open = |number| {
        fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(segment_path(dir, number))
    };
    let mut file = open(newest)?;
    let mut length = file.metadata()?.len();
    if length >= SEGMENT_BYTES {
        file = open(newest + 1)?;
        length = 0;
        numbers.push(newest + 1);
        for &old in numbers.iter().rev().skip(SEGMENTS_KEPT) {
            storage::remove_file(&segment_path(dir, old))?;
        }
    }
    if let Err(error) = file.write_all(&line) {
        // Half a line, as a full disk leaves, would spoil the next one too.
        file.set_len(length)?;
        return Err(error.into());
    }
    Ok(())
}

/// Blanks out the events that have this text. The files keep their length, so that every reader keeps
/// its place.
pub fn blank_lines_with(dirs: &Dirs, mark: &str) -> Result<()> {
    let dir = &dir(dirs);
    storage::create_private_dir(dir)?;
    let _turn = Lock::acquire(&dir.join("lock"), dir)?;
    let is_its = |line: &[u8]| memchr::memmem::find(line, mark.as_bytes()).is_some();
    for path in segments(dir)
        .into_iter()
        .map(|number| segment_path(dir, number))
    {
        let mut bytes = fs_err::read(&path)?;
        if is_its(&bytes) {
            let lines = bytes.split_mut(|&byte| byte == b'\n');
            lines
                .filter(|line| is_its(line))
                .for_each(|line| line.fill(b' '));
            storage::replace(&path, storage::Kind::Record, bytes)?;
        }
    }
    Ok(())
}

fn segment_path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("{number:010}.jsonl"))
}

/// Returns the numbers of the files, oldest first.
fn segments(dir: &Path) -> Vec<u64> {
    let number = |path: &PathBuf| {
        path.file_name()?
            .to_str()?
            .strip_suffix(".jsonl")?
            .parse()
            .or_log()
    };
    storage::entries_of(dir).iter().filter_map(number).collect()
}

/// A place in the log.
#[derive(Clone)]
pub struct Reader {
    dir: PathBuf,
    segment: u64,
    offset: u64,
}

impl Reader {
    pub fn at_start(dirs: &Dirs) -> Self {
        Self {
            dir: dir(dirs),
            segment: 0,
            offset: 0,
        }
    }

    pub fn at_end(dirs: &Dirs) -> Self {
        let dir = dir(dirs);
        let segment = segments(&dir).pop().unwrap_or(0);
        let offset = segment_path(&dir, segment)
            .metadata()
            .or_log()
            .map_or(0, |file| file.len());
        Self {
            dir,
            segment,
            offset,
        }
    }

    /// A position past the end is in a log that has since been deleted, so all of this one is new.
    pub fn at(dirs: &Dirs, position: Position) -> Self {
        let Position { segment, offset } = Some(position)
            .filter(|it| *it <= Self::at_end(dirs).position())
            .unwrap_or_default();
        Self {
            dir: dir(dirs),
            segment,
            offset,
        }
    }

    pub fn position(&self) -> Position {
        Position {
            segment: self.segment,
            offset: self.offset,
        }
    }

    /// Returns the events that have been logged since the last call, oldest first.
    pub fn read_new(&mut self) -> Result<Vec<LoggedEvent>> {
        Ok(self
            .read_with_positions()?
            .into_iter()
            .map(|(event, _)| event)
            .collect())
    }

    /// Returns the same, each with the position that follows it.
    pub fn read_with_positions(&mut self) -> Result<Vec<(LoggedEvent, Position)>> {
        let mut events = Vec::new();
        for number in segments(&self.dir) {
            if number < self.segment {
                continue;
            } else if number > self.segment {
                self.segment = number;
                self.offset = 0;
            }
            // A writer may just have dropped the file.
            let Some((mut file, _)) =
                storage::open_regular(&segment_path(&self.dir, number)).or_log()
            else {
                continue;
            };
            let mut bytes = Vec::new();
            file.seek(SeekFrom::Start(self.offset))?;
            file.read_to_end(&mut bytes)?;
            // The last line may still be being written.
            let whole_lines = bytes
                .split_inclusive(|&byte| byte == b'\n')
                .filter(|line| line.ends_with(b"\n"));
            for line in whole_lines {
                self.offset += line.len() as u64;
                // A power cut can damage a line, and a newer ctask can log kinds that this one
                // lacks.
                events.extend(
                    serde_json::from_slice(line)
                        .or_log()
                        .map(|event| (event, self.position())),
                );
            }
        }
        Ok(events)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_log_is_bounded_and_a_reader_misses_nothing() {
        let scratch = tempfile::tempdir().unwrap();
        let dir = scratch.path();
        let mut reader = Reader {
            dir: dir.into(),
            segment: 0,
            offset: 0,
        };
        for number in 0..60 {
            let event = Event::WorkKept {
                name: number.to_string(),
                path: String::new(),
                reason: "x".repeat(300_000),
            };
            append(dir, &event).unwrap();
            let read: Vec<_> = reader
                .read_new()
                .unwrap()
                .into_iter()
                .map(|logged| logged.event)
                .collect();
            assert!(read == [event], "event {number}");
        }
        assert_eq!(segments(dir), [6, 7, 8, 9]);
    }
}
