//! Decides when to end an agent that the runner started: once its turn is over, or once it has been
//! silent for too long.

use std::time::{Duration, Instant, SystemTime};

use crate::event::{self, Event};
use crate::plugin::Activity;
use crate::process::Terminal;
use crate::session::presence::live::Live;
use crate::session::record::EndReason;
use crate::session::record::progress::{Progress, Verdict, last_sign_of_life};
use crate::session::spec::Mode;
use crate::text;
use crate::usage::Budgets;

/// How long the user has to start typing before ctask ends an agent whose task is over.
const MOVE_ON_AFTER: Duration = Duration::from_secs(3);
/// A user who interrupts the agent is likely to have something to say.
const AFTER_INTERRUPTION: Duration = Duration::from_secs(15);
/// How long a user who is typing may pause.
const TYPING_PAUSE: Duration = Duration::from_secs(60);
const SILENCE_ALERT: Duration = Duration::from_secs(30 * 60);

/// The settings for a session that the runner started.
#[derive(Clone)]
pub struct Unattended {
    /// The task is over once there is a plan.
    pub wants_plan: bool,
    /// How long the agent may be silent. Without a limit, the user is only told.
    pub stall: Option<Duration>,
    /// The name under which a headless agent's steps are shown.
    pub shown_as: String,
    pub budgets: Budgets,
}

pub struct Minder<'a> {
    live: &'a Live,
    settings: Unattended,
    farewell: Option<Farewell>,
    last_sign: Option<SystemTime>,
    /// This goes by a clock that stands still while a laptop sleeps.
    silent_since: Instant,
    has_told_of_silence: bool,
}

/// The time between the end of a turn and the end of the agent.
struct Farewell {
    ends_at: Instant,
    has_typed: Box<dyn Fn() -> bool>,
}

impl Farewell {
    fn new(terminal: Option<&Terminal>, length: Duration) -> Self {
        let has_typed = terminal.map(Terminal::watch_typing);
        Self {
            ends_at: Instant::now() + length,
            has_typed: Box::new(move || has_typed.as_ref().is_some_and(|has_typed| has_typed())),
        }
    }
}

impl<'a> Minder<'a> {
    pub fn new(live: &'a Live, settings: Unattended) -> Self {
        Self {
            live,
            settings,
            farewell: None,
            last_sign: None,
            silent_since: Instant::now(),
            has_told_of_silence: false,
        }
    }

    /// The first message is the prompt. Once the user sends another, the session is theirs to end.
    pub fn is_taken_over(progress: &Progress) -> bool {
        progress.messages > 1
    }

    pub fn move_on_at(&self) -> Option<Instant> {
        self.farewell.as_ref().map(|farewell| farewell.ends_at)
    }

    pub fn reason_to_end(&mut self, progress: &Progress, has_adapter: bool) -> Option<EndReason> {
        let is_ours = !Self::is_taken_over(progress);
        let account = &progress.account;
        let is_over =
            account.verdict.is_some() || self.settings.wants_plan && account.plan.is_some();
        // A headless agent exits by itself.
        if is_ours && is_over && self.live.record.mode != Mode::Headless {
            return self
                .has_farewell_ended(progress)
                .then_some(EndReason::Finished);
        }
        self.farewell = None;
        let silence = self.measure_silence(has_adapter);
        if is_ours && self.settings.stall.is_some_and(|limit| silence >= limit) {
            return Some(EndReason::Stalled);
        }
        if silence >= SILENCE_ALERT && !self.has_told_of_silence {
            self.has_told_of_silence = true;
            let length = text::duration(silence.as_secs().cast_signed());
            event::emit(Event::SessionAlert {
                session: self.live.record.event_ref(),
                message: format!("{} has been silent for {length}", self.live.record.agent),
            });
        }
        None
    }

    fn has_farewell_ended(&mut self, progress: &Progress) -> bool {
        // After an error the agent waits, and after an interruption it is idle.
        let has_failed = matches!(progress.account.verdict, Some(Verdict::Failed(_)));
        let was_interrupted = has_failed && progress.activity == Some(Activity::Idle);
        let length = if was_interrupted {
            AFTER_INTERRUPTION
        } else {
            MOVE_ON_AFTER
        };
        let terminal = self.live.terminal.as_ref();
        let farewell = self
            .farewell
            .get_or_insert_with(|| Farewell::new(terminal, length));
        if (farewell.has_typed)() {
            *farewell = Farewell::new(terminal, TYPING_PAUSE);
        }
        farewell.ends_at <= Instant::now()
    }

    fn measure_silence(&mut self, has_adapter: bool) -> Duration {
        let sign = last_sign_of_life(&self.live.dir);
        // An agent with an adapter draws a spinner even while it hangs, so its screen says nothing.
        let terminal = self.live.terminal.as_ref().filter(|_| !has_adapter);
        if sign != self.last_sign || terminal.is_some_and(Terminal::take_output) {
            self.last_sign = sign;
            self.silent_since = Instant::now();
            self.has_told_of_silence = false;
        }
        self.silent_since.elapsed()
    }
}
