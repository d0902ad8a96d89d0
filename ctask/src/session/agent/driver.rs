//! Feeds events to a session's adapter and keeps its state. The session's own process and the
//! processes that the agent's hooks start all do this, taking turns on the files in the session's
//! runtime directory.

use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::{Config, Dirs};
use crate::plugin::authoring::Recorded;
use crate::plugin::{Action, Adapter, Event, Facts, Plugins, Request};
use crate::process::Terminal;
use crate::secrets::{self, KeyFile};
use crate::session::agent::continuation::Continuation;
use crate::session::agent::lines::{for_each_batch, open, whole_lines};
use crate::session::agent::logs::LogReader;
use crate::session::agent::minutes::Minutes;
use crate::session::briefing::Briefer;
use crate::session::presence::live::Live;
use crate::session::record::essence::Essence;
use crate::session::record::progress::{
    Conversation, Effects, Followed, Progress, change_progress, note_sign_of_life,
};
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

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
    /// In milliseconds of Unix time.
    #[serde(default)]
    started_at: i64,
    /// What is said goes into the search index.
    #[serde(default)]
    takes_text: bool,
}

impl Driver {
    pub fn create(
        dir: &Path,
        config: &Config,
        adapter: Adapter,
        facts: Facts,
        request: Request,
        briefer: Briefer,
        continuation: Option<Continuation>,
    ) -> Result<Self> {
        let driver = Self {
            dir: dir.into(),
            dirs: config.dirs.clone(),
            started_at: chrono::Utc::now().timestamp_millis(),
            takes_text: config.index,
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
        let lines = whole_lines(&followed.path, followed.offset)?;
        if lines.limit() == 0 {
            return Ok(());
        }
        note_sign_of_life(&self.dir);
        progress.followed = Some(Followed {
            offset: followed.offset + lines.limit(),
            ..followed
        });
        for_each_batch(lines, |lines| {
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
            path: String::new(),
        };
        if let Some(path) = self.recording.as_ref().filter(|_| kind != "transcript") {
            let line = Recorded {
                kind: kind.into(),
                data: event.data.clone(),
                headless: self.request.headless,
            };
            storage::append(path, &(serde_json::to_string(&line)? + "\n"))?;
        }
        let mut effects =
            progress.apply(plugins.step(&self.adapter, &self.facts, &self.request, event)?);
        // A transcript is read more than once, and has what earlier sessions did.
        if kind != "transcript" {
            self.minutes().add(std::mem::take(&mut effects.entries))?;
        }
        Ok(effects)
    }

    pub fn minutes(&self) -> Minutes<'_> {
        Minutes {
            dir: &self.dir,
            since: self.started_at,
            variables: &self.facts.env,
            takes_text: self.takes_text && !self.has_lost_secrets(),
        }
    }

    pub fn log_reader<'a>(&'a self, plugins: &'a Plugins) -> LogReader<'a> {
        LogReader {
            plugins,
            adapter: &self.adapter,
            facts: &self.facts,
            request: &self.request,
        }
    }

    /// Tells whether a transcript may hold a secret that is no longer known.
    fn has_lost_secrets(&self) -> bool {
        self.key_file.as_ref().is_some_and(KeyFile::has_changed)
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
        // The events were masked as they came.
        if self.has_lost_secrets() {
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
