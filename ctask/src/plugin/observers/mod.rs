//! Tells observers of events, after the fact.
//!
//! Each observer has a place in the event log. A ctask that logs an event only wakes a second
//! process, the deliverer, so that no observer can delay or hold anything.

mod delivery;
mod progress;

use std::io::Write;
use std::process::Child;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
pub use delivery::deliver;
use progress::Progress;

use super::cache::Source;
use super::registry::{Plugin, Plugins, Selection};
use crate::config::{Config, Dirs};
use crate::event::Event;
use crate::logging::OrLog;
use crate::{event_log, process, storage};

/// It is woken through its standard input, and ends once that has closed and it has caught up.
static DELIVERER: Mutex<Option<Child>> = Mutex::new(None);

impl Plugins {
    /// Returns the patterns of the kinds that a plugin wants, without loading it.
    fn subscriptions(&self, plugin: &Plugin) -> Vec<String> {
        match plugin.source {
            _ if plugin.is_idle() => Vec::new(),
            Source::Bundled(bundled) => bundled.subscriptions(),
            Source::File(_) => self
                .granted_manifest(plugin)
                .map(|it| it.subscriptions())
                .unwrap_or_default(),
        }
    }

    fn observers(&self) -> impl Iterator<Item = &Plugin> {
        self.active()
            .filter(|plugin| !self.subscriptions(plugin).is_empty())
    }

    fn wants(&self, plugin: &Plugin, kind: &str) -> bool {
        let covers = |pattern: &String| {
            pattern
                .strip_suffix('*')
                .map_or(pattern == kind, |start| kind.starts_with(start))
        };
        self.subscriptions(plugin).iter().any(covers)
    }
}

fn discover() -> Result<Plugins> {
    Plugins::discover(&Config::load()?, &Selection::default(), None)
}

/// Logs an event, and has it delivered. The work must go on whatever becomes of that.
pub fn log_and_announce(event: &Event) {
    let Some(plugins) = discover().or_log() else {
        return event_log::record(event);
    };
    // A new observer gets its place first, so that it misses no event that is logged meanwhile.
    for plugin in plugins.observers() {
        Progress::begin(&plugins.dirs, &plugin.name).or_log();
    }
    event_log::record(event);
    if plugins
        .observers()
        .any(|plugin| plugins.wants(plugin, &event.kind()))
    {
        wake(&plugins.dirs).or_log();
    }
}

/// Has the observers that are behind try again.
pub fn catch_up(dirs: &Dirs) -> Result<()> {
    if storage::entries_of(&progress::dir(dirs)).is_empty() {
        return Ok(());
    }
    let end = event_log::Reader::at_end(dirs).position();
    let is_behind =
        |plugin: &Plugin| Progress::read(dirs, &plugin.name).is_some_and(|it| it.position != end);
    if discover()?.observers().any(is_behind) {
        wake(dirs)
    } else {
        Ok(())
    }
}

/// Returns why an observer is behind, if it is.
pub fn problem(dirs: &Dirs, plugin: &str) -> Option<String> {
    Progress::read(dirs, plugin)?.problem
}

/// Makes an observer start afresh, so that it is not flooded with old events if it comes back.
pub fn forget(dirs: &Dirs, plugin: &str) -> Result<()> {
    Progress::forget(dirs, plugin)
}

fn wake(dirs: &Dirs) -> Result<()> {
    let mut deliverer = DELIVERER.lock().unwrap_or_else(PoisonError::into_inner);
    let input = deliverer.as_mut().and_then(|child| child.stdin.as_mut());
    if input.is_some_and(|input| input.write_all(b"\n").is_ok()) {
        return Ok(());
    }
    deliverer
        .take()
        .and_then(|mut dead| dead.try_wait().or_log());
    let child = deliverer.insert(process::start_errand("__observe", &dirs.data)?);
    child.stdin.as_ref().map_or(Ok(()), process::never_block)
}
