//! Keeps the runtime directory of a session that has begun and not been finalized. On this machine
//! ctask trusts it over the lease in the workspace, which an agent could edit or clean away.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use chrono::{TimeDelta, Utc};
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::isolation::Zone;
use crate::lease::Lease;
use crate::logging::OrLog;
use crate::plugin::{Activity, Selection};
use crate::process::{self, Identity, Terminal, Tree};
use crate::session::record::EndReason;
use crate::session::record::Record;
use crate::session::record::progress::{change_progress, read_progress};
use crate::session::site::Site;
use crate::session::spec::{Mode, Spec};
use crate::session::variables::ID_VARIABLE;
use crate::storage::{self, Kind, Lock, entries_of};
use crate::tmux;
use crate::usage::Cost;

const VERSION: u32 = 1;
/// An agent that has sent no event after this long is assumed to be showing a dialog.
const STUCK_AFTER: TimeDelta = TimeDelta::seconds(10);
const STUCK_ANYWAY: TimeDelta = TimeDelta::seconds(120);
const GLANCE: Duration = Duration::from_millis(30);

#[derive(Clone, Deserialize, Serialize)]
pub struct Live {
    #[serde(skip)]
    pub dir: PathBuf,
    pub record: Record,
    pub site: Site,
    pub plugins: Selection,
    /// The ctask that runs the lifecycle.
    pub owner: Option<Identity>,
    pub tmux: Option<tmux::Session>,
    /// The terminal that the agent has, if it has one.
    pub terminal: Option<Terminal>,
    /// The commit that was checked out at the start.
    pub head: Option<String>,
}

impl Live {
    /// Registers a session that this process owns for as long as it holds the lock.
    pub fn begin(
        dirs: &Dirs,
        spec: &Spec,
        record: Record,
        tmux: Option<tmux::Session>,
    ) -> Result<(Self, Lock)> {
        let dir = site_dir(dirs, spec.site.dir()).join(&record.id);
        storage::create_private_dir(&dir)?;
        let site = spec.site.clone();
        let plugins = spec.plugins.clone();
        let mut live = Self {
            terminal: Terminal::of_this_process().filter(|_| spec.mode != Mode::Headless),
            dir,
            record,
            head: site.head(),
            site,
            plugins,
            owner: None,
            tmux,
        };
        let ownership = live.take_ownership()?;
        Ok((live, ownership))
    }

    pub fn take_ownership(&mut self) -> Result<Lock> {
        let lock = Lock::acquire(&self.dir.join("owner.lock"), &self.dir)?;
        self.owner = Identity::of(std::process::id());
        storage::write_json(&self.dir.join("session.json"), Kind::Private, VERSION, self)?;
        Ok(lock)
    }

    pub fn open(dir: &Path) -> Option<Self> {
        let live = storage::read_json(&dir.join("session.json"), VERSION).or_log()??;
        Some(Self {
            dir: dir.into(),
            ..live
        })
    }

    /// Returns the sessions at a site, oldest first.
    pub fn at(dirs: &Dirs, site: &Path) -> Vec<Self> {
        entries_of(&site_dir(dirs, site))
            .iter()
            .filter_map(|dir| Self::open(dir))
            .collect()
    }

    pub fn everywhere(dirs: &Dirs) -> Vec<Self> {
        entries_of(&root(dirs))
            .iter()
            .flat_map(|site| entries_of(site))
            .filter_map(|dir| Self::open(&dir))
            .collect()
    }

    pub fn with_id(dirs: &Dirs, id: &str) -> Option<Self> {
        let mut every = entries_of(&root(dirs))
            .into_iter()
            .flat_map(|site| entries_of(&site));
        Self::open(&every.find(|dir| dir.file_name().is_some_and(|name| name == id))?)
    }

    /// Removes what is left of sessions that died while they were being registered or removed.
    pub fn sweep(dirs: &Dirs, site: &Path) -> Result<()> {
        let is_debris = |dir: &&PathBuf| {
            let registration = dir.join("session.json").metadata();
            !registration.is_ok_and(|file| file.len() > 0)
                && !Lock::is_held(&dir.join("owner.lock"))
        };
        entries_of(&site_dir(dirs, site))
            .iter()
            .filter(is_debris)
            .try_for_each(|dir| storage::remove_tree(dir))
    }

    pub fn note_agent(&self, pid: u32) -> Result<()> {
        let identity = Identity::of(pid);
        identity.map_or(Ok(()), |agent| {
            storage::write_json(&self.dir.join("agent.json"), Kind::Private, VERSION, &agent)
        })
    }

    pub fn has_owner(&self) -> bool {
        Lock::is_held(&self.dir.join("owner.lock"))
    }

    /// Returns the agent's process, if it is alive.
    pub fn agent(&self) -> Option<Identity> {
        match storage::read_json::<Identity>(&self.dir.join("agent.json"), VERSION) {
            Ok(Some(agent)) => Some(agent).filter(Identity::is_alive),
            // The owner may have died between starting the agent and noting it.
            _ => process::marked_with(ID_VARIABLE, &self.record.id)
                .into_iter()
                .next(),
        }
    }

