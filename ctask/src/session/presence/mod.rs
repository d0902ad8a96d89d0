//! Tells whether a session is using a directory.

pub mod gate;
pub mod interrupted;
pub mod live;
pub mod outbox;
pub mod standing;

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use crate::session::presence::live::Live;

use crate::session::site::Site;
use crate::session::spec::Mode;

use crate::config::Dirs;
use crate::lease::Lease;
use crate::plugin::Activity;
use crate::process::{Alarm, signals};

use crate::{event, text};

pub enum Presence {
    None,
    Active(Holder),
    /// A session died there, and has not been finalized.
    Stale(Holder),
}

pub struct Holder {
    pub lease: Lease,
    /// The running session, or `None` if it belongs to another machine or user and is known only by
    /// its lease.
    pub live: Option<Box<Live>>,
}

impl Presence {
    pub fn at(dirs: &Dirs, dir: &Path) -> Self {
        let local = Live::at(dirs, dir);
        if let Some(active) = local.iter().find(|live| live.is_active()) {
            return Self::Active(Holder::of(active));
        }
        match (foreign_lease(dir, &local), local.first()) {
            (Some(lease), _) if lease.is_fresh() => Self::Active(Holder { lease, live: None }),
            (_, Some(dead)) => Self::Stale(Holder::of(dead)),
            (Some(lease), None) => Self::Stale(Holder { lease, live: None }),
            (None, None) => Self::None,
        }
    }

    pub fn active(self) -> Option<Holder> {
        if let Self::Active(holder) = self {
            Some(holder)
        } else {
            None
        }
    }
}

/// Returns an active session at the site other than the session `within`, if there is one.
pub fn others_at(dirs: &Dirs, site: &Site, within: Option<&str>) -> Option<Holder> {
    let local = Live::at(dirs, site.dir());
    let other = local
        .iter()
        .find(|live| Some(&*live.record.id) != within && live.is_active());
    let foreign = || {
        Some(Holder {
            lease: foreign_lease(site.dir(), &local).filter(Lease::is_fresh)?,
            live: None,
        })
    };
    other.map(Holder::of).or_else(foreign)
}

/// Waits until no session but `within` is at the site. Calls `on_wait` first if it has to wait.
pub fn wait_until_free(
    dirs: &Dirs,
    site: &Site,
    within: Option<&str>,
    on_wait: impl FnOnce(),
) -> Result<()> {
    let Some(holder) = others_at(dirs, site, within) else {
        return Ok(());
    };
    event::note(format_args!(
        "waiting for the session in {} to end ({holder})",
        site.name
    ));
    on_wait();
    let alarm = Alarm::new()?;
    while others_at(dirs, site, within).is_some() {
        alarm.sleep(Duration::from_millis(500));
        signals::check()?;
    }
    Ok(())
}

/// Returns the lease in `dir`, unless it belongs to one of the `local` sessions.
pub fn foreign_lease(dir: &Path, local: &[Live]) -> Option<Lease> {
    Lease::read(dir).filter(|lease| !local.iter().any(|live| live.record.id == lease.session_id))
}

impl Holder {
    fn of(live: &Live) -> Self {
        Self {
            lease: live.lease(),
            live: Some(live.clone().into()),
        }
    }

    pub fn is_persistent(&self) -> bool {
        self.lease.mode == Mode::Persistent.name()
    }

    pub fn activity(&self) -> Option<Activity> {
        self.live.as_ref()?.activity()
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Lease {
            agent,
            pid,
            hostname,
            started_at,
            ..
        } = &self.lease;
        let place = if self.lease.is_local() {
            String::new()
        } else {
            format!(" on {hostname}")
        };
        f.write_str(&text::one_line(&format!(
            "{agent}, pid {pid}{place}, since {}",
            text::local_time(*started_at)
        )))
    }
}
