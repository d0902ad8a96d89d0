//! Runs the second half of the lifecycle: snapshot, finalize hooks, record and summary. A later
//! command can repeat it after a crash at any point, and nothing is recorded twice.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::Utc;

use crate::config::Config;
use crate::event::{self, Event};
use crate::isolation::{self, Errand};
use crate::lease::Lease;
use crate::logging::OrLog;
use crate::plugin::{Ended, Facts, Plugins, Selection};
use crate::session::agent::driver::Driver;
use crate::session::lifecycle::meter::Meter;

use crate::session::agent::distill;
use crate::session::presence::foreign_lease;
use crate::session::presence::gate::Gate;
use crate::session::presence::live::Live;
use crate::session::record::history::History;
use crate::session::record::summary;
use crate::session::record::{EndReason, Record};
use crate::session::site::Site;
use crate::session::snapshot::{Changes, Snapshot};
use crate::session::spec::{Mode, SHELL};
use crate::session::variables::ID_VARIABLE;
use crate::storage;
use crate::stray::{Stray, Strays};
use crate::workspace::METADATA_FILE;

/// Completes and saves `record`, which so far says how the session ended, and releases the site.
/// Without the `start` snapshot, no changes are recorded.
pub(in crate::session) fn finalize(
    gate: &Gate,
    plugins: &Plugins,
    live: &Live,
    mut record: Record,
    start: Option<Snapshot>,
    mut meter: Meter,
) -> Result<(Record, Changes)> {
    record.isolation_notes = isolation_notes(live)?;
    if let Some(driver) = Driver::open(&live.dir).or_log().flatten() {
        let metered = meter.update(gate.config, live, &driver, plugins);
        metered
            .context("the session's cost may be too low")
            .unwrap_or_else(event::warn);
    }
    distill::add_conversation(&gate.config.dirs, &mut record, live, plugins);
    let age = (Utc::now() - record.started_at)
        .to_std()
        .or_log()
        .filter(|_| record.end_reason != Some(EndReason::Crashed));
    let strays = Strays::note(
        &gate.config.dirs,
        gate.site.dir(),
        ID_VARIABLE,
        &record.id,
        age.unwrap_or(Duration::MAX),
    );
    record.left_running = strays.iter().map(Stray::to_string).collect();

    record.notes.extend(live.keep_messages(&gate.config.dirs)?);
    let finalized = record_changes(gate, plugins, record, start)?;
    if finalized.0.agent != SHELL {
        let posted = live.hand_over(gate.config, &finalized.0, &meter.tally);
        posted
            .context("cannot add the session to the index")
            .unwrap_or_else(event::warn);
    }
    gate.release(live)?;
    Ok(finalized)
}

/// Returns what the session's keeper had to say, and does its work if it was killed.
fn isolation_notes(live: &Live) -> Result<Vec<String>> {
    let left =
        storage::read_text(&live.dir.join(Errand::NOTES_FILE), u64::MAX)?.unwrap_or_default();
    let mut notes = Vec::from_iter(left.lines().map(crate::secrets::masked));
    notes.extend(isolation::recover(live.site.dir())?);
    Ok(notes)
}

fn record_changes(
    gate: &Gate,
    plugins: &Plugins,
    mut record: Record,
    start: Option<Snapshot>,
) -> Result<(Record, Changes)> {
    let site = gate.site;
    site.restore_metadata(&gate.config.dirs).or_log();
    let mut end = Snapshot::take(site);
    let changes = start
        .map(|start| end.changes_since(&start, site.dir()))
        .unwrap_or_default();
    record.set_changes(&changes);

    let history = History::of(&gate.config.dirs, &site.history);
    let earlier_attempt = history.read(&record.id)?;
    let is_repeat = earlier_attempt.is_some();
    if let Some(saved) = earlier_attempt {
        record = saved;
    } else {
        let added = changes.added.clone();
        let modified = changes.modified.clone();
        let deleted = changes.deleted.clone();
        let ended = Ended {
            added,
            modified,
            deleted,
            ..record.for_plugins()
        };
        let finalized = plugins.finalize(
            &Facts {
                agent: record.agent.clone(),
                ..site.facts.clone()
            },
            ended,
        );
        if finalized.wrote_files {
            // The snapshot must include the plugins' files, or the next session would be warned
            // that they had changed.
            end = Snapshot::take(site);
        }
        record.notes.extend(finalized.notes);
        record.notes.extend(lost_metadata(site));
        history.save(&record)?;
        event::emit(Event::SessionEnded {
            session: record.event_ref(),
            outcome: record.outcome(),
            exit_code: record.exit_code,
        });
    }
    if site.is_workspace && site.dir().exists() {
        let logged = if is_repeat && summary::is_logged(&record) {
            Ok(())
        } else {
            summary::append_to_log(&record, &changes)
        };
        // The record is saved by now, and a damaged log must not keep the workspace locked.
        if let Err(error) = summary::write_summary(&record, &changes, &end).and(logged) {
            event::warn(error);
        }
    }
    Ok((record, changes))
}

