//! Runs a session from start to end. Every session takes this path.

mod courier;
pub mod finalize;
pub mod meter;
pub mod unattended;
pub mod untouched;
pub mod watch;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use chrono::Utc;

use crate::event::Event;
use crate::logging::OrLog;
use crate::session::agent::launch::Launcher;
use crate::session::lifecycle::finalize::enter_gate;
use crate::session::lifecycle::unattended::Unattended;
use crate::session::lifecycle::untouched::Fingerprint;
use crate::session::lifecycle::watch::Watch;
use crate::session::presence::gate::Gate;
use crate::session::presence::interrupted::Unfinished;
use crate::session::presence::live::Live;
use crate::session::record::EndReason;
use crate::session::record::Record;
use crate::session::record::progress::read_progress;
use crate::session::snapshot::Changes;
use crate::session::snapshot::Snapshot;
use crate::session::spec::{Mode, Spec};
use crate::session::variables::ID_VARIABLE;
use crate::workspace::spare;

use crate::config::Config;
use crate::plugin::Plugins;
use crate::process::{self, Child, signals};
use crate::session::record::summary;
use crate::storage::Lock;
use crate::{event, text, tmux};

/// Nobody can hold a conversation in less time than this. For an agent with no adapter, a shorter
/// run is the only proof that nothing was said.
const TOO_SHORT_TO_TALK: Duration = Duration::from_secs(2);
/// The most launches in one session, so that an adapter cannot restart its agent for ever.
const LAUNCH_LIMIT: usize = 10;
const SCROLLBACK_KEPT: usize = 20;

#[derive(Default)]
pub struct Options<'a> {
    /// A snapshot that the caller has just taken.
    pub start: Option<Snapshot>,
    /// The fingerprint of a workspace that was made for this session.
    pub new: Option<&'a Fingerprint>,
    /// The tmux session in whose pane this runs.
    pub tmux: Option<tmux::Session>,
    /// When to end the agent and all that it started.
    pub deadline: Option<Instant>,
    /// The settings for ending an interactive agent once its task is over.
    pub unattended: Option<Unattended>,
    /// Whether the agent's output goes to standard error.
    pub keeps_off_stdout: bool,
    /// A function to call once the agent's process exists.
    pub on_launch: Option<&'a dyn Fn(&Live)>,
}

pub enum Ending {
    Recorded {
        record: Box<Record>,
        changes: Changes,
    },
    /// Nothing happened in the new workspace, so this record was not saved.
    Untouched(Box<Record>),
}

/// Runs a session to its end.
pub fn run(config: &Config, plugins: &Plugins, spec: &Spec, options: Options) -> Result<Ending> {
    let site = &spec.site;
    let gate = enter_gate(config, site)?;
    if let Some(holder) = gate.occupant().filter(|_| !spec.force) {
        bail!(
            "{} has an active session ({holder}); pass --force to start another",
            site.name
        );
    }
    signals::defer();
    let (live, _ownership, start) =
        claim(&gate, spec, spec.agent_name(), options.tmux, options.start)?;
    drop(gate);

    let launch = || {
        let mut launcher = Launcher::prepare(config, plugins, spec, &live.record.id, &live.dir)?;
        launcher.shown_as = options
            .unattended
            .as_ref()
            .map(|task| task.shown_as.clone());
        launcher.keeps_off_stdout = options.keeps_off_stdout;
        start.outlast_clock_tick();
        signals::check()?;
        Ok((spawn(&mut launcher, spec, &live)?, launcher))
    };
    // A failure to release is only logged: the launch's error is the one to report, and the next
    // command finishes the clean-up.
    let release = |_: &anyhow::Error| {
        Gate::lock(config, site)
            .and_then(|gate| gate.release(&live))
            .or_log();
    };
    let (child, mut launcher) = launch().inspect_err(release)?;
    let unfinished = Unfinished::of(&config.dirs, &site.history);
    let is_users = site.is_workspace
        && spec.agent.is_some()
        && spec.mode != Mode::Headless
        && options.unattended.is_none();
    if is_users {
        unfinished.note(spec).unwrap_or_else(event::warn);
    }
    event::emit(Event::SessionStarted(live.record.event_ref()));
    options.on_launch.inspect(|on_launch| on_launch(&live));
    let began = Instant::now();
    let mut watch = Watch::new(config, &live, options.unattended);
    watch.deadline = options.deadline;
    watch.adapter = launcher.driver.clone().map(|driver| (driver, plugins));
    let exit_code = wait_for_agent(&mut watch, plugins, spec, &live, &mut launcher, child)?;

    let end_reason = watch.ended_for.unwrap_or_else(EndReason::now);
    // Closing a terminal is a way to end a session, but tmux goes only with the machine or by force.
    if is_users && !(end_reason == EndReason::Terminated && spec.mode == Mode::Persistent) {
        unfinished.forget().or_log();
    }
    let gate = Gate::lock(config, site)?;
    let was_silent = || match &launcher.driver {
        Some(_) => read_progress(&live.dir).silent,
        None => began.elapsed() < TOO_SHORT_TO_TALK,
    };
    if end_reason == EndReason::Exited
        && options
            .new
            .is_some_and(|new| was_silent() && is_untouched(spec, &live, new))
    {
        gate.release(&live)?;
        event::emit(Event::SessionEnded {
            session: live.record.event_ref(),
            outcome: format!("exit {exit_code}"),
            exit_code: Some(exit_code),
        });
        return Ok(Ending::Untouched(Box::new(Record {
            ended_at: Some(Utc::now()),
            end_reason: Some(end_reason),
            exit_code: Some(exit_code),
            ..live.record.clone()
        })));
    }
    let record = Record {
        ended_at: Some(Utc::now()),
        end_reason: Some(end_reason),
        exit_code: Some(exit_code),
        over_budget: watch.over_budget.map(|reason| reason.0),
        // The screen is saved because the pane closes with the session, and the agent's last output
        // would be lost.
        last_screen: live
            .tmux
            .as_ref()
            .filter(|_| {
                end_reason != EndReason::Finished
                    && (exit_code != 0 || began.elapsed() < TOO_SHORT_TO_TALK)
            })
            .and_then(|tmux| tmux.screen(SCROLLBACK_KEPT))
            .filter(|screen| !screen.is_empty()),
        ..live.record.clone()
    };
    let (record, changes) = finalize::finalize(&gate, plugins, &live, record, Some(start), watch.meter)
        .context("the session is not recorded yet; the next command that enters this workspace will try again")?;
    Ok(Ending::Recorded {
        record: record.into(),
        changes,
    })
}

