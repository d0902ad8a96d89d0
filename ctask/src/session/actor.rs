//! Works out who is acting on tasks and memory: which session it is, whose claims still stand, and
//! who owns the memory.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use crate::config::Dirs;
use crate::git::Checkout;
use crate::logging::OrLog;
use crate::memory::{Memory, Owner};
use crate::process;
use crate::session::presence::live::Live;
use crate::session::site::Site;
use crate::session::variables::{RUN_VARIABLE, current_id};
use crate::storage::{self, Lock};
use crate::task::{Actor, Project, format};
use crate::workspace::{self, Workspace};
use crate::worktree::Worktree;

pub fn project_here(dirs: &Dirs) -> Result<Project> {
    Ok(project_at(dirs, &std::env::current_dir()?, current_id()))
}

pub fn project_at(dirs: &Dirs, dir: &Path, session: Option<String>) -> Project {
    let own_dirs = dirs.clone();
    let known = Mutex::new(HashSet::new());
    // Ended sessions are cached, because they stay ended and a store can hold thousands of their
    // claims.
    let is_running = move |id: &str| {
        let mut ended = known
            .lock()
            .unwrap_or_else(std::sync::PoisonError::into_inner);
        let is_running = !ended.contains(id) && is_running(&own_dirs, id);
        ended.extend((!is_running).then(|| id.to_string()));
        is_running
    };
    let run = std::env::var(RUN_VARIABLE).or_log();
    Project::at(
        dirs,
        dir,
        Actor {
            user: process::username(),
            host: process::hostname(),
            session,
            run,
            is_running: Arc::new(is_running),
        },
    )
}

fn is_running(dirs: &Dirs, id: &str) -> bool {
    Lock::is_held(&claimant_path(dirs, id))
        || Live::with_id(dirs, id).is_some_and(|live| live.is_active())
}

/// Lets something that spans several sessions, as a run does, claim tasks in its own name until it
/// drops the lock.
pub fn act_as_claimant(dirs: &Dirs, id: &str) -> Result<Lock> {
    let path = claimant_path(dirs, id);
    storage::create_private_dir(&dirs.runtime().join("claimants"))?;
    Lock::acquire(&path, &path)
}

fn claimant_path(dirs: &Dirs, id: &str) -> PathBuf {
    dirs.runtime()
        .join("claimants")
        .join(storage::path_key(id.as_ref()))
}

/// Returns the tasks that a session added. They come from the store, because no transcript shows
/// those added through the command line.
pub(in crate::session) fn tasks_added_by(
    dirs: &Dirs,
    site: &Site,
    session: &str,
) -> Result<Vec<String>> {
    let board = project_at(dirs, &site.launch_path(), None).read()?;
    Ok(board
        .tasks()
        .iter()
        .filter(|task| task.session.as_deref() == Some(session))
        .map(format::headline)
        .collect())
}

/// Returns the workspace or project that `dir` belongs to. Inside a session's directory that is the
/// session's workspace, even if the directory is a worktree elsewhere.
pub fn memory_owner(dirs: &Dirs, dir: &Path, session: Option<&str>) -> Result<Owner> {
    let dir = dunce::canonicalize(dir)?;
    let site = session
        .and_then(|id| Live::with_id(dirs, id))
        .map(|live| live.site);
    owner_of(
        dirs,
        site.as_ref()
            .filter(|site| dir.starts_with(site.dir()))
            .and_then(Site::workspace_dir)
            .unwrap_or(&dir),
    )
}

pub fn owner_of(dirs: &Dirs, dir: &Path) -> Result<Owner> {
    let checkout = Checkout::containing(dir);
    let root = checkout
        .as_ref()
        .map_or(dir.into(), Checkout::repository_root);
    for place in [dir, &root] {
        if let Some(workspace) = Workspace::containing(place)? {
            let identity = workspace.key();
            return Ok(Owner::workspace(workspace.basename(), &identity));
        }
    }
    let owner = Owner::project(&root);
    // In 0.1.0, each worktree of a bare repository or a submodule had memory of its own.
    if let Some(worktree) = checkout.filter(|checkout| checkout.root != root) {
        Memory::of(dirs).hand_over(&Owner::project(&worktree.root), &owner)?;
    }
    Ok(owner)
}

/// Returns the workspace around `dir` with the repositories that it works on, or else the repository
/// around `dir`, or else `dir` itself.
pub fn projects_around(dirs: &Dirs, dir: &Path) -> Vec<PathBuf> {
    let root = Checkout::containing(dir).map_or(dir.into(), |checkout| checkout.repository_root());
    let around = |place: &Path| Workspace::containing(place).or_log().flatten();
    let Some(workspace) = around(dir).or_else(|| around(&root)) else {
        return vec![root];
    };
    let worktrees = workspace.worktrees(dirs).or_log().unwrap_or_default();
    let repository = |worktree: Worktree| workspace::users_checkout(dirs, &worktree.repository);
    [workspace.path]
        .into_iter()
        .chain(worktrees.into_iter().map(repository))
        .collect()
}

/// Returns the owner and the name of each repository that the workspace around `dir` works on.
pub fn repository_owners(dirs: &Dirs, dir: &Path) -> Result<Vec<(Owner, String)>> {
    let Some(workspace) = Workspace::containing(dir)? else {
        return Ok(Vec::new());
    };
    let describe = |worktree: &Worktree| {
        let root = workspace::users_checkout(dirs, &worktree.repository);
        Ok((owner_of(dirs, &root)?, worktree.name()))
    };
    workspace.worktrees(dirs)?.iter().map(describe).collect()
}
