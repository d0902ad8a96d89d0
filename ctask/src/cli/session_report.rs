//! Tells the user how a session ended.

use crate::ops::enter::Visit;
use crate::session::{Ending, Mode, Record};

use crate::{exit, text, ui};

const FILES_SHOWN: usize = 10;

/// Tells the user how the session went, and returns the code for ctask to exit with.
pub fn report(visit: Visit) -> i32 {
    let (record, changes) = match visit {
        Visit::Ended(Ending::Recorded { record, changes }) => (record, changes),
        Visit::Ended(Ending::Untouched { exit_code }) => return exit_code,
        Visit::Left { session, slug } => {
            let slug = text::command_line(&[slug]);
            ui::status(format_args!(
                "session {session} is running in tmux; to see it, run: ctask attach {slug}"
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
    let has_failed = record.mode == Mode::Headless && !report_verdict(&record);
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
        .chain(record.describe_left_running())
        .for_each(ui::status);
    if has_failed { exit::FAILURE } else { exit_code }
}

/// Prints a headless session's report and any failure, and returns whether the session succeeded.
fn report_verdict(record: &Record) -> bool {
    if let Some(report) = record
        .essence
        .report
        .as_ref()
        .or(record.account.plan.as_ref())
    {
        ui::print_document(format!("{report}\n")).unwrap_or_else(ui::warn);
    }
    let failure = record.failure().or_else(|| record.denial());
    failure
        .inspect(|why| ui::status(format_args!("{} failed: {why}", record.agent)))
        .is_none()
}
