//! Finds the rows of a view. It only reads files, and runs neither git nor tmux.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use chrono::{DateTime, TimeDelta, Utc};

use super::row::{Row, State, Subject, View};
use crate::config::{Config, Dirs};
use crate::job::Verdict;
use crate::job::far::Posting;
use crate::lease::Lease;
use crate::logging::OrLog;
use crate::run::Control;
use crate::schedule::{Run, Schedule, Status, Store};
use crate::session::{Live, Permission, Phase, SHELL, Standing, Unfinished};
use crate::storage::Stamp;
use crate::text;
use crate::workspace::{Catalog, STATE_DIR, Scope, Workspace};

/// A directory that has not changed for this long, which is several heartbeats, cannot hold a fresh
/// lease.
const LONG_STILL: TimeDelta = TimeDelta::minutes(5);

pub struct Survey {
    pub rows: Vec<Row>,
    /// The directories that hold the workspaces.
    pub categories: Vec<PathBuf>,
    /// A message for the user about damaged workspaces that were left out.
    pub trouble: Option<String>,
}

struct Session {
    live: Live,
    state: State,
    since: DateTime<Utc>,
    permission: Option<Permission>,
}

/// Returns this machine's sessions. Those that most need the user come first, and crashed ones
/// last.
fn sessions(dirs: &Dirs) -> Vec<Session> {
    let describe = |live: Live| {
        let standing = Standing::of(live.clone());
        let state = match standing.phase {
            _ if !live.is_active() => State::Crashed,
            Phase::Idle if live.is_seen() => State::Seen,
            phase => phase.into(),
        };
        Session {
            state,
            permission: standing.permission,
            since: live.activity_since(),
            live,
        }
    };
    let mut sessions: Vec<_> = Live::everywhere(dirs).into_iter().map(describe).collect();
    sessions.sort_by_key(|session| {
        (
            session.state == State::Crashed,
            session.live.record.agent == SHELL,
            session.state,
        )
    });
    sessions
}

/// A summary of the sessions and watched directories. It is far cheaper to take than a survey, and
/// changes whenever a survey is likely to find something new.
#[derive(Default, PartialEq)]
pub struct Pulse {
    sessions: Vec<(String, State, DateTime<Utc>)>,
    stamps: Vec<Option<Stamp>>,
}

impl Pulse {
    pub fn take(dirs: &Dirs, watched: &[PathBuf]) -> Self {
        let beat = |session: Session| (session.live.record.id, session.state, session.since);
        let stamps = watched
            .iter()
            .map(|dir| dir.metadata().or_log().as_ref().map(Stamp::of))
            .collect();
        Self {
            sessions: sessions(dirs).into_iter().map(beat).collect(),
            stamps,
        }
    }
}

pub fn survey(config: &Config, view: View) -> Result<Survey> {
    let dirs = &config.dirs;
    let sessions = sessions(&config.dirs);
    let mut rows = Vec::new();
    let mut trouble = None;
    match view {
        View::Workspaces => {
            let catalog = Catalog::load_quietly(config)?;
            let damaged = text::count(catalog.damaged.len(), "damaged workspace");
            trouble = (!catalog.damaged.is_empty())
                .then(|| format!("skipping {damaged}; see `ctask doctor`"));
            // The last entry for a directory wins, so reversing keeps its most urgent session.
            let by_dir: BTreeMap<_, _> = sessions
                .iter()
                .rev()
                .map(|session| (session.live.site.dir(), session))
                .collect();
            let unfinished = Unfinished::all(dirs);
            let describe = |found: &Workspace| {
                let is_unfinished = !unfinished.is_empty() && unfinished.contains(&found.key());
                workspace_row(found, by_dir.get(&*found.path).copied(), is_unfinished)
            };
            rows.extend(catalog.iter(Scope::All).map(describe));
        }
        View::Runs => {
            // Scheduled runs are left out, because the schedules view shows them.
            let own = Control::everywhere(dirs)
                .into_iter()
                .filter(|run| !run.is_scheduled(dirs));
            rows.extend(
                own.filter(|run| run.place.queue_dir.exists())
                    .map(|run| run_row(dirs, run, &sessions)),
            );
        }
        View::Schedules => {
            if let Some(store) = Store::existing(dirs)? {
                let unfinished = store.unfinished()?;
                for schedule in store.schedules()? {
                    let going = unfinished
                        .iter()
                        .find(|run| run.schedule_id == schedule.id)
                        .cloned();
                    let run = going.or(store.history(Some(&schedule.id), 1)?.pop());
                    rows.push(schedule_row(dirs, schedule, run, &sessions));
                }
            }
        }
    }
    rows.sort_by_key(|row| (row.state.rank(), std::cmp::Reverse(row.at)));
    let categories: BTreeSet<_> = rows
        .iter()
        .filter_map(|row| Some(row.dir()?.parent()?.as_os_str()))
        .collect();
    Ok(Survey {
        categories: categories.into_iter().map(PathBuf::from).collect(),
        rows,
        trouble,
    })
}

