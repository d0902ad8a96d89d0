//! Describes a site: the workspace or other directory in which a session runs.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::{Config, Dirs};
use crate::git::{Checkout, Git};
use crate::logging::OrLog;
use crate::plugin::Facts;
use crate::storage;
use crate::workspace::Workspace;
use crate::worktree::{PORT_VARIABLE, port_of};

#[derive(Clone, Deserialize, Serialize)]
pub struct Site {
    /// The name by which the user knows the site.
    pub name: String,
    pub facts: Facts,
    /// Whether the site is a workspace, which keeps its own lease, log and summary. Any other
    /// directory gets no files of ctask's.
    pub is_workspace: bool,
    /// The key under which the records of the site's sessions are stored.
    pub history: String,
}

impl Site {
    pub fn of_workspace(config: &Config, workspace: &Workspace) -> Self {
        let mut facts = workspace.facts();
        let root = dunce::canonicalize(&config.root).unwrap_or_else(|_| config.root.clone());
        let variables = [
            ("CTASK_TASK", facts.slug.as_str()),
            ("CTASK_MODE", "local"),
            ("CTASK_ROOT", &root.to_string_lossy()),
            ("CTASK_WORKSPACE", &facts.path.to_string_lossy()),
            ("CTASK_CATEGORY", &facts.category),
            ("CTASK_TYPE", &facts.kind),
            ("CTASK_LAUNCH_DIR", &facts.launch_dir),
        ];
        facts.env = BTreeMap::from(variables.map(|(name, value)| (name.into(), value.into())));
        Self {
            name: workspace.label.clone(),
            facts,
            is_workspace: true,
            history: workspace.key(),
        }
    }

    /// Returns the site for a repository, or any other directory that is not a workspace.
    pub fn of_directory(dir: &Path) -> Self {
        let name = dir.file_name().unwrap_or_default().to_string_lossy();
        let facts = Facts {
            title: name.to_string(),
            slug: crate::workspace::slug(&name),
            kind: "project".into(),
            path: dir.into(),
            ..Facts::default()
        };
        Self {
            name: crate::text::short_path(dir),
            facts,
            is_workspace: false,
            history: storage::path_key(dir),
        }
    }

    /// Puts back a workspace's `task.yaml` if git has removed it, and returns whether it did.
    pub fn restore_metadata(&self, dirs: &Dirs) -> Result<bool> {
        Ok(self.is_workspace && crate::workspace::spare::restore(dirs, self.dir())?)
    }

    pub fn dir(&self) -> &Path {
        &self.facts.path
    }

    /// Returns the directory of the site's workspace. The site itself may be a worktree of it.
    pub fn workspace_dir(&self) -> Option<&Path> {
        self.facts.env.get("CTASK_WORKSPACE").map(Path::new)
    }

    pub fn launch_path(&self) -> PathBuf {
        self.dir()
            .join(&self.facts.launch_dir)
            .components()
            .collect()
    }

    /// Returns the variables for whatever runs at the site.
    pub fn variables(&self) -> BTreeMap<String, String> {
        let port = self
            .port()
            .map(|port| (PORT_VARIABLE.into(), port.to_string()));
        self.facts.env.clone().into_iter().chain(port).collect()
    }

    /// Returns the first port of the worktree that the agent starts in. In a workspace with several,
    /// it starts beside them, and gets the first one's.
    pub fn port(&self) -> Option<u16> {
        let own =
            Checkout::containing(&self.launch_path()).and_then(|checkout| port_of(&checkout.root));
        let beside = || {
            storage::entries_of(self.dir())
                .iter()
                .find_map(|dir| port_of(dir))
        };
        own.or_else(|| self.is_workspace.then(beside)?)
    }

    /// Returns the repository that the agent works in. A repository that merely contains a
    /// workspace does not count.
    fn repository(&self) -> Option<Git> {
        let has_own = [&self.launch_path(), self.dir()]
            .into_iter()
            .find(|dir| Checkout::is_root(dir))
            .map(Git::at);
        has_own.or_else(|| (!self.is_workspace).then(|| Git::at(self.dir())))
    }

    pub fn head(&self) -> Option<String> {
        self.repository()?.commit_of("HEAD")
    }

    /// Returns `HASH SUBJECT` for the latest commits made on top of `head` since `start`, oldest
    /// first.
    pub fn commits_since(
        &self,
        head: Option<&str>,
        start: chrono::DateTime<chrono::Utc>,
    ) -> Vec<String> {
        let log = |git: Git| -> Result<String> {
            let range = head.map_or("HEAD".into(), |head| format!("{head}..HEAD"));
            let since = format!("--since=@{}", start.timestamp());
            git.run([
                "log",
                "--reverse",
                "--no-show-signature",
                "--max-count=100",
                "--format=%h %s",
                &since,
                &range,
                "--",
            ])
        };
        // A repository with no commit has no log.
        self.repository()
            .and_then(|git| log(git).or_log())
            .unwrap_or_default()
            .lines()
            .map(crate::secrets::masked)
            .collect()
    }
}
