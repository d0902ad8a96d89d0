//! Starts a run where the user wants it.

use std::collections::BTreeSet;

use anyhow::{Result, bail};

use super::enter::{self, EnterOptions};
use crate::config::Config;
use crate::isolation::Zone;
use crate::job::far::Posting;
use crate::job::{self, Place};
use crate::plugin::Plugins;
use crate::prompter::Prompter;
use crate::run::{self, Control, Settings, Summary, Upcoming};
use crate::session::AgentSpec;
use crate::workspace::{AgentCommand, Workspace};
use crate::{schedule, session, tmux};

pub struct RunOptions {
    pub settings: Settings,
    pub detach: bool,
    pub no_tmux: bool,
}

/// Returns how the run went, or `None` if it is still going in tmux.
pub fn start(
    config: &Config,
    place: &Place,
    options: RunOptions,
    user: &dyn Prompter,
) -> Result<Option<Summary>> {
    let RunOptions {
        mut settings,
        detach,
        no_tmux,
    } = options;
    settings.job.headless |=
        settings.jobs.is_some() || settings.job.away.is_some() || !detach && !user.is_present();
    let turn = schedule::take_turn_if_scheduled(&config.dirs, place)?;
    settings.job.within =
        session::current_id().or(turn.as_ref().and_then(|turn| turn.within.clone()));
    settings.job.fill_from(config);
    settings.job.choose_isolation(config, place)?;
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

/// Ends the run that is going, or else what a killed one has left going on other machines.
pub fn stop(config: &Config, place: &Place) -> Result<()> {
    let control = Control::of(&config.dirs, place);
    let has_tries = Posting::all(&config.dirs)
        .iter()
        .any(|posting| posting.state_dir == control.dir);
    if control.running().is_none() && has_tries {
        control.stop_far_jobs(config)
    } else {
        control.stop()
    }
}

/// What a run would do.
pub struct Rehearsal {
    /// Each task, with its agent's name or the reason why it has none.
    pub tasks: Vec<(Upcoming, Result<String>)>,
    /// The check, and what it printed if it fails.
    pub check: Option<(String, Option<String>)>,
    /// An error is what would stop the run from starting.
    pub preflight: Result<()>,
}

/// Tries the check once, and starts nothing.
pub fn rehearse(config: &Config, place: &Place, mut settings: Settings) -> Result<Rehearsal> {
    settings.job.headless |= settings.jobs.is_some();
    settings.job.fill_from(config);
    settings.job.choose_isolation(config, place)?;
    let job = &settings.job;
    let plugins = Plugins::discover(config, &job.plugins, Some(&place.site.facts.category))?;
    let with_agent = |task: Upcoming| {
        let agent = job.agent_named(config, &plugins, task.agent.as_deref());
        let agent = agent.map(|agent| task.agent.clone().unwrap_or(agent.name()));
        (task, agent)
    };
    let tasks = run::upcoming(&config.dirs, place, &settings)?;
    let tasks = tasks.into_iter().map(with_agent).collect();
    let preflight = run::preflight(config, place, &settings, true);
    let try_check = |script: String| {
        let output = job::try_check(&config.dirs, &script, place, job.deadline())?;
        anyhow::Ok((script, output))
    };
    let root = place.site.dir();
    let only_for_now = job
        .isolation
        .as_ref()
        .filter(|_| Zone::policy_at(root).is_none());
    only_for_now
        .map(|policy| Zone::set(root, Some(policy)))
        .transpose()?;
    // The check may need what only the other machines have.
    let check = job
        .verify
        .clone()
        .filter(|_| job.away.is_none())
        .map(try_check)
        .transpose();
    only_for_now.map(|_| Zone::lift(root)).transpose()?;
    let check = check?;
    Ok(Rehearsal {
        tasks,
        check,
        preflight,
    })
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
    let launches = run::launches_ahead(config, &plugins, place, settings)?;
    let names: BTreeSet<_> = launches.iter().map(AgentSpec::name).collect();
    names
        .iter()
        .try_for_each(|name| plugins.ask_for_grants(name, user))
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
