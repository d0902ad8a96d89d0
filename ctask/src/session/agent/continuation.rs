//! Works out what a session inherits when it reopens a conversation.

use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::session::record::Record;
use crate::session::record::essence::Essence;
use crate::session::record::history::History;
use crate::session::record::progress::Conversation;

/// Where the session's own part of a conversation begins.
#[derive(Clone, Deserialize, Serialize)]
pub struct Continuation {
    conversation: String,
    transcript_bytes: u64,
}

impl Continuation {
    /// Returns where a reopened conversation continues, and the essence that the session starts
    /// from. Call it before the agent starts.
    pub fn of(history: &History, conversation: &str) -> Option<(Self, Essence)> {
        let took_part = |record: &Record| {
            record
                .account
                .conversations
                .iter()
                .any(|known| known.id == conversation)
        };
        let mut transcript = None;
        let mut essence = None;
        // A session that failed at once may not have learnt where the transcript is.
        for record in history.records().filter(took_part) {
            let known = record
                .account
                .conversations
                .into_iter()
                .find(|known| known.id == conversation);
            transcript = transcript.or(known?.transcript);
            essence.get_or_insert(record.essence);
            if transcript.is_some() {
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
            essence?.continued(),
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
