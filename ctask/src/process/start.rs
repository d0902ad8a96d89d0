//! Starts every other program that ctask runs, so that the debug log shows them all.

#![expect(
    clippy::disallowed_methods,
    reason = "everything else starts programs through this"
)]

use std::io;
use std::process::{Child, Command, ExitStatus, Output, Stdio};

use crate::logging::OrLog;
use crate::secrets;
use crate::text;

/// The methods of [`Command`] that start it, with logging.
pub trait Logged {
    fn logged_spawn(&mut self) -> io::Result<Child>;
    fn logged_output(&mut self) -> io::Result<Output>;
    fn logged_status(&mut self) -> io::Result<ExitStatus>;
}

impl Logged for Command {
    fn logged_spawn(&mut self) -> io::Result<Child> {
        log_start(self);
        self.spawn()
    }

    fn logged_output(&mut self) -> io::Result<Output> {
        log_start(self);
        self.output()
    }

    fn logged_status(&mut self) -> io::Result<ExitStatus> {
        log_start(self);
        self.status()
    }
}

/// Sends a child's output to ctask's standard error, since standard output is kept for data.
pub fn to_standard_error() -> Stdio {
    io::stderr().into()
}

/// Logs a command line with its secrets masked. The command's environment variables are left out,
/// because they may hold keys.
pub(super) fn log_start(command: &Command) {
    if !log::log_enabled!(log::Level::Debug) {
        return;
    }
    let words = [command.get_program()]
        .into_iter()
        .chain(command.get_args());
    let words: Vec<_> = words.map(|word| word.to_string_lossy()).collect();
    let line = secrets::masked(text::command_line(&words));
    log::debug!("running: {}", text::one_line(&line));
}

/// Passes on what a child prints, as if the child had ctask's own standard error.
pub fn copy_to_standard_error(mut output: impl io::Read) -> anyhow::Result<()> {
    // The work must go on when the terminal has closed.
    io::copy(&mut output, &mut io::stderr()).or_log();
    Ok(())
}

/// Starts one of ctask's hidden commands in `dir`, to go on after this process and its session have
/// ended. Its standard input is a pipe.
pub fn start_errand(name: &str, dir: &std::path::Path) -> anyhow::Result<Child> {
    let mut command = Command::new(super::own_path()?);
    // ctask ends whatever has these when a session or a scheduled run is over.
    for mark in ["CTASK_SESSION", "CTASK_RUN", "CTASK_SCHEDULE_MARK"] {
        command.env_remove(mark);
    }
    // It leaves this session by itself, which is quicker than having that done before it starts.
    command
        .arg(name)
        .current_dir(dir)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    Ok(command.logged_spawn()?)
}
