//! Runs one of the user's own shell commands on a job's or a workspace's files: set-up, or a check.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::config::Dirs;
use crate::isolation::{self, Errand, Purpose};
use crate::stray::Strays;
use crate::{event, process};

const MARK_VARIABLE: &str = "CTASK_SCRIPT";

/// Returns the command for a script, isolated if its directory is. The caller adds a place for
/// output.
pub fn command(
    script: &str,
    dir: &Path,
    env: BTreeMap<String, String>,
    purpose: Purpose,
) -> anyhow::Result<Command> {
    let mut command = process::shell(script);
    command.current_dir(dir).envs(env);
    let mut command = isolation::confine(command, Errand::new(purpose))?;
    command.stdin(Stdio::null());
    Ok(command)
}

/// Returns the exit code, or `None` if the deadline came first. If the script fails, what it left
/// running is ended. If it passes, that is remembered, so that it can be ended later.
pub fn run(
    dirs: &Dirs,
    command: &mut Command,
    deadline: Option<Instant>,
) -> io::Result<Option<i32>> {
    let mark = uuid::Uuid::new_v4().to_string();
    let began = Instant::now();
    let code = process::run_job(command.env(MARK_VARIABLE, &mark), deadline)?;
    if let Some(dir) = command.get_current_dir() {
        Strays::note(dirs, dir, MARK_VARIABLE, &mark, began.elapsed());
        isolation::recover(dir)
            .map_err(io::Error::other)?
            .iter()
            .for_each(event::warn);
    }
    Ok(code)
}
