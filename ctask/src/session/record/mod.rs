//! Defines the record that is kept of each session.

pub mod essence;
pub mod history;
pub mod progress;
pub mod question;
pub mod summary;

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::event::SessionRef;
use crate::memory;
use crate::plugin::Ended;
use crate::process::{self, signals};

use crate::session::record::essence::Essence;
use crate::session::record::progress::{Account, Verdict};
use crate::session::site::Site;
use crate::session::snapshot::Changes;
use crate::session::spec::{AgentMode, JobMark, Mode};
use crate::text;

/// The most files of each kind that a record lists. The workspace's summary has the whole lists.
const LISTED_FILES: usize = 500;

#[derive(Clone, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Record {
    pub id: String,
    pub workspace: String,
    pub path: PathBuf,
    /// Where the agent started, relative to `path`.
    pub launch_dir: String,
    pub hostname: String,
    pub agent: String,
    pub mode: Mode,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub agent_mode: Option<AgentMode>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<JobMark>,
    /// The id of the schedule whose run started it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schedule: Option<String>,
    pub started_at: DateTime<Utc>,
    pub ended_at: Option<DateTime<Utc>>,
    pub end_reason: Option<EndReason>,
    pub exit_code: Option<i32>,
    pub files_added: Vec<String>,
    pub files_modified: Vec<String>,
    pub files_deleted: Vec<String>,
    /// How many files changed, including any that the lists leave out.
    pub files_changed: usize,
    pub commits: Vec<String>,
    /// The notes from finalize plugins.
    pub notes: Vec<String>,
    /// What its isolation refused or kept.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub isolation_notes: Vec<String>,
    /// The processes that outlived the session, each as its name and id.
    pub left_running: Vec<String>,
    #[serde(flatten)]
    pub account: Account,
    pub essence: Essence,
    /// What a persistent session's agent left on its screen, if it failed or ended at once.
    pub last_screen: Option<String>,
    /// The budget that ended it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub over_budget: Option<String>,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum EndReason {
    Exited,
    /// ctask was told to end the session, or its terminal closed.
    Terminated,
    /// ctask itself died, and a later command finalized the session.
    Crashed,
    /// The runner ended the session because its task was over.
    Finished,
    TimedOut,
    /// The runner ended the session because the agent was silent for too long.
    Stalled,
    /// The runner ended the session because a budget was spent.
    OverBudget,
}

impl EndReason {
    /// Returns the reason for a session that is ending now, under this process.
    pub fn now() -> Self {
        if signals::termination().is_some() {
            Self::Terminated
        } else {
            Self::Exited
        }
    }
}

impl Record {
    pub fn start(site: &Site, agent: String, mode: Mode) -> Self {
        let started_at = Utc::now();
        let id = new_id(started_at);
        let workspace = site.name.clone();
        let path = site.dir().into();
        Self {
            id,
            workspace,
            path,
            launch_dir: site.facts.launch_dir.clone(),
            hostname: process::hostname(),
            agent,
            mode,
            started_at,
            schedule: memory::running_schedule_id(),
            ..Self::default()
        }
    }

    pub fn event_ref(&self) -> SessionRef {
        SessionRef {
            session: self.id.clone(),
            place: self.workspace.clone(),
            path: self.path.to_string_lossy().into(),
            agent: self.agent.clone(),
        }
    }

    pub fn set_changes(&mut self, changes: &Changes) {
        let first = |paths: &[String]| {
            paths
                .iter()
                .take(LISTED_FILES)
                .map(crate::secrets::masked)
                .collect()
        };
        self.files_added = first(&changes.added);
        self.files_modified = first(&changes.modified);
        self.files_deleted = first(&changes.deleted);
        self.files_changed = changes.added.len() + changes.modified.len() + changes.deleted.len();
    }

    pub fn changes(&self) -> Changes {
        Changes {
            added: self.files_added.clone(),
            modified: self.files_modified.clone(),
            deleted: self.files_deleted.clone(),
        }
    }

