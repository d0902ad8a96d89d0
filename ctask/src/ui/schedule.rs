//! Schedules and their runs as tables, which the commands and the dashboard both show.

use std::collections::HashMap;

use anstyle::Style;
use anyhow::Result;

use super::{BAD, FAINT, GOOD, NOTICE, Table};
use crate::isolation::Choice;
use crate::schedule::{Run, Schedule, Status, Store, Work};
use crate::text;
use crate::usage::Dollars;

pub fn style_of(status: Status) -> Style {
    match status {
        Status::Succeeded => GOOD,
        Status::Failed | Status::Interrupted => BAD,
        Status::Queued | Status::Waiting | Status::Running => NOTICE,
        Status::Skipped => FAINT,
    }
}

pub fn details(schedule: &Schedule) -> Table {
    let mut table = Table::default();
    table.row(["Schedule:", &format!("{} ({})", schedule.name, schedule.id)]);
    table.row(["When:", &schedule.describe_timing()]);
    let next = match schedule.next_run_at {
        _ if schedule.deleted_at.is_some() => "deleted".into(),
        _ if schedule.paused => "paused".into(),
        next => next.map_or("—".into(), text::local_time),
    };
    table.row(["Next:", &next]);
    if let Some(problem) = schedule
        .source
        .as_ref()
        .and_then(|source| source.problem.as_ref())
    {
        table.row(["Problem:", problem]);
    }
    table.row(["Where:", &text::short_path(&schedule.dir())]);
    match &schedule.work {
        Work::Command { command } => table.row(["Command:", command]),
        Work::Agent(work) => {
            table.row(["Prompt:", &work.prompt]);
            let how = if work.tmux { "in tmux" } else { "headless" };
            let args = text::command_line(&work.agent_args);
            for agent in &work.agents {
                table.row([
                    "Agent:",
                    &format!(
                        "{} ({}, {how})",
                        format!("{agent} {args}").trim_end(),
                        work.mode.name()
                    ),
                ]);
            }
            work.verify
                .iter()
                .for_each(|verify| table.row(["Verify:", verify]));
            work.reviewer
                .iter()
                .for_each(|agent| table.row(["Reviewer:", agent]));
            work.fallback
                .iter()
                .for_each(|agent| table.row(["Fallback:", agent]));
            work.budget
                .inspect(|&dollars| table.row(["Budget:", &Dollars(dollars).to_string()]));
            work.on.iter().for_each(|place| table.row(["On:", place]));
            match &work.isolation {
                Choice::AsBefore => {}
                Choice::Off => table.row(["Isolation:", "none"]),
                Choice::Sandbox => table.row(["Isolation:", "sandbox"]),
                Choice::Container { image: None } => table.row(["Isolation:", "container"]),
                Choice::Container { image: Some(image) } => {
                    table.row(["Isolation:", &format!("container of {image}")])
                }
            }
            if let Some(seconds) = work.stall_seconds {
                table.row(["Stall:", &text::duration(seconds.ceil() as i64)]);
            }
            work.allow
                .iter()
                .for_each(|allowed| table.row(["Allow:", allowed]));
        }
    }
    let timeout = schedule.timeout_seconds.map_or("none".into(), |seconds| {
        text::duration(seconds.ceil() as i64)
    });
    let at_once = schedule.max_concurrency;
    let retries = schedule.retries;
    table.row([
        "Limits:",
        &format!("{at_once} at once, retries {retries}, timeout {timeout}"),
    ]);
    schedule
        .environment
        .variables
        .get("PATH")
        .into_iter()
        .for_each(|path| table.row(["PATH:", path]));
    schedule
        .environment
        .env_file
        .iter()
        .for_each(|path| table.row(["Env file:", &text::short_path(path)]));
    table
}

/// Returns the name of each of the runs' schedules, by its id.
pub fn schedule_names(store: &Store, runs: &[Run]) -> Result<HashMap<String, String>> {
    let mut names = HashMap::new();
    for run in runs {
        if !names.contains_key(&run.schedule_id) {
            let schedule = store.find_even_if_deleted(&run.schedule_id)?;
            names.insert(schedule.id, schedule.name);
        }
    }
    Ok(names)
}

pub fn runs_table(runs: &[Run], names: &HashMap<String, String>) -> Table {
    let mut table = Table::default();
    let plain = Style::new();
    table.styled_row(
        [
            "Run", "Schedule", "Trigger", "Started", "Time", "Status", "",
        ]
        .map(|heading| (plain.bold(), heading)),
    );
    for run in runs {
        let said = run
            .reason
            .as_ref()
            .or(run.report.as_ref())
            .and_then(|said| said.lines().next());
        let parts = [
            run.agent.as_deref(),
            run.worktree.as_ref().map(|worktree| &*worktree.branch),
            said,
        ];
        table.styled_row([
            (plain, run.id.to_string()),
            (plain, text::shorten(&names[&run.schedule_id], 30).into()),
            (plain, run.describe_trigger()),
            (
                plain,
                text::local_time(run.started_at.unwrap_or(run.queued_at)),
            ),
            (plain, run.seconds().map_or("—".into(), text::duration)),
            (style_of(run.status), run.status.name().into()),
            (
                plain,
                text::shorten(
                    &parts.into_iter().flatten().collect::<Vec<_>>().join(": "),
                    160,
                )
                .into(),
            ),
        ]);
    }
    table
}
