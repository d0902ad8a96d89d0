//! Archives and restores workspaces.

use anyhow::{Result, bail, ensure};

use crate::config::Config;
use crate::session::Presence;
use crate::ui;
use crate::workspace::{Status, Workspace};

pub fn set_status(config: &Config, workspace: &mut Workspace, status: Status) -> Result<()> {
    ensure!(workspace.metadata.status != status, "{} is already {}", workspace.label, status.name());
    if let Some(holder) = Presence::at(&config.dirs, &workspace.path).active() {
        let verb = if status == Status::Archived { "archive" } else { "restore" };
        ui::warn(format_args!("{} has an active session ({holder})", workspace.label));
        if !ui::confirm(format_args!("Do you want to {verb} it anyway?")) {
            bail!("refusing to {verb} it; end the session first, or confirm on a terminal");
        }
    }
    workspace.update(&config.dirs, Some(status))
}
