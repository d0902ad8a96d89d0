//! Feeds events to a session's adapter and keeps its state. The session's own process and the
//! processes that the agent's hooks start all do this, taking turns on the files in the session's
//! runtime directory.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::plugin::authoring::Recorded;
use crate::plugin::{Action, Adapter, Event, Facts, Plugins, Request};
use crate::process::Terminal;
use crate::secrets::{self, KeyFile};
use crate::session::agent::continuation::Continuation;
use crate::session::briefing::Briefer;
use crate::session::presence::live::Live;
use crate::session::record::essence::Essence;
use crate::session::record::progress::{
    Conversation, Effects, Followed, Progress, change_progress, note_sign_of_life,
};
use crate::storage::{self, Kind};

const VERSION: u32 = 1;
/// How much of a transcript an adapter gets in one step.
const BATCH_BYTES: usize = 1 << 20;
/// The longest line that is read. A longer one is a pasted file or an image, and is skipped.
const LINE_LIMIT: usize = 4 << 20;

#[derive(Clone, Deserialize, Serialize)]
pub struct Driver {
    #[serde(skip)]
    dir: PathBuf,
    pub dirs: Dirs,
    pub adapter: Adapter,
    facts: Facts,
    pub request: Request,
    pub briefer: Briefer,
    continuation: Option<Continuation>,
    key_file: Option<KeyFile>,
    /// The file to which each event is added, for `ctask plugin test --replay`.
    #[serde(default)]
    recording: Option<PathBuf>,
}

impl Driver {
    pub fn create(
        dir: &Path,
        dirs: &Dirs,
        adapter: Adapter,
        facts: Facts,
        request: Request,
        briefer: Briefer,
        continuation: Option<Continuation>,
    ) -> Result<Self> {
        let driver = Self {
            dir: dir.into(),
            dirs: dirs.clone(),
            adapter,
            facts,
            request,
            briefer,
            continuation,
            key_file: KeyFile::of_this_run(),
            recording: std::env::var_os("CTASK_PLUGIN_RECORD")
                .map(std::path::absolute)
                .transpose()?,
        };
        storage::write_json(&dir.join("adapter.json"), Kind::Private, VERSION, &driver)?;
        Ok(driver)
    }

    /// Loads the driver of the session in `dir`. Returns `None` if the session has no adapter or
    /// has ended.
    pub fn open(dir: &Path) -> Result<Option<Self>> {
        let driver: Option<Self> = storage::read_json(&dir.join("adapter.json"), VERSION)?;
        let driver = driver.map(|driver| Self {
            dir: dir.into(),
            ..driver
        });
        // An agent may give its hooks no environment, and a command that recovers from a crash has
        // another one.
        driver
            .iter()
            .flat_map(|driver| &driver.key_file)
            .for_each(KeyFile::learn);
        Ok(driver)
    }

    pub fn step(&self, plugins: &Plugins, kind: &str, data: String) -> Result<Effects> {
        note_sign_of_life(&self.dir);
        let effects = change_progress(&self.dir, |progress| {
            let since = progress.activity_since;
            progress.has_reported |= kind == "hook";
            self.read_appended(plugins, progress)?;
            let mut effects = self.advance(plugins, progress, kind, data)?;
            // This comes before the request is saved, or earlier keys would seem to have answered it.
            if let Some(live) = effects
                .asks_permission
                .then(|| Live::open(&self.dir))
                .flatten()
            {
                live.terminal.iter().for_each(Terminal::forget_typing);
            }
            effects.changed_activity = progress.activity_since != since;
            Ok(effects)
        })?;
        for (name, text) in &effects.private_files {
            storage::create_private_dir(&self.request.private_dir)?;
            storage::replace(&self.request.private_dir.join(name), Kind::Private, text)?;
        }
        Ok(effects)
    }

    /// Gives the adapter what has been added to the file that it follows.
    pub fn catch_up(&self, plugins: &Plugins) -> Result<()> {
        change_progress(&self.dir, |progress| self.read_appended(plugins, progress))
    }

    fn read_appended(&self, plugins: &Plugins, progress: &mut Progress) -> Result<()> {
        let Some(followed) = progress.followed.clone() else {
            return Ok(());
        };
        if followed.length() <= followed.offset {
            return Ok(());
        }
        let mut file = open(&followed.path)?;
        file.seek(SeekFrom::Start(followed.offset))?;
        let whole_lines = length_of_whole_lines(&file)?;
        if whole_lines == 0 {
            return Ok(());
        }
        note_sign_of_life(&self.dir);
        file.seek(SeekFrom::Start(followed.offset))?;
        progress.followed = Some(Followed {
            offset: followed.offset + whole_lines,
            ..followed
        });
        for_each_batch(file.take(whole_lines), |lines| {
            self.advance(plugins, progress, "appended", lines).map(drop)
        })
    }

    fn advance(
        &self,
        plugins: &Plugins,
        progress: &mut Progress,
        kind: &str,
        data: String,
    ) -> Result<Effects> {
        let event = Event {
            kind: kind.into(),
            data: secrets::masked(data),
            state: progress.state.clone(),
        };
        if let Some(path) = self.recording.as_ref().filter(|_| kind != "transcript") {
            let line = Recorded {
                kind: kind.into(),
                data: event.data.clone(),
                headless: self.request.headless,
            };
            storage::append(path, &(serde_json::to_string(&line)? + "\n"))?;
        }
        Ok(progress.apply(plugins.step(&self.adapter, &self.facts, &self.request, event)?))
    }

