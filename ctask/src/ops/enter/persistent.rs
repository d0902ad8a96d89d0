//! Enters a persistent session by creating it, joining it, or adopting one whose ctask has died.

use anyhow::{Context, Result, ensure};

use super::{EnterOptions, SessionStart, Visit, announce};
use crate::config::Config;
use crate::event;
use crate::session;
use crate::session::{Ending, Live, Mode, Persistent, Site, Spec};

pub(super) fn enter(mut start: SessionStart) -> Result<Visit> {
    let config = start.config;
    let entering = start.entering;
    let site = start.spec.site.clone();
    // With this lock, one of several simultaneous commands creates the session and the rest then
    // find it.
    let turn = config.dirs.locks().acquire(&site.dir().join("tmux"))?;
    let occupant = session::enter_gate(config, &site)?.occupant();
    let running = occupant.as_ref().and_then(|holder| holder.live.as_deref());
    let known = running.and_then(Persistent::of);
    let tmux = known.as_ref().map_or_else(
        || Persistent::tmux_of(&site),
        |session| session.tmux.clone(),
    );

    let session = match known.filter(|_| running.is_some_and(|live| live.has_owner())) {
        Some(session) => join(&mut start).map(|()| session)?,
        // A detached start with no occupant skips asking tmux. Asking would slow it down, and
        // `create` discovers an existing session anyway.
        None if (occupant.is_some() || !entering.detach)
            && tmux.panes().is_some_and(|panes| !panes.is_empty()) =>
        {
            join(&mut start)?;
            adopt(config, &start.spec, tmux)?
        }
        None => {
            start.prepare(occupant.as_ref())?;
            create(config, &start.spec)?
        }
    };
    drop(turn);
    visit(config, entering, &start.spec, &session)
}

/// Starts a new workspace's first session in tmux.
pub fn start_in_tmux(config: &Config, entering: &EnterOptions, spec: &Spec) -> Result<Visit> {
    visit(config, entering, spec, &create(config, spec)?)
}

fn create(config: &Config, spec: &Spec) -> Result<Persistent> {
    if let Some(session) = Persistent::create(config, spec)? {
        return Ok(session);
    }
    let tmux = Persistent::tmux_of(&spec.site);
    // The previous session's pane may be about to close, so give it a moment.
    let has_panes = || tmux.panes().is_some_and(|panes| !panes.is_empty());
    if !crate::process::poll(std::time::Duration::from_millis(300), || !has_panes()) {
        ensure_nothing_is_lost(
            spec.agent
                .as_ref()
                .is_some_and(|agent| agent.prompt.is_some()),
            spec,
        )?;
        return adopt(config, spec, tmux);
    }
    tmux.kill();
    Persistent::create(config, spec)?
        .with_context(|| format!("tmux already has a session named {}", tmux.name))
}

fn adopt(config: &Config, spec: &Spec, tmux: crate::tmux::Session) -> Result<Persistent> {
    event::note(format_args!(
        "adopting {}, which no ctask was looking after; no new agent is started in it",
        tmux.name
    ));
    Persistent::adopt(config, spec, tmux)
}

fn join(
    SessionStart {
        config,
        entering,
        workspace,
        spec,
        ..
    }: &mut SessionStart,
) -> Result<()> {
    ensure_nothing_is_lost(entering.prompt.is_some(), spec)?;
    if entering.agent.is_some() || !entering.args.is_empty() {
        event::warn(
            "the session is already running, so the agent and its arguments stay as they are",
        );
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

fn visit(
    config: &Config,
    entering: &EnterOptions,
    spec: &Spec,
    session: &Persistent,
) -> Result<Visit> {
    if !entering.detach && session.ended(config)?.is_none() {
        session.tmux.show()?;
        session.live(config).iter().for_each(Live::note_seen);
    }
    if let Some(record) = session.ended(config)? {
        return Ok(Visit::Ended(Ending::Recorded {
            changes: record.changes(),
            record: record.into(),
        }));
    }
    Ok(Visit::Left {
        record: session.record_so_far(config).into(),
        slug: spec.site.facts.slug.clone(),
    })
}

/// Has a new ctask look after any session in tmux whose own ctask has died.
pub fn adopt_orphan(config: &Config, site: &Site) -> Result<()> {
    let find = || {
        let mut sessions = Live::at(&config.dirs, site.dir()).into_iter();
        sessions.find(|live| {
            live.record.mode == Mode::Persistent && !live.has_owner() && live.is_active()
        })
    };
    if find().is_none() {
        return Ok(());
    }
    let _turn = config.dirs.locks().acquire(&site.dir().join("tmux"))?;
    let Some(Live {
        tmux: Some(tmux),
        plugins,
        ..
    }) = find()
    else {
        return Ok(());
    };
    let spec = Spec {
        site: site.clone(),
        agent: None,
        mode: Mode::Persistent,
        plugins,
        force: true,
    };
    adopt(config, &spec, tmux).map(drop)
}