    pub fn for_plugins(&self) -> Ended {
        let verdict = self.account.verdict.as_ref().map(|verdict| match verdict {
            Verdict::Succeeded => "succeeded",
            Verdict::Failed(_) => "failed",
            Verdict::Limited { .. } => "limited",
        });
        Ended {
            id: self.id.clone(),
            exit_code: self.exit_code,
            added: self.files_added.clone(),
            modified: self.files_modified.clone(),
            deleted: self.files_deleted.clone(),
            verdict: verdict.map(String::from),
            cost: self.account.cost.cost_usd,
            tokens: self.account.tokens.clone(),
            asked: self.essence.asked.clone(),
            report: self.essence.report.clone(),
            ..Ended::default()
        }
    }

    pub fn was_terminated(&self) -> bool {
        self.end_reason == Some(EndReason::Terminated)
    }

    /// Returns why the agent's run failed, if it did. The adapter's verdict takes priority over the
    /// exit code.
    pub fn failure(&self) -> Option<String> {
        match (&self.account.verdict, self.exit_code) {
            _ if self.over_budget.is_some() => self.over_budget.clone(),
            _ if self.end_reason == Some(EndReason::TimedOut) => Some("it timed out".into()),
            _ if self.end_reason == Some(EndReason::Stalled) => Some("it stalled".into()),
            (Some(Verdict::Failed(reason) | Verdict::Limited { reason, .. }), _) => {
                Some(reason.clone())
            }
            _ if self.end_reason == Some(EndReason::Crashed) => Some("its ctask was killed".into()),
            (_, Some(code)) if code != 0 && self.end_reason != Some(EndReason::Finished) => {
                Some(format!("it exited with code {code}"))
            }
            _ => None,
        }
    }

    /// Returns a message if an agent that reports its turns stopped in the middle of one.
    pub fn interruption(&self) -> Option<String> {
        let Account {
            conversations,
            verdict,
            ..
        } = &self.account;
        let is_mid_turn = !conversations.is_empty()
            && verdict.is_none()
            && self.end_reason != Some(EndReason::Finished);
        is_mid_turn.then(|| "it was interrupted before it finished".into())
    }

    pub fn denial(&self) -> Option<String> {
        let tools = &self.account.denied_tools;
        (!tools.is_empty()).then(|| format!("it was denied the use of {}", tools.join(", ")))
    }

    pub fn describe_left_running(&self) -> Option<String> {
        let listing = text::first_few(&self.left_running, 10);
        (!listing.is_empty()).then(|| {
            format!(
                "the session left running: {listing}; to end that, run: ctask session stop {}",
                self.id
            )
        })
    }

    pub fn seconds(&self) -> i64 {
        (self.ended_at.unwrap_or_else(Utc::now) - self.started_at)
            .num_seconds()
            .max(0)
    }

    /// Describes in a few words how the session ended.
    pub fn outcome(&self) -> String {
        match (self.end_reason, self.exit_code) {
            (None, _) => "running".into(),
            (Some(EndReason::Finished), _) => "finished".into(),
            (Some(EndReason::TimedOut), _) => "timed out".into(),
            (Some(EndReason::Stalled), _) => "stalled".into(),
            (Some(EndReason::OverBudget), _) => "over budget".into(),
            (Some(EndReason::Crashed), _) => "crashed".into(),
            (Some(EndReason::Terminated), _) => "terminated".into(),
            (Some(EndReason::Exited), Some(code)) => format!("exit {code}"),
            (Some(EndReason::Exited), None) => "ended".into(),
        }
    }
}

/// Returns a new session id. Ids sort by time, and the last six characters are enough to name one.
pub fn new_id(time: DateTime<Utc>) -> String {
    let random = uuid::Uuid::new_v4().simple().to_string();
    format!(
        "{}-{:03x}{random:.3}",
        time.format("%Y%m%d-%H%M%S"),
        time.timestamp_subsec_millis()
    )
}
