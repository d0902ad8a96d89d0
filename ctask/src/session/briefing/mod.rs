//! Decides what goes into an agent's briefing.

pub mod handoff;
mod memory;
mod tasks;

use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::session::record::Record;
use crate::session::record::history::History;
use crate::session::site::Site;
use crate::session::spec::Handoff;

use crate::config::Dirs;
use crate::event;

/// All that a briefing is made from, kept so that it can be made again after the agent loses its
/// context.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Briefer {
    pub handoff: Handoff,
    /// The context that pre-launch plugins added.
    pub context: String,
}

impl Briefer {
    /// Returns the briefing. `own` is the present session's record so far, which is used instead of
    /// an earlier record if it has a conversation.
    pub fn compose(&self, dirs: &Dirs, site: &Site, own: Option<Record>) -> String {
        let Handoff {
            last_session,
            session,
            memory,
            tasks,
            tasks_from,
        } = &self.handoff;
        let history = History::of(dirs, &site.history);
        let earlier = || match session {
            Some(id) => or_warn(history.read(id)),
            None => last_session.then(|| or_warn(history.latest_conversation()))?,
        };
        let mut record = own
            .filter(|own| own.essence.had_conversation() || own.essence.earlier.is_some())
            .or_else(earlier);
        if let Some(record) = record.as_mut().filter(|_| !tasks && session.is_none()) {
            record.essence.tasks_added.clear();
        }
        let mut sections = record
            .as_ref()
            .map(handoff::sections_of)
            .unwrap_or_default();
        if *memory {
            let at = sections.len().min(3);
            sections.splice(at..at, or_warn(memory::sections(dirs, site)));
        }
        if *tasks {
            let mut tasks = or_warn(tasks::sections(dirs, site, tasks_from.as_deref())).into_iter();
            sections.splice(..0, tasks.next());
            // The other tasks go after the requests, the report and the to-dos, but before the
            // commits and files, which the agent can look up.
            let at = sections.len().min(4);
            sections.splice(at..at, tasks);
        }
        handoff::briefing(&sections, &self.context)
    }
}

/// Turns an error into a warning and an empty part, so that a damaged file does not stop the
/// session.
fn or_warn<T: Default>(part: anyhow::Result<T>) -> T {
    part.inspect_err(|error| event::warn(error))
        .or_log()
        .unwrap_or_default()
}
