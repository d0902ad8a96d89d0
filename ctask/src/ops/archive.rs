//! Archives and restores workspaces.

use anyhow::{Result, ensure};

use super::usage;
use crate::config::Config;
use crate::event::{self, Event};
use crate::prompter::Prompter;
use crate::workspace::{Status, Workspace};

/// Whatever is at work there must be stopped first, or it would go on unseen.
pub fn archive(
    config: &Config,
    workspace: &mut Workspace,
    may_stop: bool,
    user: &dyn Prompter,
) -> Result<()> {
    let label = &workspace.label;
    ensure!(!workspace.is_archived(), "{label} is already archived");
    if let Some(occupant) = usage::users_of(&config.dirs, workspace)?.first() {
        let has = format!("{label} has {}", occupant.description);
        ensure!(
            may_stop || user.confirm(&format!("{has}. Stop that, and archive it?")),
            "refusing to archive it: {has}; {}, or pass --stop",
            occupant.remedy
        );
        usage::stop_users(config, workspace)?;
    }
    workspace.update(&config.dirs, Some(Status::Archived))?;
    event::emit(Event::WorkspaceArchived(workspace.event_ref()));
    Ok(())
}

pub fn restore(config: &Config, workspace: &mut Workspace) -> Result<()> {
    ensure!(
        workspace.is_archived(),
        "{} is already active",
        workspace.label
    );
    workspace.update(&config.dirs, Some(Status::Active))?;
    event::emit(Event::WorkspaceRestored(workspace.event_ref()));
    Ok(())
}
