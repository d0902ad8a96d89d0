//! Finds the work that `diff` and `merge` are asked about.

use anyhow::{Context, Result, bail, ensure};

use super::assignment;
use super::task_work::{TaskWork, Whereabouts};
use crate::config::{Config, Dirs};
use crate::event;
use crate::git::{Checkout, Git};
use crate::logging::OrLog;
use crate::schedule::{Run, RunId, Schedule, Store};
use crate::task::Id;
use crate::workspace::{Catalog, Scope, Workspace};
use crate::worktree::Worktree;

pub struct Source {
    /// The title, which becomes the subject of a squashed commit.
    pub title: String,
    pub worktrees: Vec<Worktree>,
    pub workspace: Option<Workspace>,
    /// The scheduled run that is still working in the worktree, if any.
    pub unfinished_run: Option<RunId>,
}

impl Source {
    pub fn of_workspace(dirs: &Dirs, workspace: Workspace) -> Result<Self> {
        let worktrees = workspace.worktrees(dirs)?;
        ensure!(
            !worktrees.is_empty(),
            "{} has no worktree; `ctask new --repo PATH` makes one",
            workspace.label
        );
        Ok(Self {
            title: workspace.metadata.title.clone(),
            worktrees,
            workspace: Some(workspace),
            unfinished_run: None,
        })
    }

    pub fn of_run(schedule: &Schedule, run: &Run) -> Result<Self> {
        let mut worktree = run
            .worktree
            .clone()
            .with_context(|| format!("run {} of {} has no worktree", run.id, schedule.name))?;
        worktree.follow_repository();
        worktree.follow_branch();
        let unfinished_run = (!run.status.is_finished()).then_some(run.id);
        Ok(Self {
            title: schedule.name.clone(),
            worktrees: vec![worktree],
            workspace: None,
            unfinished_run,
        })
    }

    /// Returns the work of the workspace or scheduled run that the current directory is in.
    pub fn here(dirs: &Dirs) -> Result<Option<Self>> {
        let here = std::env::current_dir()?;
        if let Some(workspace) = Workspace::containing(&here)? {
            return Self::of_workspace(dirs, workspace).map(Some);
        }
        let is_here =
            |run: &Run| dunce::canonicalize(run.dir(dirs)).is_ok_and(|dir| here.starts_with(dir));
        let mut ids = here
            .iter()
            .filter_map(|name| name.to_str())
            .filter(|name| name.parse::<RunId>().is_ok());
        let found = ids.find_map(|id| scheduled_run(dirs, id).filter(|(_, run)| is_here(run)));
        found
            .map(|(schedule, run)| Self::of_run(&schedule, &run))
            .transpose()
    }

    /// Returns the work of the task, scheduled run or kept branch that the query names. These match
    /// exactly, so they win over any workspace except one whose slug is the query.
    pub fn outside_workspaces(config: &Config, query: &str) -> Result<Option<Self>> {
        if let Some(workspace) = assignment::workspace_for(config, query)? {
            return Self::of_workspace(&config.dirs, workspace).map(Some);
        }
        if let Some(task) = TaskWork::find(config, query)? {
            let (Whereabouts::Unfinished(worktree) | Whereabouts::Kept(worktree)) = task.location
            else {
                bail!("the work of {} is in your checkout already", task.id);
            };
            return Ok(Some(Self {
                title: task.title,
                worktrees: vec![worktree],
                workspace: None,
                unfinished_run: None,
            }));
        }
        // A bare number is more likely to be part of a workspace's title than a run's id.
        let run = scheduled_run(&config.dirs, query).filter(|_| query.parse::<i64>().is_err());
        // A schedule that runs `ctask run --branch` may well have the branch's name.
        if run.as_ref().is_some_and(|(_, run)| run.worktree.is_none())
            && let Some(branch) = Self::other_branch(config, query)?
        {
            return Ok(Some(branch));
        }
        let found = match run {
            Some((schedule, run)) => Some(Self::of_run(&schedule, &run)),
            None => match Self::kept_branch(&config.dirs, query).transpose() {
                None => return Self::other_branch(config, query),
                kept => kept,
            },
        };
        let is_its_slug = |workspace: &Workspace| workspace.metadata.slug == query;
        if found.is_some()
            && Catalog::load_quietly(config)?
                .iter(Scope::All)
                .any(is_its_slug)
        {
            return Ok(None);
        }
        found.transpose()
    }

