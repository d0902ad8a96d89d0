//! The JSON forms of schedules and their runs.

use std::num::NonZeroUsize;

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::Serialize;

use super::path_text;
use crate::schedule::source::Source;
use crate::schedule::{Run, RunId, Schedule, Status, Store, Timing, Trigger, Work, Zone};

/// A schedule as `--json` prints it. Its environment is left out, because a setting in it can hold
/// a token.
#[derive(Serialize)]
pub struct ScheduleJson {
    id: String,
    name: String,
    timing: Timing,
    timezone: Zone,
    triggers: Vec<String>,
    source: Option<Source>,
    #[serde(flatten)]
    work: Work,
    root: String,
    working_directory: String,
    max_concurrency: NonZeroUsize,
    retries: u32,
    timeout_seconds: Option<f64>,
    paused: bool,
    next_run_at: Option<DateTime<Utc>>,
    created_at: DateTime<Utc>,
    deleted_at: Option<DateTime<Utc>>,
    env_file: Option<String>,
    when: String,
    last_run: Option<ScheduledRunJson>,
}

#[derive(Serialize)]
pub struct ScheduledRunJson {
    id: RunId,
    schedule_id: String,
    occurrence: RunId,
    agent: Option<String>,
    trigger: Trigger,
    trigger_name: Option<String>,
    event_id: Option<String>,
    scheduled_for: Option<DateTime<Utc>>,
    queued_at: DateTime<Utc>,
    started_at: Option<DateTime<Utc>>,
    ended_at: Option<DateTime<Utc>>,
    status: Status,
    reason: Option<String>,
    exit_code: Option<i32>,
    tries: u32,
    report: Option<String>,
    commits: Vec<String>,
    sessions: Vec<String>,
    cost_usd: Option<f64>,
    worktree: Option<String>,
    unseen: bool,
    branch: Option<String>,
    pid: Option<u32>,
}

impl ScheduleJson {
    pub fn new(store: &Store, schedule: &Schedule) -> Result<Self> {
        let last_run = store
            .history(Some(&schedule.id), 1)?
            .first()
            .map(ScheduledRunJson::new);
        let is_running_by_clock = !schedule.paused && schedule.deleted_at.is_none();
        let when = schedule.describe_timing();
        let schedule = schedule.clone();
        Ok(Self {
            id: schedule.id,
            name: schedule.name,
            source: schedule.source,
            timing: schedule.timing,
            timezone: schedule.timezone,
            triggers: schedule.triggers,
            work: schedule.work,
            root: path_text(&schedule.root),
            working_directory: path_text(&schedule.working_directory),
            max_concurrency: schedule.max_concurrency,
            retries: schedule.retries,
            timeout_seconds: schedule.timeout_seconds,
            paused: schedule.paused,
            next_run_at: schedule.next_run_at.filter(|_| is_running_by_clock),
            created_at: schedule.created_at,
            deleted_at: schedule.deleted_at,
            env_file: schedule.environment.env_file.as_deref().map(path_text),
            when,
            last_run,
        })
    }
}

impl ScheduledRunJson {
    pub fn new(run: &Run) -> Self {
        let run = run.clone();
        Self {
            id: run.id,
            schedule_id: run.schedule_id,
            occurrence: run.occurrence,
            agent: run.agent,
            trigger: run.trigger,
            trigger_name: run.trigger_name,
            event_id: run.event_id,
            scheduled_for: run.scheduled_for,
            queued_at: run.queued_at,
            started_at: run.started_at,
            ended_at: run.ended_at,
            status: run.status,
            reason: run.reason,
            exit_code: run.exit_code,
            tries: run.tries,
            report: run.report,
            commits: run.commits,
            sessions: run.sessions,
            cost_usd: run.cost.cost_usd,
            worktree: run
                .worktree
                .as_ref()
                .map(|worktree| path_text(&worktree.path)),
            unseen: run.unseen,
            branch: run.worktree.map(|worktree| worktree.branch),
            pid: run.supervisor.map(|supervisor| supervisor.pid),
        }
    }
}
