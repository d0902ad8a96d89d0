//! The commits that the runner makes. Hooks run as they would for the user, and nothing is ever pushed.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};

use super::changes::Baseline;
use crate::git::{Checkout, Git, RepoPath, Status};

const TRAILER: &str = "Ctask-Attempt";

/// Fails if git could not commit here now.
pub fn check_possible(git: &Git) -> Result<()> {
    for role in ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"] {
        git.run(["var", role]).ok().context(
            "git does not know who you are; set user.name and user.email with `git config`, or pass --no-commit",
        )?;
    }
    Ok(())
}

/// Whether the attempt's commit is among those in `range`, as when an earlier run was killed just after making it.
pub fn is_made(git: &Git, range: &str, key: &str) -> Result<bool> {
    Ok(!git.run(["rev-list", "--fixed-strings", &format!("--grep={TRAILER}: {key}"), range, "--"])?.is_empty())
}

pub fn message(subject: &str, body: Option<&str>, key: &str) -> String {
    let paragraphs = [Some(subject), body, Some(&format!("{TRAILER}: {key}"))].map(|text| text.map(crate::text::lines));
    paragraphs.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}

/// Commits `paths` as they are in the working tree, and nothing else. What the user has staged stays staged.
pub fn commit(
    git: &Git,
    root: &std::path::Path,
    status: &Status,
    paths: &BTreeSet<RepoPath>,
    message: &str,
) -> Result<Option<String>> {
    let is_mid_merge = Checkout::containing(root).is_some_and(|checkout| checkout.is_mid_operation());
    ensure!(!status.has_conflicts && !is_mid_merge, "git is in the middle of a merge or rebase; finish or abort that");
    let (apart, _scratch) = git.with_scratch_index()?;
    let has_staged = status.dirty.values().any(|dirty| dirty.is_staged);
    if has_staged {
        apart.run(if status.head.is_some() {
            &["read-tree", "--reset", "HEAD"][..]
        } else {
            &["read-tree", "--empty"]
        })?;
    }
    apart.stage(paths)?;
    // A file that was staged and then put back differs from HEAD only in the index.
    if has_staged && apart.run(["diff", "--cached", "--quiet"]).is_ok() {
        return git.sheltered().stage(paths).map(|()| None);
    }
    apart.sheltered().pipe(["commit", "--quiet", "--cleanup=whitespace", "--file=-"], message.as_bytes())?;
    git.sheltered().stage(paths)?;
    git.run(["rev-parse", "--short", "HEAD"]).map(Some)
}

/// Saves the user's edits in the shape of a stash, so that `git stash apply REF` brings them back.
pub fn save_edits(baseline: &Baseline) -> Result<String> {
    // These commits are ctask's bookkeeping, and are needed with `--no-commit` too.
    let identity = [
        ("GIT_AUTHOR_NAME", "ctask"),
        ("GIT_AUTHOR_EMAIL", ""),
        ("GIT_COMMITTER_NAME", "ctask"),
        ("GIT_COMMITTER_EMAIL", ""),
    ];
    let git = identity.into_iter().fold(baseline.git(), |git, (name, value)| git.with_env(name, value));
    let (apart, _scratch) = git.with_scratch_index()?;
    let save = |message: &str, parents: &[&String]| {
        let tree = apart.run(["write-tree"])?;
        git.run(
            ["commit-tree", "--no-gpg-sign", "-m", message, &tree]
                .into_iter()
                .chain(parents.iter().flat_map(|parent| ["-p", parent])),
        )
    };
    let mut parents = Vec::from_iter(&baseline.head);
    let staged = save("The index before a run", &parents)?;
    parents.push(&staged);
    apart.stage(baseline.edits.keys())?;
    let saved = save("Uncommitted edits before a run", &parents)?;
    let name = format!("refs/ctask/before/{}-{saved:.6}", chrono::Utc::now().format("%Y%m%d-%H%M%S"));
    git.sheltered().run(["update-ref", &name, &saved])?;
    Ok(name)
}
