//! Writes to the standard input of an agent whose adapter talks to it there.

use std::io::{self, PipeReader, Write};
use std::sync::mpsc::{self, Sender};

use anyhow::Result;

use crate::logging::OrLog;
use crate::process::{Identity, Request};

/// The writing is done on a thread of its own, because an agent may not read until its own output
/// has been read. Dropping this closes the pipe once all has been written.
pub struct AgentInput(Sender<String>);

impl AgentInput {
    pub fn open(first_words: String) -> Result<(Self, PipeReader)> {
        let (reader, mut writer) = io::pipe()?;
        let (sender, texts) = mpsc::channel::<String>();
        std::thread::spawn(move || {
            texts
                .iter()
                .try_for_each(|text| writer.write_all(text.as_bytes()))
                .or_log()
        });
        let input = Self(sender);
        input.write(first_words);
        Ok((input, reader))
    }

    /// An agent that has stopped reading is about to end, and its adapter will hear of that.
    pub fn write(&self, text: String) {
        self.0.send(text).or_log();
    }
}

impl Drop for AgentInput {
    /// The session's watch now starts to wait for the agent to exit.
    fn drop(&mut self) {
        Identity::of(std::process::id()).inspect(|own| own.send(Request::Wake));
    }
}
