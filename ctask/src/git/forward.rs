//! Fast-forwarding a checkout, wholly or not at all.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Git, RepoPath};
use crate::logging::OrLog;

impl Git {
    /// Moves the checkout at whose root this runs from the commit `old` to `new`, without
    /// overwriting an edit or an ignored file. On a full disk git stops part-way, so what it had
    /// written is then undone.
    pub fn fast_forward(&self, old: &str, new: &str) -> Result<()> {
        let stamp = |path: &RepoPath| {
            path.under(&self.dir)
                .symlink_metadata()
                .or_log()
                .map(|file| (file.len(), file.modified().or_log()))
        };
        let incoming = self.changed_between(old, new, "")?;
        let before: Vec<_> = incoming.iter().map(stamp).collect();
        let merge = [
            "merge",
            "--quiet",
            "--ff-only",
            "--no-squash",
            "--no-overwrite-ignore",
            "--no-autostash",
            "--no-verify-signatures",
            new,
        ];
        let Err(error) = self.with_hooks().run(merge) else {
            return Ok(());
        };

        if self.commit_of("HEAD").as_deref() == Some(old) {
            let changed = incoming
                .iter()
                .zip(before)
                .filter(|(path, before)| stamp(path) != *before);
            let written: Vec<_> = changed
                .map(|(path, _)| path)
                .filter(|path| self.holds_only(new, path))
                .collect();
            if written.is_empty() {
                return Err(error);
            }
            self.put_back(&written, old, new).with_context(|| {
                format!("{error:#}; it left {} changed", RepoPath::listing(written))
            })?;
        }
        Err(error)
    }

    /// Whether nothing is at `path` but all or part of what `commit` has there. The user may just
    /// have saved the file.
    fn holds_only(&self, commit: &str, path: &RepoPath) -> bool {
        let file = path.under(&self.dir);
        let is_part = |found: Vec<u8>| {
            self.file_at(commit, path)
                .is_some_and(|whole| whole.starts_with(&found))
        };
        file.is_symlink() || !file.is_file() || std::fs::read(file).is_ok_and(is_part)
    }

    fn put_back(&self, paths: &[&RepoPath], old: &str, new: &str) -> Result<()> {
        // First, to make room.
        for file in paths.iter().map(|path| path.under(&self.dir)) {
            std::fs::remove_file(&file).or_log();
            let mut parents = file.ancestors().skip(1).take_while(|dir| *dir != self.dir);
            parents.try_for_each(std::fs::remove_dir).or_log();
        }
        let staged: BTreeSet<_> = self
            .paths(["diff-index", "--cached", "-z", "--name-only", old])?
            .into_iter()
            .collect();
        let staged: Vec<_> = paths
            .iter()
            .copied()
            .filter(|path| staged.contains(path))
            .cloned()
            .collect();
        self.stage_from(old, &staged)?;
        let added = self.changed_between(old, new, "A")?;
        let replaced = RepoPath::join(
            paths
                .iter()
                .copied()
                .filter(|path| added.binary_search(path).is_err()),
        );
        self.writing()
            .pipe(["checkout-index", "--force", "-z", "--stdin"], &replaced)
            .map(drop)
    }
}
