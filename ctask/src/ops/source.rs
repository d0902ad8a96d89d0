//! Finds the work that `diff` and `merge` are asked about.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use crate::config::{Config, Dirs};
use crate::git::{Checkout, Git};
use crate::task::Id;
use crate::workspace::Workspace;
use crate::worktree::{BRANCH_PREFIX, Worktree};

pub struct Source {
    /// The subject of a squashed commit.
    pub title: String,
    pub worktrees: Vec<Worktree>,
    pub workspace: Option<Workspace>,
}

impl Source {
    pub fn of_workspace(dirs: &Dirs, workspace: Workspace) -> Result<Self> {
        let worktrees = workspace.worktrees(dirs)?;
        ensure!(!worktrees.is_empty(), "{} has no worktree; `ctask new --repo PATH` makes one", workspace.label);
        Ok(Self { title: workspace.metadata.title.clone(), worktrees, workspace: Some(workspace) })
    }

    /// Work that is not a workspace's: a branch of ctask's in the current repository, by its name or its task's id.
    pub fn outside_workspaces(config: &Config, query: &str) -> Result<Option<Self>> {
        let is_task = query.starts_with('t') && query.parse::<Id>().is_ok();
        let pattern = match query {
            _ if is_task => format!("{BRANCH_PREFIX}{query}-*"),
            _ if query.starts_with(BRANCH_PREFIX) && !query.contains(['*', '?', '[']) => query.into(),
            _ => return Ok(None),
        };
        let Some(here) = Checkout::containing(&std::env::current_dir()?) else { return Ok(None) };
        let found = Git::at(&here.root).branches(&pattern)?;
        ensure!(found.len() < 2, "several branches match \"{query}\": {}", found.join(", "));
        found.first().map(|branch| Self::of_branch(&config.dirs, &here, branch)).transpose()
    }

    /// Nothing records where such a branch came from, so its base is the branch that is checked out.
    fn of_branch(dirs: &Dirs, here: &Checkout, branch: &str) -> Result<Self> {
        let path = Git::at(&here.root).checkout_of(branch)?;
        if let Some(workspace) = path.as_deref().map(Workspace::containing).transpose()?.flatten() {
            let mut worktrees = workspace.worktrees(dirs)?;
            worktrees.retain(|worktree| Some(&worktree.path) == path.as_ref() && worktree.branch == branch);
            if !worktrees.is_empty() {
                return Ok(Self { title: workspace.metadata.title, worktrees, workspace: None });
            }
        }
        let is_in_it = path.as_ref() == Some(&here.root);
        let repository = here.main_root().filter(|_| is_in_it).unwrap_or_else(|| here.root.clone());
        let (git, full_name) = (Git::at(&repository), format!("refs/heads/{branch}"));
        let base = git.run(["merge-base", "HEAD", &full_name]).ok();
        let worktree = Worktree {
            path: path.unwrap_or_else(PathBuf::new),
            branch: branch.into(),
            base: base.with_context(|| format!("{branch} shares no history with what is checked out"))?,
            base_branch: git.branch(),
            repository,
            included: Default::default(),
        };
        let title = git.run(["log", "-1", "--no-show-signature", "--format=%s", &full_name, "--"])?;
        Ok(Self { title, worktrees: vec![worktree], workspace: None })
    }

    /// What goes in front of a worktree's paths, to tell it from the others.
    pub fn directory_of(&self, worktree: &Worktree) -> String {
        if self.worktrees.len() > 1 { format!("{}/", worktree.name()) } else { String::new() }
    }

    /// All the work as one patch.
    pub fn patch(&self) -> Result<Vec<u8>> {
        let patches = self.worktrees.iter().map(|worktree| worktree.work()?.patch(&self.directory_of(worktree)));
        Ok(patches.collect::<Result<Vec<_>>>()?.concat())
    }
}
