//! Starts a session in a workspace, after the checks and questions that belong before one.

mod agent;
mod persistent;

mod warnings;

pub use agent::{carry_tasks, choose, with_absolute_program};
use anyhow::{Result, ensure};
pub use persistent::start_in_tmux;

use crate::config::Config;
use crate::plugin::{Plugins, Selection};
use crate::prompter::Prompter;
use crate::session::{
    self, AgentMode, AgentSpec, Ending, Handoff, Holder, Mode, Options, Site, Snapshot, Spec,
};
use crate::text;
use crate::workspace::Workspace;
use crate::{event, tmux};

/// The user's choices for starting a session.
#[derive(Clone, Default)]
pub struct EnterOptions {
    pub shell: bool,
    /// A command line to run instead of the workspace's agent.
    pub agent: Option<String>,
    pub args: Vec<String>,
    pub prompt: Option<String>,
    pub agent_mode: Option<AgentMode>,
    pub allowed_commands: Vec<String>,
    /// Whether to reopen the last conversation.
    pub continued: bool,
    pub handoff: Handoff,
    /// The session mode to use instead of the configured one.
    pub mode: Option<Mode>,
    /// Whether to leave a persistent session running without showing it.
    pub detach: bool,
    pub plugins: Selection,
    /// Whether to skip the warnings about an active session and about changed files.
    pub force: bool,
}

impl EnterOptions {
    pub fn mode(&self, config: &Config) -> Mode {
        self.mode.unwrap_or(if config.persistent {
            Mode::Persistent
        } else {
            Mode::Direct
        })
    }

    pub fn check_mode(&self, config: &Config, user: &dyn Prompter) -> Result<()> {
        if self.mode(config) == Mode::Persistent {
            tmux::find()?;
            ensure!(
                self.detach || user.is_present(),
                "a persistent session needs an interactive terminal; over SSH use `ssh -t`, or start it with --detach"
            );
        }
        Ok(())
    }

    pub fn spec(
        &self,
        config: &Config,
        workspace: &Workspace,
        agent: Option<AgentSpec>,
    ) -> Result<Spec> {
        workspace.check_launch_dir()?;
        let mut site = Site::of_workspace(config, workspace);
        if !site.launch_path().is_dir() {
            event::warn(format_args!(
                "{} does not exist; starting in the workspace itself",
                site.launch_path().display()
            ));
            site.facts.launch_dir.clear();
        }
        Ok(Spec {
            site,
            agent,
            mode: self.mode(config),
            plugins: self.plugins.clone(),
            force: self.force,
        })
    }
}

/// The state of a session when control returns to the user.
pub enum Visit {
    Ended(Ending),
    /// The session is still running in tmux.
    Left {
        session: String,
        slug: String,
    },
}

pub fn enter(
    config: &Config,
    workspace: Workspace,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<Visit> {
    entering.check_mode(config, user)?;
    let spec = entering.spec(config, &workspace, None)?;
    let plugins = Plugins::discover(
        config,
        &entering.plugins,
        Some(&workspace.metadata.category),
    )?;
    let mut session_start = SessionStart {
        config,
        entering,
        user,
        workspace,
        spec,
        plugins,
    };
    if session_start.spec.mode == Mode::Persistent {
        return persistent::enter(session_start);
    }
    let occupant = session::enter_gate(config, &session_start.spec.site)?.occupant();
    if config.persistent && occupant.is_none() && !entering.force {
        warnings::of_tmux_session(&session_start.spec.site, user)?;
    }
    let start = session_start.prepare(occupant.as_ref())?;
    Ok(Visit::Ended(session::run(
        config,
        &session_start.plugins,
        &session_start.spec,
        Options {
            start,
            ..Options::default()
        },
    )?))
}

struct SessionStart<'a> {
    config: &'a Config,
    entering: &'a EnterOptions,
    user: &'a dyn Prompter,
    workspace: Workspace,
    spec: Spec,
    plugins: Plugins,
}

impl SessionStart<'_> {
    /// Makes the checks and choices for a new session. Returns the snapshot of the files that was
    /// taken along the way, if there is one and it is still current.
    fn prepare(&mut self, occupant: Option<&Holder>) -> Result<Option<Snapshot>> {
        let Self {
            config,
            entering,
            user,
            workspace,
            spec,
            plugins,
        } = self;
        let user = *user;
        if !entering.shell {
            let mut agent = entering.agent_spec(
                config,
                &agent::choose(config, plugins, workspace, entering, user)?,
            )?;
            session::require_agent(config, plugins, &agent.command[0])?;
            if entering.continued {
                agent::continue_conversation(config, &spec.site, &mut agent)?;
            }
            spec.agent = Some(agent);
        }
        plugins.ask_for_grants(&spec.agent_name(), user)?;
        if let Some(holder) = occupant.filter(|_| !spec.force) {
            warnings::of_active_session(workspace, holder, user)?;
            spec.force = true;
        }
        announce(workspace);
        let start = warnings::of_changes(&spec.site, spec.force, user)?;
        carry_tasks(config, spec)?;
        workspace.update(&config.dirs, None)?;
        // Copying tasks changes a file, which makes the snapshot out of date.
        Ok(start.filter(|_| entering.handoff.tasks_from.is_none()))
    }
}

pub fn announce(workspace: &Workspace) {
    event::note(text::one_line(&format!(
        "{} :: {}",
        workspace.metadata.mode, workspace.metadata.slug
    )));
    event::note(text::one_line(&text::short_path(&workspace.path)));
}
