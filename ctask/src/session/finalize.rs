//! The second half of the lifecycle: snapshot, finalize hooks, record and summary. A later command can repeat it after
//! a crash at any point, and nothing is recorded twice.

use anyhow::Result;
use chrono::{DateTime, Utc};

use super::driver::{Driver, read_progress};
use super::live::Live;
use super::presence::Gate;
use super::record::{EndReason, History, Record};
use super::snapshot::{Changes, Snapshot};
use super::{Mode, summary};
use crate::lease::Lease;
use crate::plugin::{Ended, Facts, Plugins, Selection};
use crate::storage;
use crate::ui;

/// `record` says how the session ended; the rest of it is filled in here. With no `start`, no changes are known.
pub(super) fn finalize(
    gate: &Gate,
    plugins: &Plugins,
    live: &Live,
    mut record: Record,
    start: Option<Snapshot>,
) -> Result<(Record, Changes)> {
    let progress = read_progress(&live.dir);
    record.essence = progress.essence.clone();
    if let Some(driver) = Driver::open(&live.dir).ok().flatten().filter(|_| !progress.account.conversations.is_empty())
    {
        match ui::with_progress("reading the transcript", || driver.distill(plugins, &progress)) {
            Ok(essence) => record.essence = essence,
            Err(error) => ui::warn(error),
        }
    }
    record.account = progress.account;
    record.commits = live.site.commits_since(live.head.as_deref(), record.started_at);
    let finalized = record_changes(gate, plugins, record, start)?;
    gate.release(live)?;
    Ok(finalized)
}

fn record_changes(
    gate: &Gate,
    plugins: &Plugins,
    mut record: Record,
    start: Option<Snapshot>,
) -> Result<(Record, Changes)> {
    let site = gate.site;
    let mut end = Snapshot::take(site);
    let changes = start.map(|start| end.changes_since(&start, site.dir())).unwrap_or_default();
    record.set_changes(&changes);

    let history = History::of(&gate.config.dirs, &site.history);
    let earlier_attempt = history.read(&record.id)?;
    let is_repeat = earlier_attempt.is_some();
    if let Some(saved) = earlier_attempt {
        record = saved;
    } else {
        let (added, modified, deleted) = (changes.added.clone(), changes.modified.clone(), changes.deleted.clone());
        let ended = Ended { id: record.id.clone(), exit_code: record.exit_code, added, modified, deleted };
        let finalized = plugins.finalize(&Facts { agent: record.agent.clone(), ..site.facts.clone() }, ended);
        if finalized.wrote_files {
            // Or the next session would be warned of them.
            end = Snapshot::take(site);
        }
        record.notes = finalized.notes;
        history.save(&record)?;
    }
    if site.is_workspace && site.dir().exists() {
        let logged =
            if is_repeat && summary::is_logged(&record) { Ok(()) } else { summary::append_to_log(&record, &changes) };
        // The record is safe by now, and a spoilt log must not keep the workspace locked.
        if let Err(error) = summary::write_summary(&record, &changes, &end).and(logged) {
            ui::warn(error);
        }
    }
    Ok((record, changes))
}

/// Finalizes a session of this machine whose owner and agent are both gone.
pub(super) fn recover(gate: &Gate, live: &Live) -> Result<()> {
    let lease = Lease::read(gate.site.dir()).filter(|lease| lease.session_id == live.record.id);
    let last_seen =
        lease.map(|lease| lease.last_heartbeat_at).unwrap_or_default().max(read_progress(&live.dir).activity_since);
    let record = crashed(live.record.clone(), last_seen);
    let plugins = plugins_for(gate, &live.plugins)?;
    announce(&finalize(gate, &plugins, live, record, summary::read_manifest(&live.manifest_path()))?.0);
    Ok(())
}

/// The same for one that is known only by the files in the workspace, as when that came from another machine.
pub(super) fn recover_from_lease(gate: &Gate, lease: &Lease) -> Result<()> {
    let dir = gate.site.dir();
    if let Some(start) = summary::read_manifest(&summary::manifest_path(dir)).filter(|_| !lease.hostname.is_empty()) {
        let mode = if lease.mode == Mode::Persistent.name() { Mode::Persistent } else { Mode::Direct };
        let mut record = Record::start(gate.site, lease.agent.clone(), mode);
        (record.hostname, record.started_at) = (lease.hostname.clone(), lease.started_at);
        // The lease's own id is not trusted to be a file name.
        record.id = format!("{}-{:.6}", lease.started_at.format("%Y%m%d-%H%M%S"), storage::sha256(&lease.session_id));
        let plugins = plugins_for(gate, &Selection::default())?;
        announce(&record_changes(gate, &plugins, crashed(record, lease.last_heartbeat_at), Some(start))?.0);
    }
    gate.publish(None)
}

fn crashed(record: Record, last_seen: DateTime<Utc>) -> Record {
    Record { end_reason: Some(EndReason::Crashed), ended_at: Some(last_seen.max(record.started_at)), ..record }
}

fn plugins_for(gate: &Gate, selection: &Selection) -> Result<Plugins> {
    let discover = |selection: &Selection| Plugins::discover(gate.config, selection, Some(&gate.site.facts.category));
    // A plugin that `--set` named may have been removed since.
    discover(selection).or_else(|_| discover(&Selection { overrides: Vec::new(), ..selection.clone() }))
}

fn announce(record: &Record) {
    ui::status(format_args!("finalized session {}, which did not end cleanly", record.id));
    record.notes.iter().for_each(ui::status);
}
