//! All terminal output and every question. Data goes to stdout; status goes to stderr.

#![expect(clippy::disallowed_methods, reason = "this is where the fronts print")]

mod events;
pub mod schedule;

use std::fmt::Display;
use std::io::{self, BufRead, IsTerminal, Write};
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, Ordering};

use anstyle::Style;
use anyhow::Result;
pub use events::{show_event, show_problem};
use serde::Serialize;

use crate::logging::OrLog;
use crate::process::{self, Logged, Trap};
use crate::prompter::Prompter;
pub use crate::style::{BAD, FAINT, GOOD, NOTICE, Table, paint, patch_lines, takes_colour};
use crate::text;

/// The shell exits with this.
const COMMAND_NOT_FOUND: i32 = 127;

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

/// Shows text through a pager, which is a shell command. If that cannot run, the text is printed.
pub fn page(pager: Option<&str>, text: &str) -> Result<()> {
    let Some(pager) = pager else {
        return print(text);
    };
    let mut command = process::shell(pager);
    // These are git's defaults, with which a short text needs no key.
    for (name, default) in [("LESS", "FRX"), ("LV", "-c")] {
        command.env(name, std::env::var_os(name).unwrap_or(default.into()));
    }
    let _keys = Trap::ignoring_keys();
    let mut child = command.stdin(Stdio::piped()).logged_spawn()?;
    // The user may quit before the end.
    child
        .stdin
        .take()
        .map(|mut input| input.write_all(text.as_bytes()).or_log());
    if child.wait()?.code() == Some(COMMAND_NOT_FOUND) {
        return print(text);
    }
    Ok(())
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
