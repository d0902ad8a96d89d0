//! Creates a workspace and, usually, starts its first session.

use std::path::PathBuf;

use anyhow::Result;

use super::enter::{self, Entry};
use crate::config::Config;
use crate::plugin::{Ledger, Plugins};
use crate::session::{self, AgentSpec, Ending, Fingerprint, Gate, Launcher, Mode, Options, Site};
use crate::ui;
use crate::workspace::{AgentCommand, Draft, Kind, NewWorkspace, Workspace};

#[derive(Default)]
pub struct Wish {
    pub title: Option<String>,
    pub project: bool,
    pub category: Option<String>,
    /// Each gets a worktree in the workspace.
    pub repositories: Vec<PathBuf>,
    /// Where those start, instead of HEAD.
    pub base: Option<String>,
    pub entry: Entry,
}

/// Everything that can be checked or asked before anything is created.
pub struct Prepared<'a> {
    config: &'a Config,
    entry: &'a Entry,
    draft: Draft,
    plugins: Plugins,
    agent: Option<AgentSpec>,
}

/// What `new` would do.
pub struct Preview {
    pub path: PathBuf,
    pub files: Ledger,
    pub launch: Option<PreviewLaunch>,
}

pub struct PreviewLaunch {
    pub command: Vec<String>,
    pub directory: PathBuf,
    /// Names only: the values may be secret.
    pub variables: Vec<String>,
}

impl Wish {
    pub fn prepare<'a>(&'a self, config: &'a Config) -> Result<Prepared<'a>> {
        let entry = &self.entry;
        let line = enter::anchor(entry.agent.as_ref().unwrap_or(&config.agent))?;
        let kind = if self.project { Kind::Project } else { Kind::Task };
        let draft = Draft::new(config, self.title.as_deref(), kind, self.category.as_deref(), &line)?.with_worktrees(
            config,
            &self.repositories,
            self.base.as_deref(),
        )?;
        let plugins = Plugins::discover(config, &entry.plugins, Some(&draft.category))?;
        let agent = if entry.shell { None } else { Some(entry.agent_spec(&AgentCommand::new(&line))?) };
        Ok(Prepared { config, entry, draft, plugins, agent })
    }
}

impl Prepared<'_> {
    fn create(&mut self, launching: bool) -> Result<NewWorkspace> {
        let agent = self.agent.as_ref().filter(|_| launching);
        if let Some(agent) = agent {
            session::require_agent(self.config, &self.plugins, &agent.command[0])?;
        }
        self.plugins.ask_for_grants(&agent.map(AgentSpec::name).unwrap_or_default())?;
        self.draft.create(self.config, &self.plugins)
    }

    pub fn create_only(mut self) -> Result<Workspace> {
        Ok(self.create(false)?.workspace)
    }

    /// Returns the session's exit code.
    pub fn create_and_enter(mut self) -> Result<i32> {
        self.entry.check_mode(self.config)?;
        let new = self.create(true)?;
        let (config, workspace) = (self.config, &new.workspace);
        let fingerprint = Fingerprint::take(&workspace.path);
        ui::done(format_args!("created {}", workspace.label));
        enter::announce(workspace);
        let (mut was_recorded, entry) = (false, self.entry);
        let outcome = entry.spec(config, workspace, self.agent).and_then(|mut spec| {
            enter::carry_tasks(config, &mut spec)?;
            if spec.mode == Mode::Persistent {
                return enter::start_in_tmux(config, entry, &spec).inspect(|_| was_recorded = true);
            }
            let ending =
                session::run(config, &self.plugins, &spec, Options { new: Some(&fingerprint), ..Options::default() })?;
            was_recorded = matches!(ending, Ending::Recorded { .. });
            Ok(enter::report(ending))
        });
        if !was_recorded {
            discard_if_untouched(config, &new, &fingerprint).unwrap_or_else(ui::warn);
        }
        outcome
    }

    /// Does it all in a throwaway directory, short of starting the agent. It asks nothing and grants nothing.
    pub fn preview(self, launching: bool) -> Result<Preview> {
        let scratch = tempfile::tempdir()?;
        let (new, path) = self.draft.rehearse(self.config, &self.plugins, &dunce::canonicalize(scratch.path())?)?;
        let mut launch = None;
        if launching {
            let spec = self.entry.spec(self.config, &new.workspace, self.agent)?;
            let launcher = Launcher::prepare(self.config, &self.plugins, &spec, "SESSION", scratch.path())?;
            let (stand_in, runtime) = (new.workspace.path.to_string_lossy(), scratch.path().to_string_lossy());
            let real = |word: &String| word.replace(&*stand_in, &path.to_string_lossy()).replace(&*runtime, "RUNTIME");
            launch = Some(PreviewLaunch {
                command: launcher.command_line().iter().map(real).collect(),
                directory: path.join(&spec.site.facts.launch_dir).components().collect(),
                variables: launcher.env.into_keys().collect(),
            });
        }
        Ok(Preview { path, files: new.files, launch })
    }
}

fn discard_if_untouched(config: &Config, new: &NewWorkspace, fingerprint: &Fingerprint) -> Result<()> {
    let site = Site::of_workspace(config, &new.workspace);
    // Finalizing any other session that was there writes to the log, which breaks the fingerprint.
    let gate = Gate::enter(config, &site)?;
    if gate.occupant().is_none() && fingerprint.still_holds() {
        new.discard(config)?;
        ui::status(format_args!("removed {}: nothing was done in it", new.workspace.label));
    }
    Ok(())
}
