//! What moving a checkout to another commit would overwrite.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Obstacle, stores};
use crate::git::{Checkout, Git, RepoPath, Status};
use crate::logging::OrLog;
use crate::text;

/// Fails if the checkout at `root` cannot move from the tree `old` to `new` without loss.
pub fn ensure_none(root: &Path, old: &str, new: &str) -> Result<()> {
    let place = root.display();
    let checkout = Checkout::at(root)
        .with_context(|| format!("the branch is checked out in {place}, which is gone"))?;
    let status = Git::at(root).status()?;
    let is_busy = checkout.is_mid_operation() || status.has_conflicts;
    ensure!(
        !is_busy,
        "{place} is in the middle of a merge or rebase; finish or abort that"
    );

    let describe = |path: &RepoPath| match status.dirty.get(path) {
        Some(dirty) if dirty.is_tracked => format!("{path} (modified)"),
        Some(_) => format!("{path} (untracked)"),
        None => format!("{path} (ignored)"),
    };
    let blocking = blocking(root, &status, old, new)?;
    let blocking: Vec<_> = blocking
        .iter()
        .filter(|path| !stores::is_store(path))
        .map(describe)
        .collect();
    let listing = text::first_few(&blocking, 10);
    ensure!(
        blocking.is_empty(),
        Obstacle(format!(
            "it would overwrite {listing} in {place}; commit or move that first"
        ))
    );
    Ok(())
}

/// Returns the edited, untracked and ignored files that are in the way.
pub fn blocking(root: &Path, status: &Status, old: &str, new: &str) -> Result<Vec<RepoPath>> {
    let git = Git::at(root);
    // Git never writes inside a submodule, so only a staged pointer can be in the way.
    let is_edited = |path: &RepoPath| {
        status
            .dirty
            .get(path)
            .is_some_and(|dirty| !dirty.is_submodule || dirty.is_staged)
    };
    let mut blocking: BTreeSet<_> = git
        .changed_between(old, new, "")?
        .into_iter()
        .filter(is_edited)
        .collect();
    let added = git.changed_between(old, new, "A")?;
    let occupants = added.iter().flat_map(|path| occupants(root, path));
    let occupants: Vec<_> = occupants
        .filter_map(|file| Some(RepoPath::new(file.strip_prefix(root).or_log()?)))
        .collect();
    if !occupants.is_empty() {
        let leaving = git.changed_between(old, new, "D")?;
        // A rename may change only the case, on a file system that ignores case.
        let folded: HashSet<_> = leaving
            .iter()
            .map(|path| text::fold(&path.to_string()))
            .collect();
        let is_renamed = |path: &RepoPath| {
            !cfg!(target_os = "linux") && folded.contains(&text::fold(&path.to_string()))
        };
        blocking.extend(
            occupants
                .into_iter()
                .filter(|path| leaving.binary_search(path).is_err() && !is_renamed(path)),
        );
    }
    Ok(blocking.into_iter().collect())
}

/// The files that are where a new one goes: at its path, in a directory of that name, or in place
/// of a parent.
fn occupants(root: &Path, added: &RepoPath) -> Vec<PathBuf> {
    let path = added.under(root);
    let is_file = |path: &&Path| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
    if let Some(outermost) = path
        .ancestors()
        .take_while(|above| *above != root)
        .filter(is_file)
        .last()
    {
        return vec![outermost.into()];
    }
    let inside = walkdir::WalkDir::new(&path).into_iter().flatten();
    inside
        .filter(|entering| !entering.file_type().is_dir())
        .map(walkdir::DirEntry::into_path)
        .collect()
}
