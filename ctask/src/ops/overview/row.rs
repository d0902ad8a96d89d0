//! Defines the rows that are listed, and their states.

use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use chrono::{DateTime, Utc};

use crate::config::Config;

use crate::run::Control;
use crate::schedule::{Run, Schedule};
use crate::session::{Live, Permission, Phase, Site};
use crate::workspace::Workspace;
use crate::{style, tmux};

#[derive(Clone, Copy, Default, PartialEq, strum::IntoStaticStr)]
pub enum View {
    #[default]
    Workspaces,
    Runs,
    Schedules,
}

impl View {
    pub const ALL: [Self; 3] = [Self::Workspaces, Self::Runs, Self::Schedules];

    pub fn name(self) -> &'static str {
        self.into()
    }
}

pub struct Row {
    /// The key that identifies the row from one survey to the next.
    pub key: PathBuf,
    pub title: String,
    pub state: State,
    /// The time of the row's latest activity.
    pub at: Option<DateTime<Utc>>,
    pub remark: String,
    /// The tmux session that holds the row's live screen.
    pub tmux: Option<tmux::Session>,
    /// The session that is running there, if there is one.
    pub live: Option<Live>,
    /// What its agent is asking leave for.
    pub permission: Option<Permission>,
    pub subject: Subject,
}

pub enum Subject {
    Workspace(Box<Workspace>),
    Run(Box<Control>),
    /// A schedule, with its unfinished run or else its latest run.
    Schedule(Box<Schedule>, Option<Box<Run>>),
}

impl Row {
    pub fn workspace(&self) -> Option<&Workspace> {
        if let Subject::Workspace(workspace) = &self.subject {
            Some(workspace)
        } else {
            None
        }
    }

    pub fn site(&self, config: &Config) -> Site {
        match &self.subject {
            Subject::Workspace(workspace) => Site::of_workspace(config, workspace),
            Subject::Run(control) => control.place.site.clone(),
            Subject::Schedule(schedule, _) => Site::of_directory(&schedule.dir()),
        }
    }

    /// Returns what the search index knows the row by.
    pub fn place(&self) -> &str {
        match &self.subject {
            Subject::Workspace(workspace) => &workspace.label,
            Subject::Run(control) => &control.place.site.name,
            Subject::Schedule(schedule, _) => &schedule.id,
        }
    }

    /// Returns how long ago the row's latest activity was, in a few characters.
    pub fn age(&self) -> String {
        match self.at.map(|time| (Utc::now() - time).num_minutes()) {
            None => String::new(),
            Some(..1) => "now".into(),
            Some(minutes @ 1..60) => format!("{minutes}m"),
            Some(minutes @ 60..1440) => format!("{}h", minutes / 60),
            Some(minutes) => format!("{}d", minutes / 1440),
        }
    }

    /// Returns the workspace's directory, if the row is a workspace.
    pub fn dir(&self) -> Option<&Path> {
        Some(&self.workspace()?.path)
    }
}

#[derive(Clone, Copy, Eq, Ord, PartialEq, PartialOrd)]
pub enum State {
    Waiting,
    /// The agent has finished its turn.
    Idle,
    /// Its session was cut off, as by a reboot, and can be reopened.
    Interrupted,
    Crashed,
    Failed,
    Starting,
    Working,
    /// Something is running that reports no state, such as a shell.
    Running,
    Queued,
    /// The agent is idle, and the user has seen that.
    Seen,
    Succeeded,
    Stopped,
    Paused,
    Quiet,
    Archived,
}

impl From<Phase> for State {
    fn from(phase: Phase) -> Self {
        match phase {
            Phase::Waiting => Self::Waiting,
            Phase::Idle => Self::Idle,
            Phase::Starting => Self::Starting,
            Phase::Working => Self::Working,
            Phase::Running => Self::Running,
            Phase::Ended => Self::Quiet,
        }
    }
}

impl State {
    pub fn needs_you(self) -> bool {
        self <= Self::Failed
    }

    pub fn is_busy(self) -> bool {
        matches!(self, Self::Starting | Self::Working | Self::Running)
    }

    pub fn is_live(self) -> bool {
        self.is_busy() || matches!(self, Self::Waiting | Self::Idle | Self::Seen | Self::Queued)
    }

    /// Returns the key by which the list is sorted. Within a rank, the latest activity comes first.
    pub fn rank(self) -> Self {
        match self {
            Self::Starting | Self::Running => Self::Working,
            Self::Stopped | Self::Quiet => Self::Succeeded,
            other => other,
        }
    }

    /// Returns the state's style and label. Each label is different, for terminals without colour.
    pub fn label(self) -> (Style, &'static str) {
        let busy = AnsiColor::Cyan.on_default();
        match self {
            Self::Waiting => (style::NOTICE.bold(), "! waiting"),
            Self::Idle => (style::GOOD, "● idle"),
            Self::Seen => (style::FAINT, "○ idle"),
            Self::Interrupted => (style::NOTICE, "‖ interrupted"),
            Self::Crashed => (style::BAD, "× crashed"),
            Self::Failed => (style::BAD, "× failed"),
            Self::Starting => (busy, "◐ starting"),
            Self::Working => (busy, "◐ working"),
            Self::Running => (busy, "◐ running"),
            Self::Queued => (busy, "○ queued"),
            Self::Succeeded => (style::GOOD, "● done"),
            Self::Stopped => (style::FAINT, "○ stopped"),
            Self::Paused => (style::FAINT, "○ paused"),
            Self::Quiet => (style::FAINT, "○"),
            Self::Archived => (style::FAINT, "○ archived"),
        }
    }
}
