//! Reads and edits `TODO.md`. The file is the user's, so ctask changes it only by cutting or adding
//! one task's bytes.

mod markdown;
mod task;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use markdown::{parse, with_task};
pub use task::Todo;

use crate::secrets::masked;
use crate::storage::{self, Kind, Locks};

pub const FILE: &str = "TODO.md";
/// The file beside `TODO.md` in which finished tasks are recorded.
pub const DONE_FILE: &str = "DONE.md";
/// The size limit leaves room for thousands of tasks. Parsing the worst Markdown takes about a
/// hundred times its size in memory.
pub const FILE_LIMIT: u64 = 4 << 20;

pub fn list(path: &Path) -> Result<Vec<Todo>> {
    Ok(tasks_in(
        &storage::read_text(path, FILE_LIMIT)?.unwrap_or_default(),
    ))
}

pub fn tasks_in(document: &str) -> Vec<Todo> {
    parse(document).into_iter().map(|(todo, _)| todo).collect()
}

/// Returns the document with some of its tasks cut out.
pub fn without(document: &str, is_unwanted: impl Fn(&Todo) -> bool) -> String {
    let mut rest = document.to_string();
    for (_, range) in parse(document)
        .into_iter()
        .rev()
        .filter(|(todo, _)| is_unwanted(todo))
    {
        rest.replace_range(range, "");
    }
    rest
}

/// Returns the document with more text at its end, on a line of its own.
pub fn with_appended(document: &str, text: &str) -> String {
    let needs_break = !document.is_empty() && !document.ends_with('\n') && !text.is_empty();
    [document, if needs_break { "\n" } else { "" }, text].concat()
}

pub fn add(locks: &Locks, path: &Path, todo: &Todo) -> Result<()> {
    let todo = &Todo {
        title: masked(&todo.title),
        prompt: masked(&todo.prompt),
        ..todo.clone()
    };
    locks.rewrite(path, Kind::Document, FILE_LIMIT, |document| {
        let added = with_task(&document.unwrap_or_default(), todo);
        let added = added.with_context(|| {
            format!(
                "{} ends inside a code fence or comment; close that first",
                path.display()
            )
        })?;
        ensure!(
            added.len() as u64 <= FILE_LIMIT,
            "{} would pass its limit of {} MB",
            path.display(),
            FILE_LIMIT >> 20
        );
        Ok(added)
    })
}

/// Removes the first task that equals `todo`, if there are at least `copies` of it. A task that the
/// user has edited in the meantime no longer matches, and stays.
pub fn remove(locks: &Locks, path: &Path, todo: &Todo, copies: usize) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    locks.rewrite(path, Kind::Document, FILE_LIMIT, |document| {
        let mut document = document.unwrap_or_default();
        let mut alike = parse(&document);
        alike.retain(|(other, _)| other == todo);
        if let Some((_, range)) = alike.first().filter(|_| alike.len() >= copies) {
            document.replace_range(range.clone(), "");
        }
        Ok(document)
    })
}
