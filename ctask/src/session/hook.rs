//! The short-lived process that an agent's hook starts.

use std::path::Path;

use anyhow::Result;

use super::distill::distill;
use super::driver::{Driver, read_progress};
use super::live::Live;
use crate::process::Request;

/// Gives the adapter of the session in `dir` one event, and returns its reply.
pub fn answer_hook(dir: &Path, input: String) -> Result<String> {
    let Some(driver) = Driver::open(dir)? else { return Ok(String::new()) };
    let plugins = driver.adapter.load(&driver.dirs)?;
    let mut effects = driver.step(&plugins, "hook", input)?;
    if let Some(live) = (effects.changed_activity || effects.wants_briefing).then(|| Live::open(dir)).flatten() {
        live.owner.iter().for_each(|owner| owner.send(Request::Wake));
        if effects.wants_briefing {
            let briefing = driver.briefer.compose(&driver.dirs, &live.site, Some(distill(&live)?));
            effects = driver.step(&plugins, "briefing", briefing)?;
        }
    }
    let mut reply = String::new();
    for (delay, text) in effects.replies {
        if !delay.is_zero() {
            let messages = read_progress(dir).messages;
            std::thread::sleep(delay);
            if read_progress(dir).messages != messages {
                break;
            }
        }
        reply += &text;
    }
    Ok(reply)
}
