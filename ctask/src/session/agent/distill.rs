//! Gathers what a session has done, with no model call.

use anyhow::Result;

use crate::config::Dirs;
use crate::event;
use crate::logging::OrLog;
use crate::plugin::Plugins;
use crate::session::actor;
use crate::session::agent::driver::Driver;
use crate::session::presence::live::Live;
use crate::session::record::Record;
use crate::session::record::progress::read_progress;
use crate::session::record::summary;
use crate::session::snapshot::Snapshot;

/// Fills in what the agent was asked, said and committed. If the transcript cannot be read, the
/// agent's events are used instead.
pub(in crate::session) fn add_conversation(
    dirs: &Dirs,
    record: &mut Record,
    live: &Live,
    plugins: &Plugins,
) {
    let progress = read_progress(&live.dir);
    let driver = Driver::open(&live.dir)
        .or_log()
        .flatten()
        .filter(|_| !progress.account.conversations.is_empty());
    let distilled = driver.map(|driver| {
        event::with_progress("reading the transcript", || {
            driver.distill(plugins, &progress)
        })
    });
    record.essence = distilled
        .and_then(|essence| essence.inspect_err(|error| event::warn(error)).or_log())
        .unwrap_or(progress.essence);
    // A store that cannot be read is reported by whatever uses it next.
    let added = actor::tasks_added_by(dirs, &live.site, &record.id)
        .or_log()
        .unwrap_or_default();
    if !added.is_empty() {
        record.essence.tasks_added.clear();
        added.iter().for_each(|task| record.essence.add_task(task));
    }
    record.account = progress.account;
    record.commits = live
        .site
        .commits_since(live.head.as_deref(), record.started_at);
}

/// Returns the record that the session would have if it ended now.
pub(in crate::session) fn distill(live: &Live) -> Result<Record> {
    let mut record = live.record_so_far();
    if let Some(driver) = Driver::open(&live.dir)? {
        add_conversation(
            &driver.dirs,
            &mut record,
            live,
            &driver.adapter.load(&driver.dirs)?,
        );
    }
    if let Some(start) = summary::read_manifest(&live.manifest_path()) {
        record.set_changes(&Snapshot::take(&live.site).changes_since(&start, live.site.dir()));
    }
    Ok(record)
}
