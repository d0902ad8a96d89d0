//! Holds the messages that wait for an agent. Each is a file in the session's runtime directory,
//! which goes only once the agent has taken it.

use std::path::PathBuf;

use anyhow::Result;

use super::live::Live;
use crate::config::Dirs;
use crate::kept::{About, Content, Kept};
use crate::storage::{self, Kind};
use crate::{secrets, text};

#[derive(PartialEq)]
pub struct Message(PathBuf);

impl Message {
    pub fn text(&self) -> Result<String> {
        Ok(fs_err::read_to_string(&self.0)?)
    }

    pub fn is_waiting(&self) -> bool {
        self.0.exists()
    }

    /// Tells whether it was typed, and the agent did not take it.
    pub fn was_refused(&self) -> bool {
        self.0.with_extension("refused").exists()
    }

    pub fn mark_taken(&self) -> Result<()> {
        storage::remove_file(&self.0)
    }

    pub fn mark_refused(&self) -> Result<()> {
        Ok(fs_err::rename(&self.0, self.0.with_extension("refused"))?)
    }
}

impl Live {
    fn outbox(&self, extension: &str) -> Vec<Message> {
        let mut files = storage::entries_of(&self.dir);
        files.retain(|file| file.extension().is_some_and(|own| own == extension));
        files.into_iter().map(Message).collect()
    }

    /// Returns the messages that the agent has not taken yet, oldest first.
    pub fn waiting_messages(&self) -> Vec<Message> {
        self.outbox("message")
    }

    pub fn post(&self, text: &str) -> Result<Message> {
        // These ids sort by time.
        let path = self.dir.join(format!("{}.message", uuid::Uuid::now_v7()));
        storage::replace(&path, Kind::Private, text).map(|()| Message(path))
    }

    pub(in crate::session) fn kept_messages(&self, dirs: &Dirs) -> Kept {
        Kept::named(
            dirs,
            &format!("{}-messages", self.site.facts.slug),
            &self.record.id,
        )
    }

    /// Moves the messages that never reached the agent to the kept area. Returns a note for the
    /// user if there were any.
    pub(in crate::session) fn keep_messages(&self, dirs: &Dirs) -> Result<Option<String>> {
        let mut messages = self.outbox("refused");
        messages.extend(self.waiting_messages());
        if messages.is_empty() {
            return Ok(None);
        }
        let kept = self.kept_messages(dirs);
        let description = format!("the messages that session {} did not take", self.record.id);
        kept.describe(&About::new(Content::Files, description, self.site.dir()))?;
        for (number, message) in (1..).zip(&messages) {
            storage::replace(
                &kept.dir.join(format!("{number}.txt")),
                Kind::Record,
                secrets::masked(message.text()?),
            )?;
        }
        Ok(Some(format!(
            "kept {} that the agent did not take in {}",
            text::count(messages.len(), "message"),
            kept.shown_path()
        )))
    }
}
