//! Deletes a workspace for good.

use anyhow::{Result, bail, ensure};

use super::assignment;
use super::usage::{self, Dependents};
use crate::config::Config;
use crate::config::repository::RepositorySettings;
use crate::event::{self, Event};
use crate::logging::OrLog;
use crate::prompter::Prompter;
use crate::session::{self, Gate, Site, Unfinished};
use crate::task::Project;
use crate::text;
use crate::workspace::{self, OwnFiles, Workspace};
use crate::worktree::Worktree;

pub struct DeleteOptions {
    pub is_latest: bool,
    /// Whether to stop what is at work there. Otherwise such a workspace is refused.
    pub may_stop: bool,
}

/// Fails if a repository's `teardown_command` might be one that the user has not approved.
pub fn check_settings(config: &Config, workspace: &Workspace, user: &dyn Prompter) -> Result<()> {
    for worktree in workspace
        .worktrees(&config.dirs)?
        .iter()
        .filter(|worktree| worktree.is_linked())
    {
        let root = workspace::users_checkout(&config.dirs, &worktree.repository);
        if RepositorySettings::read(&config.dirs, &root)?.has_ever_had("teardown") {
            config.in_checkout(&root, user)?;
        }
    }
    Ok(())
}

/// Says what is at stake, and asks.
pub fn delete(
    config: &Config,
    workspace: &Workspace,
    options: &DeleteOptions,
    user: &dyn Prompter,
) -> Result<()> {
    let label = &workspace.label;
    let site = Site::of_workspace(config, workspace);
    ensure_outside(workspace)?;
    if !options.may_stop {
        drop(enter_if_unused(config, workspace, &site)?);
    }
    if options.is_latest {
        event::note(format_args!(
            "note: {label} is your most recently updated workspace"
        ));
    }
    let worktrees = workspace.worktrees(&config.dirs)?;
    if let Ok(target) = workspace.path.read_link() {
        event::note(format_args!(
            "note: {label} is a link; the files in {} stay",
            target.display()
        ));
    } else {
        worktrees.iter().for_each(warn_of_unsaved_work);
    }
    let dependents = Dependents::of(&config.dirs, workspace, &worktrees)?;
    warn_of_dependents(&dependents);
    if !user.confirm(&format!("Delete {}, for good?", workspace.path.display())) {
        bail!("{label} was not deleted; confirm on a terminal, or pass --force");
    }
    if options.may_stop {
        usage::stop_users(config, workspace)?;
    }
    remove(
        config,
        workspace,
        if dependents.stored_inside.is_empty() {
            OwnFiles::Delete
        } else {
            OwnFiles::KeepAll
        },
    )
}

/// Removes a workspace without asking, unless it is in use.
pub fn remove(config: &Config, workspace: &Workspace, own_files: OwnFiles) -> Result<()> {
    let site = Site::of_workspace(config, workspace);
    let _gate = enter_if_unused(config, workspace, &site)?;
    assignment::complete_if_merged(&config.dirs, workspace).unwrap_or_else(event::warn);
    let notes = event::with_progress("deleting", || workspace.remove(&config.dirs, own_files))?;
    notes.iter().for_each(event::note);
    event::emit(Event::WorkspaceDeleted(workspace.event_ref()));
    assignment::withdraw(&config.dirs, workspace).unwrap_or_else(event::warn);
    Unfinished::of(&config.dirs, &site.history).forget()?;
    Project::forget(&config.dirs, &workspace.path)
}

fn warn_of_unsaved_work(worktree: &Worktree) {
    let name = worktree.name();
    let unsaved = worktree.unsaved();
    if let Some(doubt) = &unsaved.doubt {
        event::warn(format_args!("{name}/ may have uncommitted work: {doubt}"));
    }
    let kinds = unsaved.describe();
    kinds
        .iter()
        .for_each(|kind| event::warn(format_args!("{name}/ has {kind}")));
    if unsaved.doubt.is_some() || !kinds.is_empty() {
        event::note("that work will be kept; `ctask clean` lists where");
    }
    if let Some(commits @ 1..) = unsaved.branch_commits {
        event::warn(format_args!(
            "{} has {}, so that branch stays",
            worktree.branch,
            text::count(commits, "unmerged commit")
        ));
    }
}

fn warn_of_dependents(dependents: &Dependents) {
    let lists = [
        (
            &dependents.schedules,
            "these schedules run there, and will fail",
        ),
        (&dependents.stacked, "these workspaces build on it"),
        (
            &dependents.stored_inside,
            "the commits of these are in its repository, so it will be kept",
        ),
    ];
    for (names, relation) in lists.into_iter().filter(|(names, _)| !names.is_empty()) {
        event::warn(format_args!("{relation}: {}", text::first_few(names, 20)));
    }
}

fn ensure_outside(workspace: &Workspace) -> Result<()> {
    let label = &workspace.label;
    let own =
        std::env::var_os("CTASK_WORKSPACE").and_then(|path| dunce::canonicalize(path).or_log());
    let is_own = own.is_some() && own == dunce::canonicalize(&workspace.path).or_log();
    ensure!(
        !is_own,
        "cannot delete {label} from inside its own session; exit the session first"
    );
    Ok(())
}

fn enter_if_unused<'a>(
    config: &'a Config,
    workspace: &Workspace,
    site: &'a Site,
) -> Result<Gate<'a>> {
    let label = &workspace.label;
    ensure_outside(workspace)?;

    let gate = session::enter_gate(config, site)?;
    if let Some(holder) = gate.occupant() {
        bail!(
            "cannot delete {label}: it has an active session ({holder}); exit the session first, or pass --stop"
        );
    }
    if let Some(user) = usage::other_users_of(&config.dirs, workspace)?.first() {
        bail!(
            "cannot delete {label}: it is in use, and has {}; {}",
            user.description,
            user.remedy
        );
    }
    let manifest = session::manifest_path(site.dir());
    ensure!(
        !manifest.exists(),
        "cannot delete {label}: {} suggests an active session; exit the session first, or remove that file if there is none",
        manifest.display()
    );
    Ok(gate)
}
