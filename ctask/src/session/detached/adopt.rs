//! Looks after a tmux session whose own ctask has died, until it ends.

use std::time::Duration;

use anyhow::Result;
use chrono::Utc;

use crate::config::Config;
use crate::lease::Lease;
use crate::plugin::Plugins;
use crate::process::{Alarm, Identity, signals};
use crate::session::agent::driver::Driver;
use crate::session::lifecycle::claim;
use crate::session::lifecycle::finalize;
use crate::session::lifecycle::finalize::enter_gate;
use crate::session::lifecycle::watch::Watch;
use crate::session::presence::gate::Gate;
use crate::session::presence::interrupted::Unfinished;
use crate::session::presence::live::Live;
use crate::session::record::EndReason;
use crate::session::record::Record;
use crate::session::record::summary;
use crate::session::spec::Spec;
use crate::{storage, tmux};

/// How often the panes are polled. They are not this process's children, so no signal says that
/// they have ended.
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub(in crate::session) fn adopt(
    config: &Config,
    plugins: &Plugins,
    spec: &Spec,
    tmux: &tmux::Session,
    began: &dyn Fn(&Live),
) -> Result<()> {
    let site = &spec.site;
    let gate = enter_gate(config, site)?;
    signals::defer();
    // The hooks' signal would end a process that has no alarm.
    let alarm = Alarm::new()?;
    // The tmux session is on this machine, so another machine's lease on the site is out of date.
    storage::remove_file(&Lease::path(site.dir()))?;
    let orphan = Live::at(&config.dirs, site.dir())
        .into_iter()
        .find(|live| live.tmux.is_some() && !live.has_owner());
    let (live, _ownership, start) = match orphan {
        // The orphaned session's agent is still running, so its record and hooks carry on.
        Some(mut live) => {
            let ownership = live.take_ownership()?;
            gate.publish(None)?;
            let start = summary::read_manifest(&live.manifest_path());
            (live, ownership, start)
        }
        None => claim(&gate, spec, "tmux".into(), Some(tmux.clone()), None)
            .map(|(live, lock, start)| (live, lock, Some(start)))?,
    };
    drop(gate);
    began(&live);

    let mut watch = Watch::new(config, &live, None);
    watch.adapter = Driver::open(&live.dir)?.map(|driver| (driver, plugins));
    let had_agent = live.agent().is_some() && live.terminal.is_some();
    let mut panes = Vec::new();
    while signals::termination().is_none() && (!had_agent || live.agent().is_some()) {
        if !panes.iter().any(Identity::is_alive) {
            panes = tmux
                .panes()
                .unwrap_or_default()
                .into_iter()
                .filter_map(Identity::of)
                .collect();
        }
        if panes.is_empty() {
            break;
        }
        alarm.sleep(watch.do_what_is_due().min(LOOK_EVERY));
    }
    // Only the pane of an agent can tell whether it exited or went down with tmux.
    if !had_agent && signals::termination().is_none() {
        Unfinished::of(&config.dirs, &site.history).forget()?;
    }
    let record = Record {
        ended_at: Some(Utc::now()),
        end_reason: Some(EndReason::now()),
        ..live.record.clone()
    };
    finalize::finalize(
        &Gate::lock(config, site)?,
        plugins,
        &live,
        record,
        start,
        watch.meter,
    )
    .map(drop)
}
