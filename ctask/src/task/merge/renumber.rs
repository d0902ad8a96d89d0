//! Gives new ids to tasks that share one.
//!
//! A rebase merges one commit at a time, and must give the same ids as a single merge would. One of
//! its steps can give a task an id that a later commit turns out to have used. An id from a merge
//! is therefore provisional until a task is next created: it goes to the task that was created with
//! it, and the provisional ids above it move up in the same order.

use std::collections::HashSet;

use crate::task::file::Store;
use crate::task::model::Task;
use crate::task::scalars::{Id, Uid};
use crate::text;

pub fn provisional(side: &Store) -> Vec<(Uid, Id)> {
    let is_provisional = |task: &&Task| task.former_id.is_some() && task.id > side.last_id;
    side.tasks
        .iter()
        .filter(is_provisional)
        .map(|task| (task.uid, task.id))
        .collect()
}

/// Renumbers tasks so that no two share an id. Returns a message for each task whose id changed.
pub fn settle_ids(
    mut tasks: Vec<&mut Task>,
    last_id: Id,
    provisional: &HashSet<(Uid, Id)>,
) -> Vec<String> {
    let is_provisional = |task: &Task| provisional.contains(&(task.uid, task.id));
    tasks.sort_by_key(|task| (task.id, is_provisional(task), task.created_at, task.uid));
    let mut previous = None;
    let mut has_displaced_provisional = false;
    let mut moving: Vec<_> = tasks
        .extract_if(.., |task| {
            let is_taken = previous.replace(task.id) == Some(task.id);
            has_displaced_provisional |= is_provisional(task) && (is_taken || task.id <= last_id);
            is_taken || has_displaced_provisional && is_provisional(task)
        })
        .collect();

    moving.sort_by_key(|task| (task.former_id.unwrap_or(task.id), task.created_at, task.uid));
    let mut id = last_id.max(tasks.last().map(|task| task.id).unwrap_or_default());
    let mut messages = Vec::new();
    for task in moving {
        id = id.next();
        if task.id != id {
            messages.push(format!(
                "{} is now {id}, because another task has its id: {}",
                task.id,
                text::one_line(&task.title)
            ));
            task.former_id = task.former_id.or(Some(task.id));
            task.id = id;
        }
    }
    messages
}
