//! Merges two stores with their common base. Tasks are matched by uid, and the result is the same
//! whichever side is "ours".

mod fields;
mod renumber;
#[cfg(test)]
mod tests;

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

pub use fields::is_same;

use super::file::Store;
use super::graph;
use super::model::Task;
use super::scalars::{Id, Uid};
use crate::logging::OrLog;

/// Returns the merged store, and messages for the user about it. The links in the given stores may
/// still be pinned, as they are in a file.
pub fn merge(base: Store, ours: Store, theirs: Store) -> (Store, Vec<String>) {
    let sides = [base, ours, theirs];
    let mut merged = Store::default();
    merged.last_id = sides[1].last_id.max(sides[2].last_id);
    merged.other = fields::merge_maps(&sides[0].other, &sides[1].other, &sides[2].other);
    let provisional = sides[1..].iter().flat_map(renumber::provisional).collect();
    let keys = Keys::of(&sides);

    let mut messages = Vec::new();
    let (mut tasks, deleted) = merge_tasks(sides.map(|side| keys.rekey(side.tasks)), &mut messages);
    revive_linked(
        &mut tasks,
        deleted
            .into_iter()
            .filter_map(|task| Some((keys.get(task.uid)?, task)))
            .collect(),
    );
    messages.extend(renumber::settle_ids(
        tasks.iter_mut().collect(),
        merged.last_id,
        &provisional,
    ));

    let ids: HashMap<_, _> = tasks
        .iter()
        .filter_map(|task| Some((keys.get(task.uid)?, task.id)))
        .collect();
    tasks
        .iter_mut()
        .for_each(|task| task.relink(|key| ids.get(&key).copied()));
    tasks.sort_unstable_by_key(|task| task.id);
    merged.tasks = tasks;
    messages.extend(graph::break_cycles(&mut merged));
    (merged, messages)
}

/// Gives each task a key that is the same on every side: the rank of its uid among all the uids.
/// During a merge, edges hold these keys instead of ids.
struct Keys(Vec<Uid>);

impl Keys {
    fn of(sides: &[Store]) -> Self {
        let mut uids: Vec<_> = sides
            .iter()
            .flat_map(|side| &side.tasks)
            .map(|task| task.uid)
            .collect();
        uids.sort_unstable();
        uids.dedup();
        Self(uids)
    }

    fn get(&self, uid: Uid) -> Option<Id> {
        self.0
            .binary_search(&uid)
            .or_log()?
            .try_into()
            .or_log()
            .map(Id)
    }

    /// Replaces the ids in the tasks' edges with keys. Returns the tasks sorted by uid, with only
    /// the latest version of each.
    fn rekey(&self, mut tasks: Vec<Task>) -> Vec<Task> {
        let uids: HashMap<_, _> = tasks.iter().map(|task| (task.id, task.uid)).collect();
        for task in &mut tasks {
            let pinned = std::mem::take(&mut task.link_uids);
            task.relink(|id| self.get(*pinned.get(&id).or(uids.get(&id))?));
        }
        tasks.sort_unstable_by_key(|task| (task.uid, Reverse(task.changed_at())));
        tasks.dedup_by_key(|task| task.uid);
        tasks
    }
}

/// Returns the tasks that stay, and those that one side deleted. It works in place, since a store
/// can be large.
fn merge_tasks(
    [base, mut ours, mut theirs]: [Vec<Task>; 3],
    messages: &mut Vec<String>,
) -> (Vec<Task>, Vec<Task>) {
    fn find(side: &[Task], uid: Uid) -> Option<&Task> {
        side.binary_search_by_key(&uid, |task| task.uid)
            .or_log()
            .map(|at| &side[at])
    }
    let mut shared = HashSet::new();
    for one in &mut ours {
        if let Some(other) = find(&theirs, one.uid) {
            shared.insert(one.uid);
            *one = fields::merge(find(&base, one.uid), one, other, messages);
        }
    }
    theirs.retain(|task| !shared.contains(&task.uid));
    ours.append(&mut theirs);
    let is_deleted = |task: &mut Task| {
        !shared.contains(&task.uid) && find(&base, task.uid).is_some_and(|old| is_same(old, task))
    };
    let deleted = ours.extract_if(.., is_deleted).collect();
    (ours, deleted)
}

/// Brings back each task that one side deleted and the other has since linked to.
fn revive_linked(tasks: &mut Vec<Task>, mut deleted: HashMap<Id, Task>) {
    let mut wanted: Vec<_> = tasks.iter().flat_map(Task::links).collect();
    while let Some(key) = wanted.pop() {
        if let Some(needed) = deleted.remove(&key) {
            wanted.extend(needed.links());
            tasks.push(needed);
        }
    }
}
