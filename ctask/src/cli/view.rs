//! A workspace as JSON, the same in every command.

use anyhow::Result;
use serde_json::{Value, json};

use super::App;
use crate::session::{Holder, Presence};
use crate::ui;
use crate::workspace::Workspace;

pub fn workspace(workspace: &Workspace, presence: &Presence) -> Value {
    let metadata = &workspace.metadata;
    json!({
        "id": metadata.id,
        "name": workspace.basename(),
        "slug": metadata.slug,
        "title": metadata.title,
        "category": metadata.category,
        "status": metadata.status.name(),
        "type": metadata.kind.name(),
        "mode": metadata.mode,
        "agent": metadata.agent.line,
        "created_at": metadata.created_at,
        "updated_at": metadata.updated_at,
        "path": workspace.path.to_string_lossy(),
        "launch_dir": metadata.launch_dir,
        "session": match presence {
            Presence::None => json!({"state": "none"}),
            Presence::Active(holder) => session("active", holder),
            Presence::Stale(holder) => session("stale", holder),
        },
    })
}

fn session(state: &str, holder: &Holder) -> Value {
    let lease = &holder.lease;
    json!({
        "state": state,
        "activity": holder.activity().filter(|_| state == "active"),
        "id": lease.session_id,
        "mode": lease.mode,
        "agent": lease.agent,
        "pid": lease.pid,
        "hostname": lease.hostname,
        "started_at": lease.started_at,
    })
}

/// Reports a change to a workspace: as a confirmation, or with `--json` as the workspace itself.
pub fn confirm(app: &App, changed: &Workspace, message: &str) -> Result<()> {
    if app.json {
        return ui::print_json(&workspace(changed, &Presence::at(&app.config.dirs, &changed.path)));
    }
    message.lines().for_each(ui::done);
    Ok(())
}
