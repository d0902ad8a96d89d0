//! Makes sessions enter and leave a directory one at a time.

use anyhow::Result;

use super::live::Live;
use super::{Holder, Presence, foreign_lease};
use crate::config::Config;
use crate::lease::Lease;
use crate::session::record::summary::manifest_path;
use crate::session::site::Site;
use crate::storage::{self, Lock};
use crate::workspace::STATE_DIR;

/// A lock on a site. While it is held, no other session starts or is finalized there.
pub struct Gate<'a> {
    pub(in crate::session) config: &'a Config,
    pub(in crate::session) site: &'a Site,
    _lock: Lock,
}

impl<'a> Gate<'a> {
    pub(in crate::session) fn lock(config: &'a Config, site: &'a Site) -> Result<Self> {
        Ok(Self {
            config,
            site,
            _lock: config.dirs.locks().acquire(site.dir())?,
        })
    }

    pub fn occupant(&self) -> Option<Holder> {
        Presence::at(&self.config.dirs, self.site.dir()).active()
    }

    /// Writes the lease and start manifest of the workspace's oldest active session, ignoring the
    /// session `leaving`. A forced second session therefore does not replace the first one's files,
    /// but gets its own when the first ends.
    pub(in crate::session) fn publish(&self, leaving: Option<&str>) -> Result<()> {
        let dir = self.site.dir();
        if !self.site.is_workspace || !dir.exists() {
            return Ok(());
        }
        let local = Live::at(&self.config.dirs, dir);
        if foreign_lease(dir, &local).is_some_and(|lease| lease.is_fresh()) {
            return Ok(());
        }
        storage::ensure_real_dir(&dir.join(STATE_DIR))?;
        let Some(oldest) = local
            .iter()
            .find(|live| Some(&*live.record.id) != leaving && live.is_active())
        else {
            storage::remove_file(&manifest_path(dir))?;
            return storage::remove_file(&Lease::path(dir));
        };
        let is_current = Lease::read(dir).is_some_and(|lease| lease.session_id == oldest.record.id);
        oldest.lease().write(dir)?;
        if !(is_current && manifest_path(dir).exists()) && oldest.manifest_path().exists() {
            storage::remove_file(&manifest_path(dir))?;
            // A hard link avoids copying the manifest, which is large for a large tree.
            if std::fs::hard_link(oldest.manifest_path(), manifest_path(dir)).is_err() {
                fs_err::copy(oldest.manifest_path(), manifest_path(dir))?;
            }
        }
        Ok(())
    }

    /// Ends a session's claim on the site.
    pub(in crate::session) fn release(&self, live: &Live) -> Result<()> {
        self.publish(Some(&live.record.id)).and(live.remove())
    }
}
