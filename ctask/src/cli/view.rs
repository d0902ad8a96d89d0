//! Confirms a change to a workspace.

use anyhow::Result;

use super::App;
use super::json::workspace::WorkspaceJson;
use crate::process::signals;
use crate::session::Presence;
use crate::workspace::Workspace;
use crate::{event, exit, ui};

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

/// With `--json`, prints the workspaces as a list.
pub fn print_if_json(app: &App, workspaces: &[Workspace]) -> Result<()> {
    if !app.json {
        return Ok(());
    }
    let describe =
        |workspace| WorkspaceJson::new(workspace, &Presence::at(&app.config.dirs, &workspace.path));
    ui::print_json(&Vec::from_iter(workspaces.iter().map(describe)))
}

/// Makes a change to each workspace, and reports it with `verb`. A failure with one does not stop
/// the others. Returns the exit code.
pub fn change_each(
    app: &App,
    mut workspaces: Vec<Workspace>,
    verb: &str,
    change: impl Fn(&mut Workspace) -> Result<()>,
) -> Result<i32> {
    if let [only] = &mut workspaces[..] {
        change(only)?;
        return confirm(app, only, &format!("{verb}: {}", only.label)).map(|()| exit::SUCCESS);
    }
    let mut code = exit::SUCCESS;
    let mut changed = Vec::new();
    for mut workspace in workspaces {
        signals::check()?;
        if let Err(error) = change(&mut workspace) {
            event::error(&error);
            code = exit::FAILURE;
            continue;
        }
        if !app.json {
            ui::done(format_args!("{verb}: {}", workspace.label));
        }
        changed.push(workspace);
    }
    print_if_json(app, &changed).map(|()| code)
}
