//! Makes a new workspace.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::Local;

use super::isolation::mode_name;
use super::worktrees::{self, Planned};
use super::{
    AgentCommand, Kind, METADATA_FILE, Metadata, Status, Workspace, fields, metadata, seed, slug,
    spare,
};
use crate::config::Config;
use crate::isolation::{Policy, Zone};
use crate::logging::OrLog;
use crate::plugin::{Facts, Ledger, Plugins};
use crate::process::signals;
use crate::storage;

/// The most opening brackets that a title may have, so that it is never mistaken for deep nesting
/// in `task.yaml`.
const TITLE_LIMIT: usize = fields::NESTING_LIMIT - 1000;

/// A workspace that does not exist yet.
pub struct Draft {
    title: String,
    kind: Kind,
    pub category: String,
    agent: AgentCommand,
    root: PathBuf,
    /// The category's directory in the root, or `None` if the workspace goes directly in the root.
    folder: Option<String>,
    worktrees: Vec<Planned>,
    pub isolation: Option<Policy>,
}

pub struct NewWorkspace {
    pub workspace: Workspace,
    pub files: Ledger,
    /// The parent directories that had to be created for the workspace, innermost first.
    new_parents: Vec<PathBuf>,
}

impl Draft {
    pub fn new(
        config: &Config,
        title: Option<&str>,
        kind: Kind,
        category: Option<&str>,
        agent: &str,
    ) -> Result<Self> {
        let title = title.map(str::trim).filter(|title| !title.is_empty());
        let title = title.map_or_else(
            || Local::now().format("task-%H%M%S").to_string(),
            String::from,
        );
        ensure!(
            title.matches(['[', '{']).count() <= TITLE_LIMIT,
            "the title has over {TITLE_LIMIT} brackets"
        );
        let project_root = config
            .project_root
            .as_ref()
            .filter(|_| kind == Kind::Project);
        let named = category.map(check_category).transpose()?;
        let category = named
            .unwrap_or(if kind == Kind::Project {
                "projects"
            } else {
                "general"
            })
            .to_string();
        Ok(Self {
            title,
            kind,
            agent: AgentCommand::new(agent),
            root: project_root.unwrap_or(&config.root).clone(),
            folder: (project_root.is_none() || named.is_some()).then(|| category.clone()),
            category,
            worktrees: Vec::new(),
            isolation: None,
        })
    }

    /// Returns what a plugin can know of the workspace before it exists.
    pub fn facts(&self) -> Facts {
        Facts {
            title: self.title.clone(),
            slug: slug::slug(&self.title),
            category: self.category.clone(),
            kind: self.kind.name().into(),
            ..Facts::default()
        }
    }

    pub fn with_worktrees(self, worktrees: Vec<Planned>) -> Self {
        Self { worktrees, ..self }
    }

    /// Creates and seeds the workspace. After an error or Ctrl-C, nothing is left.
    pub fn create(&self, config: &Config, plugins: &Plugins) -> Result<NewWorkspace> {
        signals::defer();
        let parent = self.root.join(self.folder.as_deref().unwrap_or_default());
        let new_parents: Vec<_> = parent
            .ancestors()
            .take_while(|dir| !dir.exists())
            .map(PathBuf::from)
            .collect();
        let workspace = self
            .reserve(&parent)
            .inspect_err(|_| remove_empty(&new_parents))?;
        let mut new = NewWorkspace {
            workspace,
            files: Ledger::default(),
            new_parents,
        };
        let check_out =
            |workspace: &Workspace| workspace.add_worktrees(config, plugins, &self.worktrees);
        // An earlier workspace at this path may have been removed by hand, leaving its worktree
        // record.
        let filled = worktrees::forget(&config.dirs, &new.workspace.path)
            .and_then(|()| Zone::begin(&new.workspace.path, self.isolation.as_ref()))
            .and_then(|()| new.fill(config, plugins, &self.worktrees, check_out))
            .and_then(|()| spare::save(&config.dirs, &new.workspace.path))
            .and_then(|()| new.workspace.confirm_agent(&config.dirs));
        match signals::check().and(filled) {
            Ok(()) => Ok(new),
            Err(error) => new.discard(config).and(Err(error)),
        }
    }

