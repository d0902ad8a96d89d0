//! Searches the graph of blockers. No function here recurses, since a chain of blockers can be as
//! long as the store.

use std::collections::HashMap;

use super::file::Store;
use super::scalars::Id;

/// Returns a chain of blockers that leads from one task to the other, including both ends.
pub fn path(store: &Store, from: Id, to: Id) -> Option<Vec<Id>> {
    let mut reached_from = HashMap::from([(from, None)]);
    let mut queue = std::collections::VecDeque::from([from]);
    while let Some(id) = queue.pop_front() {
        if id == to {
            let mut path: Vec<_> = std::iter::successors(Some(id), |id| reached_from[id]).collect();
            path.reverse();
            return Some(path);
        }
        for &blocker in &store.tasks[store.position(id)?].blocked_by {
            reached_from.entry(blocker).or_insert_with(|| {
                queue.push_back(blocker);
                Some(id)
            });
        }
    }
    None
}

/// Turns one edge of each cycle into a reference, and returns a message for each. Merging two
/// stores can make a cycle even if neither has one.
pub fn break_cycles(store: &mut Store) -> Vec<String> {
    #[derive(Clone, Copy, PartialEq)]
    enum Visit {
        Never,
        Under,
        Over,
    }
    let mut visits = vec![Visit::Never; store.tasks.len()];
    let mut messages = Vec::new();
    for root in 0..visits.len() {
        // Each entry is a task and the index of its next edge.
        let mut stack = Vec::from_iter((visits[root] == Visit::Never).then_some((root, 0)));
        while let Some((at, edge)) = stack.pop() {
            let Some(&blocker) = store.tasks[at].blocked_by.get(edge) else {
                visits[at] = Visit::Over;
                continue;
            };
            visits[at] = Visit::Under;
            match store.position(blocker).map(|next| (next, visits[next])) {
                Some((_, Visit::Under)) => {
                    let task = &mut store.tasks[at];
                    task.blocked_by.remove(edge);
                    task.references
                        .extend(Some(blocker).filter(|&blocker| blocker != task.id));
                    task.relink(Some);
                    messages.push(format!(
                        "{} blocked by {blocker} closed a cycle, and is now only a reference",
                        task.id
                    ));
                    stack.push((at, edge));
                }
                Some((next, Visit::Never)) => stack.extend([(at, edge + 1), (next, 0)]),
                _ => stack.push((at, edge + 1)),
            }
        }
    }
    messages
}
