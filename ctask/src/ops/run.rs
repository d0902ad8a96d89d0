//! Starts a run where the user wants it.

use anyhow::{Result, bail};

use super::enter::{self, EnterOptions};
use crate::config::Config;
use crate::job::Place;
use crate::plugin::Plugins;
use crate::prompter::Prompter;
use crate::run::{self, Control, Settings, Summary};
use crate::workspace::{AgentCommand, Workspace};
use crate::{schedule, session, tmux};

pub struct RunOptions {
    /// All but the agent, which comes from `entering`.
    pub settings: Settings,
    pub entering: EnterOptions,
    pub detach: bool,
    pub no_tmux: bool,
}

/// Returns how the run went, or `None` if it is still going in tmux.
pub fn start(
    config: &Config,
    place: &Place,
    workspace: Option<&Workspace>,
    options: RunOptions,
    user: &dyn Prompter,
) -> Result<Option<Summary>> {
    let RunOptions {
        mut settings,
        entering,
        detach,
        no_tmux,
    } = options;
    let agent = agent_for(config, workspace, &entering, user)?;
    settings.job.agent = entering.agent_spec(&agent)?;
    settings.job.plugins = entering.plugins;
    settings.job.headless |= settings.jobs.is_some() || !detach && !user.is_present();
    let turn = schedule::take_turn_if_scheduled(&config.dirs, place)?;
    settings.job.within =
        session::current_id().or(turn.as_ref().and_then(|turn| turn.within.clone()));
    settings.job.fill_from(config);
    ask_for_grants(config, place, &settings, user)?;
    run::preflight(config, place, &settings, !detach)?;
    // What the killed run before it left is ended as this one starts.
    let others = session::others_at(&config.dirs, &place.site, settings.job.within.as_deref());
    if let Some(holder) =
        others.filter(|holder| holder.live.as_ref().is_none_or(|live| live.has_owner()))
    {
        bail!(
            "{} has an active session ({holder}); end that first",
            place.site.name
        );
    }

    if !detach && (no_tmux || settings.job.headless) {
        return run::run(config, place, &settings, None, &|_| ()).map(Some);
    }
    let (id, tmux) = run::start_in_tmux(config, place, &settings)?;
    if detach {
        Ok(None)
    } else {
        watch(&Control::of(&config.dirs, place), &id, &tmux)
    }
}

/// Asks the plugins' questions now, while somebody may be there.
pub fn ask_for_grants(
    config: &Config,
    place: &Place,
    settings: &Settings,
    user: &dyn Prompter,
) -> Result<()> {
    let mut plugins = Plugins::discover(
        config,
        &settings.job.plugins,
        Some(&place.site.facts.category),
    )?;
    plugins.ask_for_grants(&settings.job.agent.name(), user)
}

pub fn agent_for(
    config: &Config,
    workspace: Option<&Workspace>,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<AgentCommand> {
    let Some(workspace) = workspace else {
        return Ok(AgentCommand::new(
            entering.agent.as_ref().unwrap_or(&config.agent),
        ));
    };
    let plugins = Plugins::discover(
        config,
        &entering.plugins,
        Some(&workspace.metadata.category),
    )?;
    enter::choose(config, &plugins, workspace, entering, user)
}

/// Shows the run until it ends or the user detaches.
pub fn watch(control: &Control, id: &str, tmux: &tmux::Session) -> Result<Option<Summary>> {
    tmux.show()?;
    Ok(control.summary().filter(|summary| summary.id == id))
}
