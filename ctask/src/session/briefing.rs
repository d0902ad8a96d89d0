//! Decides what goes into an agent's briefing.

use serde::{Deserialize, Serialize};

use super::{History, Record, Site, handoff, tasks};
use crate::config::Dirs;
use crate::ui;

/// What is handed over at the start.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Handoff {
    /// The essence of the last session that had a conversation.
    pub last_session: bool,
    /// A session whose essence to give instead.
    pub session: Option<String>,
    pub memory: bool,
    pub tasks: bool,
    /// A session whose unfinished tasks go first.
    pub tasks_from: Option<String>,
}

impl Handoff {
    pub fn everything() -> Self {
        Self { last_session: true, tasks: true, memory: true, ..Self::default() }
    }
}

/// All that a briefing is made from, kept so that it can be made again after the agent loses its context.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Briefer {
    pub handoff: Handoff,
    /// From pre-launch plugins.
    pub context: String,
}

impl Briefer {
    /// `own` is the present session's record so far, which says more than any earlier one if it has a conversation.
    pub fn compose(&self, dirs: &Dirs, site: &Site, own: Option<Record>) -> String {
        let Handoff { last_session, session, memory, tasks, tasks_from } = &self.handoff;
        let history = History::of(dirs, &site.history);
        let earlier = || match session {
            Some(id) => or_warn(history.read(id)),
            None => last_session.then(|| or_warn(history.latest_conversation()))?,
        };
        let record = own.filter(|own| own.essence.had_conversation() || own.essence.earlier.is_some()).or_else(earlier);
        let mut sections = record.as_ref().map(handoff::sections_of).unwrap_or_default();
        if *memory {
            let at = sections.len().min(3);
            sections.splice(at..at, or_warn(super::memory::sections(dirs, site)));
        }
        if *tasks {
            let mut tasks = or_warn(tasks::sections(dirs, site, tasks_from.as_deref())).into_iter();
            sections.splice(..0, tasks.next());
            // After the requests, the report and the to-dos; before commits and files, which the agent can look up.
            let at = sections.len().min(4);
            sections.splice(at..at, tasks);
        }
        handoff::briefing(&sections, &self.context)
    }
}

/// A damaged file costs its part of the handoff, not the session.
fn or_warn<T: Default>(part: anyhow::Result<T>) -> T {
    part.inspect_err(|error| ui::warn(error)).unwrap_or_default()
}
