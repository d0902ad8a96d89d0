//! Branches, and which commits they hold.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};

use super::Git;
use crate::logging::OrLog;

impl Git {
    /// Returns `None` if there is no such commit, as in a repository that has none yet.
    pub fn commit_of(&self, revision: &str) -> Option<String> {
        let commit = format!("{revision}^{{commit}}");
        self.run([
            "rev-parse",
            "--verify",
            "--quiet",
            "--end-of-options",
            &commit,
        ])
        .or_log()
    }

    /// Returns `None` if HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        let name = self.run(["symbolic-ref", "--quiet", "HEAD"]).or_log()?;
        Some(name.strip_prefix("refs/heads/")?.into())
    }

    /// Returns `None` if there is no such local branch.
    pub fn tip_of(&self, branch: &str) -> Option<String> {
        self.run([
            "show-ref",
            "--verify",
            "--hash",
            &format!("refs/heads/{branch}"),
        ])
        .or_log()
    }

    /// Returns the local branches that match a glob, or lie below a prefix.
    pub fn branches(&self, pattern: &str) -> Result<Vec<String>> {
        self.lines([
            "for-each-ref",
            "--format=%(refname:lstrip=2)",
            &format!("refs/heads/{pattern}"),
        ])
    }

    /// Fails if `name` cannot be a branch, or is one that somebody has checked out.
    pub fn ensure_branch_is_usable(&self, name: &str) -> Result<()> {
        let is_valid = self
            .run(["check-ref-format", &format!("refs/heads/{name}")])
            .is_ok();
        ensure!(
            is_valid && !name.starts_with('-') && !["HEAD", "@"].contains(&name),
            "git does not take \"{name}\" as a branch's name"
        );
        if let Some((_, own)) = name.split_once('/').filter(|_| self.tip_of(name).is_none()) {
            ensure!(
                self.commit_of(&format!("refs/remotes/{name}")).is_none(),
                "{name} is a remote's branch; to work on it, say {own}"
            );
        }
        if let Some(checkout) = self.checkout_of(name)? {
            bail!(
                "{name} is checked out in {}; switch that to another branch, or choose another name",
                checkout.display()
            );
        }
        Ok(())
    }

    /// Makes a local branch for the one remote branch of that name, as `git switch` would. Returns
    /// whether there is now such a local branch.
    pub fn find_or_track(&self, name: &str) -> Result<bool> {
        if self.tip_of(name).is_some() {
            return Ok(true);
        }
        let remote = self.lines([
            "for-each-ref",
            "--format=%(refname)",
            &format!("refs/remotes/*/{name}"),
        ])?;
        match &remote[..] {
            [] => Ok(false),
            [only] => self
                .writing()
                .run(["branch", "--quiet", "--track", name, only])
                .map(|_| true),
            _ => {
                bail!("several remotes have {name}; make a local branch from the one that you want")
            }
        }
    }

    /// Returns a name for a new branch: `ctask/NAME` or another prefix, with a number if that is
    /// taken.
    pub fn free_branch(&self, name: &str, prefix: Option<&str>) -> Result<String> {
        let taken = self.branches("")?;
        // Git cannot have both a branch and a directory of branches by one name.
        let prefix = prefix.unwrap_or("ctask/");
        let prefix = match prefix.strip_suffix('/') {
            Some(stem) if taken.iter().any(|branch| branch == stem) => format!("{stem}-"),
            _ => prefix.into(),
        };
        let numbered = |number| match number {
            1 => format!("{prefix}{name}"),
            _ => format!("{prefix}{name}-{number}"),
        };
        let is_free = |name: &String| {
            !taken
                .iter()
                .any(|other| other == name || other.starts_with(&format!("{name}/")))
        };
        (1..)
            .map(numbered)
            .find(is_free)
            .context("no branch name is free")
    }

    /// Returns how the names of ctask's branches start in this repository.
    pub fn branch_prefix(&self) -> &'static str {
        if self.tip_of("ctask").is_some() {
            "ctask-"
        } else {
            "ctask/"
        }
    }

    /// Gives a commit a new branch of ctask's, and returns the branch's name.
    pub fn keep_on_branch(&self, commit: &str, name: &str) -> Result<String> {
        let branch = self.free_branch(name, None)?;
        self.writing()
            .run(["branch", "--no-track", &branch, commit])?;
        Ok(branch)
    }

    /// Tells whether a branch, a tag or a remote's branch holds the commit.
    pub fn is_on_a_branch(&self, commit: &str) -> bool {
        let beyond = self.run([
            "rev-list",
            "-1",
            commit,
            "--not",
            "--branches",
            "--tags",
            "--remotes",
            "--",
        ]);
        beyond.or_log().is_some_and(|commits| commits.is_empty())
    }

    pub fn is_ancestor(&self, older: &str, newer: &str) -> bool {
        older == newer
            || self
                .run(["merge-base", "--is-ancestor", older, newer])
                .or_log()
                .is_some()
    }

    /// Returns the commits of `tip` that none of `others` has, oldest first.
    pub fn commits_beyond<'a>(
        &self,
        tip: &str,
        others: impl IntoIterator<Item = &'a String>,
    ) -> Result<Vec<String>> {
        let excluded: String = others
            .into_iter()
            .map(|other| format!("^{other}\n"))
            .collect();
        let args = [
            "rev-list",
            "--topo-order",
            "--reverse",
            "--ignore-missing",
            tip,
            "--stdin",
            "--",
        ];
        let commits = self.pipe(args, excluded.as_bytes())?;
        Ok(String::from_utf8(commits)?
            .lines()
            .map(String::from)
            .collect())
    }

    /// Returns each commit that a ref has been at lately, with what put it there, newest first.
    pub fn reflog(&self, name: &str) -> Vec<(String, String)> {
        let args = [
            "log",
            "--walk-reflogs",
            "--max-count=1000",
            "--no-show-signature",
            "--format=%H %gs",
            name,
            "--",
        ];
        let lines = self.lines(args).or_log().unwrap_or_default();
        let entries = lines.iter().filter_map(|line| line.split_once(' '));
        entries
            .map(|(commit, action)| (commit.into(), action.into()))
            .collect()
    }

    /// Returns the root of the checkout that has this branch, if one does.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        // Git cannot name a main checkout whose git directory is elsewhere, so ask this one first.
        if self.branch().as_deref() == Some(branch) && self.dir.join(".git").exists() {
            let is_bare = self.run(["rev-parse", "--is-bare-repository"])? == "true";
            return Ok((!is_bare).then(|| self.dir.clone()));
        }
        let found = self.paths([
            "for-each-ref",
            "--format=%(worktreepath)%00",
            &format!("refs/heads/{branch}"),
        ])?;
        let path = found.first().map(|path| path.as_path().into_owned());
        Ok(path.filter(|path| path.is_absolute()))
    }
}
