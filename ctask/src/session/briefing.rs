//! Decides what goes into an agent's briefing.

use serde::{Deserialize, Serialize};

use super::handoff::{self, Section};
use super::{History, Record, Site};
use crate::config::Dirs;
use crate::ui;

/// What the user wants handed over.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Handoff {
    pub session: Recall,
}

/// Which earlier session the agent is told of.
#[derive(Clone, Default, Deserialize, Serialize)]
pub enum Recall {
    /// The last one that had a conversation.
    #[default]
    Latest,
    Nothing,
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
        let history = History::of(dirs, &site.history);
        let earlier = || match &self.handoff.session {
            Recall::Latest => history.latest_conversation(),
            Recall::Nothing => Ok(None),
        };
        // A damaged record costs the handoff, not the session.
        let record = own
            .filter(|own| own.essence.had_conversation())
            .or_else(|| earlier().inspect_err(|error| ui::warn(error)).ok()?);
        let sections: Vec<Section> = record.iter().flat_map(handoff::sections_of).collect();
        handoff::briefing(&sections, &self.context)
    }
}
