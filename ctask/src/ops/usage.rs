//! Who is using a workspace now, and what else depends on it.

use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::config::{Config, Dirs};
use crate::git::Checkout;
use crate::run::Control;
use crate::schedule::{RunId, Schedule, Store, tick};
use crate::session::{self, Live, Presence, Site};
use crate::workspace::{self, Workspace};
use crate::worktree::Worktree;
use crate::{storage, text};

/// Something that is at work in a workspace.
pub struct User {
    /// This can follow "the workspace has".
    pub description: String,
    pub remedy: String,
    kind: UserKind,
}

enum UserKind {
    OwnSession,
    SessionBelow(Box<Live>),
    Run(Box<Control>),
    ScheduledRun(RunId),
}

/// Stops all that is at work in a workspace. Runs go first, since they would start new sessions.
pub fn stop_users(config: &Config, workspace: &Workspace) -> Result<()> {
    for user in other_users_of(&config.dirs, workspace)? {
        match user.kind {
            UserKind::SessionBelow(live) if live.is_active() => {
                drop(session::stop(config, &live.site, Some(&live.record.id))?)
            }
            UserKind::SessionBelow(_) | UserKind::OwnSession => {}
            UserKind::Run(control) => control.stop()?,
            UserKind::ScheduledRun(id) => tick::stop(&Store::open(&config.dirs)?, id)?,
        }
    }
    if Presence::at(&config.dirs, &workspace.path)
        .active()
        .is_some()
    {
        session::stop(config, &Site::of_workspace(config, workspace), None)?;
    }
    Ok(())
}

/// Returns the workspace's active session first, if it has one.
pub fn users_of(dirs: &Dirs, workspace: &Workspace) -> Result<Vec<User>> {
    let holder = Presence::at(dirs, &workspace.path).active();
    let session = holder.map(|holder| User {
        description: format!("an active session ({holder})"),
        remedy: "end the session first".into(),
        kind: UserKind::OwnSession,
    });
    Ok(session
        .into_iter()
        .chain(other_users_of(dirs, workspace)?)
        .collect())
}

/// Returns the runs, the scheduled runs, and the sessions in directories below the workspace's.
pub fn other_users_of(dirs: &Dirs, workspace: &Workspace) -> Result<Vec<User>> {
    let root = real_path(workspace);
    let mut users = Vec::new();
    if let Some(store) = Store::existing(dirs)? {
        for run in store
            .unfinished()?
            .into_iter()
            .filter(|run| run.status.holds_slot() && !run.is_orphaned(dirs))
        {
            let schedule = store.find_even_if_deleted(&run.schedule_id)?;
            if schedule.dir().starts_with(&root) {
                users.push(User {
                    description: format!("a scheduled run ({} of {})", run.id, schedule.name),
                    remedy: format!("wait for it, or run: ctask schedule stop {}", run.id),
                    kind: UserKind::ScheduledRun(run.id),
                });
            }
        }
    }
    for control in Control::everywhere(dirs)
        .into_iter()
        .filter(|control| control.place.queue_dir.starts_with(&root))
    {
        if let Some(run) = control.running().filter(|_| !control.is_scheduled(dirs)) {
            let dir = text::command_line(&[control.place.queue_dir.to_string_lossy()]);
            users.push(User {
                description: format!("a run going ({})", run.id),
                remedy: format!("wait for it, or run: ctask run --stop -C {dir}"),
                kind: UserKind::Run(control.into()),
            });
        }
    }
    let is_below = |live: &Live| {
        live.site.dir() != root && live.site.dir().starts_with(&root) && live.is_active()
    };
    for live in Live::everywhere(dirs).into_iter().filter(is_below) {
        users.push(User {
            description: format!("an active session in {}", live.site.name),
            remedy: format!("exit it, or run: ctask session stop {}", live.record.id),
            kind: UserKind::SessionBelow(live.into()),
        });
    }
    Ok(users)
}

/// What would stop working if a workspace went.
#[derive(Default)]
pub struct Dependents {
    /// The names of the schedules that run there.
    pub schedules: Vec<String>,
    /// The other workspaces that started from one of its branches or worktrees.
    pub stacked: Vec<String>,
    /// The workspaces and other worktrees whose commits are stored in a repository inside it.
    pub stored_inside: Vec<String>,
}

impl Dependents {
    pub fn of(dirs: &Dirs, workspace: &Workspace, worktrees: &[Worktree]) -> Result<Self> {
        let root = real_path(workspace);
        let mut dependents = Self::default();
        if let Some(store) = Store::existing(dirs)? {
            let runs_there = |schedule: &Schedule| schedule.dir().starts_with(&root);
            dependents.schedules = store
                .schedules()?
                .into_iter()
                .filter(runs_there)
                .map(|schedule| schedule.name)
                .collect();
        }
        let builds_on_it = |other: &Worktree| {
            let is_its_base = |own: &Worktree| {
                other.base_branch.as_ref() == Some(&own.branch)
                    && own.common_dir() == other.common_dir()
            };
            other.repository.starts_with(&root) || worktrees.iter().any(is_its_base)
        };
        let others = workspace::recorded_worktrees(dirs)
            .into_iter()
            .filter(|(path, _)| *path != workspace.path && path.exists());
        let mut workspace_of = Vec::new();
        for (path, theirs) in others {
            if theirs.iter().any(builds_on_it) {
                dependents.stacked.push(name_of(&path));
            }
            workspace_of.push(path);
        }
        for path in linked_worktrees(&root)
            .into_iter()
            .filter(|path| !path.starts_with(&root))
        {
            let owner = workspace_of.iter().find(|other| path.starts_with(other));
            let name = owner.map_or_else(|| text::short_path(&path), |owner| name_of(owner));
            dependents.stacked.retain(|stacked| *stacked != name);
            dependents.stored_inside.push(name);
        }
        Ok(dependents)
    }

    pub fn is_empty(&self) -> bool {
        self.schedules.is_empty() && self.stacked.is_empty() && self.stored_inside.is_empty()
    }
}

/// Returns the worktrees of the repositories that are the workspace or are directly inside it.
fn linked_worktrees(root: &Path) -> Vec<PathBuf> {
    let dirs = storage::entries_of(root).into_iter().chain([root.into()]);
    let repositories = dirs
        .filter(|dir| !dir.is_symlink() && dir.join(".git").is_dir())
        .filter_map(|dir| Checkout::at(&dir));
    repositories
        .flat_map(|checkout| checkout.linked_roots())
        .collect()
}

fn name_of(workspace: &Path) -> String {
    workspace
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into()
}

fn real_path(workspace: &Workspace) -> PathBuf {
    dunce::canonicalize(&workspace.path).unwrap_or_else(|_| workspace.path.clone())
}
