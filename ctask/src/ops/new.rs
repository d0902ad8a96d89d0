//! Creates a workspace and, usually, starts its first session.

use std::path::PathBuf;

use anyhow::Result;

use super::enter::{self, EnterOptions, Visit};
use crate::config::Config;
use crate::event::{self, Event};
use crate::plugin::{Ledger, Plugins};
use crate::prompter::Prompter;
use crate::session::{self, AgentSpec, Ending, Fingerprint, Launcher, Mode, Options, Site};
use crate::workspace::{AgentCommand, Draft, Kind, NewWorkspace, Workspace};

#[derive(Default)]
pub struct NewOptions {
    pub title: Option<String>,
    pub project: bool,
    pub category: Option<String>,
    /// The repositories that each get a worktree in the workspace.
    pub repositories: Vec<PathBuf>,
    /// The revision at which the worktrees start, instead of HEAD.
    pub base: Option<String>,
    pub entering: EnterOptions,
}

/// A request for a workspace that has passed every check and question that can come before creating
/// anything.
pub struct Prepared<'a> {
    config: &'a Config,
    entering: &'a EnterOptions,
    user: &'a dyn Prompter,
    draft: Draft,
    plugins: Plugins,
    agent: Option<AgentSpec>,
}

/// A description of what `ctask new` would do.
pub struct Preview {
    pub path: PathBuf,
    pub files: Ledger,
    pub launch: Option<PreviewLaunch>,
}

pub struct PreviewLaunch {
    pub command: Vec<String>,
    pub directory: PathBuf,
    /// The names of the environment variables. The values are left out because they may be secret.
    pub variables: Vec<String>,
}

impl NewOptions {
    pub fn prepare<'a>(
        &'a self,
        config: &'a Config,
        user: &'a dyn Prompter,
    ) -> Result<Prepared<'a>> {
        let entering = &self.entering;
        let line = enter::with_absolute_program(entering.agent.as_ref().unwrap_or(&config.agent))?;
        let kind = if self.project {
            Kind::Project
        } else {
            Kind::Task
        };
        let draft = Draft::new(
            config,
            self.title.as_deref(),
            kind,
            self.category.as_deref(),
            &line,
        )?
        .with_worktrees(config, &self.repositories, self.base.as_deref())?;
        let plugins = Plugins::discover(config, &entering.plugins, Some(&draft.category))?;
        let agent = if entering.shell {
            None
        } else {
            Some(entering.agent_spec(config, &AgentCommand::new(&line))?)
        };
        Ok(Prepared {
            config,
            entering,
            user,
            draft,
            plugins,
            agent,
        })
    }
}

impl Prepared<'_> {
    fn create(&mut self, launching: bool) -> Result<NewWorkspace> {
        let agent = self.agent.as_ref().filter(|_| launching);
        if let Some(agent) = agent {
            session::require_agent(self.config, &self.plugins, &agent.command[0])?;
        }
        self.plugins
            .ask_for_grants(&agent.map(AgentSpec::name).unwrap_or_default(), self.user)?;
        let new = self.draft.create(self.config, &self.plugins)?;
        event::emit(Event::WorkspaceCreated(new.workspace.event_ref()));
        Ok(new)
    }

    pub fn create_only(mut self) -> Result<Workspace> {
        Ok(self.create(false)?.workspace)
    }

    /// Creates the workspace and starts its first session, calling `on_created` in between.
    pub fn create_and_enter(mut self, on_created: impl FnOnce(&Workspace)) -> Result<Visit> {
        self.entering.check_mode(self.config, self.user)?;
        let new = self.create(true)?;
        let config = self.config;
        let workspace = &new.workspace;
        let fingerprint = Fingerprint::take(&workspace.path);
        on_created(workspace);
        enter::announce(workspace);
        let mut was_recorded = false;
        let entering = self.entering;
        let outcome = entering
            .spec(config, workspace, self.agent)
            .and_then(|mut spec| {
                enter::carry_tasks(config, &mut spec)?;
                if spec.mode == Mode::Persistent {
                    return enter::start_in_tmux(config, entering, &spec)
                        .inspect(|_| was_recorded = true);
                }
                let ending = session::run(
                    config,
                    &self.plugins,
                    &spec,
                    Options {
                        new: Some(&fingerprint),
                        ..Options::default()
                    },
                )?;
                was_recorded = matches!(ending, Ending::Recorded { .. });
                Ok(Visit::Ended(ending))
            });
        if !was_recorded {
            discard_if_untouched(config, &new, &fingerprint).unwrap_or_else(event::warn);
        }
        outcome
    }

    /// Builds the workspace and prepares its launch in a throwaway directory, without starting the
    /// agent. It asks no questions and grants no permissions.
    pub fn preview(self, launching: bool) -> Result<Preview> {
        let scratch = tempfile::tempdir()?;
        let (new, path) = self.draft.check_uncommitted_work(
            self.config,
            &self.plugins,
            &dunce::canonicalize(scratch.path())?,
        )?;
        let mut launch = None;
        if launching {
            let spec = self
                .entering
                .spec(self.config, &new.workspace, self.agent)?;
            let launcher =
                Launcher::prepare(self.config, &self.plugins, &spec, "SESSION", scratch.path())?;
            let stand_in = new.workspace.path.to_string_lossy();
            let runtime = scratch.path().to_string_lossy();
            let real = |word: &String| {
                word.replace(&*stand_in, &path.to_string_lossy())
                    .replace(&*runtime, "RUNTIME")
            };
            launch = Some(PreviewLaunch {
                command: launcher.command_line().iter().map(real).collect(),
                directory: path
                    .join(&spec.site.facts.launch_dir)
                    .components()
                    .collect(),
                variables: launcher.env.into_keys().collect(),
            });
        }
        Ok(Preview {
            path,
            files: new.files,
            launch,
        })
    }
}

fn discard_if_untouched(
    config: &Config,
    new: &NewWorkspace,
    fingerprint: &Fingerprint,
) -> Result<()> {
    let site = Site::of_workspace(config, &new.workspace);
    // If another session was here, finalizing it writes to the log. The fingerprint then no longer
    // matches, so the workspace is kept.
    let gate = session::enter_gate(config, &site)?;
    if gate.occupant().is_none() && fingerprint.still_holds() {
        new.discard(config)?;
        event::emit(Event::WorkspaceDeleted(new.workspace.event_ref()));
        event::note(format_args!(
            "removed {}: nothing was done in it",
            new.workspace.label
        ));
    }
    Ok(())
}