/// Registers a session, with its lease and its first snapshot.
pub(in crate::session) fn claim(
    gate: &Gate,
    spec: &Spec,
    agent: String,
    tmux: Option<tmux::Session>,
    start: Option<Snapshot>,
) -> Result<(Live, Lock, Snapshot)> {
    let (live, ownership) = Live::begin(
        &gate.config.dirs,
        spec,
        Record {
            job: spec.agent.as_ref().and_then(|agent| agent.job.clone()),
            agent_mode: spec.agent.as_ref().and_then(|agent| agent.mode),
            ..Record::start(&spec.site, agent, spec.mode)
        },
        tmux,
    )?;
    if spec.site.is_workspace {
        spare::save(&gate.config.dirs, spec.site.dir()).or_log();
    }
    let start = start.unwrap_or_else(|| Snapshot::take(&spec.site));
    let claimed =
        summary::write_manifest(&live.manifest_path(), &start).and_then(|()| gate.publish(None));
    claimed.inspect_err(|_| {
        gate.release(&live).or_log();
    })?;
    Ok((live, ownership, start))
}

fn spawn(launcher: &mut Launcher, spec: &Spec, live: &Live) -> Result<Child> {
    let child = Child::spawn(&mut launcher.command()?, spec.agent.is_none());
    let child = child.with_context(|| {
        format!(
            "cannot start {}",
            text::one_line(&launcher.command_line()[0])
        )
    })?;
    live.note_agent(child.pid()).unwrap_or_else(event::warn);
    Ok(child)
}

/// Waits for the agent, and for any further launch that its adapter asks for. Returns the last exit
/// code.
fn wait_for_agent(
    watch: &mut Watch,
    plugins: &Plugins,
    spec: &Spec,
    live: &Live,
    launcher: &mut Launcher,
    mut child: Child,
) -> Result<i32> {
    let mut launches = 1;
    loop {
        let exit_code = loop {
            if let Some(code) = child.wait(watch.do_what_is_due())? {
                let was_dismissed = std::mem::take(&mut watch.has_dismissed);
                break if was_dismissed { 0 } else { code };
            }
        };
        let next = launcher.after_exit(plugins, exit_code).and_then(|again| {
            let again = again
                && launches < LAUNCH_LIMIT
                && watch.ended_for.is_none()
                && signals::termination().is_none();
            again.then(|| spawn(launcher, spec, live)).transpose()
        });
        match next.inspect_err(|error| event::warn(error)) {
            Ok(Some(next)) => (child, launches) = (next, launches + 1),
            Ok(None) | Err(_) => return Ok(exit_code),
        }
    }
}

fn is_untouched(spec: &Spec, live: &Live, new: &Fingerprint) -> bool {
    let was_prompted = spec
        .agent
        .as_ref()
        .is_some_and(|agent| agent.prompt.is_some());
    // A process that the session left running might still write to the workspace.
    !was_prompted
        && new.still_holds()
        && process::marked_with(ID_VARIABLE, &live.record.id).is_empty()
}
