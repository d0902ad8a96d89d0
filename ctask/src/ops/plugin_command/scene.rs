//! Works out what a plugin's command is about, and answers its questions about that.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::{Request, push};
use crate::config::Config;
use crate::git::{Checkout, Git};
use crate::ops::source::Source;
use crate::plugin::{Ended, Selection, Services};
use crate::session::{History, SHELL, Site};
use crate::storage;
use crate::workspace::{Catalog, Scope, Workspace};
use crate::worktree::Worktree;

const INPUT_LIMIT: u64 = 16 << 20;
const SESSION_LIMIT: usize = 100;

pub struct Scene {
    pub config: Config,
    pub plugins: Selection,
    pub is_dry_run: bool,
    pub site: Site,
    pub workspace: Option<Workspace>,
    /// The worktree or branch that holds the work, if ctask made it.
    pub worktree: Option<Worktree>,
    /// A directory in the repository or project.
    pub work_dir: Option<PathBuf>,
}

impl Scene {
    /// The command is about what its `QUERY` names, or else about the current directory.
    pub fn find(config: &Config, request: &Request) -> Result<Self> {
        let here = dunce::canonicalize(".").context("the current directory is gone")?;
        let query = request
            .invocation
            .arguments
            .get("QUERY")
            .and_then(|values| values.first());
        let outside = query
            .map(|query| Source::outside_workspaces(config, query))
            .transpose()?
            .flatten();
        let workspace = match query {
            Some(_) if let Some(source) = &outside => source.workspace.clone(),
            Some(query) => Some(Catalog::load(config)?.resolve(query, Scope::All)?.clone()),
            None => Workspace::containing(&here)?,
        };
        let title = outside.as_ref().map(|source| source.title.clone());
        let mut worktrees = match &workspace {
            Some(workspace) => workspace.worktrees(&config.dirs)?,
            None => outside.map(|source| source.worktrees).unwrap_or_default(),
        };
        if worktrees.len() > 1 {
            worktrees.retain(|worktree| here.starts_with(&worktree.path));
        }
        let worktree = worktrees.pop();
        let work_dir = match &worktree {
            Some(worktree) if worktree.path.is_dir() => Some(worktree.path.clone()),
            Some(worktree) => Some(worktree.repository.clone()),
            None => workspace.is_none().then_some(here.clone()),
        };
        let mut site = match &workspace {
            Some(workspace) => Site::of_workspace(config, workspace),
            None => {
                let dir = work_dir.as_ref().unwrap_or(&here);
                Site::of_directory(
                    &Checkout::containing(dir).map_or(dir.clone(), |checkout| checkout.root),
                )
            }
        };
        // Outside a workspace, the directory's name is no title for the work.
        if workspace.is_none() {
            site.facts.title = title.unwrap_or_default();
        }
        Ok(Self {
            config: config.clone(),
            plugins: request.plugins.clone(),
            is_dry_run: request.is_dry_run,
            site,
            workspace,
            worktree,
            work_dir,
        })
    }

    pub fn dir(&self) -> PathBuf {
        self.work_dir
            .clone()
            .unwrap_or_else(|| self.site.launch_path())
    }

    /// Returns the checkout that the work is in, and the work's branch.
    pub fn branch(&self) -> Result<(PathBuf, String)> {
        let is_own = |checkout: &Checkout| {
            self.work_dir.is_some() || checkout.root.starts_with(self.site.dir())
        };
        let root = Checkout::containing(&self.dir())
            .filter(is_own)
            .context("this is in no git repository")?
            .root;
        let branch = self
            .worktree
            .as_ref()
            .map(|worktree| worktree.branch.clone())
            .or_else(|| Git::at(&root).branch());
        Ok((root, branch.context("no branch is checked out")?))
    }
}

impl Services for Scene {
    fn read_input(&self) -> Result<String> {
        storage::read_stdin(INPUT_LIMIT, None)
    }

    fn base_branch(&self) -> Result<Option<String>> {
        Ok(self
            .worktree
            .as_ref()
            .and_then(|worktree| worktree.base_branch.clone()))
    }

    fn commits(&self, base: &str) -> Result<Vec<String>> {
        let (root, branch) = self.branch()?;
        let git = Git::at(&root);
        ensure!(!base.starts_with('-'), "{base} is not a revision");
        let base = git
            .commit_of(base)
            .with_context(|| format!("there is no {base} here; fetch it"))?;
        git.lines([
            "log",
            "--reverse",
            "--no-merges",
            "--no-show-signature",
            "--format=%s",
            &format!("{base}..refs/heads/{branch}"),
            "--",
        ])
    }

    fn sessions(&self) -> Vec<Ended> {
        // A checkout's sessions are about all kinds of other work.
        if self.workspace.is_none()
            && self
                .worktree
                .as_ref()
                .is_none_or(|worktree| !worktree.path.is_dir())
        {
            return Vec::new();
        }
        let records = History::of(&self.config.dirs, &self.site.history).records();
        let newest_first = records
            .filter(|record| record.agent != SHELL)
            .take(SESSION_LIMIT);
        let mut sessions: Vec<_> = newest_first.map(|record| record.for_plugins()).collect();
        sessions.reverse();
        sessions
    }

    fn push(&self, remote: &str, text: &str) -> Result<()> {
        push::push(self, remote, text)
    }
}
