//! The three ways into a persistent session: create it, join it, or adopt one whose ctask has died.

use anyhow::{Context, Result, ensure};

use super::{Arrival, Entry, announce, report};
use crate::config::Config;
use crate::session::{Ending, Gate, Persistent, Spec};
use crate::{exit, text, ui};

pub(super) fn enter(mut arrival: Arrival) -> Result<i32> {
    let (config, entry, site) = (arrival.config, arrival.entry, arrival.spec.site.clone());
    // Of simultaneous commands one creates the session, and the rest then find it.
    let turn = config.dirs.locks().acquire(&site.dir().join("tmux"))?;
    let occupant = Gate::enter(config, &site)?.occupant();
    let running = occupant.as_ref().and_then(|holder| holder.live.as_deref());
    let known = running.and_then(Persistent::of);
    let tmux = known.as_ref().map_or_else(|| Persistent::tmux_of(&site), |session| session.tmux.clone());

    let session = match known.filter(|_| running.is_some_and(|live| live.has_owner())) {
        Some(session) => join(&mut arrival).map(|()| session)?,
        // Asking tmux first would slow a detached start, and creating finds out anyway.
        None if (occupant.is_some() || !entry.detach) && tmux.panes().is_some_and(|panes| !panes.is_empty()) => {
            join(&mut arrival)?;
            adopt(config, &arrival.spec, tmux)?
        }
        None => {
            arrival.prepare(occupant.as_ref())?;
            create(config, &arrival.spec)?
        }
    };
    drop(turn);
    visit(config, entry, &arrival.spec, &session)
}

/// Starts a new workspace's first session.
pub fn start_in_tmux(config: &Config, entry: &Entry, spec: &Spec) -> Result<i32> {
    visit(config, entry, spec, &create(config, spec)?)
}

fn create(config: &Config, spec: &Spec) -> Result<Persistent> {
    if let Some(session) = Persistent::create(config, spec)? {
        return Ok(session);
    }
    let tmux = Persistent::tmux_of(&spec.site);
    // The last session's pane may be just closing.
    let has_panes = || tmux.panes().is_some_and(|panes| !panes.is_empty());
    if !crate::process::poll(std::time::Duration::from_millis(300), || !has_panes()) {
        ensure_nothing_is_lost(spec.agent.as_ref().is_some_and(|agent| agent.prompt.is_some()), spec)?;
        return adopt(config, spec, tmux);
    }
    tmux.kill();
    Persistent::create(config, spec)?.with_context(|| format!("tmux already has a session named {}", tmux.name))
}

fn adopt(config: &Config, spec: &Spec, tmux: crate::tmux::Session) -> Result<Persistent> {
    ui::status(format_args!("adopting {}, which no ctask was looking after; no new agent is started in it", tmux.name));
    Persistent::adopt(config, spec, tmux)
}

fn join(Arrival { config, entry, workspace, spec, .. }: &mut Arrival) -> Result<()> {
    ensure_nothing_is_lost(entry.prompt.is_some(), spec)?;
    if entry.agent.is_some() || !entry.args.is_empty() {
        ui::warn("the session is already running, so the agent and its arguments stay as they are");
    }
    announce(workspace);
    workspace.update(&config.dirs, None)
}

fn ensure_nothing_is_lost(has_prompt: bool, spec: &Spec) -> Result<()> {
    ensure!(
        !has_prompt,
        "{} already has a session, which would not get the prompt; attach to it, or stop it",
        spec.site.name
    );
    Ok(())
}

fn visit(config: &Config, entry: &Entry, spec: &Spec, session: &Persistent) -> Result<i32> {
    if !entry.detach && session.ended(config)?.is_none() {
        session.tmux.show()?;
    }
    if let Some(record) = session.ended(config)? {
        return Ok(report(Ending::Recorded { changes: record.changes(), record: record.into() }));
    }
    let slug = text::command_line(&[&spec.site.facts.slug]);
    ui::status(format_args!("session {} is running in tmux; to see it, run: ctask attach {slug}", session.id));
    Ok(exit::SUCCESS)
}
