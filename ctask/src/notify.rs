//! Telling the user something when they are not looking at the terminal.

use std::sync::mpsc;
use std::time::{Duration, Instant};

use crate::config::Config;
use crate::{process, text};

const PATIENCE: Duration = Duration::from_secs(10);
const MESSAGE_CHARS: usize = 300;

/// Runs `notify_command`, or shows a desktop notification. A failure fails nothing: over SSH there is no desktop.
pub fn send(config: &Config, title: &str, message: &str) {
    let title = format!("ctask: {}", text::one_line(title));
    let message = text::one_line(&text::shorten(message, MESSAGE_CHARS)).into_owned();
    if let Some(script) = &config.notify_command {
        let is_bare_program = !script.contains(char::is_whitespace);
        let mut command = process::shell(&if is_bare_program { format!("{script} \"$@\"") } else { script.clone() });
        command.args(["ctask", &title, &message]).env("CTASK_NOTIFY_TITLE", title).env("CTASK_NOTIFY_MESSAGE", message);
        let _ = process::capture(&mut command, Instant::now() + PATIENCE, 1 << 20);
        return;
    }
    // A notification server can hang, and some read the body as markup.
    let body = if cfg!(target_os = "linux") { message.replace('&', "&amp;").replace('<', "&lt;") } else { message };
    let (shown, waiting) = mpsc::channel();
    std::thread::spawn(move || {
        shown.send(notify_rust::Notification::new().appname("ctask").summary(&title).body(&body).show().is_ok())
    });
    let _ = waiting.recv_timeout(PATIENCE);
}
