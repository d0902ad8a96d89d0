//! Where a worktree starts. Finding that changes nothing, so it can come before anything is
//! created.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::git::{Checkout, Git};
use crate::isolation::Policy;
use crate::logging::OrLog;

pub struct Origin {
    /// The root of a checkout.
    pub repository: PathBuf,
    pub commit: String,
    /// The local branch that the work would be merged into.
    pub branch: Option<String>,
    /// The commit is where that branch, or the detached HEAD, is now.
    pub is_on_branch: bool,
    /// How a worktree that starts here is isolated, unless it is within a workspace.
    pub isolation: Option<Policy>,
}

impl Origin {
    pub fn isolated(self, isolation: Option<Policy>) -> Self {
        Self { isolation, ..self }
    }

    /// `base`, or else HEAD, in the repository that holds `dir`.
    pub fn find(dir: &Path, base: Option<&str>) -> Result<Self> {
        let dir =
            dunce::canonicalize(dir).with_context(|| format!("cannot open {}", dir.display()))?;
        let checkout = Checkout::containing(&dir)
            .with_context(|| format!("{} is not in a git repository", dir.display()))?;
        let git = Git::at(&checkout.root);
        let revision = base.unwrap_or("HEAD");
        let unknown = || {
            format!(
                "{} has no commit called {revision} to start from",
                checkout.root.display()
            )
        };
        ensure!(
            !revision.starts_with('-') && !revision.contains(".."),
            unknown()
        );
        let found = git
            .run([
                "rev-parse",
                &format!("{revision}^{{commit}}"),
                "--symbolic-full-name",
                revision,
                "--",
            ])
            .or_log()
            .with_context(unknown)?;
        let commit = found.lines().next().with_context(unknown)?.to_string();
        let below = |prefix| found.lines().find_map(|line| line.strip_prefix(prefix));
        let branch = match (
            below("refs/heads/"),
            below("refs/remotes/").and_then(|name| name.split_once('/')),
        ) {
            (Some(local), _) => Some(local.into()),
            (_, Some((_, name))) => git.tip_of(name).map(|_| name.into()),
            // A tag or a hash.
            _ => git.branch(),
        };
        let is_on_branch = revision == "HEAD" || below("refs/heads/").is_some();
        Ok(Self {
            isolation: None,
            repository: checkout.root,
            commit,
            branch,
            is_on_branch,
        })
    }
}
