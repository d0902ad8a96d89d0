//! What a merge would overwrite in the user's checkout.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::stores;
use crate::git::{Checkout, Git, RepoPath};
use crate::text;

/// `incoming` holds the paths that differ between the two trees.
pub fn ensure_none(root: &Path, incoming: &[RepoPath], [old, new]: [&str; 2]) -> Result<()> {
    let (git, place) = (Git::at(root), root.display());
    let checkout =
        Checkout::at(root).with_context(|| format!("the branch is checked out in {place}, which is gone"))?;
    let status = git.status()?;
    let is_busy = checkout.is_mid_operation() || status.has_conflicts;
    ensure!(!is_busy, "{place} is in the middle of a merge or rebase; finish or abort that");

    let leaving = git.changed_between(old, new, "D")?;
    // Folded, for a rename that changes only case on a file system that ignores it.
    let leaving_folded: HashSet<_> = leaving.iter().map(|path| text::fold(&path.to_string())).collect();
    let is_renamed =
        |path: &RepoPath| !cfg!(target_os = "linux") && leaving_folded.contains(&text::fold(&path.to_string()));
    let mut blocking: BTreeSet<_> = incoming.iter().filter(|path| status.dirty.contains_key(path)).cloned().collect();
    for added in git.changed_between(old, new, "A")? {
        let occupants =
            occupants(root, &added).into_iter().filter_map(|file| Some(RepoPath::new(file.strip_prefix(root).ok()?)));
        blocking.extend(occupants.filter(|path| leaving.binary_search(path).is_err() && !is_renamed(path)));
    }

    let describe = |path: &RepoPath| match status.dirty.get(path) {
        Some(dirty) if dirty.is_tracked => format!("{path} (modified)"),
        Some(_) => format!("{path} (untracked)"),
        None => format!("{path} (ignored)"),
    };
    let blocking: Vec<_> = blocking.iter().filter(|path| !stores::is_store(path)).map(describe).collect();
    ensure!(
        blocking.is_empty(),
        "it would overwrite {} in {place}; commit or move that first",
        text::first_few(&blocking, 10)
    );
    Ok(())
}

/// The files that are where a new one goes: at its path, in a directory of that name, or in place of a parent.
fn occupants(root: &Path, added: &RepoPath) -> Vec<PathBuf> {
    let path = added.under(root);
    let is_file = |path: &&Path| path.symlink_metadata().is_ok_and(|found| !found.is_dir());
    if let Some(outermost) = path.ancestors().take_while(|above| *above != root).filter(is_file).last() {
        return vec![outermost.into()];
    }
    let inside = walkdir::WalkDir::new(&path).into_iter().flatten();
    inside.filter(|entry| !entry.file_type().is_dir()).map(walkdir::DirEntry::into_path).collect()
}
