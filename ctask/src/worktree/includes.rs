//! Copies into a new worktree the ignored files that it needs: those that `.worktreeinclude` names,
//! git's hooks and the agents' settings.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Component, Path};

use anyhow::Result;

use super::Worktree;
use crate::git::RepoPath;
use crate::logging::OrLog;
use crate::{event, storage};

const INCLUDE_FILE: &str = ".worktreeinclude";

impl Worktree {
    /// Returns whether there was anything to copy. Only what the worktree ignores is copied, since
    /// anything else could be committed by accident.
    pub(super) fn copy_included(&self) -> Result<bool> {
        if !self.repository.join(INCLUDE_FILE).is_file() || !self.included.is_empty() {
            return Ok(false);
        }
        // Whole directories come first, so that git need not list all of a `node_modules`.
        let (mut wanted, rest) = self.split_by_ignored(self.listed(&["--directory"], &[])?);
        let (dirs, mut refused): (Vec<_>, Vec<_>) =
            rest.into_iter().partition(RepoPath::is_repository);
        if !dirs.is_empty() {
            let (ignored, others) = self.split_by_ignored(self.listed(&[], &dirs)?);
            wanted.extend(ignored);
            refused.extend(others);
        }
        for path in BTreeSet::from_iter(refused) {
            event::warn(format_args!(
                "{path} is in {INCLUDE_FILE}, and was not copied because git would not ignore it"
            ));
        }
        wanted.sort();
        wanted.dedup_by(|later, earlier| later == earlier || later.inside(earlier).is_some());
        event::with_progress("copying the included files", || {
            wanted.iter().try_for_each(|path| {
                storage::copy_tree(&path.under(&self.repository), &path.under(&self.path))
            })
        })?;
        Ok(!wanted.is_empty())
    }

    /// Returns the checkout's untracked paths that the include file matches, within `dirs` if
    /// given.
    fn listed(&self, flags: &[&str], dirs: &[RepoPath]) -> Result<Vec<RepoPath>> {
        let list = [
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-from",
            INCLUDE_FILE,
        ];
        let mut args: Vec<_> = list
            .iter()
            .chain(flags)
            .chain(&["--"])
            .map(OsString::from)
            .collect();
        args.extend(dirs.iter().map(|dir| dir.as_path().as_os_str().into()));
        self.repository_git()
            .with_env("GIT_LITERAL_PATHSPECS", "1")
            .paths(args)
    }

    /// Returns the paths that the worktree ignores, and the others.
    fn split_by_ignored(&self, paths: Vec<RepoPath>) -> (Vec<RepoPath>, Vec<RepoPath>) {
        // The command fails if none is ignored.
        let answer = self
            .git()
            .pipe(["check-ignore", "-z", "--stdin"], &RepoPath::join(&paths));
        let ignored = BTreeSet::from_iter(RepoPath::split(&answer.or_log().unwrap_or_default()));
        paths.into_iter().partition(|path| ignored.contains(path))
    }

    /// An agent would otherwise run here without the rules that the user has given it for this
    /// project. Returns whether there was anything to copy.
    pub(super) fn copy_agent_files(&self, names: &[String], even_unignored: bool) -> Result<bool> {
        let mut missing: Vec<_> = names
            .iter()
            .map(|name| RepoPath::from_bytes(name.as_bytes()))
            .collect();
        missing.retain(|path| {
            path.under(&self.repository).exists()
                && path.under(&self.path).symlink_metadata().is_err()
        });
        if !even_unignored && !missing.is_empty() {
            missing = self.split_by_ignored(missing).0;
        }
        for path in &missing {
            let source = dunce::canonicalize(path.under(&self.repository))?;
            storage::copy_tree(&source, &path.under(&self.path))?;
        }
        Ok(!missing.is_empty())
    }

    /// Git looks for a relative `core.hooksPath` in each worktree, and runs no hook if it is
    /// missing, as husky's ignored directory would be. Returns whether there was anything to copy.
    pub(super) fn copy_hooks(&self) -> Result<bool> {
        let setting = self
            .git()
            .run(["config", "--type=path", "--default=", "core.hooksPath"])?;
        let relative = Path::new(&setting);
        let is_inside = relative
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let source = self.repository.join(relative);
        let target = self.path.join(relative);
        if setting.is_empty()
            || !is_inside
            || !source.is_dir()
            || target.exists()
            || relative.starts_with(".git")
        {
            return Ok(false);
        }
        storage::copy_tree(&dunce::canonicalize(source)?, &target)?;
        // The copy is no part of the work, whether or not the repository ignores it.
        storage::replace(&target.join(".gitignore"), storage::Kind::Transient, "*\n")?;
        Ok(true)
    }
}
