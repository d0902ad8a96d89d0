//! What the user is told as a session starts and ends.

use crate::session::{Ending, Mode, Record};
use crate::workspace::Workspace;
use crate::{exit, text, ui};

pub const FILES_SHOWN: usize = 10;

pub fn announce(workspace: &Workspace) {
    ui::status(text::one_line(&format!("{} :: {}", workspace.metadata.mode, workspace.metadata.slug)));
    ui::status(text::one_line(&text::short_path(&workspace.path)));
}

/// Tells the user how the session went, and returns the code for ctask to exit with.
pub fn report(ending: Ending) -> i32 {
    let (record, changes) = match ending {
        Ending::Untouched { exit_code } => return exit_code,
        Ending::Recorded { record, changes } => (record, changes),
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
    let lines: String = changes.describe(FILES_SHOWN).iter().map(|line| format!("\n  {line}")).collect();
    let changed = if lines.is_empty() { "; no files changed" } else { &lines };
    ui::status(format_args!("session {} ended after {}{changed}", record.id, text::duration(record.seconds())));
    record.notes.iter().for_each(ui::status);
    if has_failed { exit::FAILURE } else { exit_code }
}

/// Returns whether the run succeeded.
fn report_verdict(record: &Record) -> bool {
    if let Some(report) = record.essence.report.as_ref().or(record.account.plan.as_ref()) {
        ui::print_document(format!("{report}\n")).unwrap_or_else(ui::warn);
    }
    let failure = record.failure().or_else(|| record.denial());
    failure.inspect(|why| ui::status(format_args!("{} failed: {why}", record.agent))).is_none()
}
