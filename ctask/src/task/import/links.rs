//! Turns other trackers' parents and "blocked" marks into plain edges. In this module, each task's
//! id is its index.

use crate::task::model::{Status, Task};
use crate::task::scalars::Id;

/// How many levels up a task looks for blockers to inherit. The limit is needed because parents can
/// form a loop.
const DEEPEST_NESTING: usize = 16;

fn index(id: Id) -> usize {
    id.0 as usize
}

/// Returns a task and then its ancestors.
fn lineage(id: Id, parents: &[Option<Id>]) -> impl Iterator<Item = Id> {
    std::iter::successors(Some(id), |&id| parents[index(id)]).take(DEEPEST_NESTING)
}

/// Defers each open task whose ancestor is deferred, in the same way.
pub fn defer_with_parents(tasks: &mut [Task], parents: &[Option<Id>]) {
    for at in 0..tasks.len() {
        let mut ancestors = lineage(tasks[at].id, parents).map(|id| &tasks[index(id)]);
        let deferred = ancestors.find(|task| task.status == Status::Deferred);
        if let Some(ancestor) = deferred.filter(|_| tasks[at].status == Status::Open) {
            let until = ancestor.until;
            let trigger = format!("its parent \"{}\" is taken up", ancestor.title);
            tasks[at].status = Status::Deferred;
            tasks[at].until = until;
            tasks[at].trigger = Some(trigger);
        }
    }
}

/// Replaces parenthood with edges. A parent is blocked by its children. A child refers to its
/// parent, and inherits the blockers of its ancestors.
pub fn flatten_families(tasks: &mut [Task], parents: &[Option<Id>]) {
    let lineage = |id| lineage(id, parents);
    let blockers_of = |child: Id| -> Vec<Id> {
        let of_ancestor = |ancestor: Id| {
            // A blocker that is the ancestor's own descendant is not inherited, since it is no
            // reason for the other descendants to wait.
            let is_passed_on = move |&blocker: &Id| {
                ancestor == child || !lineage(blocker).any(|id| id == ancestor)
            };
            tasks[index(ancestor)]
                .blocked_by
                .iter()
                .copied()
                .filter(is_passed_on)
        };
        lineage(child)
            .flat_map(of_ancestor)
            .filter(|&blocker| !lineage(child).any(|id| id == blocker))
            .collect()
    };
    let children: Vec<_> = tasks
        .iter()
        .filter_map(|task| Some((task.id, parents[index(task.id)]?, blockers_of(task.id))))
        .collect();
    for (child, parent, blockers) in &children {
        tasks[index(*child)].blocked_by.clone_from(blockers);
        tasks[index(*child)].references.push(*parent);
    }
    children
        .iter()
        .for_each(|&(child, parent, _)| tasks[index(parent)].blocked_by.push(child));
}

/// Makes each task as ready as it was in its own tracker.
pub fn settle_blockers(tasks: &mut [Task], marked_blocked: &[bool]) {
    let statuses: Vec<_> = tasks.iter().map(|task| task.status).collect();
    for (task, &is_marked_blocked) in tasks.iter_mut().zip(marked_blocked) {
        // In other trackers a cancelled task stops blocking, but in ctask an archived one would
        // block for ever.
        task.references.extend(
            task.blocked_by
                .extract_if(.., |id| statuses[index(*id)] == Status::Archived),
        );
        // If an unfinished blocker explains the "blocked" mark, the task can stay open. It becomes
        // ready when the blocker is done.
        let is_waiting = task
            .blocked_by
            .iter()
            .any(|&id| statuses[index(id)] != Status::Completed);
        if is_marked_blocked && is_waiting && task.until.is_none() {
            task.status = Status::Open;
            task.trigger = None;
        }
    }
}
