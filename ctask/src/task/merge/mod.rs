//! The three-way merge of stores. Tasks are matched by uid, and the result is the same whichever side is "ours".

mod fields;
mod renumber;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, HashMap};

pub use fields::is_same;

use super::file::Store;
use super::graph;
use super::model::Task;
use super::scalars::{Id, Uid};

/// Returns the merged store, and what the user should know about it. Links may still be pinned, as in a file.
pub fn merge(base: Store, ours: Store, theirs: Store) -> (Store, Vec<String>) {
    let sides = [base, ours, theirs];
    let uids: BTreeSet<_> = sides.iter().flat_map(|side| &side.tasks).map(|task| task.uid).collect();
    // While merging, edges hold keys that mean the same task on every side.
    let keys: HashMap<_, _> = uids.into_iter().zip((0..).map(Id)).collect();
    let mut merged = Store::default();
    merged.last_id = sides[1].last_id.max(sides[2].last_id);
    merged.other = fields::merge_maps(&sides[0].other, &sides[1].other, &sides[2].other);
    let provisional = sides[1..].iter().flat_map(renumber::provisional).collect();
    let [base, ours, theirs] = sides.map(|side| by_key(side, &keys));

    let mut messages = Vec::new();
    let mut tasks = BTreeMap::new();
    for &key in ours.keys().chain(theirs.keys().filter(|key| !ours.contains_key(key))) {
        let task = match (base.get(&key), ours.get(&key), theirs.get(&key)) {
            (old, Some(one), Some(other)) => fields::merge(old, one, other, &mut messages),
            (Some(old), Some(only), None) | (Some(old), None, Some(only)) if is_same(old, only) => continue,
            (_, Some(only), None) | (_, None, Some(only)) => only.clone(),
            (_, None, None) => continue,
        };
        tasks.insert(key, task);
    }
    // One side deleted a task that the other has since linked to.
    let mut wanted: Vec<_> = tasks.values().flat_map(Task::links).collect();
    while let Some(key) = wanted.pop() {
        if let Some(needed) = ours.get(&key).or(theirs.get(&key)).filter(|_| !tasks.contains_key(&key)) {
            wanted.extend(needed.links());
            tasks.insert(key, needed.clone());
        }
    }

    messages.extend(renumber::settle_ids(tasks.values_mut().collect(), merged.last_id, &provisional));
    let ids: HashMap<_, _> = tasks.iter().map(|(&key, task)| (key, task.id)).collect();
    merged.tasks = tasks.into_values().collect();
    merged.tasks.iter_mut().for_each(|task| task.relink(|key| ids.get(&key).copied()));
    merged.tasks.sort_by_key(|task| task.id);
    messages.extend(graph::break_cycles(&mut merged));
    (merged, messages)
}

fn by_key(side: Store, keys: &HashMap<Uid, Id>) -> BTreeMap<Id, Task> {
    let uids: HashMap<_, _> = side.tasks.iter().map(|task| (task.id, task.uid)).collect();
    let rekey = |mut task: Task| {
        let pinned = std::mem::take(&mut task.link_uids);
        task.relink(|id| keys.get(pinned.get(&id).or(uids.get(&id))?).copied());
        (keys[&task.uid], task)
    };
    side.tasks.into_iter().map(rekey).collect()
}
