//! The first process of a persistent session's pane. Tmux hangs up on the agent when that process
//! ends, so it is not the session's own ctask, and does nothing that could fail.

use std::ffi::OsString;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::config::Dirs;
use crate::process::{self, Alarm, Child, signals};
use crate::session::presence::interrupted::Unfinished;
use crate::session::presence::live::Live;
use crate::worker;

/// An agent whose ctask has died is nobody's child here, so no signal says that it has ended.
const LOOK_EVERY: Duration = Duration::from_millis(250);

/// Runs the session's ctask for a worker's request, and stays for as long as that or its agent does.
pub fn keep_pane(request: &[OsString]) -> Result<i32> {
    let mut owner = Child::spawn(
        Command::new(process::own_path()?)
            .arg("__session")
            .args(request),
        false,
    )?;
    owner.leave_terminal_alone();
    let pid = owner.pid();
    let code = loop {
        if let Some(code) = owner.wait(Duration::from_secs(3600))? {
            break code;
        }
    };
    // The pane has the tmux server's environment, which may name other directories.
    let data = request
        .first()
        .and_then(|dir| worker::data_dir_of(dir.as_ref()));
    let dirs = Dirs {
        data: data.context("no request was named")?.into(),
        ..Dirs::find()?
    };
    let sessions = Live::everywhere(&dirs).into_iter();
    let mut own = sessions.filter(|live| live.owner.as_ref().is_some_and(|owner| owner.pid == pid));
    if let Some((agent, live)) = own.find_map(|live| Some((live.agent()?, live))) {
        let alarm = Alarm::new()?;
        while agent.is_alive() && signals::termination().is_none() {
            alarm.sleep(LOOK_EVERY);
        }
        if signals::termination().is_none() {
            Unfinished::of(&dirs, &live.site.history).forget()?;
        }
    }
    Ok(code)
}
