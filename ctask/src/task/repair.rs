//! Mends a store after git has been at it: as a merge driver, from the index after a conflict, or from ctask's own copy.

use std::collections::HashSet;
use std::path::Path;

use anyhow::{Context, Result};

use super::file::{FILE_LIMIT, Store};
use super::location::STORE;
use super::merge::merge;
use super::project::Project;
use super::{Board, format, graph};
use crate::git::{Checkout, Git};
use crate::storage::{self, Kind};

fn read(path: &Path) -> Result<Store> {
    Store::parse(&storage::read_text(path, FILE_LIMIT)?.unwrap_or_default(), path)
}

fn write_merged(path: &Path, [base, ours, theirs]: [Store; 3]) -> Result<Vec<String>> {
    let (mut merged, messages) = merge(base, ours, theirs);
    storage::replace(path, Kind::Document, merged.pin_and_serialize()?)?;
    Ok(messages)
}

/// Git's merge driver: the result replaces `ours`.
pub fn merge_files(base: &Path, ours: &Path, theirs: &Path) -> Result<Vec<String>> {
    write_merged(ours, [read(base)?, read(ours)?, read(theirs)?])
}

/// Returns what was done, which is nothing for a sound store.
pub fn repair(project: &Project, here: &Path, restore: bool) -> Result<Vec<String>> {
    let lock = project.lock()?;
    // A linked worktree has a copy of its own, which can conflict although ctask never reads it.
    let mut messages = resolve_conflicts(here)?;
    messages.extend(resolve_conflicts(&project.root)?);
    let store = read(&project.path())?;
    if store.repeated_id().is_some() || !graph::break_cycles(&mut store.clone()).is_empty() {
        messages.extend(write_merged(&project.path(), [Store::default(), store.clone(), store])?);
    }
    drop(lock);
    if restore {
        messages.extend(project.change(|board| restore_erased(project, board))?.0);
    }
    Ok(messages)
}

fn resolve_conflicts(dir: &Path) -> Result<Vec<String>> {
    let Some(checkout) = Checkout::containing(dir) else { return Ok(Vec::new()) };
    let git = Git::at(&checkout.root);
    let unmerged = git.run(["ls-files", "-z", "--unmerged", "--", &format!(":(glob)**/{STORE}")])?;
    let mut paths: Vec<_> = unmerged.split('\0').filter_map(|entry| Some(entry.split_once('\t')?.1)).collect();
    paths.dedup();
    let mut messages = Vec::new();
    for relative in paths {
        let path = checkout.root.join(relative);
        // A side on which the file does not exist has no stage.
        let stage = |number: u8| {
            let json = git.run(["cat-file", "blob", &format!(":{number}:{relative}")]).unwrap_or_default();
            Store::parse(json.trim_start_matches('\u{feff}'), &path)
                .with_context(|| format!("in stage {number} of git's index"))
        };
        messages.extend(write_merged(&path, [stage(1)?, stage(2)?, stage(3)?])?);
        git.run(["add", "--", &format!(":(literal){relative}")])?;
        messages.push(format!("merged and staged {relative}"));
    }
    Ok(messages)
}

/// The present versions are the base of a merge in which the erased ones are the other side's changes.
fn restore_erased(project: &Project, board: &mut Board) -> Result<Vec<String>> {
    let (erased, _) = project.shadow().erased_from(&board.store)?;
    if erased.tasks.is_empty() {
        return Ok(Vec::new());
    }
    let uids: HashSet<_> = erased.tasks.iter().map(|task| task.uid).collect();
    let mut present = std::mem::take(&mut board.store);
    present.pin_links();
    let mut base = Store::default();
    base.tasks = present.tasks.iter().filter(|task| uids.contains(&task.uid)).cloned().collect();
    present.last_id = board.highest_id;
    let (merged, mut messages) = merge(base, present, erased);
    let restored = merged.tasks.iter().filter(|task| uids.contains(&task.uid));
    messages.extend(restored.map(|task| format!("restored {}", format::headline(task))));
    (board.store, board.is_changed) = (merged, true);
    Ok(messages)
}
