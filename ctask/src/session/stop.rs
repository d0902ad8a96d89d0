//! Ends a site's sessions from outside.

use std::time::Duration;

use anyhow::{Result, bail, ensure};

use crate::config::Config;
use crate::event::{self, Event};
use crate::process::{self, Request, signals};
use crate::session::detached::persistent::Persistent;
use crate::session::lifecycle::finalize::enter_gate;
use crate::session::presence::interrupted::Unfinished;
use crate::session::presence::live::Live;
use crate::session::site::Site;
use crate::stray::{Stray, Strays};

/// How long to wait for a session to be finalized, allowing for hooks and a large transcript.
const FINALIZING: Duration = Duration::from_secs(120);

pub struct Stopped {
    /// The ids of the sessions, which have been recorded.
    pub sessions: Vec<String>,
    /// The processes that earlier sessions at the site had left running.
    pub strays: Vec<Stray>,
}

/// Ends every session at the site, or only the one with the id `only`, along with all that each
/// started.
pub fn stop(config: &Config, site: &Site, only: Option<&str>) -> Result<Stopped> {
    // Signals are deferred because this command may be running inside the session that it ends.
    signals::defer();
    let mut sessions = Live::at(&config.dirs, site.dir());
    sessions.retain(|live| live.is_active() && only.is_none_or(|id| id == live.record.id));
    for live in &sessions {
        let tree = live.tree();
        live.owner.iter().for_each(|owner| owner.send(Request::End));
        let ended = event::with_progress("waiting for the session to end", || {
            tree.end();
            process::poll(FINALIZING, || !live.has_owner())
        });
        ensure!(
            ended,
            "session {} has not ended; its ctask is pid {}",
            live.record.id,
            live.lease().pid
        );
        if let Some(tmux) = &live.tmux {
            tmux.kill();
        }
    }
    // Entering the gate finalizes any session whose ctask had died.
    let occupant = enter_gate(config, site)?.occupant();
    let unfinished = Unfinished::of(&config.dirs, &site.history);
    let was_interrupted = unfinished.exists();
    if occupant.is_none() {
        unfinished.forget()?;
    }
    let strays = if only.is_none() {
        Strays::end_all_under(&config.dirs, site.dir())
    } else {
        Vec::new()
    };
    if sessions.is_empty() && strays.is_empty() {
        let leftover = Persistent::tmux_of(site);
        match occupant {
            Some(holder) => bail!(
                "the session in {} is not one of yours on this machine ({holder})",
                site.name
            ),
            None if only.is_none() && leftover.panes().is_some() => leftover.kill(),
            None if was_interrupted => event::note(format_args!(
                "{} no longer counts as interrupted",
                site.name
            )),
            None => bail!("{} has no active session", site.name),
        }
    }
    for live in &sessions {
        event::emit(Event::SessionStopped(live.record.event_ref()));
    }
    Ok(Stopped {
        sessions: sessions.into_iter().map(|live| live.record.id).collect(),
        strays,
    })
}