/// Returns a note for the user if the workspace's `task.yaml` is gone. Only a workspace that is a
/// repository has a spare copy to restore it from.
fn lost_metadata(site: &Site) -> Option<String> {
    let file = site.dir().join(METADATA_FILE);
    (site.is_workspace && site.dir().exists() && !file.exists()).then(|| {
        format!(
            "{} is gone, so this workspace will not be listed until that file is put back",
            file.display()
        )
    })
}

/// Takes the gate of a site, and finalizes any session that died there.
pub fn enter_gate<'a>(config: &'a Config, site: &'a Site) -> Result<Gate<'a>> {
    let gate = Gate::lock(config, site)?;
    ensure!(
        site.dir().is_dir(),
        "{} no longer exists",
        site.dir().display()
    );
    Live::sweep(&config.dirs, site.dir())?;
    let local = Live::at(&config.dirs, site.dir());
    for dead in local.iter().filter(|live| !live.is_active()) {
        recover(&gate, dead)?;
    }
    let foreign = foreign_lease(site.dir(), &local);
    if let Some(lease) = foreign.filter(|lease| site.is_workspace && !lease.is_fresh()) {
        recover_from_lease(&gate, &lease)?;
    }
    Ok(gate)
}

/// Finalizes every session that has died, wherever it was. Until then, the index lacks it.
pub fn finalize_dead(config: &Config) {
    for dead in Live::everywhere(&config.dirs)
        .iter()
        .filter(|live| !live.is_active())
    {
        enter_gate(config, &dead.site).or_log();
    }
}

/// Finalizes a session of this machine whose owner and agent are both gone.
fn recover(gate: &Gate, live: &Live) -> Result<()> {
    let record = live.record_so_far();
    let plugins = plugins_for(gate, &live.plugins)?;
    announce(
        &finalize(
            gate,
            &plugins,
            live,
            record,
            summary::read_manifest(&live.manifest_path()),
            Meter::default(),
        )?
        .0,
    );
    Ok(())
}

/// Finalizes a dead session that is known only by its files in the workspace, as when the workspace
/// came from another machine.
fn recover_from_lease(gate: &Gate, lease: &Lease) -> Result<()> {
    let dir = gate.site.dir();
    if let Some(start) =
        summary::read_manifest(&summary::manifest_path(dir)).filter(|_| !lease.hostname.is_empty())
    {
        let mode = if lease.mode == Mode::Persistent.name() {
            Mode::Persistent
        } else {
            Mode::Direct
        };
        let mut record = Record::start(gate.site, lease.agent.clone(), mode);
        record.hostname = lease.hostname.clone();
        record.started_at = lease.started_at;
        record.end_reason = Some(EndReason::Crashed);
        record.ended_at = Some(lease.last_heartbeat_at);
        // The lease's own id is not trusted to be a file name.
        record.id = format!(
            "{}-{:.6}",
            lease.started_at.format("%Y%m%d-%H%M%S"),
            storage::sha256(&lease.session_id)
        );
        let plugins = plugins_for(gate, &Selection::default())?;
        announce(&record_changes(gate, &plugins, record, Some(start))?.0);
    }
    gate.publish(None)
}

fn plugins_for(gate: &Gate, selection: &Selection) -> Result<Plugins> {
    let discover = |selection: &Selection| {
        Plugins::discover(gate.config, selection, Some(&gate.site.facts.category))
    };
    // A plugin that `--set` named may have been removed since.
    discover(selection).or_else(|_| {
        discover(&Selection {
            overrides: Vec::new(),
            ..selection.clone()
        })
    })
}

fn announce(record: &Record) {
    event::note(format_args!(
        "finalized session {}, which did not end cleanly",
        record.id
    ));
    record
        .notes
        .iter()
        .cloned()
        .chain(record.describe_left_running())
        .for_each(event::note);
}
