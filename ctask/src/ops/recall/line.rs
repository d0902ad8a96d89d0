//! Goes from a line of code, through its commit, to the task and the sessions that wrote it.

use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Utc};

use crate::config::Config;
use crate::git::{Checkout, Git};
use crate::index::Source;
use crate::job::{Attempt, Attempts, TRAILER};
use crate::logging::OrLog;
use crate::session::{self, History, Record};

/// How many sessions are named when nothing but the file points to them.
const GUESSES: usize = 3;

pub struct Origin {
    /// This is `None` if the line has not been committed.
    pub commit: Option<Commit>,
    pub attempt: Option<Attempt>,
    pub sessions: Vec<Record>,
    /// The commit names no session, so these are the last to have changed the file before it.
    pub is_guess: bool,
}

pub struct Commit {
    pub hash: String,
    pub author: String,
    pub time: DateTime<Utc>,
    pub subject: String,
    message: String,
    /// The file's path then.
    path: String,
}

pub fn origin(config: &Config, file: &Path, line: NonZeroUsize) -> Result<Origin> {
    let file =
        dunce::canonicalize(file).with_context(|| format!("cannot open {}", file.display()))?;
    ensure!(file.is_file(), "{} is not a file", file.display());
    let checkout = Checkout::containing(&file)
        .with_context(|| format!("{} is in no git repository", file.display()))?;
    let path = file.strip_prefix(&checkout.root)?;
    let commit = blame(&Git::at(&checkout.root), path, line)?;

    let projects = session::projects_around(&config.dirs, &checkout.root);
    let mut sources = super::open(config)?.sessions()?;
    let is_here = |source: &Source| source.projects.iter().any(|it| projects.contains(it));
    let record_of = |source: &Source| {
        History::of(&config.dirs, source.history.as_ref()?)
            .read(&source.name)
            .or_log()?
    };
    let made_it = |source: &&Source| {
        commit
            .as_ref()
            .is_some_and(|commit| commit.is_by(source, is_here(source)))
    };
    let path = commit
        .as_ref()
        .map_or(path.into(), |commit| PathBuf::from(&commit.path));
    let has_file = |record: &Record| {
        let mut files = record.files_added.iter().chain(&record.files_modified);
        files.any(|file| Path::new(file).ends_with(&path))
    };
    let mut makers: Vec<_> = sources.iter().filter(made_it).collect();
    // A squashed commit has the work of several tasks.
    makers.sort_by_cached_key(|source| !record_of(source).is_some_and(|record| has_file(&record)));
    let job = makers.iter().find_map(|source| source.job.as_deref());
    let job = job.or_else(|| commit.as_ref()?.jobs().next());
    let attempt = Attempts::existing(&config.dirs)?
        .zip(job)
        .map(|(attempts, key)| attempts.with_key(key));
    let attempt = attempt.transpose()?.flatten();
    let sessions: Vec<_> = makers.into_iter().filter_map(record_of).collect();
    if !sessions.is_empty() || attempt.is_some() {
        return Ok(Origin {
            commit,
            attempt,
            sessions,
            is_guess: false,
        });
    }

    sources.retain(is_here);
    let (after, before) = commit.as_ref().map_or_else(Default::default, |commit| {
        (
            commit.earlier_change(&Git::at(&checkout.root)),
            Some(commit.time),
        )
    });
    let changed_it = |record: &Record| {
        // A commit's time has no fractions of a second.
        before.is_none_or(|time| record.started_at.timestamp() <= time.timestamp())
            && record.ended_at >= after
            && has_file(record)
    };
    let latest = sources
        .iter()
        .rev()
        .filter_map(record_of)
        .filter(changed_it);
    Ok(Origin {
        commit,
        attempt,
        sessions: latest.take(GUESSES).collect(),
        is_guess: true,
    })
}

fn blame(git: &Git, path: &Path, line: NonZeroUsize) -> Result<Option<Commit>> {
    let range = format!("-L{line},{line}");
    let args = [
        "-c",
        "core.quotePath=false",
        "blame",
        "--porcelain",
        "--no-textconv",
        &range,
        "--",
    ];
    let blamed = git.run(args.map(Path::new).into_iter().chain([path]))?;
    let field = |name: &str| {
        blamed
            .lines()
            .find_map(|line| line.strip_prefix(name))
            .unwrap_or_default()
    };
    let hash = blamed.split(' ').next().unwrap_or_default();
    if hash.bytes().all(|digit| digit == b'0') {
        return Ok(None);
    }
    Ok(Some(Commit {
        hash: hash.into(),
        author: field("author ").into(),
        time: time_of(field("committer-time ")).unwrap_or_default(),
        subject: field("summary ").into(),
        message: git.run(["cat-file", "commit", hash])?,
        path: field("filename ").into(),
    }))
}

fn time_of(seconds: &str) -> Option<DateTime<Utc>> {
    DateTime::from_timestamp(seconds.trim().parse().or_log()?, 0)
}

impl Commit {
    /// A squashed commit has the trailers of several jobs.
    fn jobs(&self) -> impl Iterator<Item = &str> {
        let lines = self.message.lines();
        lines.filter_map(|line| line.trim().strip_prefix(TRAILER)?.strip_prefix(": "))
    }

    fn is_by(&self, source: &Source, is_in_same_project: bool) -> bool {
        let is_this = |(hash, _): (&str, &str)| is_in_same_project && self.hash.starts_with(hash);
        self.jobs().any(|job| source.job.as_deref() == Some(job))
            || source
                .commits
                .iter()
                .filter_map(|it| it.split_once(' '))
                .any(is_this)
    }

    /// Returns when the file was last changed before this.
    fn earlier_change(&self, git: &Git) -> Option<DateTime<Utc>> {
        let log = [
            "log",
            "-1",
            "--no-show-signature",
            "--format=%at",
            &format!("{}^", self.hash),
            "--",
            &self.path,
        ];
        time_of(&git.run(log).or_log()?)
    }
}
