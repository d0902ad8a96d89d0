//! Tracks erased tasks: versions that ctask wrote and that something else, such as `git reset`,
//! then took out of the store.

use std::collections::{HashMap, HashSet};

use super::file::Store;
use super::merge::{is_same, merge};
use super::model::Task;
use super::scalars::{Time, Uid};
use super::{Board, format};

/// The erased versions of tasks. All their links are pinned, which means that each records the uid
/// of its target.
pub struct Erased {
    pub versions: Store,
    /// The older versions that the store has in place of the erased ones. They are the base of any
    /// merge with the erased versions.
    stand_ins: Store,
}

fn uids(store: &Store) -> HashSet<Uid> {
    store.tasks.iter().map(|task| task.uid).collect()
}

fn by_uid(store: &Store) -> HashMap<Uid, &Task> {
    store.tasks.iter().map(|task| (task.uid, task)).collect()
}

impl Erased {
    pub fn new(versions: Store, present: &Store) -> Self {
        let uids = uids(&versions);
        let mut stand_ins = Store::default();
        let pinned = |task: &Task| Task {
            link_uids: present.link_uids(task),
            ..task.clone()
        };
        stand_ins.tasks = present
            .tasks
            .iter()
            .filter(|task| uids.contains(&task.uid))
            .map(pinned)
            .collect();
        Self {
            versions,
            stand_ins,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.versions.tasks.is_empty()
    }

    /// Merges the erased versions into the board, and returns messages that say what was restored.
    pub fn restore(&self, board: &mut Board) -> Vec<String> {
        if self.is_empty() {
            return Vec::new();
        }
        let mut present = std::mem::take(&mut board.store);
        present.last_id = board.highest_id;
        let (merged, mut messages) = merge(self.stand_ins.clone(), present, self.versions.clone());
        let uids = uids(&self.versions);
        let restored = merged.tasks.iter().filter(|task| uids.contains(&task.uid));
        messages.extend(restored.map(|task| format!("restored {}", format::headline(task))));
        board.store = merged;
        board.is_changed = true;
        messages
    }

    /// Returns the versions that are still erased now that ctask has written `present`. A change to
    /// a stand-in is also made to the erased version, which would otherwise look out of date and be
    /// lost.
    pub fn remaining_after(self, present: &Store) -> Store {
        let Self {
            mut versions,
            stand_ins,
        } = self;
        let before = by_uid(&stand_ins);
        let after = by_uid(present);
        let mut overtaken = HashSet::new();
        versions.tasks.retain(|version| {
            match (before.get(&version.uid), after.get(&version.uid)) {
                (_, Some(new)) if new.changed_at() == version.changed_at() => false,
                (Some(old), Some(new)) => {
                    overtaken.extend((old.changed_at() != new.changed_at()).then_some(version.uid));
                    true
                }
                (None, None) => true,
                // The task was deleted on purpose or imported again, so the erased version is no
                // longer wanted.
                (Some(_), None) | (None, Some(_)) => false,
            }
        });
        if overtaken.is_empty() {
            return versions;
        }
        let (mut merged, _) = merge(stand_ins.clone(), present.clone(), versions.clone());
        merged.pin_links();
        versions
            .tasks
            .retain(|version| !overtaken.contains(&version.uid));
        let still_differs =
            |task: &Task| overtaken.contains(&task.uid) && !is_same(after[&task.uid], task);
        let newest = |task: Task| Task {
            updated_at: Some(Time::now_after(task.changed_at())),
            ..task
        };
        versions
            .tasks
            .extend(merged.tasks.into_iter().filter(still_differs).map(newest));
        versions
    }
}
