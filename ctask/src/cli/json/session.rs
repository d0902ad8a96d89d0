//! The JSON forms of a session's full record and of its distilled summary.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::path_text;
use crate::session::{Account, EndReason, Essence, Record};

#[derive(Serialize)]
pub struct SessionJson<'a> {
    id: &'a str,
    workspace: &'a str,
    path: String,
    launch_dir: &'a str,
    hostname: &'a str,
    agent: &'a str,
    mode: &'static str,
    started_at: DateTime<Utc>,
    ended_at: Option<DateTime<Utc>>,
    end_reason: Option<EndReason>,
    exit_code: Option<i32>,
    #[serde(flatten)]
    work: WorkJson<'a>,
    files_changed: usize,
    notes: &'a [String],
    left_running: &'a [String],
    #[serde(flatten)]
    account: &'a Account,
    essence: &'a Essence,
    last_screen: Option<&'a str>,
}

#[derive(Serialize)]
pub struct EssenceJson<'a> {
    id: &'a str,
    asked: &'a [String],
    asked_omitted: usize,
    report: Option<&'a str>,
    todos: Vec<&'a str>,
    tasks_added: &'a [String],
    #[serde(flatten)]
    work: WorkJson<'a>,
}

#[derive(Serialize)]
struct WorkJson<'a> {
    commits: &'a [String],
    files_added: &'a [String],
    files_modified: &'a [String],
    files_deleted: &'a [String],
}

impl<'a> SessionJson<'a> {
    pub fn new(record: &'a Record) -> Self {
        Self {
            id: &record.id,
            workspace: &record.workspace,
            path: path_text(&record.path),
            launch_dir: &record.launch_dir,
            hostname: &record.hostname,
            agent: &record.agent,
            mode: record.mode.name(),
            started_at: record.started_at,
            ended_at: record.ended_at,
            end_reason: record.end_reason,
            exit_code: record.exit_code,
            work: WorkJson::new(record),
            files_changed: record.files_changed,
            notes: &record.notes,
            left_running: &record.left_running,
            account: &record.account,
            essence: &record.essence,
            last_screen: record.last_screen.as_deref(),
        }
    }
}

impl<'a> EssenceJson<'a> {
    pub fn new(record: &'a Record) -> Self {
        let essence = &record.essence;
        Self {
            id: &record.id,
            asked: &essence.asked,
            asked_omitted: essence.asked_omitted,
            report: essence.report.as_deref(),
            todos: essence
                .todos
                .iter()
                .map(|todo| todo.text.as_str())
                .collect(),
            tasks_added: &essence.tasks_added,
            work: WorkJson::new(record),
        }
    }
}

impl<'a> WorkJson<'a> {
    fn new(record: &'a Record) -> Self {
        Self {
            commits: &record.commits,
            files_added: &record.files_added,
            files_modified: &record.files_modified,
            files_deleted: &record.files_deleted,
        }
    }
}
