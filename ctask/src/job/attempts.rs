//! The lasting account of every job, for `report`, `retry`, `undo` and `task show`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use rusqlite::params;
use serde::{Deserialize, Serialize};

use super::{Earlier, Outcome, Settings, Verdict};
use crate::config::Dirs;
use crate::git::{Git, RepoPath};
use crate::logging::OrLog;
use crate::storage::{self, Database};
use crate::task::{Project, Uid};
use crate::todo::Todo;
use crate::worktree::Worktree;

const MIGRATIONS: [&str; 1] = ["
    CREATE TABLE attempts (
        key TEXT PRIMARY KEY, subject TEXT NOT NULL, ended_at INTEGER NOT NULL, record TEXT NOT NULL
    ) STRICT;
    CREATE INDEX attempts_by_subject ON attempts (subject);
    CREATE INDEX attempts_by_time ON attempts (ended_at)
"];

/// One job, as it ended or was halted.
#[derive(Clone, Deserialize, Serialize)]
pub struct Attempt {
    /// The job's key.
    pub key: String,
    pub subject: Subject,
    pub uid: Option<Uid>,
    pub run: String,
    /// The name of the workspace or directory that the run was in.
    pub place: String,
    /// The directory of the run's queue.
    pub dir: PathBuf,
    pub ended_at: DateTime<Utc>,
    pub outcome: Outcome,
    pub settings: Settings,
    /// It had a worktree of its own.
    pub was_apart: bool,
    /// The worktree, retired unless the job is halted, whose branch has work that has not landed.
    pub kept: Option<Worktree>,
    /// The last session of the agent that did the task.
    pub session: Option<String>,
    /// What the user has told the agent with `ctask retry`, then and before.
    #[serde(default)]
    pub message: Option<String>,
    /// The files that the user had edited when it began, and where those edits were saved.
    #[serde(default)]
    pub users_edits: Option<(Vec<RepoPath>, PathBuf)>,
    /// `ctask undo` has reverted it.
    pub is_undone: bool,
}

/// Stands for one task of one project, in every run.
#[derive(Clone, Deserialize, Eq, Hash, PartialEq, Serialize)]
pub struct Subject(String);

impl Subject {
    pub fn of_task(project: &Project, uid: Uid) -> Self {
        Self(format!("{} {uid}", storage::path_key(&project.root)))
    }

    /// Returns the part that names a task of TODO.md, whatever its title.
    pub fn identity(&self) -> &str {
        self.0
            .split_once(' ')
            .map_or("", |(_, identity)| Todo::shorten_identity(identity))
    }

    pub fn of_todo(queue_dir: &Path, todo: &Todo) -> Self {
        Self(format!(
            "{} {}",
            storage::path_key(queue_dir),
            todo.identity()
        ))
    }
}

impl Attempt {
    /// Tells whether its commits went onto the branch of the run's checkout, and have not been
    /// undone.
    pub fn has_landed(&self) -> bool {
        let is_there = !self.was_apart || self.outcome.verdict.is_success();
        is_there && !self.is_undone && !self.outcome.tally.commits.is_empty()
    }

    /// Returns the full hashes of its commits that HEAD has, oldest first. It follows them through a
    /// rebase, and fails if they have landed and cannot be found.
    pub fn commits_on_branch(&self, git: &Git) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for short in &self.outcome.tally.commits {
            let commit = git.commit_of(short);
            let same = commit
                .clone()
                .filter(|commit| git.is_ancestor(commit, "HEAD"));
            let present = same.or_else(|| rewritten(git, commit.as_ref()?));
            ensure!(
                present.is_some() || !self.has_landed(),
                "its commit {short} is not on this branch; go to the branch that has it, or use git"
            );
            found.extend(present);
        }
        Ok(found)
    }

    /// Returns what the latest attempts leave to the next, unless the last one completed the task.
    pub fn legacy(attempts: &[Self]) -> Option<Earlier> {
        let is_over = |attempt: &Self| attempt.outcome.verdict.is_success() || attempt.is_undone;
        let setbacks = attempts.rsplit(is_over).next()?;
        let last = setbacks.last()?;
        let error = last.outcome.error.as_deref().unwrap_or("it was stopped");
        let setback = match (last.outcome.verdict, last.outcome.failing_lines()) {
            (Verdict::NeedsInput, _) => format!("It ended with a question:\n\n{error}"),
            (_, Some(lines)) => format!("It failed: {error}. The check printed:\n\n{lines}"),
            (_, None) => format!("It failed: {error}"),
        };
        let landed = setbacks.iter().filter(|attempt| attempt.has_landed());
        Some(Earlier {
            setback,
            kept: last.kept.clone(),
            commits: landed
                .flat_map(|attempt| attempt.outcome.tally.commits.clone())
                .collect(),
        })
    }
}

