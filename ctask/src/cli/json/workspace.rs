//! The JSON form of a workspace, which is the same in every command.

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::path_text;
use crate::plugin::Activity;
use crate::session::{Holder, Presence};
use crate::workspace::Workspace;

#[derive(Serialize)]
pub struct WorkspaceJson<'a> {
    id: &'a str,
    name: &'a str,
    slug: &'a str,
    title: &'a str,
    category: &'a str,
    status: &'static str,
    #[serde(rename = "type")]
    kind: &'static str,
    mode: &'a str,
    agent: &'a str,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    path: String,
    launch_dir: &'a str,
    session: PresenceJson,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
enum PresenceJson {
    None,
    Active(HolderJson),
    Stale(HolderJson),
}

#[derive(Serialize)]
struct HolderJson {
    activity: Option<Activity>,
    id: String,
    mode: String,
    agent: String,
    pid: u32,
    hostname: String,
    started_at: DateTime<Utc>,
}

impl<'a> WorkspaceJson<'a> {
    pub fn new(workspace: &'a Workspace, presence: &Presence) -> Self {
        let metadata = &workspace.metadata;
        Self {
            id: &metadata.id,
            name: workspace.basename(),
            slug: &metadata.slug,
            title: &metadata.title,
            category: &metadata.category,
            status: metadata.status.name(),
            kind: metadata.kind.name(),
            mode: &metadata.mode,
            agent: &metadata.agent.line,
            created_at: metadata.created_at,
            updated_at: metadata.updated_at,
            path: path_text(&workspace.path),
            launch_dir: &metadata.launch_dir,
            session: match presence {
                Presence::None => PresenceJson::None,
                Presence::Active(holder) => {
                    PresenceJson::Active(HolderJson::new(holder, holder.activity()))
                }
                Presence::Stale(holder) => PresenceJson::Stale(HolderJson::new(holder, None)),
            },
        }
    }
}

impl HolderJson {
    fn new(holder: &Holder, activity: Option<Activity>) -> Self {
        let lease = holder.lease.clone();
        Self {
            activity,
            id: lease.session_id,
            mode: lease.mode,
            agent: lease.agent,
            pid: lease.pid,
            hostname: lease.hostname,
            started_at: lease.started_at,
        }
    }
}
