//! Task stores, which never stop a merge. Agents in every worktree write to the one in the main
//! checkout, so it is nearly always modified, and it is merged task by task whether or not git has
//! ctask's merge driver.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::config::Dirs;
use crate::event;
use crate::git::{Git, RepoPath};
use crate::logging::OrLog;
use crate::task::{self, Project};

pub fn is_store(path: &RepoPath) -> bool {
    path.as_path().ends_with(task::STORE)
}

/// Merges the change from `base` to `theirs` into the store at `ours`.
fn merge_into(ours: &Path, base: Option<&[u8]>, theirs: &[u8]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [base_file, their_file] = ["base", "incoming"].map(|name| scratch.path().join(name));
    fs_err::write(&base_file, base.unwrap_or_default())?;
    fs_err::write(&their_file, theirs)?;
    task::merge_files(&base_file, ours, &their_file)?
        .iter()
        .for_each(event::note);
    Ok(())
}

/// Returns the store `ours` with the change from `base` to `theirs` made in it.
pub fn merge_stores(base: Option<&[u8]>, ours: &[u8], theirs: &[u8]) -> Result<Vec<u8>> {
    let file = tempfile::NamedTempFile::new()?.into_temp_path();
    fs_err::write(&file, ours)?;
    merge_into(&file, base, theirs)?;
    Ok(fs_err::read(&file)?)
}

/// What each store that both sides have changed becomes. A change wins over a deletion.
pub fn settle(
    git: &Git,
    checkout: Option<&Path>,
    commits: [&str; 3],
) -> Result<BTreeMap<RepoPath, Vec<u8>>> {
    let mut settled = BTreeMap::new();
    for path in git
        .changed_between(commits[0], commits[2], "")?
        .into_iter()
        .filter(is_store)
    {
        let [base, ours, theirs] = commits.map(|commit| git.file_at(commit, &path));
        let is_edited =
            checkout.is_some_and(|root| std::fs::read(path.under(root)).or_log() != ours);
        let result = match (ours, theirs) {
            (Some(ours), None) if is_edited || base.as_ref() != Some(&ours) => ours,
            (None, Some(theirs)) if base.is_some() => theirs,
            (Some(ours), Some(theirs)) if base.as_ref() != Some(&ours) && ours != theirs => {
                merge_stores(base.as_deref(), &ours, &theirs)
                    .with_context(|| format!("cannot merge {path}"))?
            }
            _ => continue,
        };
        settled.insert(path, result);
    }
    Ok(settled)
}

/// Runs `forward`, which moves the checkout from the `old` commit to the `new`, and keeps what its
/// stores have that is not committed. Git leaves a file alone whose new version is already staged,
/// so no store is ever missing or stale.
pub fn carry_across(
    dirs: &Dirs,
    root: &Path,

    [old, new]: [&str; 2],
    forward: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let git = Git::at(root);
    let incoming = git.changed_between(old, new, "")?;
    let stage_from =
        |commit: &str, path: &RepoPath| git.stage_from(commit, std::slice::from_ref(path));
    let mut locks = Vec::new();
    let mut edited = Vec::new();
    for path in incoming.iter().filter(|path| is_store(path)) {
        let file = path.under(root);
        locks.push(Project::lock_file(dirs, &file)?);
        let before = git.file_at(old, path);
        if let Some(after) = git.file_at(new, path)
            && std::fs::read(&file).is_ok_and(|live| before.as_ref() != Some(&live))
        {
            edited.push((path, before, after));
        }
    }
    let moved = edited
        .iter()
        .try_for_each(|(path, ..)| stage_from(new, path))
        .and_then(|()| forward());
    for (path, before, after) in edited {
        if moved.is_err() {
            stage_from(old, path)?;
        } else if std::fs::read(path.under(root)).is_ok_and(|live| live == after) {
            continue;
        } else if let Err(error) = merge_into(&path.under(root), before.as_deref(), &after) {
            event::warn(format_args!(
                "{path} is as it was, and the incoming tasks are only in the commit: {error:#}"
            ));
        }
    }
    moved
}
