//! The one path that every session takes.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chrono::Utc;

use super::driver::read_progress;
use super::live::Live;
use super::record::EndReason;
use super::snapshot::Changes;
use super::{Fingerprint, Gate, ID_VARIABLE, Launcher, Record, Snapshot, Spec, finalize, summary};
use crate::config::Config;
use crate::lease::HEARTBEAT;
use crate::plugin::Plugins;
use crate::process::{self, Child, signals};
use crate::{text, ui};

/// Nobody can hold a conversation in less time. For a program with no adapter, that is the only proof there is.
const TOO_SHORT_TO_TALK: Duration = Duration::from_secs(2);
/// Stops an adapter that would start its agent again for ever.
const LAUNCH_LIMIT: usize = 10;

pub enum Ending {
    Recorded {
        record: Box<Record>,
        changes: Changes,
    },
    /// Nothing happened in the new workspace, so nothing was recorded.
    Untouched {
        exit_code: i32,
    },
}

/// Runs a session to its end. `start` is a snapshot that the caller has just taken, and `new` the fingerprint of a
/// workspace that was made for this session.
pub fn run(
    config: &Config,
    plugins: &Plugins,
    spec: &Spec,
    start: Option<Snapshot>,
    new: Option<&Fingerprint>,
) -> Result<Ending> {
    let site = &spec.site;
    let gate = Gate::enter(config, site)?;
    if let Some(holder) = gate.occupant().filter(|_| !spec.force) {
        bail!("{} has an active session ({holder}); pass --force to start another", site.name);
    }
    signals::defer();
    let record = Record::start(site, spec.agent_name(), spec.mode);
    let (live, _ownership) = Live::begin(&config.dirs, site, record, spec.plugins.clone())?;
    let start = start.unwrap_or_else(|| Snapshot::take(site));
    let claimed = summary::write_manifest(&live.manifest_path(), &start).and_then(|()| gate.publish(None));
    drop(gate);

    let launched = claimed.and_then(|()| {
        let launcher = Launcher::prepare(config, plugins, spec, &live.record.id, &live.dir)?;
        start.outlast_clock_tick();
        signals::check()?;
        Ok((spawn(&launcher, spec, &live)?, launcher))
    });
    let (child, mut launcher) = match launched {
        Ok(launched) => launched,
        Err(error) => {
            // The first error is the one to report, and the next command finishes what this cannot.
            let _ = Gate::lock(config, site).and_then(|gate| gate.release(&live));
            return Err(error);
        }
    };
    let began = Instant::now();
    let exit_code = see_through(config, plugins, spec, &live, &mut launcher, child)?;

    let terminated = signals::termination().is_some();
    let gate = Gate::lock(config, site)?;
    let was_silent = || match &launcher.driver {
        Some(_) => read_progress(&live.dir).silent,
        None => began.elapsed() < TOO_SHORT_TO_TALK,
    };
    if !terminated && new.is_some_and(|new| was_silent() && is_untouched(spec, &live, new)) {
        gate.release(&live)?;
        return Ok(Ending::Untouched { exit_code });
    }
    let end_reason = Some(if terminated { EndReason::Terminated } else { EndReason::Exited });
    let record = Record { ended_at: Some(Utc::now()), end_reason, exit_code: Some(exit_code), ..live.record.clone() };
    let (record, changes) = finalize::finalize(&gate, plugins, &live, record, Some(start))
        .context("the session is not recorded yet; the next command that enters this workspace will try again")?;
    Ok(Ending::Recorded { record: record.into(), changes })
}

fn spawn(launcher: &Launcher, spec: &Spec, live: &Live) -> Result<Child> {
    let child = Child::spawn(&mut launcher.command()?, spec.agent.is_none());
    let child = child.with_context(|| format!("cannot start {}", text::one_line(&launcher.command_line()[0])))?;
    live.note_agent(child.pid()).unwrap_or_else(ui::warn);
    Ok(child)
}

/// Waits for the agent, and for any further launch that its adapter asks for. Returns the last exit code.
fn see_through(
    config: &Config,
    plugins: &Plugins,
    spec: &Spec,
    live: &Live,
    launcher: &mut Launcher,
    mut child: Child,
) -> Result<i32> {
    let mut launches = 1;
    loop {
        let exit_code = loop {
            if let Some(code) = child.wait(HEARTBEAT)? {
                break code;
            }
            // The terminal is the agent's, so a missed heartbeat is not reported. The lock still shows the session here.
            let _ = Gate::lock(config, &spec.site).and_then(|gate| gate.publish(None));
        };
        let next = launcher.after_exit(plugins, exit_code).and_then(|again| {
            let again = again && launches < LAUNCH_LIMIT && signals::termination().is_none();
            again.then(|| spawn(launcher, spec, live)).transpose()
        });
        match next.inspect_err(|error| ui::warn(error)) {
            Ok(Some(next)) => (child, launches) = (next, launches + 1),
            Ok(None) | Err(_) => return Ok(exit_code),
        }
    }
}

fn is_untouched(spec: &Spec, live: &Live, new: &Fingerprint) -> bool {
    let was_prompted = spec.agent.as_ref().is_some_and(|agent| agent.prompt.is_some());
    // Something that it left running may yet write there.
    !was_prompted && new.still_holds() && process::marked_with(ID_VARIABLE, &live.record.id).is_empty()
}
