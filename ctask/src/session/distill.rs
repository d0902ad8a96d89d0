//! Gathers what a session has done, with no model call.

use anyhow::Result;

use super::driver::{Driver, read_progress};
use super::live::Live;
use super::{Record, Snapshot, summary, tasks};
use crate::config::Dirs;
use crate::plugin::Plugins;
use crate::ui;

/// Fills in what the agent was asked, said and committed. If the transcript cannot be read, its events stand in.
pub(super) fn add_conversation(dirs: &Dirs, record: &mut Record, live: &Live, plugins: &Plugins) {
    let progress = read_progress(&live.dir);
    let driver = Driver::open(&live.dir).ok().flatten().filter(|_| !progress.account.conversations.is_empty());
    let distilled =
        driver.map(|driver| ui::with_progress("reading the transcript", || driver.distill(plugins, &progress)));
    record.essence =
        distilled.and_then(|essence| essence.inspect_err(|error| ui::warn(error)).ok()).unwrap_or(progress.essence);
    // A store that cannot be read is reported by whatever uses it next.
    let added = tasks::added_by(dirs, &live.site, &record.id).unwrap_or_default();
    if !added.is_empty() {
        record.essence.tasks_added.clear();
        added.iter().for_each(|task| record.essence.add_task(task));
    }
    record.account = progress.account;
    record.commits = live.site.commits_since(live.head.as_deref(), record.started_at);
}

/// The record that the session would have if it ended now.
pub(super) fn distill(live: &Live) -> Result<Record> {
    let mut record = live.record_so_far();
    if let Some(driver) = Driver::open(&live.dir)? {
        add_conversation(&driver.dirs, &mut record, live, &driver.adapter.load(&driver.dirs)?);
    }
    if let Some(start) = summary::read_manifest(&live.manifest_path()) {
        record.set_changes(&Snapshot::take(&live.site).changes_since(&start, live.site.dir()));
    }
    Ok(record)
}
