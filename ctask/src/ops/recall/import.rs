//! Adds to the index what it has not seen happen: the agents' own logs, and earlier sessions.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde::Serialize;

use super::adopt::{adopt, correct};
use crate::config::Config;
use crate::event::{self, Event};
use crate::index::{Entry, Feed, Index, Source, SourceId};
use crate::logging::OrLog;
use crate::plugin::{self, Facts, Log, Plugins, Selection};
use crate::process::signals;
use crate::schedule::Store;
use crate::secrets::{self, Secrets};
use crate::session::{self, Cursor, Live, LogReader};
use crate::usage::Report;
use crate::{storage, text};

/// What has been read is saved this often, and the user is told how far that is.
const SAVE_EVERY: Duration = Duration::from_secs(1);

/// What was new.
#[derive(Default, Serialize)]
pub struct Imported {
    pub files: usize,
    pub conversations: usize,
    pub requests: usize,
    pub passages: usize,
    /// The files that could not be read.
    pub skipped: usize,
}

/// Reads whatever is new in the logs of every agent that has an adapter.
pub fn import(config: &Config) -> Result<Imported> {
    signals::defer();
    session::finalize_dead(config);
    let index = Index::open(config)?;
    let adopted = adopt(config, &index)?;
    let mut importer = Importer::new(config, &index)?;
    for agent in importer.plugins.agents() {
        importer.read(&agent, None)?;
    }
    correct(config, &index, adopted)?;
    index.pass(super::ADOPTED)?;
    Ok(importer.taker.imported)
}

/// Adds the sessions that the index lacks, with the transcripts that their records name.
pub(super) fn adopt_sessions(config: &Config, index: &Index) -> Result<()> {
    let adopted = adopt(config, index)?;
    let mut logs = HashMap::<_, Vec<_>>::new();
    for (record, _) in &adopted {
        let paths = record
            .account
            .conversations
            .iter()
            .filter_map(|it| it.transcript.as_ref());
        logs.entry(&record.agent)
            .or_default()
            .extend(paths.map(|path| Log {
                path: path.into(),
                query: None,
            }));
    }
    if !logs.is_empty() {
        let mut importer = Importer::new(config, index)?;
        for (agent, logs) in logs {
            importer.read(agent, Some(logs))?;
        }
    }
    correct(config, index, adopted)
}

struct Importer<'a> {
    index: &'a Index<'a>,
    plugins: Plugins,
    taker: Taker<'a>,
}

impl<'a> Importer<'a> {
    fn new(config: &'a Config, index: &'a Index<'a>) -> Result<Self> {
        // A scheduled run's agent may have printed the keys in its env file.
        let schedules = Store::existing(&config.dirs)?
            .map(|store| store.schedules())
            .transpose()?;
        for schedule in schedules.unwrap_or_default() {
            secrets::learn(
                schedule
                    .environment
                    .read_file()
                    .or_log()
                    .unwrap_or_default(),
            );
        }
        let mut running = HashMap::new();
        for record in Live::everywhere(&config.dirs)
            .iter()
            .map(Live::record_so_far)
        {
            let start = record.started_at.timestamp_millis();
            running.extend(
                record
                    .account
                    .conversations
                    .into_iter()
                    .map(|it| (it.id, start)),
            );
        }
        Ok(Self {
            index,
            plugins: Plugins::discover(config, &Selection::default(), None)?,
            taker: Taker {
                config,
                secrets: Secrets::in_reach([]),
                running,
                projects: HashMap::new(),
                imported: Imported::default(),
            },
        })
    }

    /// Reads these logs of an agent's, or else all that it has.
    fn read(&mut self, agent: &str, logs: Option<Vec<Log>>) -> Result<()> {
        let adapter = self
            .plugins
            .adapter(agent)
            .inspect_err(|error| event::warn(error));
        let Some(adapter) = adapter.or_log().flatten() else {
            return Ok(());
        };
        let reader = LogReader {
            plugins: &self.plugins,
            adapter: &adapter,
            facts: &Facts::default(),
            request: &plugin::Request {
                command: vec![agent.into()],
                ..Default::default()
            },
        };
        let logs = logs
            .map_or_else(|| reader.all_logs(), Ok)
            .inspect_err(|error| event::warn(error));
        let mut changed = changed_files(
            self.taker.config,
            self.index,
            &logs.or_log().unwrap_or_default(),
        )?;
        let count = changed.len();
        while !changed.is_empty() {
            let began = Instant::now();
            self.index.feed(|feed| {
                while began.elapsed() < SAVE_EVERY
                    && signals::check().is_ok()
                    && let Some((log, cursor)) = changed.pop()
                {
                    self.taker.take_file(feed, &reader, &log, cursor)?;
                }
                Ok(())
            })?;
            signals::check().context("what has been read is kept; run it again for the rest")?;
            if !changed.is_empty() {
                let message = format!("{agent}: read {} of {count} files", count - changed.len());
                event::emit(Event::Progress { message });
            }
        }
        Ok(())
    }
}