    /// Creates and seeds the workspace in `scratch`, touching no repository. Also returns the path
    /// that the real workspace would have.
    pub fn check_uncommitted_work(
        &self,
        config: &Config,
        plugins: &Plugins,
        scratch: &Path,
    ) -> Result<(NewWorkspace, PathBuf)> {
        let mut names = (1..).map(|number| self.numbered(&self.root, number));
        let real = names
            .find(|workspace| workspace.path.symlink_metadata().is_err())
            .context("no name is free")?;
        let workspace = Workspace {
            path: scratch.join(real.basename()),
            ..real.clone()
        };
        fs_err::create_dir(&workspace.path)?;
        let mut new = NewWorkspace {
            workspace,
            files: Ledger::default(),
            new_parents: Vec::new(),
        };
        new.fill(config, plugins, &self.worktrees, |_| Ok(()))?;
        Ok((new, real.path))
    }

    /// Creates the workspace's directory under the first free name. Only one process can create a
    /// given directory, so simultaneous commands get different names.
    fn reserve(&self, parent: &Path) -> Result<Workspace> {
        fs_err::create_dir_all(parent)?;
        let root = dunce::canonicalize(&self.root)?;
        if let Some(folder) = &self.folder {
            let leaves = dunce::canonicalize(parent).is_ok_and(|real| !real.starts_with(&root));
            ensure!(
                !leaves,
                "the category \"{folder}\" is a link that leads out of {}",
                root.display()
            );
            ensure!(
                !parent.join(METADATA_FILE).exists(),
                "the category \"{folder}\" is itself a workspace"
            );
        }
        let mut number = 1;
        loop {
            let workspace = self.numbered(&root, number);
            match fs_err::create_dir(&workspace.path) {
                Ok(()) => return Ok(workspace),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
                // Another command has just removed the empty category that it had made.
                Err(error) if error.kind() == ErrorKind::NotFound && !parent.exists() => {
                    fs_err::create_dir_all(parent)?
                }
                Err(error) => return Err(error.into()),
            }
        }
    }

    fn numbered(&self, root: &Path, number: u32) -> Workspace {
        let slug = slug::slug(&self.title)
            + &if number == 1 {
                String::new()
            } else {
                format!("-{number}")
            };
        let now = metadata::now();
        let basename = format!("{}_{slug}", now.with_timezone(&Local).format("%Y-%m-%d"));
        let parts: Vec<_> = self
            .folder
            .iter()
            .chain([&basename])
            .map(String::as_str)
            .collect();
        let launch_dir = match self.kind {
            Kind::Task if let [only] = &self.worktrees[..] => only.name.clone(),
            Kind::Task => String::new(),
            Kind::Project if slug == "logs" => "logs-project".into(),
            Kind::Project => slug.clone(),
        };
        let metadata = Metadata {
            id: uuid::Uuid::new_v4().to_string(),
            slug,
            title: self.title.clone(),
            created_at: now,
            updated_at: now,
            status: Status::Active,
            category: self.category.clone(),
            kind: self.kind,
            mode: mode_name(self.isolation.as_ref()).into(),
            agent: self.agent.clone(),
            launch_dir,
        };
        Workspace {
            path: root.join(PathBuf::from_iter(&parts)),
            label: parts.join("/"),
            metadata,
        }
    }
}

impl NewWorkspace {
    /// Writes the workspace's files. `task.yaml` comes last, so that no other command sees the
    /// workspace before it is complete.
    fn fill(
        &mut self,
        config: &Config,
        plugins: &Plugins,
        worktrees: &[Planned],
        check_out: impl FnOnce(&Workspace) -> Result<()>,
    ) -> Result<()> {
        seed::write_files(&self.workspace, config, worktrees, &mut self.files)?;
        check_out(&self.workspace)?;
        seed::call_plugins(config, &self.workspace, plugins, &mut self.files)?;
        self.files
            .record(METADATA_FILE.into(), seed::BUILT_IN, false);
        let yaml = self.workspace.metadata.to_yaml()?;
        storage::replace(
            &self.workspace.path.join(METADATA_FILE),
            storage::Kind::Record,
            yaml,
        )
    }

    /// Removes the workspace and the directories that were made for it.
    pub fn discard(&self, config: &Config) -> Result<()> {
        self.workspace.discard_unused(&config.dirs)?;
        remove_empty(&self.new_parents);
        Ok(())
    }
}

fn remove_empty(dirs: &[PathBuf]) {
    // A directory that is no longer empty cannot be removed this way, so it stays.
    for dir in dirs {
        std::fs::remove_dir(dir).or_log();
    }
}

fn check_category(category: &str) -> Result<&str> {
    let name = category.trim().trim_end_matches('/');
    let is_odd = |c: char| matches!(c, '/' | '\\' | ':') || c.is_control();
    ensure!(
        !name.is_empty() && !name.starts_with('.') && !name.contains(is_odd),
        "\"{}\" cannot be a category: use one directory name, with no slash, colon or leading dot",
        crate::text::one_line(category)
    );
    Ok(name)
}
