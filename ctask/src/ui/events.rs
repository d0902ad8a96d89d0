//! Shows events on the terminal as they happen.

use super::{BAD, NOTICE, report, status};
use crate::event::{Event, TaskEnd};

pub fn show_event(event: &Event) {
    match event {
        Event::Error { .. } => report(BAD, event.describe()),
        Event::Warning { .. } => report(NOTICE, event.describe()),
        Event::Note { .. }
        | Event::Progress { .. }
        | Event::RunIdle { .. }
        | Event::TaskStarted { .. }
        | Event::TaskWaiting { .. } => status(event.describe()),
        Event::TaskCompleted(end) | Event::TaskFailed(end) | Event::TaskHalted(end) => {
            status(event.describe());
            show_details(end);
        }
        // The command that caused any other event reports its own result.
        _ => {}
    }
}

fn show_details(end: &TaskEnd) {
    if let Some(output) = &end.check_output {
        status(format_args!(
            "the verification ended with:\n  {}",
            output.replace('\n', "\n  ")
        ));
    }
    for note in &end.notes {
        status(format_args!("note: {note}"));
    }
}
