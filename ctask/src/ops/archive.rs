//! Archives and restores workspaces.

use anyhow::{Result, bail, ensure};

use super::usage;
use crate::config::Config;
use crate::event::{self, Event};
use crate::prompter::Prompter;
use crate::workspace::{Status, Workspace};

pub fn set_status(
    config: &Config,
    workspace: &mut Workspace,
    status: Status,
    user: &dyn Prompter,
) -> Result<()> {
    ensure!(
        workspace.metadata.status != status,
        "{} is already {}",
        workspace.label,
        status.name()
    );
    if let Some(occupant) = usage::users_of(&config.dirs, workspace)?.first() {
        let verb = if status == Status::Archived {
            "archive"
        } else {
            "restore"
        };
        event::warn(format_args!(
            "{} has {}",
            workspace.label, occupant.description
        ));
        if !user.confirm(&format!("Do you want to {verb} it anyway?")) {
            bail!(
                "refusing to {verb} it; {}, or confirm on a terminal",
                occupant.remedy
            );
        }
    }
    workspace.update(&config.dirs, Some(status))?;
    event::emit(match status {
        Status::Archived => Event::WorkspaceArchived(workspace.event_ref()),
        Status::Active => Event::WorkspaceRestored(workspace.event_ref()),
    });
    Ok(())
}
