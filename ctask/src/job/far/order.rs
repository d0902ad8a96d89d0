//! Puts together what is sent to start a try.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};

use super::messages::Order;
use super::{Away, cargo};
use crate::git::{Git, Hash};
use crate::job::{Context, Job, Settings};
use crate::logging::OrLog;
use crate::plugin::Plugins;
use crate::remote::Target;
use crate::remote::kubernetes::Workload;
use crate::session::AgentSpec;
use crate::storage;
use crate::worktree::Worktree;

/// In the archive, what is under these goes to the worktree and to its repository's git directory.
pub const WORKTREE_PART: &str = "worktree";
pub const GIT_PART: &str = "git";
pub const USERS_IGNORES: &str = "info/users-ignores";

/// What a try is to do, wherever it goes.
pub struct Errand<'a> {
    pub run: Context<'a>,
    pub away: Away,
    pub worktree: Worktree,
    pub start: Hash,
    pub base: Hash,
    pub only_checks: bool,
    /// What only this machine can tell the agent, such as the project's memory.
    pub briefing: Vec<String>,
}

impl Errand<'_> {
    pub fn order(&self, job: &Job, target: &Target) -> Result<Order> {
        let Context {
            config, settings, ..
        } = self.run;
        let is_pod = matches!(target, Target::Kubernetes(_));
        let mut site = self.run.home.in_worktree(&self.worktree)?.site;
        // The other variables hold this machine's paths.
        site.facts
            .env
            .retain(|_, value| !Path::new(value).is_absolute());
        let (budget, spent) = self.run.budgets(Some(job)).left(&config.dirs).unzip();
        let common_dir = self
            .worktree
            .common_dir()
            .context("the repository is gone")?;
        Ok(Order {
            job: Job {
                away: None,
                posting: None,
                key_file: None,
                previous_session: None,
                baseline: None,
                ..job.clone()
            },
            settings: Settings {
                agent: AgentSpec {
                    context: self.briefing.clone(),
                    is_in_pod: is_pod,
                    ..settings.agent.clone()
                },
                headless: true,
                is_far_side: true,
                // This holds even while the link is down.
                budget,
                task_budget: None,
                away: None,
                branch: None,
                scheduled_run: None,
                within: None,
                ..settings.clone()
            },
            site,
            start: self.start.clone(),
            base: self.base.clone(),
            only_checks: self.only_checks,
            shallow: storage::read_text(&common_dir.join("shallow"), u64::MAX)?.unwrap_or_default(),
            author: author(&self.worktree.repository_git())?,
            hooks_path: self.hooks_path()?.filter(|path| path.is_relative()),
            setup_command: config.setup_command.clone(),
            teardown_command: config.teardown_command.clone(),
            agents: config.agents.clone(),
            plugins: Plugins::discover(config, &settings.plugins, None)?.session_settings(config),
            prices: config.prices.clone(),
            has_mcp: config.mcp,
            has_index: config.index,
            isolation: if is_pod {
                crate::isolation::Choice::Off
            } else {
                self.away.isolation.clone()
            },
            widening: config.sandbox.clone(),
            budget_message: spent.map(|spent| spent.0),
            variables: if is_pod {
                Vec::new()
            } else {
                self.away.variables()?
            },
        })
    }

    /// Returns the git objects that a machine with the `known` commits lacks, and the other files.
    pub fn files(&self, known: &[Hash]) -> Result<Vec<File>> {
        let git = self.worktree.git();
        let pack = git.pack(&[self.start.clone(), self.base.clone()], known)?;
        // Nothing has run here, so these are the files that set-up has copied in.
        let untracked = git.paths(["ls-files", "-z", "--others", "--directory"])?;
        let in_worktree = untracked.iter().map(|path| {
            (
                path.under(WORKTREE_PART.as_ref()),
                path.under(&self.worktree.path),
            )
        });
        Ok(vec![
            pack,
            cargo::archive(in_worktree.chain(self.git_files()?))?,
        ])
    }

    /// Returns the repository's hooks and its own patterns of files to ignore.
    fn git_files(&self) -> Result<Vec<(PathBuf, PathBuf)>> {
        let common_dir = self
            .worktree
            .common_dir()
            .context("the repository is gone")?;
        // A relative directory of hooks is in the worktree, and goes with that.
        let hooks_dir = self.hooks_path()?.unwrap_or(common_dir.join("hooks"));
        let mut hooks = if hooks_dir.is_absolute() {
            storage::entries_of(&hooks_dir)
        } else {
            Vec::new()
        };
        hooks.retain(|hook| hook.extension().is_none_or(|kind| kind != "sample"));
        let hooks = hooks.into_iter().map(|hook| {
            (
                Path::new("hooks").join(hook.file_name().unwrap_or_default()),
                hook,
            )
        });
        let files = hooks.chain([
            ("info/exclude".into(), common_dir.join("info/exclude")),
            (USERS_IGNORES.into(), self.users_ignores()?),
        ]);
        // A hook is often a link.
        let real = |(name, path): (PathBuf, PathBuf)| {
            Some((
                Path::new(GIT_PART).join(name),
                dunce::canonicalize(path).or_log()?,
            ))
        };
        Ok(files.filter_map(real).collect())
    }

    fn hooks_path(&self) -> Result<Option<PathBuf>> {
        let path =
            self.worktree
                .git()
                .run(["config", "--type=path", "--default=", "core.hooksPath"])?;
        Ok((!path.is_empty()).then(|| path.into()))
    }

    /// Returns the file of the patterns that the user ignores in every repository.
    fn users_ignores(&self) -> Result<PathBuf> {
        let config_home = std::env::var_os("XDG_CONFIG_HOME").filter(|dir| !dir.is_empty());
        let config_home =
            config_home.map_or("~/.config".into(), |dir| dir.to_string_lossy().into_owned());
        let default = format!("--default={config_home}/git/ignore");
        let chosen =
            self.worktree
                .git()
                .run(["config", "--type=path", &default, "core.excludesFile"])?;
        // An empty setting means no file, and not this directory.
        Ok(if chosen.is_empty() {
            PathBuf::new()
        } else {
            self.worktree.path.join(chosen)
        })
    }

    pub fn workload(&self, job: &Job) -> Result<Workload> {
        self.away
            .workload(self.run.config, &format!("{:.12}", job.item.identity()))
    }
}

impl Away {
    pub(super) fn workload(&self, config: &crate::config::Config, task: &str) -> Result<Workload> {
        let image = self.image.as_deref().context("a pod needs an image")?;
        Workload::new(
            image,
            config.pod_template.as_deref(),
            task,
            self.variables()?,
        )
    }
}

fn author(git: &Git) -> Result<(String, String)> {
    let identity = git.run(["var", "GIT_AUTHOR_IDENT"])?;
    let (name, rest) = identity.split_once(" <").unwrap_or_default();
    Ok((
        name.into(),
        rest.split('>').next().unwrap_or_default().into(),
    ))
}
