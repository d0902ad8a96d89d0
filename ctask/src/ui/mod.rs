//! All terminal output and every question. Data goes to stdout; status goes to stderr.

#![expect(clippy::disallowed_methods, reason = "this is where the fronts print")]

mod events;
pub mod schedule;

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::Style;
use anyhow::Result;
pub use events::show_event;
use serde::Serialize;

use crate::logging::OrLog;
use crate::prompter::Prompter;
pub use crate::style::{BAD, FAINT, GOOD, NOTICE, Table, paint, patch_lines, takes_colour};
use crate::text;

/// Writes data as it is. The caller has escaped any outside text in it.
pub fn print(data: impl AsRef<[u8]>) -> Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout
        .write_all(data.as_ref())
        .and_then(|()| stdout.flush())
    {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(anyhow::anyhow!("cannot write output: {error}"))
        }
        _ => Ok(()),
    }
}

/// Writes a user's or an agent's document: exactly into a pipe, and made safe on a terminal.
pub fn print_document(document: impl AsRef<[u8]>) -> Result<()> {
    if io::stdout().is_terminal() {
        print(text::lines(&String::from_utf8_lossy(document.as_ref())))
    } else {
        print(document)
    }
}

pub fn print_json(value: &impl Serialize) -> Result<()> {
    let mut json = serde_json::to_vec_pretty(value)?;
    json.push(b'\n');
    print(json)
}

pub fn print_json_lines(values: &[impl Serialize]) -> Result<()> {
    let mut lines = Vec::new();
    for value in values {
        serde_json::to_writer(&mut lines, value)?;
        lines.push(b'\n');
    }
    print(lines)
}

/// Tells whether whoever was reading standard output has gone, as `head` does.
pub fn is_output_closed() -> bool {
    crate::process::has_lost_reader(&io::stdout())
}

// The messages below pass over write errors: the work must go on when the terminal has closed.

/// Confirms on stdout that something was done.
pub fn done(message: impl Display) {
    print(format!("[ctask] {}\n", text::lines(&message.to_string()))).or_log();
}

pub fn status(message: impl Display) {
    report(Style::new(), message);
}

pub fn warn(message: impl Display) {
    crate::event::warn(message);
}

static IS_MUTED: AtomicBool = AtomicBool::new(false);

/// Keeps messages off a terminal that shows a full-screen interface, which they would garble.
pub fn mute_messages(is_muted: bool) {
    IS_MUTED.store(is_muted, Ordering::SeqCst);
}

fn report(style: Style, message: impl Display) {
    let message = text::lines(&message.to_string());
    write_message(&format!("{style}[ctask]{style:#} {message}\n"));
}

fn write_message(lines: &str) {
    if !IS_MUTED.load(Ordering::SeqCst) {
        anstream::stderr().write_all(lines.as_bytes()).or_log();
    }
}

pub fn is_output_a_terminal() -> bool {
    io::stdout().is_terminal()
}

/// Tells whether someone is there to see a question and answer it.
pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stderr().is_terminal()
}

/// The user at the terminal, if there is one.
pub struct Terminal;

impl Prompter for Terminal {
    fn is_present(&self) -> bool {
        is_interactive()
    }

    fn ask(&self, question: &str, default: bool) -> Option<bool> {
        if !is_interactive() {
            return None;
        }
        let choices = if default { "[Y/n]" } else { "[y/N]" };
        write!(io::stderr(), "[ctask] {} {choices} ", text::lines(question)).or_log()?;
        let line = io::stdin().lock().lines().next()?.or_log()?;
        let answer = line.trim().to_lowercase();
        Some(if answer.is_empty() {
            default
        } else {
            answer == "y" || answer == "yes"
        })
    }
}
