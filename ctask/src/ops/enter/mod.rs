//! Starts a session in a workspace, after the checks and questions that belong before one.

mod agent;
mod persistent;
mod reopen;

mod warnings;

pub use agent::{carry_tasks, choose, with_absolute_program};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
pub use persistent::{adopt_orphan, start_in_tmux};
pub use reopen::{interrupted, reopen, reopen_interrupted};

use crate::config::Config;
use crate::isolation::{Choice, Policy};
use crate::logging::OrLog;
use crate::plugin::{Plugins, Selection};
use crate::prompter::Prompter;
use crate::session::{
    self, AgentMode, AgentSpec, Ending, Handoff, Holder, Mode, Options, Presence, Record, Site,
    Snapshot, Spec,
};
use crate::text;
use crate::workspace::Workspace;
use crate::{event, exit, tmux, workspace};

/// The user's choices for starting a session.
#[derive(Clone, Default)]
pub struct EnterOptions {
    pub shell: bool,
    /// A command line to run instead of the workspace's agent.
    pub agent: Option<String>,
    /// The adapter to use instead of the one that has the agent's name.
    pub adapter: Option<String>,
    pub args: Vec<String>,
    pub prompt: Option<String>,
    pub agent_mode: Option<AgentMode>,
    pub allowed_commands: Vec<String>,
    /// Whether to reopen the last conversation.
    pub continued: bool,
    /// The id of another conversation to reopen.
    pub conversation: Option<String>,
    pub handoff: Handoff,
    /// The session mode to use instead of the configured one.
    pub mode: Option<Mode>,
    /// Whether to leave a persistent session running without showing it.
    pub detach: bool,
    pub plugins: Selection,
    pub isolation: Choice,
    /// Whether to skip the warnings about an active session and about changed files.
    pub force: bool,
    /// Whether the agent's output goes to standard error, because standard output is for JSON.
    pub keeps_off_stdout: bool,
    /// Whether to reopen the last conversation if there is one, and else start a new one.
    pub continued_if_any: bool,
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
        if self.mode == Some(Mode::Headless) && self.prompt.is_none() {
            return Err(exit::error(
                exit::MISSING_ARGUMENT,
                "--headless needs a --prompt",
            ));
        }
        if self.mode(config) == Mode::Persistent {
            tmux::find()?;
            ensure!(
                self.detach || user.is_present(),
                "a persistent session needs an interactive terminal; over SSH use `ssh -t`, or start it with --detach"
            );
        }
        Ok(())
    }

    /// Returns how the session is to be isolated, and fails if that does not suit its mode.
    pub fn policy(
        &self,
        config: &Config,
        earlier: Option<&Policy>,
        checkout: Option<&Path>,
    ) -> Result<Option<Policy>> {
        let policy = self.isolation.resolve(config, earlier, checkout)?;
        ensure!(
            policy.is_some() || self.agent_mode != Some(AgentMode::Auto),
            AgentMode::AUTO_REFUSAL
        );
        Ok(policy)
    }

    /// Isolates a workspace as is now asked, and returns how.
    fn isolate(
        &self,
        config: &Config,
        workspace: &mut Workspace,
        is_in_use: bool,
    ) -> Result<Option<Policy>> {
        let checkout = workspace.launch_checkout();
        let approved = |root: &PathBuf| {
            Config::as_last_trusted(&config.dirs, &workspace::users_checkout(&config.dirs, root))
        };
        let own = checkout.as_ref().map(approved).transpose()?;
        let earlier = workspace.isolation();
        let policy = self.policy(
            own.as_ref().unwrap_or(config),
            earlier.as_ref(),
            checkout.as_deref(),
        )?;
        ensure!(
            !is_in_use || policy.is_some() == earlier.is_some(),
            "{} has an active session, so its isolation cannot be turned on or off now",
            workspace.label
        );
        workspace.isolate(&config.dirs, policy.as_ref())?;
        Ok(policy)
    }

    /// A shell that is asked for where an agent is at work opens beside it, with no question.
    fn beside_any_agent(&self, config: &Config, workspace: &Workspace) -> Self {
        let has_agent = || {
            let holder = Presence::at(&config.dirs, &workspace.path).active();
            holder
                .is_some_and(|holder| holder.live.is_some() && holder.lease.agent != session::SHELL)
        };
        let mut options = self.clone();
        if self.shell && !self.detach && has_agent() {
            options.mode = Some(Mode::Direct);
            options.force = true;
        }
        options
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
        record: Box<Record>,
        slug: String,
    },
}

impl Visit {
    pub fn record(&self) -> &Record {
        match self {
            Self::Ended(Ending::Recorded { record, .. } | Ending::Untouched(record))
            | Self::Left { record, .. } => record,
        }
    }
}

pub fn enter(
    config: &Config,
    workspace: Workspace,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<Visit> {
    let entering = &entering.beside_any_agent(config, &workspace);
    entering.check_mode(config, user)?;
    let spec = entering.spec(config, &workspace, None)?;
    // A worktree that 0.1.0 made has no ports yet.
    if spec.site.port().is_none() {
        for worktree in workspace
            .worktrees(&config.dirs)
            .or_log()
            .unwrap_or_default()
        {
            worktree.reserve_port(&config.dirs).or_log();
        }
    }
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
            keeps_off_stdout: entering.keeps_off_stdout,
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
        // This asks about changed settings first, since they may be about isolation.
        let for_agent = (!entering.shell)
            .then(|| workspace::config_for(config, workspace.launch_checkout().as_deref(), user))
            .transpose()?;
        let isolation = entering.isolate(config, workspace, occupant.is_some())?;
        if let Some(config) = &for_agent {
            let mut agent = entering.agent_spec(
                config,
                &agent::choose(config, plugins, workspace, entering, user)?,
            )?;
            session::require_agent(config, plugins, &agent.command[0], isolation.as_ref())?;
            if entering.continued {
                agent::continue_conversation(config, &spec.site, &mut agent)?;
            } else if entering.continued_if_any {
                agent::continue_conversation(config, &spec.site, &mut agent).or_log();
            }
            spec.agent = Some(agent);
        }
        plugins.ask_for_grants(
            &spec
                .agent
                .as_ref()
                .map(AgentSpec::adapter_name)
                .unwrap_or_default(),
            user,
        )?;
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
