//! Where sessions meet tasks: who is acting, whose claims still stand, and what an agent is told of them.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use anyhow::Result;

use super::handoff::Section;
use super::live::Live;
use super::{ID_VARIABLE, RUN_VARIABLE, Site};
use crate::config::Dirs;
use crate::storage::{self, Lock};
use crate::task::{Actor, Project, Status, Task, format};
use crate::{process, text};

/// Of each kind, in a handoff. The agent can ask for the rest.
const TASKS_LISTED: usize = 20;

/// The session that this process is part of.
pub fn current_id() -> Option<String> {
    std::env::var(ID_VARIABLE).ok().filter(|id| !id.is_empty())
}

pub fn project_here(dirs: &Dirs) -> Result<Project> {
    Ok(project_at(dirs, &std::env::current_dir()?, current_id()))
}

pub fn project_at(dirs: &Dirs, dir: &Path, session: Option<String>) -> Project {
    let (own_dirs, known) = (dirs.clone(), Mutex::new(HashSet::new()));
    // A session that has ended stays ended, and a store can hold thousands of its claims.
    let is_running = move |id: &str| {
        let mut ended = known.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        let is_running = !ended.contains(id) && is_running(&own_dirs, id);
        ended.extend((!is_running).then(|| id.to_string()));
        is_running
    };
    let run = std::env::var(RUN_VARIABLE).ok();
    Project::at(
        dirs,
        dir,
        Actor { user: process::username(), host: process::hostname(), session, run, is_running: Arc::new(is_running) },
    )
}

fn is_running(dirs: &Dirs, id: &str) -> bool {
    Lock::is_held(&claimant_path(dirs, id)) || Live::with_id(dirs, id).is_some_and(|live| live.is_active())
}

/// Lets something that spans several sessions, as a run does, claim tasks in its own name until it drops the lock.
pub fn act_as_claimant(dirs: &Dirs, id: &str) -> Result<Lock> {
    let path = claimant_path(dirs, id);
    storage::create_private_dir(&dirs.runtime().join("claimants"))?;
    Lock::acquire(&path, &path)
}

fn claimant_path(dirs: &Dirs, id: &str) -> PathBuf {
    dirs.runtime().join("claimants").join(storage::path_key(id.as_ref()))
}

/// `first` is a session whose unfinished tasks go on top.
pub(super) fn sections(dirs: &Dirs, site: &Site, first: Option<&str>) -> Result<Vec<Section>> {
    let board = project_at(dirs, &site.launch_path(), None).read()?;
    let is_first = |task: &Task| first.is_some_and(|session| task.is_unfinished() && task.belongs_to(session));
    let section = |heading: &str, tasks: Vec<&Task>| {
        let lines =
            tasks.iter().take(TASKS_LISTED).map(|task| text::shorten(&format::summary(&board, task), 400).into_owned());
        Section::list(
            heading,
            lines.chain((tasks.len() > TASKS_LISTED).then(|| format!("and {} more", tasks.len() - TASKS_LISTED))),
        )
    };
    let others = |status| board.tasks().iter().filter(|task| task.status == status && !is_first(task)).collect();
    Ok(vec![
        section(
            &format!("Unfinished tasks from session {}", first.unwrap_or_default()),
            board.tasks().iter().filter(|task| is_first(task)).collect(),
        ),
        section("Tasks in progress", others(Status::Progress)),
        section(
            "Tasks that are ready",
            board.ready().into_iter().filter(|task| task.status == Status::Open && !is_first(task)).collect(),
        ),
        section("Deferred tasks", others(Status::Deferred)),
    ])
}

/// The store knows of the tasks that a session added through the command line, which no transcript shows.
pub(super) fn added_by(dirs: &Dirs, site: &Site, session: &str) -> Result<Vec<String>> {
    let board = project_at(dirs, &site.launch_path(), None).read()?;
    Ok(board.tasks().iter().filter(|task| task.session.as_deref() == Some(session)).map(format::headline).collect())
}
