//! The kinds of event. Their names and fields are a public format, which docs/events.md describes.

use serde::{Deserialize, Serialize};

use crate::text;

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(tag = "kind")]
pub enum Event {
    #[serde(rename = "workspace.created")]
    WorkspaceCreated(WorkspaceRef),
    #[serde(rename = "workspace.archived")]
    WorkspaceArchived(WorkspaceRef),
    #[serde(rename = "workspace.restored")]
    WorkspaceRestored(WorkspaceRef),
    #[serde(rename = "workspace.deleted")]
    WorkspaceDeleted(WorkspaceRef),

    #[serde(rename = "session.started")]
    SessionStarted(SessionRef),
    /// Something needs the user, who is not looking at the session.
    #[serde(rename = "session.alert")]
    SessionAlert {
        #[serde(flatten)]
        session: SessionRef,
        message: String,
    },
    /// An agent has finished its turn, and nobody is looking at it.
    #[serde(rename = "session.idle")]
    SessionIdle {
        #[serde(flatten)]
        session: SessionRef,
        message: String,
    },
    #[serde(rename = "session.ended")]
    SessionEnded {
        #[serde(flatten)]
        session: SessionRef,
        outcome: String,
        exit_code: Option<i32>,
    },

    #[serde(rename = "session.stopped")]
    SessionStopped(SessionRef),

    #[serde(rename = "run.started")]
    RunStarted(RunRef),
    /// The queue is empty, and the run is watching for more.
    #[serde(rename = "run.idle")]
    RunIdle {
        #[serde(flatten)]
        run: RunRef,
        tasks_ended: usize,
    },
    #[serde(rename = "run.ended")]
    RunEnded {
        #[serde(flatten)]
        run: RunRef,
        tasks_ended: usize,
        summary: String,
        exit_code: i32,
        /// The user ended it.
        stopped: bool,
        /// It ran a schedule's prompt, whose result is told by `schedule.ended`.
        scheduled: bool,
    },

    #[serde(rename = "run.budget_spent")]
    BudgetSpent {
        #[serde(flatten)]
        run: RunRef,
        message: String,
    },

    /// The user has stopped a run, or a scheduled run.
    #[serde(rename = "run.stopped")]
    RunStopped { run: String },

    #[serde(rename = "task.started")]
    TaskStarted {
        #[serde(flatten)]
        task: TaskRef,
        /// Its place in the run, counting from 1.
        number: usize,
    },
    /// The task is waiting for a usage limit to lift.
    #[serde(rename = "task.waiting")]
    TaskWaiting {
        #[serde(flatten)]
        task: TaskRef,
        message: String,
        /// How often it has waited before.
        earlier_waits: u32,
    },
    #[serde(rename = "task.completed")]
    TaskCompleted(TaskEnd),
    #[serde(rename = "task.failed")]
    TaskFailed(TaskEnd),
    /// The agent has a question, which is the `error`.
    #[serde(rename = "task.needs_input")]
    TaskNeedsInput(TaskEnd),
    /// The task is held or unfinished, and the next run carries it on.
    #[serde(rename = "task.halted")]
    TaskHalted(TaskEnd),

    #[serde(rename = "schedule.started")]
    ScheduleStarted {
        #[serde(flatten)]
        schedule: ScheduleRef,
        run: String,
    },
    #[serde(rename = "schedule.ended")]
    ScheduleEnded {
        #[serde(flatten)]
        schedule: ScheduleRef,
        run: String,
        status: String,
        reason: Option<String>,
        /// It went wrong, and not because the user stopped it.
        failed: bool,
    },
    /// An earlier run has not ended, so occurrences are being skipped. This comes once for that
    /// run.
    #[serde(rename = "schedule.skipping")]
    ScheduleSkipping {
        #[serde(flatten)]
        schedule: ScheduleRef,
        queued: String,
    },
    /// A schedule's event source has begun to fail.
    #[serde(rename = "schedule.source_failed")]
    SourceFailed {
        #[serde(flatten)]
        schedule: ScheduleRef,
        error: String,
    },
    #[serde(rename = "schedule.paused")]
    SchedulePaused(ScheduleRef),
    #[serde(rename = "schedule.resumed")]
    ScheduleResumed(ScheduleRef),

    #[serde(rename = "work.landed")]
    WorkLanded {
        repository: String,
        branch: String,
        into: String,
        head: String,
    },
    #[serde(rename = "work.kept")]
    WorkKept {
        name: String,
        path: String,
        reason: String,
    },

