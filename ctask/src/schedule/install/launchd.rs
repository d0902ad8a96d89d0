//! Installs a launchd agent that runs the daemon.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Job, home, tool, write_file};
use crate::logging::OrLog;
use crate::storage;

const LABEL: &str = "ctask.schedule";

fn path() -> Result<PathBuf> {
    Ok(home()?.join(format!("Library/LaunchAgents/{LABEL}.plist")))
}

/// Returns the agent's property list. It sets `AbandonProcessGroup` so that runs outlive the
/// daemon.
pub fn plist(job: &Job) -> String {
    let string = |text: &str| {
        format!(
            "<string>{}</string>",
            text.replace('&', "&amp;")
                .replace('<', "&lt;")
                .replace('>', "&gt;")
        )
    };
    let env: String = job
        .env
        .iter()
        .map(|(name, value)| format!("    <key>{name}</key>{}\n", string(value)))
        .collect();
    let words = [&job.program, "schedule", "daemon"].map(string).concat();
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key><array>{words}</array>
  <key>EnvironmentVariables</key>
  <dict>
{env}  </dict>
  <key>KeepAlive</key><true/>
  <key>AbandonProcessGroup</key><true/>
</dict>
</plist>
"#
    )
}

pub fn install(plist: &str) -> Result<()> {
    uninstall()?;
    write_file(&path()?, plist)?;
    tool(&["launchctl", "load", "-w", &path()?.to_string_lossy()])?;
    // `load` exits 0 even when it fails.
    tool(&["launchctl", "list", LABEL])
        .map(drop)
        .context("launchd has not loaded the timer")
}

pub fn uninstall() -> Result<bool> {
    let path = path()?;
    if !path.exists() {
        return Ok(false);
    }
    // Unloading fails if the agent is not loaded, which is harmless.
    tool(&["launchctl", "unload", &path.to_string_lossy()]).or_log();
    storage::remove_file(&path).map(|()| true)
}
