//! Shows the warnings that come before a session. Without a terminal, another active session stops
//! the start, but changed files do not.

use anyhow::{Result, bail};

use crate::prompter::Prompter;

use crate::session::{Holder, LastSession, Persistent, Site, Snapshot};
use crate::workspace::Workspace;
use crate::{event, text};

const FILES_SHOWN: usize = 10;

pub fn of_active_session(
    workspace: &Workspace,
    holder: &Holder,
    user: &dyn Prompter,
) -> Result<()> {
    event::warn(format_args!(
        "{} has an active session ({holder})",
        workspace.label
    ));
    if holder.is_persistent() {
        event::note(format_args!(
            "to join it, run: ctask attach {}",
            text::command_line(&[&workspace.metadata.slug])
        ));
    }
    confirm_second_session(user)
}

pub fn of_tmux_session(site: &Site, user: &dyn Prompter) -> Result<()> {
    let tmux = Persistent::tmux_of(site);
    if tmux.panes().is_none() {
        return Ok(());
    }
    event::warn(format_args!(
        "{} has a tmux session, {}",
        site.name, tmux.name
    ));
    confirm_second_session(user)
}

fn confirm_second_session(user: &dyn Prompter) -> Result<()> {
    if !user.confirm("Start a second session there?") {
        bail!("not starting a second session; pass --force to start one anyway");
    }
    Ok(())
}

/// Describes the last session and warns of files that have changed since. Returns the snapshot that
/// it took, unless it waited for an answer, during which files may have changed.
pub fn of_changes(site: &Site, force: bool, user: &dyn Prompter) -> Result<Option<Snapshot>> {
    let Ok(Some(last)) = LastSession::read(site.dir()).inspect_err(|error| event::warn(error))
    else {
        return Ok(None);
    };
    event::note(format_args!("Last session: {}", last.describe()));
    if force {
        return Ok(None);
    }
    let snapshot = Snapshot::take(site);
    let changes = last.changes_since(site.dir(), &snapshot);
    if !changes.is_empty() {
        event::warn(format_args!(
            "files have changed since the last session\n  {}",
            changes.describe(FILES_SHOWN).join("\n  ")
        ));
    }
    if changes.is_empty() || !user.is_present() {
        return Ok(Some(snapshot));
    }
    if user.ask("Continue?", true) != Some(true) {
        bail!("cancelled");
    }
    Ok(None)
}
