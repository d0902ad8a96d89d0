//! Confirms a change to a workspace.

use anyhow::Result;

use super::App;
use super::json::workspace::WorkspaceJson;
use crate::session::Presence;
use crate::ui;
use crate::workspace::Workspace;

/// Reports a change to a workspace: as a confirmation, or with `--json` as the workspace itself.
pub fn confirm(app: &App, changed: &Workspace, message: &str) -> Result<()> {
    if app.json {
        return ui::print_json(&WorkspaceJson::new(
            changed,
            &Presence::at(&app.config.dirs, &changed.path),
        ));
    }
    message.lines().for_each(ui::done);
    Ok(())
}
