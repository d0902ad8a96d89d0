//! Imports Task Master's `tasks.json`, which has one list of tasks or, in newer versions, one list
//! for each tag.

use std::collections::HashSet;

use anyhow::{Context, Result};
use serde_json::Value;

use super::Format;
use super::batch::{Batch, Item};
use super::record::Record;

pub const FORMAT: Format = Format {
    name: "Task Master",
    recognises,
    read,
};

/// Task Master moves an untagged list under this tag. Using the same tag means that a file gives
/// the same tasks before and after the move.
const DEFAULT_TAG: &str = "master";
const SECTIONS: [(&str, &str); 3] = [
    ("details", "Details"),
    ("acceptanceCriteria", "Acceptance criteria"),
    ("testStrategy", "Test strategy"),
];
const BOOKKEEPING: [&str; 3] = ["parentId", "parentTaskId", "previousStatus"];

fn is_tag(value: &Value) -> bool {
    value["tasks"].is_array()
}

/// Tells whether a file comes from Task Master. A ctask store also has a list called `tasks`, so a
/// file with ctask's `lastId` is ruled out.
fn recognises(file: &Record) -> bool {
    !file.has("lastId")
        && (file.0.get("tasks").is_some_and(Value::is_array) || file.0.values().any(is_tag))
}

fn read(mut file: Record, batch: &mut Batch) -> Result<()> {
    if file.0.get("tasks").is_some_and(Value::is_array) {
        List {
            tag: DEFAULT_TAG,
            parent: None,
        }
        .read(file.records("tasks")?, batch)?;
    }
    for (tag, contents) in file.0.into_iter().filter(|(_, contents)| is_tag(contents)) {
        Record::new(contents)?
            .records("tasks")
            .and_then(|tasks| {
                List {
                    tag: &tag,
                    parent: None,
                }
                .read(tasks, batch)
            })
            .with_context(|| format!("in tag \"{tag}\""))?;
    }
    Ok(())
}

/// The tasks of a tag, or the subtasks of a task.
struct List<'a> {
    tag: &'a str,
    parent: Option<Parent<'a>>,
}

struct Parent<'a> {
    /// The parent's full id, such as `3` or `3.1`.
    path: &'a str,
    priority: Option<String>,
}

impl List<'_> {
    fn read(&self, mut tasks: Vec<Record>, batch: &mut Batch) -> Result<()> {
        let mut paths = Vec::new();
        for (task, number) in tasks.iter_mut().zip(1..) {
            paths.push(
                self.path(
                    &task
                        .required("id")
                        .with_context(|| format!("in item {number} of the list"))?,
                ),
            );
        }
        let siblings = paths.iter().collect();
        for (task, path) in tasks.into_iter().zip(&paths) {
            self.read_task(task, path, &siblings, batch)
                .with_context(|| format!("in task {path}"))?;
        }
        Ok(())
    }

    /// Returns the full id of a task in this list. A subtask's id may be written in full, as `3.1`,
    /// or as just `1`.
    fn path(&self, id: &str) -> String {
        match &self.parent {
            Some(Parent { path, .. }) if !id.starts_with(&format!("{path}.")) => {
                format!("{path}.{id}")
            }
            _ => id.into(),
        }
    }

    fn key(&self, path: &str) -> String {
        format!("{}/{path}", self.tag)
    }

    fn read_task(
        &self,
        mut task: Record,
        path: &str,
        siblings: &HashSet<&String>,
        batch: &mut Batch,
    ) -> Result<()> {
        // In a subtask, a bare id means a sibling if there is one, and otherwise a top-level task.
        let blocker = |id: &String| {
            let sibling = self.path(id);
            self.key(if sibling != path && siblings.contains(&sibling) {
                &sibling
            } else {
                id
            })
        };
        let title = task.required("title")?;
        let priority = task
            .text("priority")?
            .or_else(|| self.parent.as_ref()?.priority.clone());
        let mut item = Item {
            key: self.key(path),
            // Ids start at 1 in every file and in every regenerated list, so the title tells tasks
            // apart.
            distinction: title.clone(),
            title,
            paragraphs: Vec::from_iter(task.text("description")?),
            status: task.text("status")?,
            priority: priority.clone(),
            tags: task.words("tags")?,
            blockers: task.words("dependencies")?.iter().map(blocker).collect(),
            parent: self.parent.as_ref().map(|parent| self.key(parent.path)),
            updated_at: task.time("updatedAt")?,
            ..Item::default()
        };
        item.tags
            .extend((self.tag != DEFAULT_TAG).then(|| self.tag.into()));
        item.paragraphs.extend(task.sections(&SECTIONS)?);
        let subtasks = task.records("subtasks")?;
        batch.note_unread(&task, &BOOKKEEPING, &item.key);
        batch.add(item)?;
        List {
            tag: self.tag,
            parent: Some(Parent { path, priority }),
        }
        .read(subtasks, batch)
    }
}
