//! Works out what a session inherits when it reopens a conversation.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::session::record::Record;

use crate::session::record::history::History;
use crate::session::record::progress::{Conversation, Progress};

/// Where the session's own part of a conversation begins.
#[derive(Clone, Deserialize, Serialize)]
pub struct Continuation {
    conversation: String,
    transcript_bytes: u64,
}

impl Continuation {
    /// Returns where a reopened conversation continues, and the progress that the session starts
    /// from. Call it before the agent starts.
    pub fn of(history: &History, conversation: &str) -> Option<(Self, Progress)> {
        let took_part = |record: &Record| {
            record
                .account
                .conversations
                .iter()
                .any(|known| known.id == conversation)
        };
        let mut transcript = None;
        let mut essence = None;
        let mut counted_cost = 0.0;
        // A session that failed at once may not have learnt where the transcript is.
        for record in history.records().filter(took_part) {
            counted_cost += record.account.cost.cost_usd.unwrap_or_default();
            let known = record
                .account
                .conversations
                .into_iter()
                .find(|known| known.id == conversation);
            transcript = transcript.or(known?.transcript);
            let is_first = record.essence.earlier.is_none();
            essence.get_or_insert(record.essence);
            if is_first {
                break;
            }
        }
        let transcript_bytes = transcript
            .and_then(|path| Path::new(&path).metadata().or_log())
            .map_or(0, |file| file.len());
        Some((
            Self {
                conversation: conversation.into(),
                transcript_bytes,
            },
            Progress {
                essence: essence?.continued(),
                counted_cost,
                ..Progress::default()
            },
        ))
    }

    /// Returns how many bytes of a conversation's transcript earlier sessions wrote.
    pub fn inherited_bytes(&self, conversation: &Conversation) -> u64 {
        if conversation.id == self.conversation {
            self.transcript_bytes
        } else {
            0
        }
    }
}
