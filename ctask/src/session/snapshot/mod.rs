//! Records the size and time of every file that git does not ignore, and compares two such
//! snapshots.

mod folder;
mod ignores;
mod json;
mod walk;

use std::cmp::Ordering;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;
use std::time::Duration;

use chrono::{DateTime, Utc};
use folder::{File, Folder};
use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::session::site::Site;
use crate::text;

/// The approximate resolution of the clock that file times come from.
const CLOCK_TICK: Duration = Duration::from_millis(10);

#[derive(Default, Deserialize, Serialize)]
pub struct Snapshot {
    captured_at: DateTime<Utc>,
    /// The folders, sorted by path.
    #[serde(
        rename = "files",
        deserialize_with = "json::read_files",
        serialize_with = "json::write_files"
    )]
    folders: Vec<Folder>,
}

#[derive(Default)]
pub struct Changes {
    pub added: Vec<String>,
    pub modified: Vec<String>,
    pub deleted: Vec<String>,
}

impl Snapshot {
    pub fn take(site: &Site) -> Self {
        Self {
            folders: walk::folders_of(site),
            captured_at: Utc::now(),
        }
    }

    fn files(&self) -> impl Iterator<Item = File<'_>> {
        self.folders.iter().flat_map(Folder::files)
    }

    /// Waits for the file clock to tick. A write in the same tick as a file's recorded time could
    /// go unnoticed.
    pub fn outlast_clock_tick(&self) {
        let now = Utc::now();
        let newest = self
            .files()
            .map(|file| file.mtime)
            .filter(|mtime| *mtime <= now)
            .max();
        let age = newest.and_then(|mtime| (now - mtime).to_std().or_log());
        std::thread::sleep(CLOCK_TICK.saturating_sub(age.unwrap_or(CLOCK_TICK)));
    }

    /// Returns a hash that is equal for equal snapshots, within one build of ctask.
    pub fn digest(&self) -> String {
        let mut hasher = DefaultHasher::new();
        self.folders.hash(&mut hasher);
        format!("{:016x}", hasher.finish())
    }

    pub fn changes_since(&self, earlier: &Self, dir: &Path) -> Changes {
        let mut changes = Changes::default();
        let mut before = earlier.files().peekable();
        let mut after = self.files().peekable();
        loop {
            let order = match (before.peek(), after.peek()) {
                (Some(old), Some(new)) => (old.folder, old.name).cmp(&(new.folder, new.name)),
                (Some(_), None) => Ordering::Less,
                (None, Some(_)) => Ordering::Greater,
                (None, None) => break,
            };
            match (
                before.next_if(|_| order.is_le()),
                after.next_if(|_| order.is_ge()),
            ) {
                (Some(old), Some(new)) if (old.size, old.mtime) != (new.size, new.mtime) => {
                    changes.modified.push(new.path());
                }
                (None, Some(new)) => changes.added.push(new.path()),
                // A file that still exists was not deleted; it has only become ignored.
                (Some(old), None)
                    if !dir
                        .join(old.path())
                        .symlink_metadata()
                        .is_ok_and(|found| !found.is_dir()) =>
                {
                    changes.deleted.push(old.path());
                }
                _ => {}
            }
        }
        [
            &mut changes.added,
            &mut changes.modified,
            &mut changes.deleted,
        ]
        .into_iter()
        .for_each(|paths| paths.sort());
        changes
    }
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.modified.is_empty() && self.deleted.is_empty()
    }

    /// Returns a line for each kind of change that happened, naming at most `few` files.
    pub fn describe(&self, few: usize) -> Vec<String> {
        let kinds = [
            ("Added", &self.added),
            ("Modified", &self.modified),
            ("Deleted", &self.deleted),
        ];
        let happened = kinds.into_iter().filter(|(_, paths)| !paths.is_empty());
        happened
            .map(|(kind, paths)| format!("{kind}: {}", text::first_few(paths, few)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    /// Builds a snapshot from files that are out of order, as in another program's manifest.
    fn snapshot(sizes: &BTreeMap<String, u64>) -> Snapshot {
        let time = "2027-01-02T03:04:05.000000006Z";
        let files: Vec<_> = sizes
            .iter()
            .rev()
            .map(|(path, size)| json!({"path": path, "size": size, "mtime": time}))
            .collect();
        serde_json::from_value(json!({"captured_at": time, "files": files})).unwrap()
    }

    fn sizes() -> impl Strategy<Value = BTreeMap<String, u64>> {
        prop::collection::btree_map(r#"([a"]/){0,2}[a"é]"#, 0..2u64, 0..8)
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn changes_are_exactly_the_differences(old in sizes(), new in sizes()) {
            let changes = snapshot(&new).changes_since(&snapshot(&old), Path::new("/nonexistent"));
            let only_in = |one: &BTreeMap<String, u64>, other: &BTreeMap<String, u64>| -> Vec<String> {
                one.keys().filter(|path| !other.contains_key(*path)).cloned().collect()
            };
            let differing = new.iter().filter(|(path, size)| old.get(*path).is_some_and(|was| was != *size));
            prop_assert_eq!(changes.modified, differing.map(|(path, _)| path.clone()).collect::<Vec<_>>());
            prop_assert_eq!(changes.added, only_in(&new, &old));
            prop_assert_eq!(changes.deleted, only_in(&old, &new));
            prop_assert_eq!(snapshot(&old).digest() == snapshot(&new).digest(), old == new);
        }

        #[test]
        fn what_is_written_reads_back(sizes in sizes()) {
            let original = snapshot(&sizes);
            let text = serde_json::to_vec(&original).unwrap();
            prop_assert_eq!(serde_json::from_slice::<Snapshot>(&text).unwrap().digest(), original.digest());
        }
    }
}
