//! Merges two versions of one task.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::logging::OrLog;
use crate::task::model::Task;
use crate::text;

/// Tells whether two versions differ in nothing but the id, which a merge can change without anyone
/// having edited the task.
pub fn is_same(old: &Task, new: &Task) -> bool {
    *old == Task {
        id: old.id,
        former_id: old.former_id,
        ..new.clone()
    }
}

pub fn merge(base: Option<&Task>, one: &Task, other: &Task, messages: &mut Vec<String>) -> Task {
    if one == other {
        return one.clone();
    }
    // The order of the two versions must not depend on which branch is checked out.
    let order = |task: &Task| {
        (
            task.changed_at(),
            serde_json::to_string(task).or_log().unwrap_or_default(),
        )
    };
    let (earlier, later) = if order(one) < order(other) {
        (one, other)
    } else {
        (other, one)
    };
    let blank = Task::default();
    let base = base.unwrap_or(&blank);
    let sides = [base, earlier, later];

    let title = pick(sides.map(|task| &task.title));
    if title != &earlier.title && earlier.title != base.title {
        messages.push(format!(
            "{} was renamed on both sides; the earlier title was \"{}\"",
            later.id,
            text::one_line(&earlier.title)
        ));
    }
    // These fields make sense only together, so they all come from one side. If both sides changed
    // them, finished work stays finished.
    let states = sides.map(|task| {
        (
            task.status,
            &task.claim,
            &task.trigger,
            task.until,
            task.completed_at,
        )
    });
    let is_undone_later = earlier.is_done() && !later.is_done() && states[1] != states[0];
    let (status, claim, trigger, until, completed_at) = if is_undone_later {
        states[1]
    } else {
        pick(states)
    };
    let (former_id, id) = if sides.iter().any(|task| task.former_id.is_some()) {
        sides[1..]
            .iter()
            .filter(|task| task.former_id.is_some())
            .map(|task| (task.former_id, task.id))
            .max()
            .unwrap_or((None, later.id))
    } else {
        (None, pick(sides.map(|task| task.id)))
    };
    Task {
        id,
        former_id,
        title: title.clone(),
        description: merge_texts(sides.map(|task| &task.description)),
        overview: merge_texts(sides.map(|task| &task.overview)),
        plan_file: pick(sides.map(|task| &task.plan_file)).clone(),
        priority: pick(sides.map(|task| task.priority)),
        tags: merge_sets(sides.map(|task| &task.tags)),
        blocked_by: merge_sets(sides.map(|task| &task.blocked_by)),
        references: merge_sets(sides.map(|task| &task.references)),
        other: merge_maps(&base.other, &earlier.other, &later.other),
        status,
        claim: claim.clone(),
        trigger: trigger.clone(),
        until,
        completed_at,
        ..later.clone()
    }
}

/// Returns the value of the side that changed it, or of the later side if both did.
fn pick<T: PartialEq>([base, earlier, later]: [T; 3]) -> T {
    if later == base { earlier } else { later }
}

/// Merges a text field. If both sides wrote to it, both texts are kept.
fn merge_texts(sides: [&Option<String>; 3]) -> Option<String> {
    match sides {
        [base, Some(earlier), Some(later)]
            if base != sides[1] && base != sides[2] && !later.contains(earlier) =>
        {
            Some(format!("{earlier}\n\n{later}"))
        }
        [base, earlier, None] if base != earlier => earlier.clone(),
        _ => pick(sides).clone(),
    }
}

fn merge_sets<T: Clone + Ord>(sides: [&Vec<T>; 3]) -> Vec<T> {
    let [base, one, other] = sides.map(BTreeSet::from_iter);
    let is_kept =
        |item: &&&T| !base.contains(*item) || one.contains(*item) && other.contains(*item);
    one.union(&other)
        .filter(is_kept)
        .map(|&item| item.clone())
        .collect()
}

pub fn merge_maps(
    base: &BTreeMap<String, Value>,
    one: &BTreeMap<String, Value>,
    other: &BTreeMap<String, Value>,
) -> BTreeMap<String, Value> {
    let merged = |key: &String| {
        let mut changed = [one.get(key), other.get(key)];
        changed.sort_by_key(|value| value.map(Value::to_string));
        Some((
            key.clone(),
            pick([base.get(key), changed[0], changed[1]])?.clone(),
        ))
    };
    one.keys().chain(other.keys()).filter_map(merged).collect()
}