    // The rest are remarks to whoever ran the command. They are not logged.
    /// A headless agent has said or done something. The source is its task.
    #[serde(rename = "step")]
    AgentStep { source: String, text: String },
    #[serde(rename = "note")]
    Note { message: String },
    #[serde(rename = "progress")]
    Progress { message: String },
    #[serde(rename = "warning")]
    Warning { message: String },
    #[serde(rename = "error")]
    Error { message: String },
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct WorkspaceRef {
    pub workspace: String,
    pub path: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct SessionRef {
    pub session: String,
    /// The name of the workspace or directory that it runs in.
    pub place: String,
    pub path: String,
    pub agent: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct RunRef {
    pub run: String,
    pub place: String,
    pub path: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TaskRef {
    #[serde(flatten)]
    pub run: RunRef,
    /// Only a task of the graph has an id.
    pub task: Option<String>,
    pub title: String,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct TaskEnd {
    #[serde(flatten)]
    pub task: TaskRef,
    pub result: String,
    pub error: Option<String>,
    /// The lines that show why the check failed.
    pub check_output: Option<String>,
    pub commits: Vec<String>,
    pub branch: Option<String>,
    /// What weakens the evidence that the task is done.
    #[serde(default)]
    pub caveats: Vec<String>,
    /// The other machine that it ran on, if any.
    #[serde(default)]
    pub ran_on: Option<String>,
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct ScheduleRef {
    pub schedule: String,
    pub schedule_id: String,
}

impl Event {
    pub fn is_remark(&self) -> bool {
        matches!(
            self,
            Self::AgentStep { .. }
                | Self::Note { .. }
                | Self::Progress { .. }
                | Self::Warning { .. }
                | Self::Error { .. }
        )
    }

    /// Returns the name under which it is logged, such as `task.failed`.
    pub fn kind(&self) -> String {
        serde_json::json!(self)["kind"]
            .as_str()
            .unwrap_or_default()
            .into()
    }

    /// Says what happened and where, for someone who has no other context.
    pub fn summary(&self) -> String {
        let json = serde_json::json!(self);
        let place = json["place"].as_str().or(json["schedule"].as_str());
        place.map_or(self.describe(), |place| {
            format!("{place}: {}", self.describe())
        })
    }

    /// Says what happened, in the words that every front uses.
    pub fn describe(&self) -> String {
        let because = |why: &Option<String>| {
            why.as_ref()
                .map(|why| format!(": {}", text::one_line(why)))
                .unwrap_or_default()
        };
        match self {
            Self::WorkspaceCreated(it) => format!("created {}", it.workspace),
            Self::WorkspaceArchived(it) => format!("archived: {}", it.workspace),
            Self::WorkspaceRestored(it) => format!("restored: {}", it.workspace),
            Self::WorkspaceDeleted(it) => format!("deleted: {}", it.workspace),
            Self::SessionStarted(it) => format!("started {} in {}", it.agent, it.place),
            Self::SessionEnded {
                session, outcome, ..
            } => format!("session {} ended ({outcome})", session.session),
            Self::SessionStopped(it) => format!("stopped session {}", it.session),
            Self::RunStopped { run } => format!("stopped run {run}"),
            Self::RunStarted(it) => format!("started a run in {}", it.place),
            Self::RunIdle { .. } => "the queue is empty; watching for more".into(),
            Self::RunEnded { summary, .. } => summary.clone(),
            Self::TaskStarted { task, number } => {
                let name = task.task.clone().unwrap_or(format!("task {number}"));
                format!("{name}: {}", text::one_line(&task.title))
            }
            Self::TaskCompleted(end)
            | Self::TaskFailed(end)
            | Self::TaskNeedsInput(end)
            | Self::TaskHalted(end) => {
                let title = text::task_name(end.task.task.as_deref(), &end.task.title);
                let place = end.ran_on.as_ref().map(|place| format!(" on {place}"));
                format!(
                    "{title}: {}{}{}",
                    end.result,
                    place.unwrap_or_default(),
                    because(&end.error)
                )
            }
            Self::ScheduleStarted { schedule, run } => {
                format!("started {run} of {}", schedule.schedule)
            }
            Self::ScheduleEnded {
                run,
                status,
                reason,
                ..
            } => format!("run {run} {status}{}", because(reason)),
            Self::ScheduleSkipping { queued, .. } => format!(
                "runs are being skipped, because {queued} is still queued behind an earlier one"
            ),
            Self::SourceFailed { error, .. } => format!("its event source failed: {error}"),
            Self::SchedulePaused(it) => format!("paused schedule {}", it.schedule),
            Self::ScheduleResumed(it) => format!("resumed schedule {}", it.schedule),
            Self::WorkLanded { branch, into, .. } => format!("merged {branch} into {into}"),
            Self::WorkKept { path, reason, .. } => format!("kept {reason} in {path}"),
            Self::AgentStep { source, text } => format!("{source}: {text}"),
            Self::Progress { message } => format!("{message}..."),
            Self::Warning { message } => format!("warning: {message}"),
            Self::SessionAlert { message, .. }
            | Self::BudgetSpent { message, .. }
            | Self::SessionIdle { message, .. }
            | Self::TaskWaiting { message, .. }
            | Self::Note { message }
            | Self::Error { message } => message.clone(),
        }
    }
}
