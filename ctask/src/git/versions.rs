//! The versions of files that commits hold.

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;

use super::{Git, RepoPath};

/// A regular file, as one commit left it.
#[derive(Clone)]
pub struct Version {
    pub path: RepoPath,
    blob: String,
}

impl Git {
    /// Returns the regular files that a commit adds or changes. For a merge, those are the ones
    /// that differ from every parent's.
    pub fn versions_in(&self, commit: &str) -> Result<Vec<Version>> {
        let args = [
            "diff-tree",
            "-r",
            "-z",
            "--raw",
            "-c",
            "--root",
            "--no-renames",
            "--no-commit-id",
            commit,
        ];
        // Each change is the modes, the ids and a status, and then its path. The new ones come
        // last.
        let parse = |[header, path]: &[RepoPath; 2]| {
            let header = header.to_string();
            let words: Vec<_> = header.split(' ').collect();
            let (modes, ids) = words.split_last()?.1.split_at(words.len() / 2);
            let version = Version {
                path: path.clone(),
                blob: ids.last()?.to_string(),
            };
            modes.last()?.starts_with("100").then_some(version)
        };
        let fields = RepoPath::split(&self.pipe(args, b"")?);
        let (changes, _) = fields.as_chunks();
        Ok(changes.iter().filter_map(parse).collect())
    }

    /// Writes those of the paths that a commit has under `dir`, as they would be checked out.
    pub fn export_from(&self, commit: &str, paths: &BTreeSet<RepoPath>, dir: &Path) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let git = self.with_env("GIT_INDEX_FILE", scratch.path().join("index"));
        git.run(["read-tree", "--no-sparse-checkout", commit])?;
        let mut present = git.paths(["ls-files", "-z"])?;
        present.retain(|path| paths.contains(path));
        let prefix = format!("--prefix={}/", dir.display());
        let args = ["checkout-index", "--force", "-z", "--stdin", &prefix];
        git.pipe(args, &RepoPath::join(&present)).map(drop)
    }

    /// Writes the files under `dir`, as they would be checked out.
    pub fn export(&self, versions: &[Version], dir: &Path) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let git = self.with_env("GIT_INDEX_FILE", scratch.path().join("index"));
        let mut entries = Vec::new();
        for Version { path, blob } in versions {
            entries.extend(format!("100644 {blob}\t").bytes());
            entries.extend(path.as_path().as_os_str().as_encoded_bytes());
            entries.push(0);
        }
        git.pipe(["update-index", "-z", "--index-info"], &entries)?;
        git.run([
            "checkout-index",
            "--all",
            &format!("--prefix={}/", dir.display()),
        ])
        .map(drop)
    }
}
