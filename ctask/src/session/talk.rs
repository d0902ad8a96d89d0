//! Talks to a live agent from outside its session, and waits for it.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};

use crate::config::Dirs;
use crate::logging::OrLog;
use crate::plugin::{Action, Activity};
use crate::process::{Alarm, Request, signals};
use crate::session::presence::live::Live;
use crate::session::presence::standing::{Phase, Standing};
use crate::session::record::progress::{change_progress, read_progress};
use crate::session::site::Site;
use crate::watcher::DirWatcher;
use crate::{text, tmux};

/// A process that is killed changes no file, and a launch gets stuck by doing nothing.
const LOOK_ANYWAY: Duration = Duration::from_secs(2);
/// A dialog takes no keys for a second after the last input, so that nobody answers it by accident.
const DIALOG_APPEARS: Duration = Duration::from_millis(1300);

#[derive(Clone, Copy, PartialEq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Delivery {
    Taken,
    /// It waits for the end of the agent's turn.
    Queued,
    /// The program reports nothing, so nothing more is known.
    Typed,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Answer {
    Approve,
    Deny,
}

/// Waits until `is_reached` accepts where a site's agent stands. Returns `None` at the deadline.
pub fn await_standing(
    dirs: &Dirs,
    site: &Site,
    deadline: Option<Instant>,
    mut is_reached: impl FnMut(&Standing) -> bool,
) -> Result<Option<Standing>> {
    let alarm = Alarm::new()?;
    let mut watcher = DirWatcher::ringing(&alarm)?;
    loop {
        // This comes before looking, so that no change is missed. It fails if the session has ended.
        for live in Live::at(dirs, site.dir()) {
            watcher.watch(&live.dir).or_log();
        }
        let standing = Standing::at(dirs, site);
        if is_reached(&standing) {
            return Ok(Some(standing));
        }
        let left = deadline.map_or(LOOK_ANYWAY, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        });
        if left.is_zero() {
            return Ok(None);
        }
        alarm.sleep(left.min(LOOK_ANYWAY));
        signals::check()?;
    }
}

fn pane_of(live: &Live) -> Result<&tmux::Session> {
    let tmux = live.tmux.as_ref().filter(|_| live.terminal.is_some());
    tmux.with_context(|| format!("the session in {} is not in tmux, so ctask cannot type to it; start it with --detach or `ctask attach`", live.site.name))
}

/// Gives a live agent a message. This returns once the agent has taken it, or it is queued behind a
/// turn.
pub fn send(dirs: &Dirs, live: &Live, text: &str) -> Result<Delivery> {
    let tmux = pane_of(live)?;
    if !live.has_adapter() {
        tmux.paste(text)?;
        return tmux.press("\r").map(|()| Delivery::Typed);
    }
    let has_started = |standing: &Standing| standing.phase != Phase::Starting;
    let standing =
        await_standing(dirs, &live.site, None, has_started)?.context("it has not started")?;
    ensure_is_listening(&standing)?;
    let message = live.post(&as_plain_message(text))?;
    live.owner
        .iter()
        .for_each(|owner| owner.send(Request::Wake));

    let was_ready = standing.phase != Phase::Working;
    let is_next = || live.waiting_messages().first() == Some(&message);
    let is_over = |standing: &Standing| !was_ready || !is_next() || standing.live.is_none();

    let standing =
        await_standing(dirs, &live.site, None, is_over)?.context("it has not answered")?;
    let agent = &live.record.agent;
    ensure!(
        !message.was_refused(),
        "{agent} did not take the message; attach to see why"
    );
    if standing.live.is_none() && (message.is_waiting() || live.kept_messages(dirs).dir.exists()) {
        bail!(
            "the session ended before {agent} took the message; `ctask clean` lists where that is kept"
        );
    }
    Ok(if message.is_waiting() {
        Delivery::Queued
    } else {
        Delivery::Taken
    })
}

fn ensure_is_listening(standing: &Standing) -> Result<()> {
    let live = standing
        .live
        .as_ref()
        .context("the session has just ended; send it again")?;
    let agent = &live.record.agent;
    let name = text::command_line(&[&live.site.facts.slug]);
    match (standing.phase, &standing.permission) {
        (Phase::Waiting, Some(request)) => {
            standing.note_shown();
            bail!(
                "{agent} is at a dialog, so nothing was typed. It asks for:\n  {}\nAnswer with: ctask send {name} --approve, or --deny",
                request.summary
            )
        }
        (Phase::Waiting, None) if !read_progress(&live.dir).takes_messages() => {
            bail!(
                "{agent} is at a dialog, so nothing was typed; to see it, run: ctask attach {name}"
            )
        }
        (Phase::Running, _) => bail!(
            "{agent} sends no events, so it may be at a dialog, and nothing was typed; `ctask doctor` says if its hooks are missing"
        ),
        _ => Ok(()),
    }
}

/// An agent would take some messages for commands of its own.
pub fn as_plain_message(text: &str) -> String {
    let is_command = text.trim_start().starts_with(['/', '!'])
        || ["exit", "quit", ":q", ":q!", ":wq", ":wq!"]
            .contains(&text.trim().to_lowercase().as_str());
    if is_command {
        format!("Message: {text}")
    } else {
        text.into()
    }
}

/// Answers the permission request with the id `wanted`, or else the one that the user was last
/// shown. Returns the request's summary.
pub fn answer(live: &Live, answer: Answer, wanted: Option<&str>) -> Result<String> {
    let tmux = pane_of(live)?;
    let agent = &live.record.agent;
    let name = text::command_line(&[&live.site.facts.slug]);
    // The agent's hooks wait for this lock, so no new request can take the place of this one.
    change_progress(&live.dir, |progress| {
        let standing = Standing::of(live.clone());
        let Some(request) = standing.permission.clone() else {
            ensure!(
                standing.phase != Phase::Waiting,
                "{agent} is waiting, but not at a request that ctask can be sure of; run: ctask attach {name}"
            );
            bail!("{agent} is not asking for permission");
        };
        let shown = wanted.map(String::from).or_else(|| standing.last_shown());
        standing.note_shown();
        ensure!(
            shown.is_none_or(|shown| shown == request.id),
            "that request is gone, so nothing was answered. {agent} now asks for:\n  {}",
            request.summary
        );
        let age = (chrono::Utc::now() - progress.activity_since)
            .to_std()
            .or_log()
            .unwrap_or_default();
        let (keys, times) = match answer {
            Answer::Approve => (&request.approve, request.dialogs),
            Answer::Deny => (&request.deny, 1),
        };
        for time in 0..times {
            std::thread::sleep(if time == 0 {
                DIALOG_APPEARS.saturating_sub(age)
            } else {
                DIALOG_APPEARS
            });
            // After the first time, the terminal has had ctask's own keys.
            ensure!(
                time > 0 || !live.has_been_typed_at(),
                "somebody has just typed there, so nothing was answered"
            );
            tmux.press(keys)?;
        }
        progress.permission = None;
        // One refusal may close all the dialogs or only the first, and the agent will say which.
        if times == request.dialogs {
            progress.apply(vec![Action::SetActivity(Activity::Working)]);
        }
        Ok(request.summary)
    })
}
