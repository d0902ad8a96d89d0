//! Defines the rows that the dashboard lists, and their states.

use std::path::{Path, PathBuf};

use anstyle::{AnsiColor, Style};
use chrono::{DateTime, Utc};

use crate::config::Config;
use crate::plugin::Activity;
use crate::run::Control;
use crate::schedule::{Run, Schedule};
use crate::session::Site;
use crate::workspace::Workspace;
use crate::{tmux, ui};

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
    Crashed,
    Failed,
    Starting,
    Working,
    /// Something is running that reports no state, such as a shell.
    Running,
    Queued,
    Succeeded,
    Stopped,
    Paused,
    Quiet,
    Archived,
}

impl From<Option<Activity>> for State {
    fn from(activity: Option<Activity>) -> Self {
        match activity {
            Some(Activity::Waiting) => Self::Waiting,
            Some(Activity::Idle) => Self::Idle,
            Some(Activity::Starting) => Self::Starting,
            Some(Activity::Working) => Self::Working,
            None => Self::Running,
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
        self.is_busy() || matches!(self, Self::Waiting | Self::Idle | Self::Queued)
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
            Self::Waiting => (ui::NOTICE.bold(), "! waiting"),
            Self::Idle => (ui::GOOD, "● idle"),
            Self::Crashed => (ui::BAD, "× crashed"),
            Self::Failed => (ui::BAD, "× failed"),
            Self::Starting => (busy, "◐ starting"),
            Self::Working => (busy, "◐ working"),
            Self::Running => (busy, "◐ running"),
            Self::Queued => (busy, "○ queued"),
            Self::Succeeded => (ui::GOOD, "● done"),
            Self::Stopped => (ui::FAINT, "○ stopped"),
            Self::Paused => (ui::FAINT, "○ paused"),
            Self::Quiet => (ui::FAINT, "○"),
            Self::Archived => (ui::FAINT, "○ archived"),
        }
    }
}
