//! Repairs a store that git has changed: as a merge driver, from git's index after a conflict, or
//! from ctask's own copy.

use std::path::Path;

use anyhow::{Context, Result};

use super::file::{FILE_LIMIT, Store, has_conflict_markers, is_damage};
use super::location::STORE;
use super::merge::merge;
use super::project::Project;
use super::{driver, graph};
use crate::config::Dirs;
use crate::git::{Checkout, Git};
use crate::logging::OrLog;
use crate::storage::{self, Kind};

fn read(path: &Path) -> Result<Store> {
    Store::parse(
        &storage::read_text(path, FILE_LIMIT)?.unwrap_or_default(),
        path,
    )
}

fn write_merged(path: &Path, [base, ours, theirs]: [Store; 3]) -> Result<Vec<String>> {
    let (mut merged, messages) = merge(base, ours, theirs);
    storage::replace(path, Kind::Document, merged.pin_and_serialize()?)?;
    Ok(messages)
}

/// Merges three versions of a store as git's merge driver. The result replaces the file `ours`.
pub fn merge_files(base: &Path, ours: &Path, theirs: &Path) -> Result<Vec<String>> {
    write_merged(ours, [read(base)?, read(ours)?, read(theirs)?])
}

/// Repairs the store, and returns a message for each thing that was done. A sound store gives none.
pub fn repair(project: &Project, dirs: &Dirs, here: &Path, restore: bool) -> Result<Vec<String>> {
    let lock = project.lock()?;
    // A linked worktree has its own copy of the store, which can conflict although ctask never
    // reads it.
    let mut messages = resolve_conflicts(here)?;
    messages.extend(resolve_conflicts(&project.root)?);
    messages.extend(resolve_markers(&project.path())?);
    if restore && project.has_copy()? && read(&project.path()).is_err_and(|error| is_damage(&error))
    {
        let aside = project.path().with_extension(format!(
            "damaged-{}",
            chrono::Utc::now().format("%Y%m%d-%H%M%S%3f")
        ));
        fs_err::rename(project.path(), &aside)?;
        messages.push(format!("moved the damaged file to {}", aside.display()));
    }
    let store = read(&project.path())?;
    if store.repeated_id().is_some() || !graph::break_cycles(&mut store.clone()).is_empty() {
        messages.extend(write_merged(
            &project.path(),
            [Store::default(), store.clone(), store],
        )?);
    }
    drop(lock);
    if restore {
        messages.extend(project.restore()?);
        // Whatever erased the store's directory also erased `.gitattributes`, and without that file
        // git would merge the store line by line.
        let is_wanted = project.path().exists() && driver::is_configured(&Git::at(&project.root));
        if is_wanted && driver::add_attribute(project, &dirs.locks())? {
            messages.push("restored .tasks/.gitattributes".into());
        }
    }
    Ok(messages)
}

fn resolve_conflicts(dir: &Path) -> Result<Vec<String>> {
    let Some(checkout) = Checkout::containing(dir) else {
        return Ok(Vec::new());
    };
    let git = Git::at(&checkout.root);
    let unmerged = git.run([
        "ls-files",
        "-z",
        "--unmerged",
        "--",
        &format!(":(glob)**/{STORE}"),
    ])?;
    let mut paths: Vec<_> = unmerged
        .split('\0')
        .filter_map(|entry| Some(entry.split_once('\t')?.1))
        .collect();
    paths.dedup();
    let mut messages = Vec::new();
    for relative in paths {
        let path = checkout.root.join(relative);
        // If the file does not exist on one side, the index has no stage for that side.
        let stage = |number: u8| {
            let json = git
                .run(["cat-file", "blob", &format!(":{number}:{relative}")])
                .or_log()
                .unwrap_or_default();
            Store::parse(json.trim_start_matches('\u{feff}'), &path)
                .with_context(|| format!("in stage {number} of git's index"))
        };
        messages.extend(write_merged(&path, [stage(1)?, stage(2)?, stage(3)?])?);
        git.run(["add", "--", &format!(":(literal){relative}")])?;
        messages.push(format!("merged and staged {relative}"));
    }
    Ok(messages)
}

/// Merges the two sides of any conflict markers in the file. Once markers are staged or committed,
/// the index no longer holds the sides, so they are read from the file.
fn resolve_markers(path: &Path) -> Result<Vec<String>> {
    let json = storage::read_text(path, FILE_LIMIT)?.unwrap_or_default();
    if !has_conflict_markers(&json) {
        return Ok(Vec::new());
    }
    let mut sides = [String::new(), String::new()];
    let mut is_in_side = [true; 2];
    for line in json.split_inclusive('\n') {
        match line.get(..7) {
            Some("<<<<<<<") => is_in_side = [true, false],
            Some("|||||||") => is_in_side = [false, false],
            Some("=======") => is_in_side = [false, true],
            Some(">>>>>>>") => is_in_side = [true, true],
            _ => sides
                .iter_mut()
                .zip(is_in_side)
                .filter(|(_, is_in)| *is_in)
                .for_each(|(side, _)| *side += line),
        }
    }
    let [ours, theirs] = sides.map(|side| {
        Store::parse(&side, path).context("one side of the conflict is damaged; mend it by hand")
    });
    let mut messages = write_merged(path, [Store::default(), ours?, theirs?])?;
    messages.push(format!(
        "merged both sides of the conflict markers in {}",
        path.display()
    ));
    Ok(messages)
}
