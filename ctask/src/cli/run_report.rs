//! Tells the user how a run went, or how it would go.

use anstyle::Style;
use anyhow::Result;

use super::App;
use super::json::run::{RehearsalJson, RunJson};
use crate::job::{Outcome, excerpt};
use crate::ops::run::Rehearsal;
use crate::run::Summary;
use crate::session::AgentMode;
use crate::ui::{self, Table};
use crate::{exit, text};

const TITLE_CHARS: usize = 60;

/// Returns the code for ctask to exit with. There is no summary of a run that is still going.
pub fn conclude(app: &App, summary: Option<Summary>, where_it_looked: &str) -> Result<i32> {
    let Some(summary) = summary else {
        ui::status("the run is going on in tmux; return to it with: ctask run --attach");
        return Ok(exit::SUCCESS);
    };
    if app.json {
        ui::print_json(&RunJson::new(&summary))?;
    } else if !summary.tasks.is_empty() {
        ui::print(results(&summary.tasks).render())?;
    }
    if summary.tasks.is_empty() && summary.stopped_by.is_none() {
        ui::status(format_args!("no task is ready to run{where_it_looked}"));
    } else {
        ui::status(summary.headline());
    }
    if summary.tasks.iter().any(|task| task.error.is_some()) {
        ui::status("for what to type next, run: ctask report");
    }
    Ok(summary.exit_code)
}

fn results(tasks: &[Outcome]) -> Table {
    let mut table = Table::default();
    let plain = Style::new();
    table.styled_row(
        ["Task", "Result", "Commit", "Time", "Cost"].map(|heading| (plain.bold(), heading)),
    );
    for task in tasks {
        let tally = &task.tally;
        let commits = match &tally.branch {
            Some(branch) => format!("on {branch}"),
            None if tally.commits.is_empty() => "—".into(),
            None => text::first_few(&tally.commits, 2),
        };
        let style = if task.verdict.is_success() {
            ui::GOOD
        } else {
            ui::BAD
        };
        table.styled_row([
            (plain, text::shorten(&task.name(), TITLE_CHARS).into()),
            (style, task.verdict.name().into()),
            (plain, commits),
            (plain, text::duration(tally.seconds)),
            (plain, tally.cost.describe().unwrap_or("—".into())),
            (ui::NOTICE, tally.caveats.join("; ")),
        ]);
    }
    table
}

/// A check that fails is no error, since the tasks may be meant to make it pass.
pub fn rehearsal(app: &App, rehearsal: Rehearsal, where_it_looked: &str) -> Result<i32> {
    if app.json {
        ui::print_json(&RehearsalJson::new(&rehearsal))?;
    } else if rehearsal.tasks.is_empty() {
        ui::status(format_args!("no task is ready to run{where_it_looked}"));
    } else {
        ui::print(order(&rehearsal).render())?;
    }
    match &rehearsal.check {
        None => ui::status("there is no check; name one with --verify"),
        Some((script, None)) => ui::status(format_args!("`{script}` passes now")),
        Some((script, Some(output))) => ui::status(format_args!(
            "`{script}` fails now, before any task has run:\n  {}",
            excerpt::for_people(output).replace('\n', "\n  ")
        )),
    }
    rehearsal.preflight?;
    let lacks_agent = rehearsal.tasks.iter().any(|(_, agent)| agent.is_err());
    Ok(i32::from(lacks_agent))
}

fn order(rehearsal: &Rehearsal) -> Table {
    let mut table = Table::default();
    let plain = Style::new();
    table.styled_row(["#", "Task", "Agent"].map(|heading| (plain.bold(), heading)));
    for ((task, agent), number) in rehearsal.tasks.iter().zip(1..) {
        let name = text::task_name(task.task, &task.title);
        let mode = (task.mode != AgentMode::Edit).then(|| task.mode.name());
        let remarks: Vec<_> = mode
            .into_iter()
            .chain(task.is_begun.then_some("carried on"))
            .collect();
        table.styled_row([
            (plain, format!("{number}")),
            (plain, text::shorten(&name, TITLE_CHARS).into()),
            match agent {
                Ok(agent) => (plain, agent.clone()),
                Err(error) => (ui::BAD, format!("{error:#}")),
            },
            (ui::FAINT, remarks.join(", ")),
        ]);
    }
    table
}
