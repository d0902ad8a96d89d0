//! The size and time of every file that git does not ignore, and what changed between two such lists.

use std::cmp::Ordering;
use std::hash::Hash;
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use chrono::{DateTime, Utc};
use ignore::{DirEntry, WalkBuilder, WalkState};
use serde::{Deserialize, Serialize};

use super::Site;
use crate::workspace::{LOG_FILE, METADATA_FILE, NOTES_FILE, STATE_DIR};
use crate::{text, ui};

/// File times come from a clock that ticks about this seldom.
const CLOCK_TICK: Duration = Duration::from_millis(10);
/// Smaller trees are walked sooner than threads can be started and wound down.
const PARALLEL_FROM: usize = 300;

#[derive(Default, Deserialize)]
pub struct Snapshot {
    captured_at: DateTime<Utc>,
    /// Sorted by path.
    files: Vec<File>,
}

#[derive(Deserialize, Hash, PartialEq, Serialize)]
struct File {
    path: Box<str>,
    size: u64,
    mtime: DateTime<Utc>,
}

#[derive(Default)]
pub struct Changes {
    pub added: Vec<String>,
    pub modified: Vec<String>,
    pub deleted: Vec<String>,
}

impl Snapshot {
    pub fn take(site: &Site) -> Self {
        let mut walk = WalkBuilder::new(site.dir());
        // Above a workspace there may be a dotfiles repository that ignores everything.
        walk.hidden(false).ignore(false).require_git(false).parents(!site.is_workspace).current_dir(site.dir());
        let is_workspace = site.is_workspace;
        walk.filter_entry(move |entry| entry.file_name() != ".git" && !(is_workspace && is_ctasks_own(entry)));

        let entries: Vec<_> = walk.build().take(PARALLEL_FROM).collect();
        let mut files: Vec<_> = if entries.len() < PARALLEL_FROM {
            entries.into_iter().filter_map(|entry| File::of(site.dir(), &entry.ok()?)).collect()
        } else {
            ui::with_progress("looking at the files", || walk_in_parallel(&walk, site.dir()))
        };
        // The notes count even if the user keeps them out of git.
        if is_workspace && !files.iter().any(|file| &*file.path == NOTES_FILE) {
            files.extend(
                site.dir()
                    .join(NOTES_FILE)
                    .symlink_metadata()
                    .ok()
                    .and_then(|notes| File::new(NOTES_FILE.into(), &notes)),
            );
        }
        files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Self { captured_at: Utc::now(), files }
    }

    /// Waits until a write could no longer get the same time as a file in the snapshot has, and so go unnoticed.
    pub fn outlast_clock_tick(&self) {
        let ages = self.files.iter().filter_map(|file| SystemTime::from(file.mtime).elapsed().ok());
        std::thread::sleep(CLOCK_TICK.saturating_sub(ages.min().unwrap_or(CLOCK_TICK)));
    }

    /// Equal for equal snapshots, within one build of ctask.
    pub fn digest(&self) -> String {
        let mut hasher = std::hash::DefaultHasher::new();
        self.files.hash(&mut hasher);
        format!("{:016x}", std::hash::Hasher::finish(&hasher))
    }

    /// Writes the members of a JSON object, one file to a line.
    pub fn write_members(&self, out: &mut impl Write) -> Result<()> {
        write!(out, "\"captured_at\": {}, \"files\": [", serde_json::to_string(&self.captured_at)?)?;
        for (index, file) in self.files.iter().enumerate() {
            out.write_all(if index == 0 { b"\n" } else { b",\n" })?;
            serde_json::to_writer(&mut *out, file)?;
        }
        Ok(out.write_all(b"\n]")?)
    }

    /// For a snapshot that was read from a file.
    pub fn sorted(mut self) -> Self {
        self.files.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        self
    }

    pub fn changes_since(&self, earlier: &Self, dir: &Path) -> Changes {
        let mut changes = Changes::default();
        let (mut before, mut after) = (earlier.files.iter().peekable(), self.files.iter().peekable());
        loop {
            let order = match (before.peek(), after.peek()) {
                (Some(old), Some(new)) => old.path.cmp(&new.path),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => return changes,
            };
            match (before.next_if(|_| order.is_le()), after.next_if(|_| order.is_ge())) {
                (Some(old), Some(new)) if old != new => changes.modified.push(new.path.to_string()),
                (None, Some(new)) => changes.added.push(new.path.to_string()),
                // One that is still there has only become ignored.
                (Some(old), None) if !dir.join(&*old.path).symlink_metadata().is_ok_and(|found| !found.is_dir()) => {
                    changes.deleted.push(old.path.to_string());
                }
                _ => {}
            }
        }
    }
}

impl File {
    fn of(root: &Path, entry: &DirEntry) -> Option<Self> {
        if entry.file_type()?.is_dir() {
            return None;
        }
        Self::new(text::slash_path(entry.path().strip_prefix(root).ok()?), &entry.metadata().ok()?)
    }

    fn new(path: String, metadata: &std::fs::Metadata) -> Option<Self> {
        Some(Self { path: path.into(), size: metadata.len(), mtime: metadata.modified().ok()?.into() })
    }
}

fn is_ctasks_own(entry: &DirEntry) -> bool {
    match entry.depth() {
        1 => entry.file_name() == STATE_DIR || entry.file_name() == METADATA_FILE,
        2 => entry.path().ends_with(LOG_FILE),
        _ => false,
    }
}

/// Files that cannot be read, or vanish meanwhile, are left out.
fn walk_in_parallel(walk: &WalkBuilder, root: &Path) -> Vec<File> {
    let files = Mutex::new(Vec::new());
    walk.build_parallel().run(|| {
        Box::new(|entry| {
            if let Some(file) = entry.ok().and_then(|entry| File::of(root, &entry)) {
                files.lock().expect("no walker panics").push(file);
            }
            WalkState::Continue
        })
    });
    files.into_inner().expect("no walker panics")
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.modified.is_empty() && self.deleted.is_empty()
    }

    /// A line for each kind of change that happened, naming at most `few` files.
    pub fn describe(&self, few: usize) -> Vec<String> {
        let kinds = [("Added", &self.added), ("Modified", &self.modified), ("Deleted", &self.deleted)];
        let happened = kinds.into_iter().filter(|(_, paths)| !paths.is_empty());
        happened.map(|(kind, paths)| format!("{kind}: {}", text::first_few(paths, few))).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    fn snapshot(sizes: &BTreeMap<String, u64>) -> Snapshot {
        let file = |(path, &size): (&String, _)| File { path: path.as_str().into(), size, mtime: DateTime::default() };
        Snapshot { files: sizes.iter().map(file).collect(), ..Snapshot::default() }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn changes_are_exactly_the_differences(
            old in prop::collection::btree_map("[a-c]{1,2}", 0..2u64, 0..8),
            new in prop::collection::btree_map("[a-c]{1,2}", 0..2u64, 0..8),
        ) {
            let changes = snapshot(&new).changes_since(&snapshot(&old), Path::new("/nonexistent"));
            let only_in = |one: &BTreeMap<String, u64>, other: &BTreeMap<String, u64>| -> Vec<String> {
                one.keys().filter(|path| !other.contains_key(*path)).cloned().collect()
            };
            let differing = new.iter().filter(|(path, size)| old.get(*path).is_some_and(|was| was != *size));
            prop_assert_eq!(changes.modified, differing.map(|(path, _)| path.clone()).collect::<Vec<_>>());
            prop_assert_eq!(changes.added, only_in(&new, &old));
            prop_assert_eq!(changes.deleted, only_in(&old, &new));
        }
    }
}
