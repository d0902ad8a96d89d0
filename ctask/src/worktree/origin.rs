//! Where a worktree starts. Finding that changes nothing, so it can come before anything is created.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::git::{Checkout, Git};

pub struct Origin {
    /// The root of a checkout.
    pub repository: PathBuf,
    pub commit: String,
    /// The local branch that the work would be merged into.
    pub branch: Option<String>,
}

impl Origin {
    /// `base`, or else HEAD, in the repository that holds `dir`.
    pub fn find(dir: &Path, base: Option<&str>) -> Result<Self> {
        let dir = dunce::canonicalize(dir).with_context(|| format!("cannot open {}", dir.display()))?;
        let checkout =
            Checkout::containing(&dir).with_context(|| format!("{} is not in a git repository", dir.display()))?;
        let (git, revision) = (Git::at(&checkout.root), base.unwrap_or("HEAD"));
        let unknown = || format!("{} has no commit called {revision} to start from", checkout.root.display());
        ensure!(!revision.starts_with('-') && !revision.contains(".."), unknown());
        let found = git
            .run(["rev-parse", &format!("{revision}^{{commit}}"), "--symbolic-full-name", revision, "--"])
            .ok()
            .with_context(unknown)?;
        let commit = found.lines().next().with_context(unknown)?.to_string();
        let below = |prefix| found.lines().find_map(|line| line.strip_prefix(prefix));
        let branch = match (below("refs/heads/"), below("refs/remotes/").and_then(|name| name.split_once('/'))) {
            (Some(local), _) => Some(local.into()),
            (_, Some((_, name))) => git.tip_of(name).map(|_| name.into()),
            // A tag or a hash.
            _ => git.branch(),
        };
        Ok(Self { repository: checkout.root, commit, branch })
    }
}