fn modified(path: &Path) -> Option<DateTime<Utc>> {
    Some(path.metadata().or_log()?.modified().or_log()?.into())
}

fn workspace_row(workspace: &Workspace, session: Option<&Session>, is_unfinished: bool) -> Row {
    // Every heartbeat and the end of every session write to the state directory.
    let last_active = modified(&workspace.path.join(STATE_DIR));
    let is_used_elsewhere = || {
        last_active.is_some_and(|time| Utc::now() - time < LONG_STILL)
            && Lease::read(&workspace.path).is_some_and(|lease| lease.is_fresh())
    };
    let at = last_active.max(Some(workspace.metadata.updated_at));
    let (state, at) = match session {
        Some(session) if session.state.is_live() => (session.state, Some(session.since)),
        _ if workspace.is_archived() => (State::Archived, at),
        _ if is_unfinished => (State::Interrupted, at),
        Some(session) => (session.state, Some(session.since)),
        _ if is_used_elsewhere() => (State::Running, at),
        _ => (State::Quiet, at),
    };
    let session = session.filter(|_| state.is_live());
    Row {
        key: workspace.path.clone(),
        title: workspace.metadata.title.clone(),
        state,
        at,
        remark: String::new(),
        tmux: session.and_then(|session| session.live.tmux.clone()),
        live: session.map(|session| session.live.clone()),
        permission: session.and_then(|session| session.permission.clone()),
        subject: Subject::Workspace(workspace.clone().into()),
    }
}

/// Returns the live session that `is_its` selects. Between two sessions there is none.
fn session_of(sessions: &[Session], is_its: impl Fn(&Live) -> bool) -> Option<&Session> {
    sessions
        .iter()
        .find(|session| session.state.is_live() && is_its(&session.live))
}

fn state_of(session: Option<&Session>) -> State {
    session.map_or(State::Running, |session| session.state)
}

fn run_row(dirs: &Dirs, control: Control, sessions: &[Session]) -> Row {
    let running = control.running();
    let site = &control.place.site;
    let summary = control.summary().filter(|summary| {
        control
            .latest()
            .is_some_and(|latest| latest.id == summary.id)
    });
    let session = session_of(sessions, |live| {
        running.is_some() && live.site.history == site.history
    });
    let mut postings = Posting::all(dirs);
    postings.retain(|posting| posting.state_dir == control.dir);
    let describe = |posting: &Posting| {
        format!(
            "{} on {}",
            posting.task.split(' ').next().unwrap_or_default(),
            posting.target
        )
    };
    let far_jobs = Vec::from_iter(postings.iter().map(describe)).join(", ");
    let state = match &summary {
        _ if running.is_some() => state_of(session),
        None => State::Crashed,
        Some(summary)
            if summary.tasks.iter().any(|task| {
                matches!(
                    task.verdict,
                    Verdict::Failed | Verdict::NeedsInput | Verdict::Held
                )
            }) =>
        {
            State::Failed
        }
        Some(summary) if summary.stopped_by.is_some() => State::Stopped,
        Some(_) => State::Succeeded,
    };

    Row {
        key: control.dir.clone(),
        title: if site.is_workspace {
            site.facts.title.clone()
        } else {
            site.name.clone()
        },
        state,
        at: modified(&control.dir),
        remark: summary.map_or(far_jobs, |summary| summary.headline()),
        tmux: running.and_then(|running| running.tmux),
        live: session.map(|session| session.live.clone()),
        permission: session.and_then(|session| session.permission.clone()),
        subject: Subject::Run(control.into()),
    }
}

fn schedule_row(dirs: &Dirs, schedule: Schedule, run: Option<Run>, sessions: &[Session]) -> Row {
    let worktree = run.as_ref().and_then(|run| run.worktree.as_ref());
    let session = session_of(sessions, |live| {
        worktree.is_some_and(|own| own.path == live.site.dir())
    });
    let state = match run.as_ref().map(|run| (run, run.status)) {
        Some((run, _)) if run.is_orphaned(dirs) => State::Crashed,
        Some((run, _)) if run.has_begun_work() => state_of(session),
        Some((_, Status::Queued | Status::Waiting | Status::Running)) => State::Queued,
        _ if schedule.paused => State::Paused,
        Some((_, Status::Failed | Status::Interrupted)) => State::Failed,
        Some((_, Status::Succeeded)) => State::Succeeded,
        Some((_, Status::Skipped)) | None => State::Quiet,
    };
    Row {
        key: schedule.id.clone().into(),
        title: schedule.name.clone(),
        state,
        at: run
            .as_ref()
            .map(|run| run.ended_at.or(run.started_at).unwrap_or(run.queued_at)),
        remark: schedule.describe_timing(),
        tmux: run.as_ref().and_then(|run| run.tmux.clone()),
        live: session.map(|session| session.live.clone()),
        permission: session.and_then(|session| session.permission.clone()),
        subject: Subject::Schedule(schedule.into(), run.map(Box::new)),
    }
}
