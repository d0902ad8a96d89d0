//! Loads the settings. Each comes from its environment variable, or else a repository's
//! `.ctask.toml`, or else config.toml, or else its default, and its source is recorded.

mod dirs;
mod file;
mod isolation;
mod layers;
mod money;
pub mod repository;

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::{Context, Result};
pub use dirs::{Dirs, JOB_VARIABLE, expand_home, job_dir};
pub use file::FILE_LIMIT;
use file::SettingsFile;
pub use isolation::{Backend, HostRule, Widening};
use layers::Layers;
pub use layers::{Origin, Source};
pub use money::{Price, parse_dollars};

use crate::storage;

/// An agent's adapter is chosen by a word of its command line that starts with this. The choice then
/// goes wherever the line does: into a workspace, a schedule or a job. The agent is not given it.
pub const ADAPTER_WORD: &str = "--ctask-adapter=";

pub fn with_adapter(line: &str, adapter: Option<&str>) -> String {
    match adapter {
        Some(name) => format!(
            "{line} {ADAPTER_WORD}{}",
            crate::text::command_line(&[name])
        ),
        None => line.into(),
    }
}

#[derive(Clone)]
pub struct Config {
    pub dirs: Dirs,
    pub root: PathBuf,
    pub project_root: Option<PathBuf>,
    pub agent: String,
    /// The command line of each agent that has a name.
    pub agents: BTreeMap<String, String>,
    pub seed_dir: PathBuf,
    pub seed_project_dir: PathBuf,
    /// Whether sessions run in tmux unless told otherwise.
    pub persistent: bool,
    /// A shell command to run instead of showing a desktop notification.
    pub notify_command: Option<String>,
    /// The kinds of news that the user is notified of.
    pub notify_on: Vec<String>,
    /// A shell command that must pass before the runner calls a task done.
    pub verify: Option<String>,
    /// Commands that agents may run without asking when the runner starts them.
    pub allow: Vec<String>,
    /// Patterns of files that the check depends on, and that a task may not rig.
    pub protect: Vec<String>,
    /// A shell command that prepares each new git worktree.
    pub setup_command: Option<String>,
    /// A shell command that runs in a worktree before it is removed.
    pub teardown_command: Option<String>,
    /// What the names of new branches start with, if not `ctask/`.
    pub branch_prefix: Option<String>,
    /// How programs are isolated unless the user says otherwise.
    pub isolation: Option<Backend>,
    /// The image for a container.
    pub image: Option<String>,
    pub sandbox: Widening,
    /// A file with what to add to each Kubernetes pod.
    pub pod_template: Option<PathBuf>,
    /// How long another machine may be out of reach before it counts as lost.
    pub host_timeout: std::time::Duration,
    /// Whether the repository's own file names a check.
    pub has_repository_check: bool,
    /// Whether to show the workspace in an agent that has a status line.
    pub statusline: bool,
    /// Whether to give agents ctask's MCP server.
    pub mcp: bool,
    /// The dollars that all sessions may spend in a day before runs stop.
    pub daily_budget: Option<f64>,
    /// The user's own prices, by model.
    pub prices: BTreeMap<String, Price>,
    /// Whether what is said in conversations goes into the search index.
    pub index: bool,
    /// The `[plugins.NAME]` tables.
    pub plugins: toml::Table,
    pub origins: Vec<Origin>,
    /// Messages about keys in config.toml that mean nothing to ctask.
    pub unknown_keys: Vec<String>,
}

impl Config {
    pub fn load() -> Result<Self> {
        Self::load_with(Dirs::find()?, SettingsFile::default())
    }

    fn load_with(dirs: Dirs, repository: SettingsFile) -> Result<Self> {
        let text = storage::read_text(&dirs.config_file(), FILE_LIMIT)?.unwrap_or_default();
        let has_repository_check = repository.has("verify");
        let mut layers = Layers::new(SettingsFile::parse(dirs.config_file(), &text)?, repository);
        Ok(Self {
            root: layers.path("root", expand_home("~/ai-workspaces".as_ref()))?,
            project_root: layers.optional_path("project_root")?,
            agent: layers.text("agent", "claude")?,
            seed_dir: layers.path("seed_dir", dirs.config.join("seed"))?,
            seed_project_dir: layers.path("seed_project_dir", dirs.config.join("seed-project"))?,
            persistent: layers
                .choice("session_mode", &[("direct", false), ("persistent", true)])?,
            notify_command: layers.optional_text("notify_command")?,
            notify_on: layers.choices("notify_on", &["waiting", "idle", "run", "schedule"])?,
            verify: layers.optional_text("verify")?,
            allow: layers.list("allow")?,
            protect: layers.list("protect")?,
            setup_command: layers.optional_text("setup_command")?,
            teardown_command: layers.optional_text("teardown_command")?,
            branch_prefix: layers.optional_text("branch_prefix")?,
            isolation: layers.choice(
                "isolation",
                &[
                    ("none", None),
                    ("sandbox", Some(Backend::Sandbox)),
                    ("container", Some(Backend::Container)),
                ],
            )?,
            image: layers.optional_text("image")?,
            sandbox: layers.widening()?,
            pod_template: layers.optional_path("pod_template")?,
            host_timeout: crate::dates::parse_duration(&layers.text("host_timeout", "5m")?)
                .context("cannot use host_timeout")?,
            has_repository_check,
            statusline: layers.switch("statusline", true)?,
            mcp: layers.switch("mcp", true)?,
            daily_budget: layers.dollars("daily_budget")?,
            prices: money::take_prices(&mut layers.user)?,
            index: layers.switch("index", true)?,
            agents: layers.commands("agents")?,
            plugins: layers.user.take_table("plugins")?,
            unknown_keys: layers.unknown_keys(),
            origins: layers.into_origins(),
            dirs,
        })
    }

    /// Returns the command line that an `--agent` value stands for. If it starts with an agent's
    /// name, that is replaced by the agent's command.
    pub fn agent_line(&self, line: &str) -> String {
        let line = line.trim();
        let name = line.split(char::is_whitespace).next().unwrap_or(line);
        match self.agents.get(&name.to_lowercase()) {
            Some(command) => format!("{command}{}", &line[name.len()..]),
            None => line.into(),
        }
    }

    pub fn source(&self, key: &str) -> Source {
        self.origins
            .iter()
            .find(|origin| origin.key == key)
            .map_or(Source::Default, |origin| origin.source)
    }
}
