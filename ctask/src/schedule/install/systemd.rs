//! Installs a systemd user service that runs the daemon.

use std::path::PathBuf;

use anyhow::Result;

use super::{Job, home, tool, write_file};
use crate::{event, storage};

const UNIT: &str = "ctask-schedule.service";

fn path() -> Result<PathBuf> {
    let config = dirs::config_dir().map_or_else(|| home().map(|home| home.join(".config")), Ok)?;
    Ok(config.join("systemd/user").join(UNIT))
}

pub fn is_available() -> bool {
    tool(&["systemctl", "--user", "show-environment"]).is_ok()
}

/// Turns on lingering, without which a user's services stop at logout.
pub fn linger() -> Result<()> {
    let user = crate::process::username();
    if tool(&["loginctl", "show-user", &user, "--property=Linger"])
        .is_ok_and(|shown| shown.trim() == "Linger=yes")
    {
        return Ok(());
    }
    tool(&["loginctl", "--no-ask-password", "enable-linger"])?;
    event::note("turned on lingering, so that schedules run while you are logged out");
    Ok(())
}

pub fn unit(job: &Job) -> String {
    let quote = |text: &str| {
        format!(
            "\"{}\"",
            text.replace('\\', r"\\")
                .replace('"', "\\\"")
                .replace('%', "%%")
        )
    };
    let env: String = job
        .env
        .iter()
        .map(|(name, value)| format!("Environment={}\n", quote(&format!("{name}={value}"))))
        .collect();
    // The program is started through `env`, because systemd refuses quotes and backslashes in a
    // program's own path.
    let program = quote(&job.program.replace('$', "$$"));
    format!(
        "[Unit]\nDescription=ctask schedules\n\n[Service]\nExecStart=/usr/bin/env {program} schedule daemon\n{env}\
         Restart=always\nRestartSec=30\n# Runs, and the tmux sessions that they start, outlive the daemon.\n\
         KillMode=process\nOOMPolicy=continue\n\n[Install]\nWantedBy=default.target\n"
    )
}

pub fn install(unit: &str) -> Result<()> {
    write_file(&path()?, unit)?;
    for args in [
        &["daemon-reload"][..],
        &["enable", UNIT],
        &["restart", UNIT],
    ] {
        tool(&[&["systemctl", "--user"], args].concat())?;
    }
    linger().unwrap_or_else(|error| {
        event::warn(format_args!(
            "schedules will stop when you log out, until root runs `loginctl enable-linger` for you: {error}"
        ));
    });
    Ok(())
}

pub fn uninstall() -> Result<bool> {
    let path = path()?;
    if !path.exists() {
        return Ok(false);
    }
    // With no systemd to talk to, removing the file is all that there is to do.
    let is_running = is_available();
    is_running
        .then(|| tool(&["systemctl", "--user", "disable", "--now", UNIT]))
        .transpose()?;
    storage::remove_file(&path)?;
    is_running
        .then(|| tool(&["systemctl", "--user", "daemon-reload"]))
        .transpose()?;
    Ok(true)
}
