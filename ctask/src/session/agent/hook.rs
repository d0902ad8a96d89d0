//! Answers an agent's hook, in the short-lived process that the hook starts.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use crate::process::{Request, Terminal};
use crate::session::agent::distill::distill;
use crate::session::agent::driver::Driver;
use crate::session::presence::live::Live;
use crate::session::record::progress::{change_progress, read_progress};

/// Gives the adapter of the session in `dir` one event, and returns its reply.
pub fn answer_hook(dir: &Path, input: String) -> Result<String> {
    let Some(driver) = Driver::open(dir)? else {
        return Ok(String::new());
    };
    let plugins = driver.adapter.load(&driver.dirs)?;
    // Keys that came since the last request have answered that.
    if read_progress(dir).permission.is_some()
        && Live::open(dir).is_some_and(|live| live.has_been_typed_at())
    {
        change_progress(dir, |progress| Ok(progress.permission.take()))?;
    }
    let mut effects = driver.step(&plugins, "hook", input)?;
    if let Some(live) = (effects.changed_activity || effects.wants_briefing)
        .then(|| Live::open(dir))
        .flatten()
    {
        live.owner
            .iter()
            .for_each(|owner| owner.send(Request::Wake));
        if effects.wants_briefing {
            let briefing = driver
                .briefer
                .compose(&driver.dirs, &live.site, Some(distill(&live)?));
            effects = driver.step(&plugins, "briefing", briefing)?;
        }
    }
    let mut reply = String::new();
    for (delay, text) in effects.replies {
        if !delay.is_zero() && does_user_step_in(dir, delay) {
            break;
        }
        reply += &text;
    }
    Ok(reply)
}

/// Returns the reply to a hook that asks whether a tool may be called.
pub fn answer_tool_call(dir: &Path, input: String) -> Result<String> {
    Driver::open(dir)?
        .context("the session has ended")?
        .judge(input)
}

/// Waits, and tells whether the user typed or sent a message meanwhile.
fn does_user_step_in(dir: &Path, delay: Duration) -> bool {
    let live = Live::open(dir);
    let terminal = live.as_ref().and_then(|live| live.terminal.as_ref());
    let has_typed = terminal.map(Terminal::watch_typing);
    let messages = read_progress(dir).messages;
    std::thread::sleep(delay);
    let progress = read_progress(dir);
    progress.messages != messages || has_typed.is_some_and(|has_typed| has_typed())
}
