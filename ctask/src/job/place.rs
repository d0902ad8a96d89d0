//! Where a run and its jobs happen.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::config::{Config, Dirs};
use crate::git::{Checkout, RepoPath};
use crate::isolation::{Policy, Zone};
use crate::logging::OrLog;
use crate::prompter::Prompter;
use crate::session::Site;
use crate::storage;
use crate::todo;
use crate::workspace::{self, LOG_FILE, METADATA_FILE, STATE_DIR, Workspace};
use crate::worktree::Worktree;

#[derive(Clone, Deserialize, Serialize)]
pub struct Place {
    pub site: Site,
    /// Holds TODO.md and DONE.md.
    pub queue_dir: PathBuf,
    /// The root of the checkout that gets the commits.
    pub repository: Option<PathBuf>,
}

impl Place {
    /// With no `dir`, the queue is the nearest TODO.md from the current directory up to the root of
    /// its workspace or repository, or else at that root.
    pub fn find(config: &Config, dir: Option<&Path>) -> Result<(Self, Option<Workspace>)> {
        let start = dir.unwrap_or(".".as_ref());
        let start = dunce::canonicalize(start)
            .with_context(|| format!("cannot open {}", start.display()))?;
        if let Some(checkout) = Checkout::containing(&start) {
            workspace::spare::restore(&config.dirs, &checkout.root)?;
        }
        let workspace = Workspace::containing(&start)?;
        let checkout = || Checkout::containing(&start).map(|checkout| checkout.root);
        let root = workspace
            .as_ref()
            .map(|workspace| workspace.path.clone())
            .or_else(checkout)
            .unwrap_or(start.clone());
        let mut nearer = start
            .ancestors()
            .take_while(|above| above.starts_with(&root));
        let queue_dir = nearer
            .find(|above| dir.is_some() || todo_in(above).exists())
            .unwrap_or(&root)
            .to_path_buf();

        let mut site = match &workspace {
            Some(workspace) => workspace
                .check_launch_dir()
                .map(|()| Site::of_workspace(config, workspace))?,
            None => Site::of_directory(&root),
        };
        if queue_dir != root || !site.launch_path().is_dir() {
            site.facts.launch_dir = crate::text::slash_path(queue_dir.strip_prefix(&root)?);
        }
        // A repository above a workspace is somebody else's.
        let repository = Checkout::containing(&site.launch_path())
            .map(|checkout| checkout.root)
            .filter(|found| found.starts_with(&root));
        Ok((
            Self {
                site,
                queue_dir,
                repository,
            },
            workspace,
        ))
    }

    /// Returns the settings that hold here, with those of the repository.
    pub fn config(&self, config: &Config, user: &dyn Prompter) -> Result<Config> {
        workspace::config_for(config, self.repository.as_deref(), user)
    }

    fn workspace(&self) -> Result<Option<Workspace>> {
        Ok(self
            .site
            .is_workspace
            .then(|| Workspace::containing(self.site.dir()))
            .transpose()?
            .flatten())
    }

    /// Returns how the place has been isolated so far.
    pub fn isolation(&self) -> Result<Option<Policy>> {
        Ok(self.workspace()?.map_or_else(
            || Zone::policy_at(self.site.dir()),
            |workspace| workspace.isolation(),
        ))
    }

    /// Isolates the place itself, or stops doing so.
    pub fn isolate(&self, dirs: &Dirs, policy: Option<&Policy>) -> Result<()> {
        match self.workspace()? {
            Some(mut workspace) => workspace.isolate(dirs, policy),
            None => Zone::set(self.site.dir(), policy),
        }
    }

    /// The same place in a worktree of its repository. Its sessions are recorded with this place's.
    pub fn in_worktree(&self, worktree: &Worktree) -> Result<Self> {
        let mut site = Site {
            is_workspace: false,
            ..self.site.clone()
        };
        let below = self
            .site
            .launch_path()
            .strip_prefix(&worktree.repository)
            .map(PathBuf::from)
            .or_log()
            .unwrap_or_default();
        // Git does not check out a directory that has no tracked files.
        fs_err::create_dir_all(worktree.path.join(&below))?;
        site.facts.launch_dir = crate::text::slash_path(&below);
        site.facts.path.clone_from(&worktree.path);
        let queue_dir = worktree.path.join(
            self.queue_dir
                .strip_prefix(&worktree.repository)
                .or_log()
                .unwrap_or("".as_ref()),
        );
        Ok(Self {
            site,
            queue_dir,
            repository: Some(worktree.path.clone()),
        })
    }

    pub fn todo_path(&self) -> PathBuf {
        todo_in(&self.queue_dir)
    }

    pub fn done_path(&self) -> PathBuf {
        self.queue_dir.join(todo::DONE_FILE)
    }

    /// The run's lock, journals, worktrees and last summary.
    pub fn state_dir(&self, dirs: &Dirs) -> PathBuf {
        state_dir(dirs, self.repository.as_deref().unwrap_or(self.site.dir()))
    }

    /// Whether a file belongs to the queue or to ctask, and so to no task's commit.
    pub fn is_own_file(&self, repository: &Path, path: &RepoPath) -> bool {
        let path = path.under(repository);
        let site = self.site.dir();
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        path.parent() == Some(&self.queue_dir)
            && [todo::FILE, todo::DONE_FILE]
                .iter()
                .any(|own| name.eq_ignore_ascii_case(own))
            || name.starts_with(".ctask-") && name.ends_with(".tmp")
            || self.site.is_workspace
                && [METADATA_FILE, LOG_FILE, STATE_DIR]
                    .iter()
                    .any(|own| path.starts_with(site.join(own)))
    }
}

/// The same for the root of any checkout.
pub fn state_dir(dirs: &Dirs, root: &Path) -> PathBuf {
    runs_dir(dirs).join(storage::path_key(root))
}

pub fn runs_dir(dirs: &Dirs) -> PathBuf {
    dirs.data.join("runs")
}

/// The file as it is spelt there.
fn todo_in(dir: &Path) -> PathBuf {
    [todo::FILE, "todo.md", "Todo.md", "TODO.MD"]
        .map(|name| dir.join(name))
        .into_iter()
        .find(|path| path.exists())
        .unwrap_or(dir.join(todo::FILE))
}
