//! Fast-forwarding a checkout, wholly or not at all.

use std::collections::BTreeSet;

use anyhow::{Context, Result};

use super::{Git, RepoPath};

impl Git {
    /// Moves the checkout at whose root this runs from the commit `old` to `new`, without overwriting an edit or an
    /// ignored file. On a full disk git stops part-way, so what it had written is then undone.
    pub fn fast_forward(&self, old: &str, new: &str) -> Result<()> {
        let stamp = |path: &RepoPath| {
            path.under(&self.dir).symlink_metadata().ok().map(|file| (file.len(), file.modified().ok()))
        };
        let incoming = self.changed_between(old, new, "")?;
        let before: Vec<_> = incoming.iter().map(stamp).collect();
        let merge = ["merge", "--quiet", "--ff-only", "--no-squash", "--no-overwrite-ignore", "--no-autostash", new];
        let Err(error) = self.run(merge) else { return Ok(()) };

        if self.commit_of("HEAD").as_deref() == Some(old) {
            let changed = incoming.iter().zip(before).filter(|(path, before)| stamp(path) != *before);
            let written: Vec<_> = changed.map(|(path, _)| path).filter(|path| self.holds_only(new, path)).collect();
            self.put_back(&written, old, new)
                .with_context(|| format!("{error:#}; it left {} changed", RepoPath::listing(written)))?;
        }
        Err(error)
    }

    /// Whether nothing is at `path` but all or part of what `commit` has there. The user may just have saved the file.
    fn holds_only(&self, commit: &str, path: &RepoPath) -> bool {
        let file = path.under(&self.dir);
        let is_part = |found: Vec<u8>| {
            let whole = self.pipe(["cat-file", "--filters", &format!("{commit}:{path}")], b"");
            whole.is_ok_and(|whole| whole.starts_with(&found))
        };
        file.is_symlink() || !file.is_file() || std::fs::read(file).is_ok_and(is_part)
    }

    fn put_back(&self, paths: &[&RepoPath], old: &str, new: &str) -> Result<()> {
        // First, to make room.
        for file in paths.iter().map(|path| path.under(&self.dir)) {
            let _ = std::fs::remove_file(&file);
            let mut parents = file.ancestors().skip(1).take_while(|dir| *dir != self.dir);
            let _ = parents.try_for_each(std::fs::remove_dir);
        }
        let staged: BTreeSet<_> =
            self.paths(["diff-index", "--cached", "-z", "--name-only", old])?.into_iter().collect();
        let staged = RepoPath::join(paths.iter().copied().filter(|path| staged.contains(path)));
        if !staged.is_empty() {
            let reset = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul", old];
            self.with_env("GIT_LITERAL_PATHSPECS", "1").pipe(reset, &staged)?;
        }
        let added = self.changed_between(old, new, "A")?;
        let replaced = RepoPath::join(paths.iter().copied().filter(|path| added.binary_search(path).is_err()));
        self.pipe(["checkout-index", "--force", "-z", "--stdin"], &replaced).map(drop)
    }
}