    pub fn is_active(&self) -> bool {
        self.has_owner() || self.agent().is_some()
    }

    /// Returns the tree of the agent and everything that it started.
    pub fn tree(&self) -> Tree {
        Tree::new(self.agent(), ID_VARIABLE, &self.record.id)
    }

    /// Returns what the agent is doing, or `None` if it sends no events.
    pub fn activity(&self) -> Option<Activity> {
        read_progress(&self.dir).activity
    }

    pub fn cost(&self) -> Cost {
        read_progress(&self.dir).account.cost
    }

    /// Says what the agent needs from the user, if it cannot go on without them.
    pub fn need(&self) -> Option<&'static str> {
        let progress = read_progress(&self.dir);
        let age = Utc::now() - progress.activity_since;
        // On a busy machine it may still be loading, but at a dialog it is asleep.
        let is_asleep = || {
            self.agent()
                .is_none_or(|agent| process::await_rest(&agent, GLANCE))
        };
        let is_stuck = || age >= STUCK_ANYWAY || age >= STUCK_AFTER && is_asleep();
        match progress.activity? {
            Activity::Waiting => Some("is waiting for you"),
            Activity::Starting if is_stuck() => Some(
                "has not started; it may be showing a dialog, such as whether to trust the folder",
            ),
            _ => None,
        }
    }

    /// Tells whether its terminal has had input since the agent last asked for permission.
    pub fn has_been_typed_at(&self) -> bool {
        self.terminal
            .as_ref()
            .is_some_and(Terminal::has_been_typed_at)
    }

    pub fn is_stuck_starting(&self) -> bool {
        self.activity() == Some(Activity::Starting) && self.need().is_some()
    }

    /// Tells whether the agent is only supposed to be at its prompt, and may be at a dialog.
    pub fn is_unproven(&self) -> bool {
        let progress = read_progress(&self.dir);
        progress.activity == Some(Activity::Idle) && !progress.has_reported
    }

    pub fn has_adapter(&self) -> bool {
        self.dir.join("adapter.json").exists()
    }

    /// Notes that the user has seen the session as it is now.
    pub fn note_seen(&self) {
        storage::replace(
            &self.dir.join("seen"),
            Kind::Private,
            self.activity_since().to_rfc3339(),
        )
        .or_log();
    }

    /// Tells whether the user has seen the session since its activity last changed.
    pub fn is_seen(&self) -> bool {
        std::fs::read_to_string(self.dir.join("seen"))
            .is_ok_and(|seen| seen == self.activity_since().to_rfc3339())
    }

    /// Records that the agent cannot go on without an answer.
    pub fn note_question(&self, question: &str) -> Result<()> {
        change_progress(&self.dir, |progress| {
            progress.account.question = Some(crate::secrets::masked(question));
            Ok(())
        })
    }

    /// Returns when the agent's activity last changed.
    pub fn activity_since(&self) -> chrono::DateTime<Utc> {
        read_progress(&self.dir)
            .activity_since
            .max(self.record.started_at)
    }

    /// Returns the session's record as far as the agent's events tell it. A session that is no
    /// longer active is marked as crashed.
    pub fn record_so_far(&self) -> Record {
        let progress = read_progress(&self.dir);
        let mut record = Record {
            essence: progress.essence,
            account: progress.account,
            ..self.record.clone()
        };
        if !self.is_active() {
            let lease = Lease::read(self.site.dir()).filter(|lease| lease.session_id == record.id);
            let last_seen = lease
                .map(|lease| lease.last_heartbeat_at)
                .unwrap_or_default()
                .max(progress.activity_since);
            record.end_reason = Some(EndReason::Crashed);
            record.ended_at = Some(last_seen.max(record.started_at));
        }
        record
    }

    pub fn manifest_path(&self) -> PathBuf {
        self.dir.join("manifest-start.json")
    }

    pub fn lease(&self) -> Lease {
        let process = if self.has_owner() {
            self.owner.clone()
        } else {
            self.agent()
        };
        Lease {
            session_id: self.record.id.clone(),
            pid: process
                .or(self.owner.clone())
                .map_or(0, |process| process.pid),
            hostname: process::hostname(),
            username: process::username(),
            agent: self.record.agent.clone(),
            mode: self.record.mode.name().into(),
            started_at: self.record.started_at,
            last_heartbeat_at: Utc::now(),
        }
    }

    pub fn remove(&self) -> Result<()> {
        storage::remove_file(&self.dir.join("session.json"))?;
        if let Some(zone) = Zone::around(self.site.dir()).or_log().flatten() {
            storage::remove_tree(&zone.shown_dir().join(&self.record.id)).or_log();
        }
        // A late hook can add a file during the removal. `sweep` removes the remains later.
        storage::remove_tree(&self.dir).or_log();
        // This fails while the site has other sessions.
        let _ = self.dir.parent().map(std::fs::remove_dir);
        Ok(())
    }
}

fn site_dir(dirs: &Dirs, site: &Path) -> PathBuf {
    root(dirs).join(storage::path_key(site))
}

fn root(dirs: &Dirs) -> PathBuf {
    dirs.runtime().join("sessions")
}
