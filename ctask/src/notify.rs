//! Telling the user something when they are not looking at the terminal.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::config::Config;
use crate::event::Event;
use crate::logging::OrLog;
use crate::{process, text};

const PATIENCE: Duration = Duration::from_secs(10);
const MESSAGE_CHARS: usize = 300;

/// Notifies the user of an event, if it is one that they should not miss.
pub fn on_event(event: &Event) {
    let (kind, title) = match event {
        Event::SessionAlert { session, .. } => ("waiting", &session.place),
        Event::SessionIdle { session, .. } => ("idle", &session.place),
        Event::TaskWaiting {
            task,
            earlier_waits: 0,
            ..
        } => ("run", &task.run.place),
        Event::TaskNeedsInput(end) => ("waiting", &end.task.run.place),
        Event::BudgetSpent { run, .. } => ("run", &run.place),
        Event::RunIdle {
            run,
            tasks_ended: 1..,
        } => ("run", &run.place),
        Event::RunEnded {
            run,
            tasks_ended,
            exit_code,
            stopped: false,
            scheduled: false,
            ..
        } if *tasks_ended > 0 || *exit_code != 0 => ("run", &run.place),
        Event::ScheduleEnded {
            schedule,
            failed: true,
            ..
        }
        | Event::SourceFailed { schedule, .. }
        | Event::ScheduleSkipping { schedule, .. } => ("schedule", &schedule.schedule),
        _ => return,
    };
    let is_wanted = |config: &Config| config.notify_on.iter().any(|wanted| wanted == kind);
    if let Some(config) = Config::load().or_log().filter(is_wanted) {
        send(&config, title, &event.describe());
    }
}

/// Runs `notify_command`, or shows a desktop notification. A failure fails nothing, because over
/// SSH there is no desktop.
fn send(config: &Config, title: &str, message: &str) {
    let title = format!("ctask: {}", text::one_line(title));
    let message = text::one_line(&text::shorten(message, MESSAGE_CHARS)).into_owned();
    if let Some(script) = &config.notify_command {
        let is_bare_program = !script.contains(char::is_whitespace);
        let mut command = process::shell(&if is_bare_program {
            format!("{script} \"$@\"")
        } else {
            script.clone()
        });
        command
            .args(["ctask", &title, &message])
            .env("CTASK_NOTIFY_TITLE", title)
            .env("CTASK_NOTIFY_MESSAGE", message);
        process::capture(&mut command, Instant::now() + PATIENCE, 1 << 20).or_log();
        return;
    }
    // A notification server can hang, and some read the body as markup.
    let body = if cfg!(target_os = "linux") {
        message.replace('&', "&amp;").replace('<', "&lt;")
    } else {
        message
    };
    let (shown, waiting) = mpsc::channel();
    std::thread::spawn(move || {
        shown.send(
            notify_rust::Notification::new()
                .appname("ctask")
                .summary(&title)
                .body(&body)
                .show()
                .is_ok(),
        )
    });
    waiting.recv_timeout(PATIENCE).or_log();
}