/// Returns the files that have something new, the newest first. They are read from the other end, so
/// that a conversation comes before any fork of it.
fn changed_files(config: &Config, index: &Index, logs: &[Log]) -> Result<Vec<(Log, Cursor)>> {
    let files: HashSet<_> = logs.iter().flat_map(Log::files).collect();
    let mut changed = Vec::new();
    for log in files {
        let cursor = index.cursor(&name_of(&log, config))?.unwrap_or_default();
        if log.has_changed_since(&cursor) {
            changed.push((log, cursor));
        }
    }
    changed.sort_by_cached_key(|(log, _)| {
        let file = log.path.metadata().or_log();
        let born = file.and_then(|file| file.created().or_else(|_| file.modified()).or_log());
        std::cmp::Reverse((born, log.path.clone()))
    });
    Ok(changed)
}

/// A log that was read for its cost alone is read again once its text is wanted.
fn name_of(log: &Log, config: &Config) -> String {
    let identity = serde_json::json!([log.path.to_string_lossy(), log.query, config.index]);
    storage::sha256(identity.to_string())
}

/// Puts each entry of a log with the session or the conversation that it belongs to.
struct Taker<'a> {
    config: &'a Config,
    secrets: Secrets,
    /// The conversations that a session has held since some time, and will hand over itself.
    running: HashMap<String, i64>,
    projects: HashMap<PathBuf, Vec<PathBuf>>,
    imported: Imported,
}

/// The conversation that a log is in the middle of.
struct Current<'a> {
    agent: &'a str,
    conversation: Option<(String, Option<PathBuf>)>,
    is_subscription: bool,
}

impl Taker<'_> {
    /// A log that cannot be read is skipped, but an index that cannot be written is an error.
    fn take_file(
        &mut self,
        feed: &mut Feed,
        reader: &LogReader,
        log: &Log,
        mut cursor: Cursor,
    ) -> Result<()> {
        let mut current = Current {
            agent: reader.adapter.name(),
            conversation: cursor.conversation.take(),
            is_subscription: false,
        };
        let mut is_stored = true;
        let read = reader.read(log, &mut cursor, |entries| {
            let taken = entries
                .into_iter()
                .try_for_each(|entry| self.take(feed, &mut current, log, entry));
            taken.inspect_err(|_| is_stored = false)
        });
        match read {
            Err(error) if !is_stored => return Err(error),
            Err(error) => {
                event::warn(format_args!(
                    "skipped {}: {error:#}",
                    text::short_path(&log.path)
                ));
                self.imported.skipped += 1;
                return Ok(());
            }
            Ok(()) => self.imported.files += 1,
        }
        cursor.conversation = current.conversation;
        feed.save_cursor(&name_of(log, self.config), &cursor)
    }

    fn take(
        &mut self,
        feed: &mut Feed,
        current: &mut Current,
        log: &Log,
        entry: Entry,
    ) -> Result<()> {
        match entry {
            Entry::Conversation { id, dir } => current.conversation = Some((id, dir)),
            Entry::Usage(Report::Subscribed) => current.is_subscription = true,
            // A sum cannot be shared out, since its requests may be in files that come later.
            Entry::Usage(Report::Billed(_)) => {}
            Entry::Usage(Report::Used(request)) => {
                if let Some((source, _)) = self.source_at(feed, current, log, request.time)? {
                    self.imported.requests += usize::from(feed.request(source, &request)?);
                    if current.is_subscription && request.dollars.is_some() {
                        feed.mark_estimate(source)?;
                    }
                }
            }
            Entry::Said(mut passage) => {
                if let Some((source, true)) = self.source_at(feed, current, log, passage.time)? {
                    passage.text = self.secrets.scrub(&passage.text);
                    self.imported.passages += usize::from(feed.passage(source, &passage)?);
                }
            }
        }
        Ok(())
    }

    /// Returns whose an entry of this time is, and whether they lack its text.
    fn source_at(
        &mut self,
        feed: &Feed,
        current: &mut Current,
        log: &Log,
        time: i64,
    ) -> Result<Option<(SourceId, bool)>> {
        let by_file = || {
            (
                log.path
                    .file_stem()
                    .unwrap_or_default()
                    .to_string_lossy()
                    .into(),
                None,
            )
        };
        let (id, dir) = &*current.conversation.get_or_insert_with(by_file);
        if self.running.get(id).is_some_and(|&start| time >= start) {
            return Ok(None);
        }
        if let Some(holder) = feed.holder(id, time)? {
            return Ok(Some(holder));
        }
        if let Some(source) = feed.find_source(id)? {
            return Ok(Some((source, true)));
        }
        let find = |dir: &PathBuf| session::projects_around(&self.config.dirs, dir);
        let projects = dir
            .clone()
            .map(|dir| self.projects.entry(dir).or_insert_with_key(find).clone());
        let projects = projects.unwrap_or_default();
        self.imported.conversations += 1;
        let source = feed.source(&Source {
            name: id.clone(),
            agent: current.agent.into(),
            workspace: projects
                .first()
                .map(|root| name_of_project(root))
                .unwrap_or_default(),
            dir: dir.clone().unwrap_or_default(),
            projects,
            log: Some(log.path.clone()),
            ..Source::default()
        })?;
        Ok(Some((source, true)))
    }
}

/// Returns the name that sessions there are recorded under.
fn name_of_project(root: &Path) -> String {
    let workspace = crate::workspace::Workspace::containing(root)
        .or_log()
        .flatten();
    workspace.map_or_else(|| text::short_path(root), |workspace| workspace.label)
}
