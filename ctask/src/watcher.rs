//! Wakes a sleeping ctask when a file in a directory changes.

use std::path::Path;

use anyhow::Result;
use notify_files::{RecommendedWatcher, RecursiveMode, Watcher};

use crate::process::Alarm;

pub struct DirWatcher(RecommendedWatcher);

impl DirWatcher {
    pub fn ringing(alarm: &Alarm) -> Result<Self> {
        let ring = alarm.bell()?;
        let watcher = notify_files::recommended_watcher(
            move |change: notify_files::Result<notify_files::Event>| {
                // The sleeper's own reading counts as an event too, and would wake it for ever.
                if !change.is_ok_and(|change| change.kind.is_access()) {
                    ring();
                }
            },
        )?;
        Ok(Self(watcher))
    }

    pub fn watch(&mut self, dir: &Path) -> Result<()> {
        Ok(self.0.watch(dir, RecursiveMode::NonRecursive)?)
    }
}
