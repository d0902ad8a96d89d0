//! Types the waiting messages into an agent's pane, one for each turn, whenever the agent is at its
//! prompt.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::event::{self, Event};
use crate::logging::OrLog;
use crate::plugin::Activity;
use crate::session::presence::live::Live;
use crate::session::presence::outbox::Message;
use crate::session::record::progress::Progress;
use crate::{process, tmux};

/// An agent reports that it is ready a moment before it has drawn its prompt.
const SETTLES: Duration = Duration::from_millis(300);
/// Agents take an Enter that comes with a paste for a part of it.
const ENTER_AFTER: Duration = Duration::from_millis(150);
/// An agent that is still reading a long paste drops the Enter. Another does no harm.
const ENTER_AGAIN: Duration = Duration::from_secs(1);
/// A message waits until a user who is attached has not typed for this long.
const TYPING_PAUSE: Duration = Duration::from_secs(15);
const LOADS_WITHIN: Duration = Duration::from_secs(20);
const QUIET_LOOKS: usize = 3;
const GLANCE: Duration = Duration::from_millis(2);
const GIVE_UP_AFTER: Duration = Duration::from_secs(30);
/// An agent gets this much longer for each byte, since some read a paste slowly.
const TIME_PER_BYTE: Duration = Duration::from_millis(1);

pub struct Courier<'a> {
    live: &'a Live,
    typed: Option<Typed>,
    /// How often in a row the agent has been seen at rest, before its first message.
    quiet_looks: usize,
    /// When there is next something to do.
    pub due: Option<Instant>,
}

/// A message that is on the agent's screen.
struct Typed {
    message: Message,
    give_up_at: Instant,
    /// How many messages the agent had taken before.
    earlier: usize,
}

impl<'a> Courier<'a> {
    pub fn new(live: &'a Live) -> Self {
        Self {
            live,
            typed: None,
            quiet_looks: 0,
            due: None,
        }
    }

    /// Returns whether a message is on its way.
    pub fn do_what_is_due(&mut self, progress: &Progress) -> bool {
        let Some(tmux) = &self.live.tmux else {
            return false;
        };
        self.note_if_taken(progress);
        self.due = match self.due {
            Some(due) if due > Instant::now() => Some(due),
            _ if !progress.takes_messages() => None,
            _ => self
                .type_next(tmux, progress)
                .or_log()
                .flatten()
                .map(|pause| Instant::now() + pause),
        };
        self.due.is_some()
    }

    fn note_if_taken(&mut self, progress: &Progress) {
        if progress.activity == Some(Activity::Working) {
            self.quiet_looks = QUIET_LOOKS;
        }
        let has_begun = |typed: &mut Typed| {
            progress.messages > typed.earlier || progress.activity == Some(Activity::Working)
        };
        if let Some(typed) = self.typed.take_if(has_begun) {
            typed.message.mark_taken().or_log();
        }
    }

    /// Returns how long to wait before the next step, if there is one.
    fn type_next(&mut self, tmux: &tmux::Session, progress: &Progress) -> Result<Option<Duration>> {
        if let Some(typed) = self
            .typed
            .take_if(|typed| Instant::now() > typed.give_up_at)
        {
            self.give_up(&typed.message)?;
        }
        if self.typed.is_some() {
            return tmux.press("\r").map(|()| Some(ENTER_AGAIN));
        }
        let Some(message) = self.live.waiting_messages().into_iter().next() else {
            return Ok(None);
        };
        let rest = (chrono::Utc::now() - progress.activity_since)
            .to_std()
            .or_log()
            .unwrap_or(SETTLES);
        if rest < SETTLES {
            return Ok(Some(SETTLES.saturating_sub(rest)));
        }
        if rest < LOADS_WITHIN && !self.has_loaded() {
            return Ok(Some(SETTLES));
        }
        let has_just_typed = self
            .live
            .terminal
            .as_ref()
            .is_some_and(|terminal| terminal.has_had_input_within(TYPING_PAUSE));
        if has_just_typed && tmux.is_attached() {
            return Ok(Some(ENTER_AGAIN));
        }
        let text = message.text()?;
        let patience = GIVE_UP_AFTER + TIME_PER_BYTE * u32::try_from(text.len().min(300_000))?;
        // Without the space, Enter could complete a last word such as `@file`, or follow a backslash.
        tmux.paste(&(text + " "))
            .inspect_err(|_| drop(self.give_up(&message)))?;
        self.typed = Some(Typed {
            message,
            give_up_at: Instant::now() + patience,
            earlier: progress.messages,
        });
        Ok(Some(ENTER_AFTER))
    }

    /// An agent that reopens a conversation reports that it is ready while it is still loading, and
    /// drops what is typed until then.
    fn has_loaded(&mut self) -> bool {
        if self.quiet_looks < QUIET_LOOKS {
            let is_quiet = self
                .live
                .agent()
                .is_none_or(|agent| process::await_rest(&agent, GLANCE));
            self.quiet_looks = if is_quiet { self.quiet_looks + 1 } else { 0 };
        }
        self.quiet_looks >= QUIET_LOOKS
    }

    fn give_up(&self, message: &Message) -> Result<()> {
        event::emit(Event::SessionAlert {
            session: self.live.record.event_ref(),
            message: format!("{} did not take your message", self.live.record.agent),
        });
        message.mark_refused()
    }
}