    /// Finds a branch that ctask made in the current repository, by its name or its task's id.
    fn kept_branch(dirs: &Dirs, query: &str) -> Result<Option<Self>> {
        let is_task = query.starts_with('t') && query.parse::<Id>().is_ok();
        let is_branch = query.starts_with("ctask") && !query.contains(['*', '?', '[']);
        if !is_task && !is_branch {
            return Ok(None);
        }
        let Some(here) = Checkout::containing(&std::env::current_dir()?) else {
            return Ok(None);
        };
        let git = Git::at(&here.root);
        let prefix = git.branch_prefix();
        let found = match query {
            _ if is_task => git.branches(&format!("{prefix}{query}-*"))?,
            _ if query.starts_with(prefix) => git.branches(query)?,
            _ => return Ok(None),
        };
        ensure!(
            found.len() < 2,
            "several branches match \"{query}\": {}",
            found.join(", ")
        );
        found
            .first()
            .map(|branch| Self::of_branch(dirs, &here, branch))
            .transpose()
    }

    /// Finds any other branch of the current repository, if the query matches no workspace. Fails if
    /// it is also part of the name of a workspace with other work, since either may be meant.
    fn other_branch(config: &Config, query: &str) -> Result<Option<Self>> {
        let Some(here) = Checkout::containing(&std::env::current_dir()?) else {
            return Ok(None);
        };
        let git = Git::at(&here.root);
        let name = query.strip_prefix("refs/heads/").unwrap_or(query);
        let Some(tip) = git.tip_of(name) else {
            return Ok(None);
        };
        let catalog = Catalog::load_quietly(config)?;
        let matches = catalog.matches(query, Scope::All);
        let Some(first) = matches.first() else {
            return Self::of_branch(&config.dirs, &here, name).map(Some);
        };
        let is_meant = |workspace: &&Workspace| {
            let has_branch = || {
                workspace
                    .worktrees(&config.dirs)
                    .is_ok_and(|all| all.iter().any(|it| it.branch == name))
            };
            workspace.metadata.slug == query || has_branch()
        };
        ensure!(
            git.is_ancestor(&tip, "HEAD") || matches.iter().any(is_meant),
            "\"{query}\" is a branch here, and also matches a workspace; say refs/heads/{name} or {}",
            first.metadata.slug
        );
        Ok(None)
    }

    /// Returns the work on a branch. Unless a workspace owns the branch, nothing records where it
    /// came from, so the branch that is checked out is taken as its base.
    fn of_branch(dirs: &Dirs, here: &Checkout, branch: &str) -> Result<Self> {
        let path = Git::at(&here.root).checkout_of(branch)?;
        if let Some(workspace) = path
            .as_deref()
            .map(Workspace::containing)
            .transpose()?
            .flatten()
        {
            let mut worktrees = workspace.worktrees(dirs)?;
            worktrees.retain(|worktree| {
                Some(&worktree.path) == path.as_ref() && worktree.branch == branch
            });
            if !worktrees.is_empty() {
                return Ok(Self {
                    title: workspace.metadata.title,
                    worktrees,
                    workspace: None,
                    unfinished_run: None,
                });
            }
        }
        let is_in_it = path.as_ref() == Some(&here.root);
        let repository = here
            .main_root()
            .filter(|_| is_in_it)
            .unwrap_or_else(|| here.root.clone());
        let worktree = Worktree::of_branch(&repository, branch, path);
        let subject = [
            "log",
            "-1",
            "--no-show-signature",
            "--format=%s",
            &format!("refs/heads/{branch}"),
            "--",
        ];
        let title = worktree.repository_git().run(subject)?;
        Ok(Self {
            title,
            worktrees: vec![worktree],
            workspace: None,
            unfinished_run: None,
        })
    }

    /// Returns the prefix that tells a worktree's paths from those of the others. It is empty if
    /// there is only one worktree.
    pub fn directory_of(&self, worktree: &Worktree) -> String {
        if self.worktrees.len() > 1 {
            format!("{}/", worktree.name())
        } else {
            String::new()
        }
    }

    /// Returns the work of all the worktrees as one patch.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let patches = self
            .worktrees
            .iter()
            .map(|worktree| worktree.work()?.patch(&self.directory_of(worktree)));
        Ok(patches.collect::<Result<Vec<_>>>()?.concat())
    }
}

/// Finds a run by its id, or a schedule's latest run by the schedule's name. Errors give `None`,
/// because trouble with the schedules must not hide the workspaces.
fn scheduled_run(dirs: &Dirs, name: &str) -> Option<(Schedule, Run)> {
    let store = Store::existing(dirs)
        .inspect_err(|error| event::warn(error))
        .or_log()??;
    let run = store.find_run(name).or_log()?;
    Some((store.find_even_if_deleted(&run.schedule_id).or_log()?, run))
}
