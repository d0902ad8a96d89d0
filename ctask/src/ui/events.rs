//! Shows events on the terminal as they happen.

use super::{BAD, FAINT, NOTICE, report, status, write_message};
use crate::event::{Event, TaskEnd};
use crate::text;

const STEP_LINES: usize = 6;
const STEP_LINE_CHARS: usize = 200;

pub fn show_event(event: &Event) {
    match event {
        Event::Error { .. } => report(BAD, event.describe()),
        Event::Warning { .. } => report(NOTICE, event.describe()),
        Event::Note { .. }
        | Event::Progress { .. }
        | Event::RunIdle { .. }
        | Event::TaskStarted { .. }
        | Event::TaskWaiting { .. } => status(event.describe()),
        Event::TaskCompleted(end)
        | Event::TaskFailed(end)
        | Event::TaskNeedsInput(end)
        | Event::TaskHalted(end) => {
            status(event.describe());
            show_details(end);
        }
        Event::AgentStep { source, text } => show_step(source, text),
        // The command that caused any other event reports its own result.
        _ => {}
    }
}

/// Shows only errors.
pub fn show_problem(event: &Event) {
    if let Event::Error { .. } = event {
        show_event(event);
    }
}

fn show_details(end: &TaskEnd) {
    if let Some(output) = &end.check_output {
        status(format_args!(
            "the check printed:\n  {}",
            output.replace('\n', "\n  ")
        ));
    }
    for caveat in &end.caveats {
        report(NOTICE, format_args!("caveat: it {caveat}"));
    }
    for note in &end.notes {
        status(format_args!("note: {note}"));
    }
}

/// Shows the start of a step, with its task in the margin, since several may be at work at once.
fn show_step(source: &str, step: &str) {
    let step = text::lines(step);
    let lines: Vec<_> = step
        .lines()
        .filter(|line| !line.trim().is_empty())
        .collect();
    let mut shown = String::new();
    for (index, line) in lines.iter().take(STEP_LINES).enumerate() {
        let is_cut = index + 1 == STEP_LINES && lines.len() > STEP_LINES;
        let line = text::shorten(line, STEP_LINE_CHARS);
        let ending = if is_cut { " …" } else { "" };
        shown += &format!("{FAINT}{source:>7} │{FAINT:#} {line}{ending}\n");
    }
    write_message(&shown);
}