/// A rebase keeps a commit's message, author and date.
fn rewritten(git: &Git, commit: &str) -> Option<String> {
    let log = |args: &[&str]| {
        let start = ["log", "--no-show-signature", "--format=%H %at %ae %s"];
        git.lines(start.iter().chain(args).chain(&["--"])).or_log()
    };
    let original = log(&["-1", commit])?.pop()?;
    let (_, marks) = original.split_once(' ')?;
    let candidates = log(&["HEAD", "--not", commit])?;
    let mut candidates = candidates.iter().filter_map(|line| line.split_once(' '));
    Some(candidates.find(|(_, others)| *others == marks)?.0.into())
}

pub struct Attempts(Database);

impl Attempts {
    pub fn open(dirs: &Dirs) -> Result<Self> {
        Database::open(&path(dirs), &MIGRATIONS).map(Self)
    }

    /// Opens the store without creating it. Returns `None` for a user who has never had a run.
    pub fn existing(dirs: &Dirs) -> Result<Option<Self>> {
        path(dirs).exists().then(|| Self::open(dirs)).transpose()
    }

    /// Returns the attempts at a task of the graph, oldest first.
    pub fn at_task(dirs: &Dirs, project: &Project, uid: Uid) -> Result<Vec<Attempt>> {
        let store = Self::existing(dirs)?;
        store.map_or(Ok(Vec::new()), |store| {
            store.at(&Subject::of_task(project, uid))
        })
    }

    /// Replaces any earlier account of the same job.
    pub fn save(&self, attempt: &Attempt) -> Result<()> {
        let values = params![
            attempt.key,
            attempt.subject.0,
            attempt.ended_at.timestamp_millis(),
            serde_json::to_string(attempt)?
        ];
        let sql = "INSERT INTO attempts VALUES (?1, ?2, ?3, ?4)
            ON CONFLICT DO UPDATE SET subject = ?2, ended_at = ?3, record = ?4";
        self.0.execute(sql, values).map(drop)
    }

    pub fn with_key(&self, key: &str) -> Result<Option<Attempt>> {
        Ok(self
            .0
            .records("SELECT record FROM attempts WHERE key = ?", [key])?
            .pop())
    }

    /// Removes a session, and the report that it gave, from the account of its job.
    pub fn forget_session(&self, key: &str, session: &str) -> Result<()> {
        let Some(mut attempt) = self.with_key(key)? else {
            return Ok(());
        };
        attempt.session.take_if(|id| id == session);
        attempt.outcome.forget_session(session);
        self.0.value::<i64>("PRAGMA secure_delete = ON", [])?;
        self.save(&attempt)
    }

    /// Returns the attempts at one task, oldest first.
    pub fn at(&self, subject: &Subject) -> Result<Vec<Attempt>> {
        let sql = "SELECT record FROM attempts WHERE subject = ? ORDER BY rowid";
        self.0.records(sql, [&subject.0])
    }

    /// Returns the attempts that have ended since a time, and any older one that went wrong and is
    /// the last at its task. The oldest comes first.
    pub fn since(&self, time: DateTime<Utc>) -> Result<Vec<Attempt>> {
        let sql = "SELECT record FROM attempts WHERE ended_at >= ?
            OR rowid IN (SELECT max(rowid) FROM attempts GROUP BY subject)
                AND record ->> '$.outcome.error' IS NOT NULL
            ORDER BY ended_at";
        self.0.records(sql, [time.timestamp_millis()])
    }
}

fn path(dirs: &Dirs) -> PathBuf {
    dirs.data.join("attempts.db")
}
