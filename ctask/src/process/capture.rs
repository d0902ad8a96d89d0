//! Runs a program that might never finish or might print too much.

use std::io::{Read, Seek, SeekFrom, Write};
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Result, bail};

use crate::logging::OrLog;
use crate::process::Logged;

pub struct Captured {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Runs `command` with no input and returns its output. Kills its process group at the deadline, or
/// once it has printed more than `limit` bytes.
pub fn capture(command: &mut Command, deadline: Instant, limit: u64) -> Result<Captured> {
    capture_with_input(command, "", deadline, limit)
}

pub fn capture_with_input(
    command: &mut Command,
    input: &str,
    deadline: Instant,
    limit: u64,
) -> Result<Captured> {
    command.stdin(Stdio::null());
    if !input.is_empty() {
        let mut file = tempfile::tempfile()?;
        file.write_all(input.as_bytes())?;
        file.rewind()?;
        command.stdin(file);
    }
    // Output goes to files, because a grandchild that kept a pipe open would make ctask wait.
    let stdout = tempfile::tempfile()?;
    let stderr = tempfile::tempfile()?;
    command
        .stdout(stdout.try_clone()?)
        .stderr(stderr.try_clone()?);
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(command, 0);
    let mut child = command.logged_spawn()?;
    let is_too_long = || {
        [&stdout, &stderr]
            .iter()
            .filter_map(|file| file.metadata().or_log())
            .map(|file| file.len())
            .sum::<u64>()
            > limit
    };
    super::poll(deadline.saturating_duration_since(Instant::now()), || {
        !matches!(child.try_wait(), Ok(None)) || is_too_long()
    });
    let Some(status) = child.try_wait()? else {
        #[cfg(unix)]
        rustix::process::kill_process_group(
            rustix::process::Pid::from_child(&child),
            rustix::process::Signal::KILL,
        )?;
        child.kill()?;
        child.wait()?;
        bail!(if is_too_long() {
            "it printed too much"
        } else {
            "it did not finish in time"
        });
    };
    let text = |mut file: std::fs::File| -> Result<String> {
        let mut bytes = Vec::new();
        file.seek(SeekFrom::Start(0))?;
        file.take(limit).read_to_end(&mut bytes)?;
        Ok(String::from_utf8_lossy(&bytes).into())
    };
    Ok(Captured {
        code: super::exit_code(status),
        stdout: text(stdout)?,
        stderr: text(stderr)?,
    })
}
