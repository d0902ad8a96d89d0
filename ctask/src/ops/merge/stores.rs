//! Task stores, which never stop a merge. Agents in every worktree write to the one in the main checkout, so it is
//! nearly always modified, and it is merged task by task whether or not git has ctask's merge driver.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use crate::config::Dirs;
use crate::git::{Git, RepoPath};
use crate::{session, task, ui};

pub fn is_store(path: &RepoPath) -> bool {
    path.as_path().ends_with(task::STORE)
}

/// `None` if the commit has no such file.
fn contents(git: &Git, commit: &str, path: &RepoPath) -> Option<Vec<u8>> {
    git.pipe(["cat-file", "--filters", &format!("{commit}:{path}")], b"").ok()
}

/// Merges the change from `base` to `theirs` into the store at `ours`.
fn merge_into(ours: &Path, base: Option<&[u8]>, theirs: &[u8]) -> Result<()> {
    let scratch = tempfile::tempdir()?;
    let [base_file, their_file] = ["base", "incoming"].map(|name| scratch.path().join(name));
    fs_err::write(&base_file, base.unwrap_or_default())?;
    fs_err::write(&their_file, theirs)?;
    task::merge_files(&base_file, ours, &their_file)?.iter().for_each(ui::status);
    Ok(())
}

/// What each store that both sides have changed becomes. A change wins over a deletion.
pub fn settle(git: &Git, checkout: Option<&Path>, commits: [&str; 3]) -> Result<BTreeMap<RepoPath, Vec<u8>>> {
    let mut settled = BTreeMap::new();
    for path in git.changed_between(commits[0], commits[2], "")?.into_iter().filter(is_store) {
        let [base, ours, theirs] = commits.map(|commit| contents(git, commit, &path));
        let is_edited = checkout.is_some_and(|root| std::fs::read(path.under(root)).ok() != ours);
        let result = match (ours, theirs) {
            (Some(ours), None) if is_edited || base.as_ref() != Some(&ours) => ours,
            (None, Some(theirs)) if base.is_some() => theirs,
            (Some(ours), Some(theirs)) if base.as_ref() != Some(&ours) && ours != theirs => {
                let file = tempfile::NamedTempFile::new()?.into_temp_path();
                fs_err::write(&file, ours)?;
                merge_into(&file, base.as_deref(), &theirs).with_context(|| format!("cannot merge {path}"))?;
                fs_err::read(&file)?
            }
            _ => continue,
        };
        settled.insert(path, result);
    }
    Ok(settled)
}

pub fn put_in_tree(git: &Git, tree: String, settled: &BTreeMap<RepoPath, Vec<u8>>) -> Result<String> {
    if settled.is_empty() {
        return Ok(tree);
    }
    let scratch = tempfile::tempdir()?;
    let git = git.with_env("GIT_INDEX_FILE", scratch.path().join("index"));
    git.run(["read-tree", &tree])?;
    for (path, contents) in settled {
        let blob = git.pipe(["hash-object", "-w", "--stdin", &format!("--path={path}")], contents)?;
        let entry = format!("100644,{},{path}", String::from_utf8(blob)?.trim());
        git.run(["update-index", "--add", "--cacheinfo", &entry])?;
    }
    git.run(["write-tree"])
}

/// Runs `forward`, which moves the checkout from the `old` commit to the `new`, and keeps what its stores have that is
/// not committed. Git leaves a file alone whose new version is already staged, so no store is ever missing or stale.
pub fn carry_across(
    dirs: &Dirs,
    root: &Path,
    incoming: &[RepoPath],
    [old, new]: [&str; 2],
    forward: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let git = Git::at(root).sheltered();
    let stage_from =
        |commit: &str, path: &RepoPath| git.run(["reset", "--quiet", commit, "--", &format!(":(literal){path}")]);
    let (mut locks, mut edited) = (Vec::new(), Vec::new());
    for path in incoming.iter().filter(|path| is_store(path)) {
        let file = path.under(root);
        let project = session::project_at(dirs, file.parent().unwrap_or(root), None);
        locks.extend((project.path() == file).then(|| project.lock()).transpose()?);
        let before = contents(&git, old, path);
        if let Some(after) = contents(&git, new, path)
            && std::fs::read(&file).is_ok_and(|live| before.as_ref() != Some(&live))
        {
            edited.push((path, before, after));
        }
    }
    let moved = edited.iter().try_for_each(|(path, ..)| stage_from(new, path).map(drop)).and_then(|()| forward());
    for (path, before, after) in edited {
        if moved.is_err() {
            stage_from(old, path)?;
        } else if let Err(error) = merge_into(&path.under(root), before.as_deref(), &after) {
            ui::warn(format_args!("{path} is as it was, and the incoming tasks are only in the commit: {error:#}"));
        }
    }
    moved
}
