//! Says where a site's agent stands, from its own events.

use serde::Serialize;

use super::live::Live;
use crate::config::Dirs;
use crate::logging::OrLog;
use crate::plugin::Activity;
use crate::session::record::Record;
use crate::session::record::history::History;
use crate::session::record::progress::{Permission, Verdict, read_progress};
use crate::session::site::Site;
use crate::session::spec::SHELL;
use crate::storage::{self, Kind};

const SHOWN_FILE: &str = "shown-request";

#[derive(Clone, Copy, serde::Deserialize, PartialEq, Serialize, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Phase {
    Starting,
    Working,
    /// It cannot go on without the user.
    Waiting,
    Idle,
    /// It reports no state, as a shell does.
    Running,
    Ended,
}

pub struct Standing {
    pub phase: Phase,
    pub live: Option<Live>,
    /// The live session's record so far, or else that of the last one.
    pub record: Option<Record>,
    pub permission: Option<Permission>,
    pub queued: usize,
}

impl Standing {
    /// An agent's session counts before that of a shell beside it.
    pub fn at(dirs: &Dirs, site: &Site) -> Self {
        let mut sessions = Live::at(dirs, site.dir());
        sessions.sort_by_key(|live| live.record.agent == SHELL);
        if let Some(live) = sessions.iter().find(|live| live.is_active()) {
            return Self::of(live.clone());
        }
        let last = || {
            History::of(dirs, &site.history)
                .records()
                .find(|record| record.agent != SHELL)
        };
        Self {
            phase: Phase::Ended,
            live: None,
            record: sessions.first().map(Live::record_so_far).or_else(last),
            permission: None,
            queued: 0,
        }
    }

    pub fn of(live: Live) -> Self {
        // This is read first, since a message goes only after the agent is known to be working.
        let queued = live.waiting_messages().len();
        let progress = read_progress(&live.dir);
        let is_answered = progress.permission.is_some() && live.has_been_typed_at();
        let phase = match progress.activity {
            None => Phase::Running,
            Some(Activity::Starting) if live.need().is_some() => Phase::Waiting,
            Some(Activity::Starting) => Phase::Starting,
            Some(Activity::Working) => Phase::Working,
            Some(_) if queued > 0 && progress.takes_messages() => Phase::Working,
            Some(Activity::Idle) => Phase::Idle,
            Some(Activity::Waiting) => Phase::Waiting,
        };
        Self {
            phase,
            permission: progress.permission.filter(|_| !is_answered),
            record: Some(Record {
                essence: progress.essence,
                account: progress.account,
                ..live.record.clone()
            }),
            live: Some(live),
            queued,
        }
    }

    pub fn last_message(&self) -> Option<&str> {
        let record = self.record.as_ref()?;
        let earlier = || record.essence.earlier.as_ref()?.report.as_deref();
        record.essence.report.as_deref().or_else(earlier)
    }

    /// Returns why the latest turn failed, if it did.
    pub fn error(&self) -> Option<&str> {
        match self.record.as_ref()?.account.verdict.as_ref()? {
            Verdict::Succeeded => None,
            Verdict::Failed(reason) | Verdict::Limited { reason, .. } => Some(reason),
        }
    }

    /// Notes that the user has been shown this, and with it any request.
    pub fn note_shown(&self) {
        let Some(live) = &self.live else { return };
        if self.phase == Phase::Idle && !live.is_seen() {
            live.note_seen();
        }
        if let Some(permission) = self
            .permission
            .as_ref()
            .filter(|permission| self.last_shown().as_ref() != Some(&permission.id))
        {
            storage::replace(&live.dir.join(SHOWN_FILE), Kind::Private, &permission.id).or_log();
        }
    }

    /// Returns the id of the request that the user was last shown.
    pub fn last_shown(&self) -> Option<String> {
        std::fs::read_to_string(self.live.as_ref()?.dir.join(SHOWN_FILE)).or_log()
    }
}
