//! Runs a command, and ends it and everything that it started at a deadline or when ctask is told
//! to end. If the command fails, the processes that it left running are ended too, so that they
//! cannot get in the way of the next try.

use std::process::Command;
use std::time::{Duration, Instant};

use super::{Child, Identity, Tree, signals};

const MARK: &str = "CTASK_JOB";
const LONG_TIME: Duration = Duration::from_secs(3600);

/// Runs `command` and returns its exit code, or `None` if the deadline came first.
pub fn run_job(command: &mut Command, deadline: Option<Instant>) -> std::io::Result<Option<i32>> {
    let mark = uuid::Uuid::new_v4().to_string();
    let mut child = Child::spawn(command.env(MARK, &mark), false)?;
    let root = Identity::of(child.pid());
    let mut timed_out = false;
    loop {
        let left = deadline.map_or(LONG_TIME, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        });
        timed_out |= left.is_zero();
        if timed_out || signals::termination().is_some() {
            Tree::new(root.clone(), MARK, &mark).end();
        }
        if let Some(code) = child.wait(left)? {
            if code != 0 || signals::termination().is_some() {
                Tree::new(None, MARK, &mark).end();
            }
            return Ok((!timed_out).then_some(code));
        }
    }
}
