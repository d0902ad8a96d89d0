//! Commits exactly the chosen paths of a checkout. Hooks run as they would for the user, and
//! nothing is ever pushed.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Result, ensure};

use super::{Checkout, Failure, Git, RepoPath, Status};
use crate::logging::OrLog;
use crate::storage::Stamp;

/// Git exits with this when a hook refuses, and with another code when it fails by itself.
const REFUSED: i32 = 1;
/// Git starts a process after each commit to see if housekeeping is due. That is a fifth of a
/// commit's time, so a long run lets it look only this often.
const UPKEEP_EVERY: usize = 20;

/// A hook refused the commit, and printed this.
#[derive(Debug)]
pub struct HookRefusal(pub String);

impl Git {
    /// Commits `paths` as they are in the working tree, and returns the commit's short hash unless
    /// there was nothing to commit. What else the user has staged stays staged.
    ///
    /// Paths inside a submodule are committed there first. If no branch would hold that commit, it
    /// gets one of ctask's, called `branch_name`.
    pub fn commit_paths(
        &self,
        status: &Status,
        paths: &BTreeSet<RepoPath>,
        message: &str,
        branch_name: &str,
    ) -> Result<Option<String>> {
        let is_mid_merge =
            Checkout::at(&self.dir).is_some_and(|checkout| checkout.is_mid_operation());
        ensure!(
            !status.has_conflicts && !is_mid_merge,
            "{} is in the middle of a merge or rebase; finish or abort that",
            self.dir.display()
        );
        let mut own = paths.clone();
        for (submodule, inner_status) in &status.submodules {
            let inside: BTreeSet<_> = paths
                .iter()
                .filter_map(|path| path.inside(submodule))
                .collect();
            if !inside.is_empty() {
                let inner = self.in_dir(&submodule.under(&self.dir));
                inner.commit_paths(inner_status, &inside, message, branch_name)?;
                own.retain(|path| path.inside(submodule).is_none());
                own.insert(submodule.clone());
            }
        }
        let is_submodule = |path: &&RepoPath| {
            status.submodules.contains_key(path)
                || status
                    .dirty
                    .get(path)
                    .is_some_and(|dirty| dirty.is_submodule)
        };
        for submodule in own.iter().filter(is_submodule) {
            self.keep_submodule_head(submodule, branch_name)?;
        }
        if status.has_staged {
            self.commit_beside_staged(status, &own, message)
        } else {
            self.commit_alone(&own, message)
        }
    }

    /// Tells whether a hook may add files to a commit. A run has one repository, so it reads the
    /// setting once.
    pub fn has_commit_hook(&self) -> bool {
        static HAS_HOOKS_PATH: OnceLock<bool> = OnceLock::new();
        let has_hooks_path = || self.run(["config", "core.hooksPath"]).or_log().is_some();
        let common = Checkout::at(&self.dir).and_then(|checkout| checkout.common_dir());
        common.is_none_or(|dir| dir.join("hooks/pre-commit").exists())
            || *HAS_HOOKS_PATH.get_or_init(has_hooks_path)
    }

    /// A submodule is usually on no branch, and `git submodule update` would strand its commits.
    fn keep_submodule_head(&self, submodule: &RepoPath, branch_name: &str) -> Result<()> {
        let dir = submodule.under(&self.dir);
        let git = self.in_dir(&dir);
        if Checkout::at(&dir).is_some() && !git.is_on_a_branch("HEAD") {
            git.keep_on_branch("HEAD", branch_name)?;
        }
        Ok(())
    }

    fn commit_alone(&self, paths: &BTreeSet<RepoPath>, message: &str) -> Result<Option<String>> {
        self.stage(paths)?;
        self.commit_staged(paths, message).inspect_err(|_| {
            // Nothing was staged before.
            self.writing().run(["reset", "--quiet"]).or_log();
        })
    }

    /// Builds the commit in an index of its own, and then brings the real one into line with it.
    fn commit_beside_staged(
        &self,
        status: &Status,
        paths: &BTreeSet<RepoPath>,
        message: &str,
    ) -> Result<Option<String>> {
        let (apart, _scratch) = self.with_scratch_index()?;
        match status.head {
            Some(_) => apart.run(["read-tree", "--no-recurse-submodules", "--reset", "HEAD"])?,
            None => apart.run(["read-tree", "--empty"])?,
        };
        apart.stage(paths)?;
        let commit = if apart.has_staged_changes() {
            apart.commit_staged(paths, message)?
        } else {
            None
        };
        self.stage(paths)?;
        if commit.is_some() {
            self.agree_with_last_commit()?;
        }
        Ok(commit)
    }

