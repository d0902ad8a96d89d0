//! Starts a session in a workspace, after the checks and questions that belong before one.

mod agent;
mod persistent;
mod report;
mod warnings;

pub use agent::{anchor, carry_tasks, choose};
use anyhow::{Result, ensure};
pub use persistent::start_in_tmux;
pub use report::{announce, report};

use crate::config::Config;
use crate::plugin::{Plugins, Selection};
use crate::session::{self, AgentSpec, Gate, Handoff, Holder, Mode, Options, Site, Snapshot, Spec};
use crate::workspace::Workspace;
use crate::{tmux, ui};

/// How the user wants to enter.
#[derive(Clone, Default)]
pub struct Entry {
    pub shell: bool,
    /// A command line, instead of the workspace's agent.
    pub agent: Option<String>,
    pub args: Vec<String>,
    pub prompt: Option<String>,
    pub agent_mode: Option<String>,
    pub allowed_commands: Vec<String>,
    /// Reopen the last conversation.
    pub continued: bool,
    pub handoff: Handoff,
    /// Instead of the configured one.
    pub mode: Option<Mode>,
    /// Leave a persistent session running without showing it.
    pub detach: bool,
    pub plugins: Selection,
    /// Skip the warnings of an active session and of changed files.
    pub force: bool,
}

impl Entry {
    pub fn mode(&self, config: &Config) -> Mode {
        self.mode.unwrap_or(if config.persistent { Mode::Persistent } else { Mode::Direct })
    }

    pub fn check_mode(&self, config: &Config) -> Result<()> {
        if self.mode(config) == Mode::Persistent {
            tmux::find()?;
            ensure!(
                self.detach || ui::is_interactive(),
                "a persistent session needs an interactive terminal; over SSH use `ssh -t`, or start it with --detach"
            );
        }
        Ok(())
    }

    pub fn spec(&self, config: &Config, workspace: &Workspace, agent: Option<AgentSpec>) -> Result<Spec> {
        workspace.check_launch_dir()?;
        let mut site = Site::of_workspace(config, workspace);
        if !site.launch_path().is_dir() {
            ui::warn(format_args!("{} does not exist; starting in the workspace itself", site.launch_path().display()));
            site.facts.launch_dir.clear();
        }
        Ok(Spec { site, agent, mode: self.mode(config), plugins: self.plugins.clone(), force: self.force })
    }
}

/// Returns the session's exit code, or 0 if it is still running in tmux.
pub fn enter(config: &Config, workspace: Workspace, entry: &Entry) -> Result<i32> {
    entry.check_mode(config)?;
    let spec = entry.spec(config, &workspace, None)?;
    let plugins = Plugins::discover(config, &entry.plugins, Some(&workspace.metadata.category))?;
    let mut arrival = Arrival { config, entry, workspace, spec, plugins };
    if arrival.spec.mode == Mode::Persistent {
        return persistent::enter(arrival);
    }
    let occupant = Gate::enter(config, &arrival.spec.site)?.occupant();
    if config.persistent && occupant.is_none() && !entry.force {
        warnings::of_tmux_session(&arrival.spec.site)?;
    }
    let start = arrival.prepare(occupant.as_ref())?;
    Ok(report(session::run(config, &arrival.plugins, &arrival.spec, Options { start, ..Options::default() })?))
}

struct Arrival<'a> {
    config: &'a Config,
    entry: &'a Entry,
    workspace: Workspace,
    spec: Spec,
    plugins: Plugins,
}

impl Arrival<'_> {
    /// Settles everything about a new session. Returns a snapshot, if one was taken on the way and is still good.
    fn prepare(&mut self, occupant: Option<&Holder>) -> Result<Option<Snapshot>> {
        let Self { config, entry, workspace, spec, plugins } = self;
        if !entry.shell {
            let mut agent = entry.agent_spec(&agent::choose(config, plugins, workspace, entry)?)?;
            session::require_agent(config, plugins, &agent.command[0])?;
            if entry.continued {
                agent::continue_conversation(config, &spec.site, &mut agent)?;
            }
            spec.agent = Some(agent);
        }
        plugins.ask_for_grants(&spec.agent_name())?;
        if let Some(holder) = occupant.filter(|_| !spec.force) {
            warnings::of_active_session(workspace, holder)?;
            spec.force = true;
        }
        announce(workspace);
        let start = warnings::of_changes(&spec.site, spec.force)?;
        carry_tasks(config, spec)?;
        workspace.update(&config.dirs, None)?;
        // Copying tasks changes a file.
        Ok(start.filter(|_| entry.handoff.tasks_from.is_none()))
    }
}
