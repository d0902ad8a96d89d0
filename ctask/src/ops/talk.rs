//! Finds the agent that a query names, and gives it a message, starting it again if need be.

use anyhow::{Context, Result, bail, ensure};

use super::enter::{self, Visit};
use crate::config::Config;
use crate::job::far::Posting;
use crate::job::{Job, Place};
use crate::logging::OrLog;
use crate::prompter::Prompter;
use crate::session::lookup::Found;
use crate::session::{self, Delivery, Live, Phase, Presence, Site, Standing, Unfinished, lookup};
use crate::task::Id;
use crate::workspace::{Catalog, Scope, Workspace};
use crate::{event, tmux};

/// A longer message does not fit in an argument everywhere, and is typed once the agent is up.
const ARGUMENT_LIMIT: usize = 100_000;

pub struct Addressee {
    pub site: Site,
    workspace: Option<Workspace>,
    /// The task's try on another machine, if it has one.
    pub posting: Option<Posting>,
}

impl Addressee {
    /// The query names a workspace, a task that a run is working on, or a live session.
    pub fn find(config: &Config, catalog: &Catalog, query: &str) -> Result<Self> {
        let is_slug = |workspace: &Workspace| workspace.metadata.slug == query;
        let of_task =
            || site_of_task(config, query).filter(|_| !catalog.iter(Scope::All).any(is_slug));
        let of_session = || match lookup::find(&config.dirs, query).or_log()? {
            Found::Present(live) => Some((live.site, None)),
            Found::Past(_) => None,
        };
        let scope = Scope::with_archived(catalog.matches(query, Scope::Active).is_empty());
        let workspace = catalog.resolve(query, scope);
        let elsewhere = of_task().or_else(|| workspace.is_err().then(of_session)?);
        let addressee = match elsewhere {
            Some((site, posting)) => Self {
                site,
                posting,
                workspace: None,
            },
            None => {
                let workspace = workspace?;
                Self {
                    site: Site::of_workspace(config, workspace),
                    workspace: Some(workspace.clone()),
                    posting: None,
                }
            }
        };
        enter::adopt_orphan(config, &addressee.site).unwrap_or_else(event::warn);
        Ok(addressee)
    }

    pub fn send(&self, config: &Config, text: &str, user: &dyn Prompter) -> Result<Delivery> {
        let dirs = &config.dirs;
        if let Some(posting) = &self.posting {
            bail!(
                "{} runs headless on {}, where it takes no message",
                posting.task,
                posting.target
            );
        }
        // Of several messages at once, one reopens the conversation and the rest then find it.
        let turn = dirs.locks().acquire(&self.site.dir().join("send"))?;
        let standing = Standing::at(dirs, &self.site);
        let mut prompt =
            Some(session::as_plain_message(text)).filter(|text| text.len() < ARGUMENT_LIMIT);
        match &standing.live {
            Some(live) if prompt.is_some() && live.is_unproven() && live.tmux.is_some() => {
                interrupt(config, live)?
            }
            Some(live) => {
                drop(turn);
                return session::send(dirs, live, text);
            }
            None => {}
        }
        let name = &self.site.name;
        let workspace = self
            .workspace
            .as_ref()
            .with_context(|| format!("the session in {name} has ended"))?;
        ensure!(
            !workspace.is_archived(),
            "{name} is archived; restore it first"
        );
        if let Some(holder) = Presence::at(dirs, &workspace.path).active() {
            bail!("the session in {name} is not one of yours on this machine ({holder})");
        }
        let reopen = |prompt: Option<&str>| {
            enter::reopen(config, workspace, standing.record.as_ref(), prompt, user)
        };
        // Not every agent takes a prompt as it reopens a conversation. The message is then typed.
        let visit = reopen(prompt.as_deref()).or_else(|error| match prompt.take() {
            Some(_) => reopen(None),
            None => Err(error),
        })?;
        drop(turn);
        if let Visit::Ended(_) = visit {
            let record = visit.record();
            ensure!(
                prompt.is_some() && record.failure().is_none(),
                "{} ended at once ({})\n{}",
                record.agent,
                record.outcome(),
                record.last_screen.as_deref().unwrap_or_default()
            );
            return Ok(Delivery::Taken);
        }
        let has_started = |standing: &Standing| standing.phase != Phase::Starting;
        let standing = session::await_standing(dirs, &self.site, None, has_started)?
            .context("it has not started")?;
        match (&standing.live, prompt) {
            (Some(live), None) => session::send(dirs, live, text),
            (Some(live), Some(_)) if live.is_stuck_starting() => {
                event::warn(format_args!(
                    "{} seems to be at a dialog, and will take the message once you have answered that",
                    live.record.agent
                ));
                Ok(Delivery::Queued)
            }
            (Some(_), Some(_)) => Ok(Delivery::Taken),
            (None, _) => {
                let failure = standing.record.and_then(|record| record.failure());
                failure.map_or(Ok(Delivery::Taken), |why| {
                    bail!("the agent ended at once: {why}")
                })
            }
        }
    }
}

/// An agent that reports nothing before its first message may be at a dialog, which typing would
/// answer. It has done no work, so it is ended, to be started again with the message.
fn interrupt(config: &Config, live: &Live) -> Result<()> {
    ensure!(
        !live.tmux.as_ref().is_some_and(tmux::Session::is_attached),
        "{} has had no message yet and may be at a dialog, so nothing was typed; type the first one there, or detach",
        live.record.agent
    );
    let unfinished = Unfinished::of(&config.dirs, &live.site.history);
    let spec = unfinished
        .spec()
        .context("how the agent was started is not known; attach to it")?;
    session::stop(config, &live.site, Some(&live.record.id))?;
    unfinished.note(&spec)
}

fn site_of_task(config: &Config, query: &str) -> Option<(Site, Option<Posting>)> {
    let id = query
        .starts_with('t')
        .then(|| query.parse::<Id>().or_log())??;
    let (place, _) = Place::find(config, None).or_log()?;
    let jobs = Job::unfinished(&place.state_dir(&config.dirs)).or_log()?;
    let job = jobs.iter().find(|job| job.item.task_id() == Some(id))?;
    let own = job.worktree().map_or(Some(place.clone()), |worktree| {
        place.in_worktree(worktree).or_log()
    })?;
    Some((own.site, Posting::of(&config.dirs, job).or_log()?))
}
