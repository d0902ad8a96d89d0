//! Deletes a workspace for good.

use anyhow::{Result, bail, ensure};

use crate::config::Config;
use crate::git::RepoPath;
use crate::session::{self, Gate, Site};
use crate::task::Project;
use crate::workspace::Workspace;
use crate::worktree::Worktree;
use crate::{text, ui};

/// `force` skips the question, and none of the guards.
pub fn delete(config: &Config, workspace: &Workspace, is_latest: bool, force: bool) -> Result<()> {
    let label = &workspace.label;
    let own = std::env::var_os("CTASK_WORKSPACE").and_then(|path| dunce::canonicalize(path).ok());
    let is_own = own.is_some() && own == dunce::canonicalize(&workspace.path).ok();
    ensure!(!is_own, "cannot delete {label} from inside its own session; exit the session first");

    let site = Site::of_workspace(config, workspace);
    let mut gate = enter_if_unused(config, &site)?;
    if is_latest {
        ui::status(format_args!("note: {label} is your most recently updated workspace"));
    }
    if !workspace.path.is_symlink() {
        workspace.worktrees(&config.dirs)?.iter().for_each(warn_of_work_in);
    }
    if !force {
        drop(gate);
        if !ui::confirm(format_args!("Delete {} and everything in it, for good?", workspace.path.display())) {
            bail!("{label} was not deleted; confirm on a terminal, or pass --force");
        }
        gate = enter_if_unused(config, &site)?;
    }
    if let Ok(target) = workspace.path.read_link() {
        ui::status(format_args!("note: {label} is a link; the files in {} stay", target.display()));
    }
    let _gate = gate;
    ui::with_progress("deleting", || workspace.remove(&config.dirs))?;
    Project::forget(&config.dirs, &workspace.path)
}

fn warn_of_work_in(worktree: &Worktree) {
    let name = worktree.name();
    let warn_of = |what: &str, paths: Vec<&RepoPath>| {
        if !paths.is_empty() {
            ui::warn(format_args!("{name}/ has {what}: {}", RepoPath::listing(paths)));
        }
    };
    match worktree.work() {
        Ok(work) => warn_of("uncommitted work", work.uncommitted().chain(&work.edited_submodules()).collect()),
        Err(error) if worktree.path.exists() => ui::warn(format_args!("{name}/ may have uncommitted work: {error:#}")),
        Err(_) => {}
    }
    warn_of("changes to ignored files that were copied in", worktree.changed_includes());
    if let Some(commits @ 1..) = worktree.unmerged_commits() {
        ui::warn(format_args!(
            "{} has {}, so that branch stays",
            worktree.branch,
            text::count(commits, "unmerged commit")
        ));
    }
}

fn enter_if_unused<'a>(config: &'a Config, site: &'a Site) -> Result<Gate<'a>> {
    let gate = Gate::enter(config, site)?;
    if let Some(holder) = gate.occupant() {
        bail!("cannot delete {}: it has an active session ({holder}); exit the session first", site.name);
    }
    let manifest = session::manifest_path(site.dir());
    ensure!(
        !manifest.exists(),
        "cannot delete {}: {} suggests an active session; exit the session first, or remove that file if there is none",
        site.name,
        manifest.display()
    );
    Ok(gate)
}
