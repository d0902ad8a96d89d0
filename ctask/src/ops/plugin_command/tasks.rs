//! Applies the changes to tasks in a command's plan: all of them or none.

use std::collections::HashMap;

use anyhow::{Result, bail};

use super::scene::Scene;
use crate::config::Config;
use crate::plugin::TaskChange;
use crate::task::{Board, Draft, Edit, Id, Link, Revival};
use crate::{event, session, text};

pub fn apply(config: &Config, scene: &Scene, changes: &[TaskChange]) -> Result<()> {
    if changes.is_empty() {
        return Ok(());
    }
    let project = session::project_at(&config.dirs, &scene.dir(), session::current_id());
    let (added, board) = project.change(|board| change(board, changes))?;
    for task in board.each(&added) {
        event::note(format_args!(
            "added {}",
            text::task_name(Some(task.id), &task.title)
        ));
    }
    Ok(())
}

/// Returns the tasks that are new. Origins are looked up under the store's lock, so that two
/// commands at once add a task only once.
fn change(board: &mut Board, changes: &[TaskChange]) -> Result<Vec<Id>> {
    let mut by_origin: HashMap<_, _> = board
        .tasks()
        .iter()
        .filter_map(|task| Some((task.origin()?.to_string(), task.id)))
        .collect();
    let mut by_name = HashMap::new();
    let mut added = Vec::new();
    for change in changes {
        match change {
            TaskChange::Add { name, text, origin } => {
                let id = match origin.as_ref().and_then(|origin| by_origin.get(origin)) {
                    Some(&known) => known,
                    None => {
                        let edit = Edit {
                            origin: origin.clone(),
                            ..Edit::default()
                        };
                        let id = board.add(Draft {
                            text: text.clone(),
                            edit,
                            ..Draft::default()
                        })?;
                        added.push(id);
                        id
                    }
                };
                by_origin.extend(origin.clone().map(|origin| (origin, id)));
                by_name.insert(name.as_str(), id);
            }
            TaskChange::Set { task, field, value } => {
                let find = |name: &str| by_name.get(name).copied().map_or_else(|| name.parse(), Ok);
                set(board, find(task)?, field, value, find)?;
            }
        }
    }
    Ok(added)
}

fn set(
    board: &mut Board,
    id: Id,
    field: &str,
    value: &str,
    find: impl Fn(&str) -> Result<Id>,
) -> Result<()> {
    let mut edit = Edit::default();
    match field {
        "text" => edit.text = Some(value.into()),
        "description" => edit.description = Some(value.into()),
        "priority" => edit.priority = Some(value.parse()?),
        "tag" => edit.add_tags = vec![value.into()],
        "status" => return board.set_status(id, value.parse()?, Revival::default(), false),
        "blocked-by" => return board.link(id, Link::BlockedBy, &[find(value)?]),
        _ => bail!("a task has no field called \"{}\"", text::one_line(field)),
    }
    board.edit(id, edit)
}