    /// Passes what a headless agent prints to the adapter, and the effects to `apply`.
    pub fn read_output(&self, output: impl Read, mut apply: impl FnMut(Effects)) -> Result<()> {
        let plugins = &self.adapter.load(&self.dirs)?;
        for_each_batch(output, |lines| {
            self.step(plugins, "output", lines).map(&mut apply)
        })
    }

    /// Returns the adapter's reply about a tool call. Parallel calls are judged at once, so this
    /// takes a turn on the session's files only to record a denial.
    pub fn judge(&self, call: String) -> Result<String> {
        let plugins = self.adapter.load(&self.dirs)?;
        let mut own = Progress::default();
        let effects = self.advance(&plugins, &mut own, "tool-call", call)?;
        for tool in own.account.denied_tools {
            change_progress(&self.dir, |progress| {
                Ok(progress.apply(vec![Action::Denied(tool)]))
            })?;
        }
        Ok(effects.replies.into_iter().map(|(_, text)| text).collect())
    }

    /// Returns the essence of the session so far. It prefers transcripts, which hold more, and
    /// falls back on events, because a transcript may be missing or lag behind.
    pub fn distill(&self, plugins: &Plugins, progress: &Progress) -> Result<Essence> {
        // A transcript may hold a secret that is no longer known. The events were masked as they
        // came.
        if self.key_file.as_ref().is_some_and(KeyFile::has_changed) {
            return Ok(progress.essence.clone());
        }
        let mut essence = Essence::default();
        for conversation in &progress.account.conversations {
            let Some(own_part) = self.read_transcript(plugins, conversation)? else {
                return Ok(progress.essence.clone());
            };
            essence.extend(own_part);
        }
        if !essence.had_conversation() {
            return Ok(progress.essence.clone());
        }
        let Essence {
            report, earlier, ..
        } = progress.essence.clone();
        Ok(Essence {
            report: report.or(essence.report),
            earlier,
            ..essence
        })
    }

    /// Returns the essence of this session's part of a conversation, or `None` if the conversation
    /// has no transcript.
    fn read_transcript(
        &self,
        plugins: &Plugins,
        conversation: &Conversation,
    ) -> Result<Option<Essence>> {
        let Some(path) = conversation
            .transcript
            .as_deref()
            .map(Path::new)
            .filter(|path| path.is_file())
        else {
            return Ok(None);
        };
        let inherited = self
            .continuation
            .as_ref()
            .map_or(0, |reopened| reopened.inherited_bytes(conversation));
        let file = open(path)?;
        let mut reading = Progress::default();
        let read = |bytes, reading: &mut Progress| {
            for_each_batch((&file).take(bytes), |lines| {
                self.advance(plugins, reading, "transcript", lines)
                    .map(drop)
            })
        };
        // The earlier part is read for the checklist, and for the state that the adapter needs to
        // follow the rest.
        read(inherited, &mut reading)?;
        reading.essence = reading.essence.continued();
        read(u64::MAX, &mut reading)?;
        Ok(Some(reading.essence))
    }
}

fn open(path: &Path) -> Result<File> {
    Ok(storage::open_regular(path)
        .with_context(|| format!("cannot read {}", path.display()))?
        .0)
}

/// Returns how many bytes there are up to the last line break. What follows that may still be being
/// written.
fn length_of_whole_lines(file: impl Read) -> Result<u64> {
    let mut reader = BufReader::new(file);
    let mut read = 0;
    let mut whole = 0;
    loop {
        let piece = reader.fill_buf()?;
        if piece.is_empty() {
            return Ok(whole);
        }
        if let Some(at) = memchr::memrchr(b'\n', piece) {
            whole = read + at as u64 + 1;
        }
        let length = piece.len();
        read += length as u64;
        reader.consume(length);
    }
}

/// Reads a stream of any size in bounded memory, as batches of whole lines. A batch ends early if
/// nothing more has arrived, so that a pipe's lines are taken as they come.
fn for_each_batch(file: impl Read, mut take: impl FnMut(String) -> Result<()>) -> Result<()> {
    let mut reader = BufReader::with_capacity(1 << 16, file);
    let mut batch = Vec::new();
    loop {
        let line_length = reader
            .by_ref()
            .take(LINE_LIMIT as u64)
            .read_until(b'\n', &mut batch)?;
        if line_length == LINE_LIMIT && !batch.ends_with(b"\n") {
            batch.truncate(batch.len() - line_length);
            reader.skip_until(b'\n')?;
        }
        if batch.len() >= BATCH_BYTES || reader.buffer().is_empty() && !batch.is_empty() {
            // Strict conversion is tried first, since it is several times faster than the lossy
            // one.
            let lines = str::from_utf8(&batch)
                .map_or_else(|_| String::from_utf8_lossy(&batch).into(), String::from);
            take(lines)?;
            batch.clear();
        }
        if line_length == 0 {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_hold_whole_lines_and_skip_huge_ones() {
        let ordinary = "0123456789\n".repeat(BATCH_BYTES / 5);
        let text = format!("{ordinary}{}\nlast", "x".repeat(LINE_LIMIT + 1));
        let mut batches = Vec::new();
        for_each_batch(text.as_bytes(), |lines| {
            batches.push(lines);
            Ok(())
        })
        .unwrap();
        let is_whole = |batch: &String| batch.ends_with('\n') && batch.len() < BATCH_BYTES + 11;
        assert!(batches[..batches.len() - 1].iter().all(is_whole));
        assert!(batches.concat() == ordinary + "last");
    }
}
