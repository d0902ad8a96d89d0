//! Tells the user how a session ended.

use anyhow::Result;

use super::App;
use super::json::session::SessionJson;
use crate::logging::OrLog;
use crate::ops::enter::Visit;
use crate::process::signals;
use crate::session::{Ending, Mode, Record};
use crate::{event, exit, text, ui};

const FILES_SHOWN: usize = 10;

/// Tells the user how the session went, and returns the code for ctask to exit with.
pub fn report(app: &App, visit: Visit) -> Result<i32> {
    let code = describe(app, &visit);
    if app.json {
        ui::print_json(&SessionJson::new(visit.record()))?;
    }
    Ok(code)
}

/// Does the same for sessions that start one after another. One that fails does not stop the rest.
pub fn report_several(app: &App, visits: impl Iterator<Item = Result<Visit>>) -> Result<i32> {
    let mut code = exit::SUCCESS;
    let mut started = Vec::new();
    for visit in visits {
        let visit = visit.inspect_err(event::error).or_log();
        code = code.max(
            visit
                .as_ref()
                .map_or(exit::FAILURE, |visit| describe(app, visit)),
        );
        started.extend(visit);
        signals::check()?;
    }
    if app.json {
        let sessions = started.iter().map(|visit| SessionJson::new(visit.record()));
        ui::print_json(&Vec::from_iter(sessions))?;
    }
    Ok(code)
}

fn describe(app: &App, visit: &Visit) -> i32 {
    let (record, changes) = match visit {
        Visit::Ended(Ending::Recorded { record, changes }) => (record, changes),
        Visit::Ended(Ending::Untouched(record)) => return record.exit_code.unwrap_or_default(),
        Visit::Left { record, slug } => {
            let slug = text::command_line(&[slug]);
            ui::status(format_args!(
                "session {} is running in tmux; to see it, run: ctask attach {slug}",
                record.id
            ));
            return exit::SUCCESS;
        }
    };
    if let Some(screen) = &record.last_screen {
        ui::status(format_args!(
            "{} ended ({}), leaving this on its screen:\n{screen}",
            record.agent,
            record.outcome()
        ));
    }
    let exit_code = record.exit_code.unwrap_or(exit::SUCCESS);
    let has_failed = record.mode == Mode::Headless && !report_verdict(app, record);
    let lines: String = changes
        .describe(FILES_SHOWN)
        .iter()
        .map(|line| format!("\n  {line}"))
        .collect();
    let changed = if lines.is_empty() {
        "; no files changed"
    } else {
        &lines
    };
    ui::status(format_args!(
        "session {} ended after {}{changed}",
        record.id,
        text::duration(record.seconds())
    ));
    record
        .notes
        .iter()
        .cloned()
        .chain(record.isolation_notes.clone())
        .chain(record.describe_left_running())
        .for_each(ui::status);
    if has_failed { exit::FAILURE } else { exit_code }
}

/// Prints a headless session's report and any failure, and returns whether the session succeeded.
fn report_verdict(app: &App, record: &Record) -> bool {
    if let Some(report) = record
        .essence
        .report
        .as_ref()
        .or(record.account.plan.as_ref())
        .filter(|_| !app.json)
    {
        ui::print_document(format!("{report}\n")).unwrap_or_else(ui::warn);
    }
    let failure = record.failure().or_else(|| record.denial());
    failure
        .inspect(|why| ui::status(format_args!("{} failed: {why}", record.agent)))
        .is_none()
}