    /// Makes the index agree with HEAD at each path that HEAD's commit changed. A hook may have
    /// added paths to that commit, and the index would otherwise hold their reversal.
    pub fn agree_with_last_commit(&self) -> Result<()> {
        let args = [
            "diff-tree",
            "-r",
            "-z",
            "--root",
            "--no-commit-id",
            "--name-only",
            "--ignore-submodules=none",
            "HEAD",
        ];
        let committed: BTreeSet<_> = self.paths(args)?.into_iter().collect();
        let staged = self.paths([
            "diff-index",
            "--cached",
            "-z",
            "--name-only",
            "--ignore-submodules=none",
            "HEAD",
        ])?;
        let stale: Vec<_> = staged
            .into_iter()
            .filter(|path| committed.contains(path))
            .collect();
        self.stage_from("HEAD", &stale)
    }

    /// A formatter's hook fixes the files and refuses, so the fixed files get one more try.
    fn commit_staged(&self, paths: &BTreeSet<RepoPath>, message: &str) -> Result<Option<String>> {
        let stamp = |path: &RepoPath| {
            Some(Stamp::of(
                &path.under(&self.dir).symlink_metadata().or_log()?,
            ))
        };
        let before: Vec<_> = paths.iter().map(stamp).collect();
        match self.try_commit(message) {
            Err(error) if error.is::<HookRefusal>() => {
                let was_fixed = !paths.iter().map(stamp).eq(before);
                if was_fixed {
                    self.stage(paths)?;
                }
                if !self.has_staged_changes() {
                    return Ok(None);
                }
                if was_fixed {
                    self.try_commit(message).map(Some)
                } else {
                    Err(error)
                }
            }
            committed => committed.map(Some),
        }
    }

    fn try_commit(&self, message: &str) -> Result<String> {
        static COMMITS: AtomicUsize = AtomicUsize::new(0);
        let is_upkeep_due = COMMITS
            .fetch_add(1, Ordering::Relaxed)
            .is_multiple_of(UPKEEP_EVERY);
        let mut args = if is_upkeep_due {
            vec![]
        } else {
            vec!["-c", "maintenance.auto=false"]
        };
        args.extend(["commit", "--cleanup=whitespace", "--file=-"]);
        let summary = self
            .with_hooks()
            .pipe(args, message.as_bytes())
            .map_err(|error| match error.downcast_ref::<Failure>() {
                Some(failure) if failure.code == REFUSED => HookRefusal(failure.output()).into(),
                _ => error,
            })?;
        // The summary starts like `[main 1a2b3c4] Subject`, which spares asking git again.
        let summary = String::from_utf8_lossy(&summary);
        let bracketed = summary
            .split(' ')
            .skip(1)
            .find_map(|word| word.strip_suffix(']'));
        match bracketed
            .filter(|hash| hash.len() >= 4 && hash.bytes().all(|byte| byte.is_ascii_hexdigit()))
        {
            Some(hash) => Ok(hash.into()),
            None => self.run(["rev-parse", "--short", "HEAD"]),
        }
    }

    fn has_staged_changes(&self) -> bool {
        self.run([
            "diff",
            "--cached",
            "--quiet",
            "--no-ext-diff",
            "--ignore-submodules=none",
        ])
        .is_err()
    }

    /// Makes the index agree with the working tree at exactly these paths.
    pub fn stage<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<()> {
        let args = [
            "update-index",
            "--add",
            "--remove",
            "--replace",
            "-z",
            "--stdin",
        ];
        let paths = Vec::from_iter(paths);
        let update = |args: &[&str], paths: &[&RepoPath]| {
            self.writing()
                .pipe(args, &RepoPath::join(paths.iter().copied()))
                .map(drop)
        };
        update(&args, &paths).or_else(|error| {
            let (displaced, others): (Vec<_>, Vec<_>) =
                paths.iter().partition(|path| self.is_displaced(path));
            if displaced.is_empty() {
                return Err(error);
            }
            update(
                &["update-index", "--force-remove", "-z", "--stdin"],
                &displaced,
            )?;
            update(&args, &others)
        })
    }

    /// Git does not take a file as deleted if a directory has its name, or a link has its directory's.
    fn is_displaced(&self, path: &RepoPath) -> bool {
        let full = path.under(&self.dir);
        let mut above = full.ancestors().skip(1).take_while(|dir| *dir != self.dir);
        above.any(std::path::Path::is_symlink)
            || !full.is_symlink() && full.is_dir() && !full.join(".git").exists()
    }

    /// Makes the index agree with a commit at exactly these paths.
    pub fn stage_from(&self, commit: &str, paths: &[RepoPath]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let args = [
            "reset",
            "--quiet",
            "--pathspec-from-file=-",
            "--pathspec-file-nul",
            commit,
        ];
        self.writing()
            .with_env("GIT_LITERAL_PATHSPECS", "1")
            .pipe(args, &RepoPath::join(paths))
            .map(drop)
    }
}

impl fmt::Display for HookRefusal {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "a git hook refused the commit: {}", self.0)
    }
}

impl std::error::Error for HookRefusal {}
