//! Running git.

mod checkout;
mod forward;
mod status;

use std::ffi::{OsStr, OsString};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
pub use checkout::Checkout;
pub use status::{RepoPath, Status};

use crate::process;

/// Git sets these for its hooks. Inherited, they would point every command at that other repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// Git, run in one directory.
#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    is_sheltered: bool,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        // Otherwise a mere look takes the index's lock, and can make the user's own command fail.
        Self { dir: dir.into(), env: vec![("GIT_OPTIONAL_LOCKS", "0".into())], is_sheltered: false }
    }

    pub fn with_env(&self, name: &'static str, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.env.push((name, value.into()));
        git
    }

    /// Out of reach of whatever kills ctask, so that it finishes and leaves no lock behind.
    pub fn sheltered(&self) -> Self {
        Self { is_sheltered: true, ..self.clone() }
    }

    /// Git on a copy of the index, which is removed with the returned directory.
    pub fn with_scratch_index(&self) -> Result<(Self, tempfile::TempDir)> {
        let checkout = Checkout::containing(&self.dir)
            .with_context(|| format!("{} is not in a git repository", self.dir.display()))?;
        let scratch = tempfile::tempdir()?;
        let (real, copy) = (checkout.git_dir.join("index"), scratch.path().join("index"));
        if let Ok(original) = real.metadata() {
            fs_err::copy(real, &copy)?;
            // Git trusts the entries that are older than the index, so the copy must not look newer.
            fs_err::OpenOptions::new().write(true).open(&copy)?.set_modified(original.modified()?)?;
        }
        Ok((self.with_env("GIT_INDEX_FILE", copy), scratch))
    }

    pub fn command<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.dir).args(args).stdin(Stdio::null());
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        if self.is_sheltered {
            process::detach(&mut command);
        }
        command
    }

    /// Git's output without the final newline, or an error that holds its message.
    pub fn run<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(args, b"")?).trim_end_matches('\n').into())
    }

    /// The same in bytes, with input.
    pub fn pipe<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>, input: &[u8]) -> Result<Vec<u8>> {
        let mut command = self.command(args);
        if !input.is_empty() {
            // A file cannot fill up while git is waiting for its output to be read.
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            command.stdin(file);
        }
        let output = command.output().context("cannot run git; is it installed?")?;
        if !output.status.success() {
            let verb = command.get_args().nth(2).unwrap_or_default().display();
            let message = [output.stdout, output.stderr].concat();
            bail!("git {verb} failed in {}: {}", self.dir.display(), String::from_utf8_lossy(&message).trim());
        }
        Ok(output.stdout)
    }

    /// The paths that a command prints when given `-z`.
    pub fn paths<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Result<Vec<RepoPath>> {
        Ok(RepoPath::split(&self.pipe(args, b"")?))
    }

    /// `None` if there is no such commit, as in a repository that has none yet.
    pub fn commit_of(&self, revision: &str) -> Option<String> {
        self.run(["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")]).ok()
    }

    /// `None` if HEAD is detached.
    pub fn branch(&self) -> Option<String> {
        Some(self.run(["symbolic-ref", "--quiet", "HEAD"]).ok()?.strip_prefix("refs/heads/")?.into())
    }

    /// `None` if there is no such local branch.
    pub fn tip_of(&self, branch: &str) -> Option<String> {
        self.run(["show-ref", "--verify", "--hash", &format!("refs/heads/{branch}")]).ok()
    }

    /// The local branches that match a glob, or lie below a prefix.
    pub fn branches(&self, pattern: &str) -> Result<Vec<String>> {
        let names = self.run(["for-each-ref", "--format=%(refname:lstrip=2)", &format!("refs/heads/{pattern}")])?;
        Ok(names.lines().map(String::from).collect())
    }

    /// The root of the checkout that has this branch, if one does.
    pub fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let found = self.paths(["for-each-ref", "--format=%(worktreepath)%00", &format!("refs/heads/{branch}")])?;
        Ok(found.first().map(|path| path.as_path().into_owned()).filter(|path| path.is_absolute()))
    }

    /// The paths that differ between two trees, sorted. `kinds` is a diff filter, or empty for all.
    pub fn changed_between(&self, old: &str, new: &str, kinds: &str) -> Result<Vec<RepoPath>> {
        self.paths([
            "diff-tree",
            "-r",
            "-z",
            "--name-only",
            "--no-renames",
            &format!("--diff-filter={kinds}"),
            old,
            new,
        ])
    }

    /// Makes the index agree with the working tree at exactly these paths.
    pub fn stage<'a>(&self, paths: impl IntoIterator<Item = &'a RepoPath>) -> Result<()> {
        self.pipe(["update-index", "--add", "--remove", "--replace", "-z", "--stdin"], &RepoPath::join(paths)).map(drop)
    }
}
