//! The stored record of one run of a schedule.

use std::fmt;
use std::path::PathBuf;
use std::str::FromStr;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::process::{self, Identity};
use crate::storage::{self, Lock};
use crate::tmux;
use crate::usage::Cost;
use crate::worktree::Worktree;

const SUPERVISOR_LOCK: &str = "supervisor.lock";
const CALLERS_LOCK: &str = "callers.lock";
const SECONDS_TO_TAKE_LOCK: i64 = 60;

/// A run's id, written like `r17`. Ids are never reused.
#[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, PartialEq, Serialize)]
#[serde(into = "String", try_from = "String")]
pub struct RunId(pub(super) i64);

impl fmt::Display for RunId {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "r{}", self.0)
    }
}

impl FromStr for RunId {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.strip_prefix(['r', 'R'])
            .unwrap_or(text)
            .parse()
            .map(Self)
    }
}

impl From<RunId> for String {
    fn from(id: RunId) -> Self {
        id.to_string()
    }
}

impl TryFrom<String> for RunId {
    type Error = std::num::ParseIntError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "lowercase")]
pub enum Status {
    #[default]
    Queued,
    /// The run has a concurrency slot, but its workspace is in use or its agent is at a dialog.
    Waiting,
    Running,
    Succeeded,
    Failed,
    Interrupted,
    Skipped,
}

impl Status {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn holds_slot(self) -> bool {
        matches!(self, Self::Waiting | Self::Running)
    }

    pub fn is_finished(self) -> bool {
        self != Self::Queued && !self.holds_slot()
    }

    pub fn is_failure(self) -> bool {
        matches!(self, Self::Failed | Self::Interrupted)
    }
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Trigger {
    #[default]
    Manual,
    Schedule,
    Event,
}

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Run {
    pub id: RunId,
    pub schedule_id: String,
    /// The id of the first run in this run's group. A group has one run for each agent, and they
    /// are queued together and share a concurrency slot.
    pub occurrence: RunId,
    pub agent: Option<String>,
    pub trigger: Trigger,
    pub trigger_name: Option<String>,
    pub event_id: Option<String>,
    pub scheduled_for: Option<DateTime<Utc>>,
    pub queued_at: DateTime<Utc>,
    pub started_at: Option<DateTime<Utc>>,
    pub ended_at: Option<DateTime<Utc>>,
    pub status: Status,
    /// The reason why the run failed, is waiting or was skipped.
    pub reason: Option<String>,
    pub exit_code: Option<i32>,
    pub tries: u32,
    pub report: Option<String>,
    pub commits: Vec<String>,
    pub sessions: Vec<String>,
    #[serde(flatten)]
    pub cost: Cost,
    /// What its agent needs to know before it can go on.
    pub question: Option<String>,
    /// The lines that show why its check failed.
    pub failing_lines: Option<String>,
    pub caveats: Vec<String>,
    /// The other machine that it ran on, if any.
    pub ran_on: Option<String>,
    /// The run's worktree. It becomes `None` again once the worktree has been pruned.
    pub worktree: Option<Worktree>,
    pub tmux: Option<tmux::Session>,
    /// Whether the run is a failure that the user has not yet been shown.
    pub unseen: bool,
    pub supervisor: Option<Identity>,
    /// The host that the supervisor is on.
    pub host: Option<String>,
    /// When pruning last found a reason to keep the worktree.
    pub examined_at: Option<DateTime<Utc>>,
    /// The session that asked for the run. The run does not wait for that session to end.
    pub within: Option<String>,
}

impl Run {
    /// Returns the directory that holds the run's output, event and worktree.
    pub fn dir(&self, dirs: &Dirs) -> PathBuf {
        dirs.data.join("scheduled").join(self.id.to_string())
    }

    /// Returns the value that marks the run's processes. Unlike the run's id, it is not shared with
    /// a run of another user or home directory.
    pub(super) fn mark(&self) -> String {
        format!("{}-{}", self.schedule_id, self.id)
    }

    pub fn describe_trigger(&self) -> String {
        match self.trigger {
            Trigger::Manual => "manual".into(),
            Trigger::Schedule => "schedule".into(),
            Trigger::Event => format!("event {}", self.trigger_name.as_deref().unwrap_or_default()),
        }
    }

    /// Tells whether it is going, and is past any wait for its workspace.
    pub fn has_begun_work(&self) -> bool {
        self.status == Status::Running || self.status == Status::Waiting && self.tmux.is_some()
    }

    pub fn waits_for_place(&self) -> bool {
        self.status == Status::Waiting && !self.has_begun_work()
    }

    pub fn seconds(&self) -> Option<i64> {
        Some((self.ended_at.unwrap_or_else(Utc::now) - self.started_at?).num_seconds())
    }

    /// Tells whether the run's supervisor has died. If it is on another host that shares this home
    /// directory, only its lock can show that.
    pub fn is_orphaned(&self, dirs: &Dirs) -> bool {
        let is_starting = || self.seconds().is_some_and(|age| age < SECONDS_TO_TAKE_LOCK);
        let is_alive = || {
            self.supervisor.as_ref().is_some_and(Identity::is_alive)
                || Lock::is_held(&self.dir(dirs).join(SUPERVISOR_LOCK))
                || self.other_host().is_some() && is_starting()
        };
        self.status.holds_slot() && !is_alive()
    }

    pub(super) fn other_host(&self) -> Option<&str> {
        self.host
            .as_deref()
            .filter(|host| *host != process::hostname())
    }

    pub(super) fn lock_as_supervisor(&self, dirs: &Dirs) -> Result<Lock> {
        let dir = self.dir(dirs);
        storage::create_private_dir(&dir)?;
        Lock::acquire(&dir.join(SUPERVISOR_LOCK), &dir)
    }

    /// Keeps the run from being pruned, for a caller who has yet to read its result.
    pub fn keep_while_awaited(&self, dirs: &Dirs) -> Result<Lock> {
        let dir = self.dir(dirs);
        storage::create_private_dir(&dir)?;
        Lock::acquire_shared(&dir.join(CALLERS_LOCK))
    }

    pub(super) fn is_awaited(&self, dirs: &Dirs) -> bool {
        matches!(
            Lock::try_acquire(&self.dir(dirs).join(CALLERS_LOCK)),
            Ok(None)
        )
    }

    pub(super) fn end(&mut self, status: Status, reason: Option<String>) {
        self.status = status;
        self.reason = reason;
        self.ended_at = Some(Utc::now());
        self.unseen = status.is_failure();
        self.supervisor = None;
        self.tmux = None;
    }
}
