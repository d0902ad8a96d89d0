//! Starts a run where the user wants it.

use anyhow::{Result, bail};

use super::enter::{self, Entry};
use crate::config::Config;
use crate::plugin::Plugins;
use crate::run::{self, Control, Place, Settings, Summary};
use crate::workspace::{AgentCommand, Workspace};
use crate::{schedule, session, tmux, ui};

pub struct Wish {
    /// All but the agent, which comes from `entry`.
    pub settings: Settings,
    pub entry: Entry,
    pub detach: bool,
    pub no_tmux: bool,
}

/// Returns how the run went, or `None` if it is still going in tmux.
pub fn start(config: &Config, place: &Place, workspace: Option<&Workspace>, wish: Wish) -> Result<Option<Summary>> {
    let Wish { mut settings, entry, detach, no_tmux } = wish;
    let agent = agent_for(config, workspace, &entry)?;
    (settings.agent, settings.plugins) = (entry.agent_spec(&agent)?, entry.plugins);
    settings.headless |= settings.jobs.is_some() || !detach && !ui::is_interactive();
    let turn = schedule::take_turn_if_scheduled(&config.dirs, place)?;
    settings.within = session::current_id().or(turn.as_ref().and_then(|turn| turn.within.clone()));
    settings.fill_from(config);
    run::preflight(config, place, &settings, !detach)?;
    // What the killed run before it left is ended as this one starts.
    let others = session::others_at(&config.dirs, &place.site, settings.within.as_deref());
    if let Some(holder) = others.filter(|holder| holder.live.as_ref().is_none_or(|live| live.has_owner())) {
        bail!("{} has an active session ({holder}); end that first", place.site.name);
    }

    if !detach && (no_tmux || settings.headless) {
        return run::run(config, place, &settings, None, &|_| ()).map(Some);
    }
    let (id, tmux) = run::start_in_tmux(config, place, &settings)?;
    if detach { Ok(None) } else { watch(&Control::of(&config.dirs, place), &id, &tmux) }
}

pub fn agent_for(config: &Config, workspace: Option<&Workspace>, entry: &Entry) -> Result<AgentCommand> {
    let Some(workspace) = workspace else {
        return Ok(AgentCommand::new(entry.agent.as_ref().unwrap_or(&config.agent)));
    };
    let plugins = Plugins::discover(config, &entry.plugins, Some(&workspace.metadata.category))?;
    enter::choose(config, &plugins, workspace, entry)
}

/// Shows the run until it ends or the user detaches.
pub fn watch(control: &Control, id: &str, tmux: &tmux::Session) -> Result<Option<Summary>> {
    tmux.show()?;
    Ok(control.summary().filter(|summary| summary.id == id))
}
