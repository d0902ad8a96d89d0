//! Whether a directory is in use, and the gate through which sessions enter and leave it one at a time.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::Result;

use super::live::Live;
use super::summary::manifest_path;
use super::{Mode, Site, finalize};
use crate::config::{Config, Dirs};
use crate::lease::Lease;
use crate::plugin::Activity;
use crate::process::{Alarm, signals};
use crate::storage::{self, Lock};
use crate::workspace::STATE_DIR;
use crate::{text, ui};

pub enum Presence {
    None,
    Active(Holder),
    /// A session died there, and has not been finalized.
    Stale(Holder),
}

pub struct Holder {
    pub lease: Lease,
    /// `None` for a session of another machine or user, which is known only by its lease.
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
        if let Self::Active(holder) = self { Some(holder) } else { None }
    }
}

/// Someone at the site other than the session `within`.
pub fn others_at(dirs: &Dirs, site: &Site, within: Option<&str>) -> Option<Holder> {
    let local = Live::at(dirs, site.dir());
    let other = local.iter().find(|live| Some(&*live.record.id) != within && live.is_active());
    let foreign = || Some(Holder { lease: foreign_lease(site.dir(), &local).filter(Lease::is_fresh)?, live: None });
    other.map(Holder::of).or_else(foreign)
}

/// Returns once nobody else is there. `on_wait` is called if that is not at once.
pub fn wait_until_free(dirs: &Dirs, site: &Site, within: Option<&str>, on_wait: impl FnOnce()) -> Result<()> {
    let Some(holder) = others_at(dirs, site, within) else { return Ok(()) };
    ui::status(format_args!("waiting for the session in {} to end ({holder})", site.name));
    on_wait();
    let alarm = Alarm::new()?;
    while others_at(dirs, site, within).is_some() {
        alarm.sleep(Duration::from_millis(500));
        signals::check()?;
    }
    Ok(())
}

/// The lease file, unless it stands for one of the `local` sessions.
fn foreign_lease(dir: &Path, local: &[Live]) -> Option<Lease> {
    Lease::read(dir).filter(|lease| !local.iter().any(|live| live.record.id == lease.session_id))
}

impl Holder {
    fn of(live: &Live) -> Self {
        Self { lease: live.lease(), live: Some(live.clone().into()) }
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
        let Lease { agent, pid, hostname, started_at, .. } = &self.lease;
        let place = if self.lease.is_local() { String::new() } else { format!(" on {hostname}") };
        f.write_str(&text::one_line(&format!("{agent}, pid {pid}{place}, since {}", text::local_time(*started_at))))
    }
}

/// While one is held, no session starts or is finalized at the site.
pub struct Gate<'a> {
    pub(super) config: &'a Config,
    pub(super) site: &'a Site,
    _lock: Lock,
}

impl<'a> Gate<'a> {
    pub(super) fn lock(config: &'a Config, site: &'a Site) -> Result<Self> {
        Ok(Self { config, site, _lock: config.dirs.locks().acquire(site.dir())? })
    }

    /// Takes the gate, and finalizes any session that died at the site.
    pub fn enter(config: &'a Config, site: &'a Site) -> Result<Self> {
        let gate = Self::lock(config, site)?;
        anyhow::ensure!(site.dir().is_dir(), "{} no longer exists", site.dir().display());
        Live::sweep(&config.dirs, site.dir())?;
        let local = Live::at(&config.dirs, site.dir());
        for dead in local.iter().filter(|live| !live.is_active()) {
            finalize::recover(&gate, dead)?;
        }
        if let Some(lease) = foreign_lease(site.dir(), &local).filter(|lease| site.is_workspace && !lease.is_fresh()) {
            finalize::recover_from_lease(&gate, &lease)?;
        }
        Ok(gate)
    }

    pub fn occupant(&self) -> Option<Holder> {
        Presence::at(&self.config.dirs, self.site.dir()).active()
    }

    /// Makes the workspace's lease and start manifest those of its oldest session, so that a forced second one neither
    /// replaces the first one's nor is left without when that ends. `leaving` no longer counts.
    pub(super) fn publish(&self, leaving: Option<&str>) -> Result<()> {
        let dir = self.site.dir();
        if !self.site.is_workspace || !dir.exists() {
            return Ok(());
        }
        let local = Live::at(&self.config.dirs, dir);
        if foreign_lease(dir, &local).is_some_and(|lease| lease.is_fresh()) {
            return Ok(());
        }
        storage::ensure_real_dir(&dir.join(STATE_DIR))?;
        let Some(oldest) = local.iter().find(|live| Some(&*live.record.id) != leaving && live.is_active()) else {
            storage::remove_file(&manifest_path(dir))?;
            return storage::remove_file(&Lease::path(dir));
        };
        let is_current = Lease::read(dir).is_some_and(|lease| lease.session_id == oldest.record.id);
        oldest.lease().write(dir)?;
        if !(is_current && manifest_path(dir).exists()) && oldest.manifest_path().exists() {
            storage::remove_file(&manifest_path(dir))?;
            // A link spares copying the list of a large tree.
            if std::fs::hard_link(oldest.manifest_path(), manifest_path(dir)).is_err() {
                fs_err::copy(oldest.manifest_path(), manifest_path(dir))?;
            }
        }
        Ok(())
    }

    /// Ends a session's claim on the site.
    pub(super) fn release(&self, live: &Live) -> Result<()> {
        self.publish(Some(&live.record.id)).and(live.remove())
    }
}
