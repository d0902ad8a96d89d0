//! Running git.

mod checkout;
mod commit;
mod forward;
mod pack;
mod path;
mod refs;
mod status;
mod trees;
mod versions;
pub mod wary;

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
pub use checkout::Checkout;
pub use commit::HookRefusal;
pub use pack::Hash;
pub use path::RepoPath;
pub use status::Status;
pub use trees::{CommitText, MergedTree, Pointer};
pub use versions::Version;

use crate::event;
use crate::logging::OrLog;
use crate::process::{self, Logged, signals};

/// An editor or the user's own command holds the index for an instant, and a commit for as long as
/// its hooks take.
const INDEX_PATIENCE: Duration = Duration::from_secs(30);

/// Git, run in one directory.
#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    access: Access,
    /// How long a command that runs hooks or a signer may take.
    timeout: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    Reading,
    Writing,
    WritingWithHooks,
}

/// A git command that exited with an error.
#[derive(Debug)]
pub struct Failure {
    verb: String,
    dir: PathBuf,
    pub code: i32,
    pub stdout: Vec<u8>,
    stderr: Vec<u8>,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        // Otherwise a mere look takes the index's lock, and can make the user's own command fail.
        let env = vec![("GIT_OPTIONAL_LOCKS", "0".into())];
        Self {
            dir: dir.into(),
            env,
            access: Access::Reading,
            timeout: None,
        }
    }

    /// Runs git on a git directory, whatever has become of its working tree.
    pub fn in_git_dir(git_dir: &Path) -> Self {
        Self::at(git_dir)
            .with_env("GIT_DIR", ".")
            .with_env("GIT_WORK_TREE", ".")
    }

    pub fn dir(&self) -> &Path {
        &self.dir
    }

    /// Returns git with the same settings in another directory.
    pub fn in_dir(&self, dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            ..self.clone()
        }
    }

    pub fn with_env(&self, name: &'static str, value: impl Into<OsString>) -> Self {
        let mut git = self.clone();
        git.env.push((name, value.into()));
        git
    }

    pub fn with_timeout(&self, timeout: Option<Duration>) -> Self {
        Self {
            timeout,
            ..self.clone()
        }
    }

    /// For a command that writes. It waits for a busy index, and is out of reach of whatever kills
    /// ctask, so that it finishes and leaves no lock behind.
    pub fn writing(&self) -> Self {
        Self {
            access: Access::Writing,
            ..self.clone()
        }
    }

    /// For a command that writes and may run hooks, filters or a signer. It is ended at the
    /// timeout, and keeps the terminal if there is one, since a signer may ask for a passphrase.
    pub fn with_hooks(&self) -> Self {
        Self {
            access: Access::WritingWithHooks,
            ..self.clone()
        }
    }

    /// Returns the shell command that `git diff` would page its output with, if any.
    pub fn diff_pager(&self) -> Option<String> {
        let own = self.run(["config", "pager.diff"]).or_log();
        let pager = match own.as_deref().map(str::to_lowercase).as_deref() {
            Some("false" | "no" | "off" | "0") => None,
            Some("true" | "yes" | "on" | "1") | None => self.run(["var", "GIT_PAGER"]).or_log(),
            Some(_) => std::env::var("GIT_PAGER").or_log().or(own),
        };
        pager.filter(|pager| !pager.is_empty() && pager != "cat")
    }

    /// Returns git on a copy of the index, which is removed with the returned directory.
    pub fn with_scratch_index(&self) -> Result<(Self, tempfile::TempDir)> {
        let checkout = Checkout::containing(&self.dir)
            .with_context(|| format!("{} is not in a git repository", self.dir.display()))?;
        let scratch = tempfile::tempdir()?;
        let real = checkout.git_dir.join("index");
        let copy = scratch.path().join("index");
        if real.exists() {
            // Git trusts the entries that are older than the index, so the copy must keep its time.
            crate::storage::copy_tree(&real, &copy)?;
        }
        Ok((self.with_env("GIT_INDEX_FILE", copy), scratch))
    }

    /// Returns git's output without the final newline, or a [`Failure`].
    pub fn run<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Result<String> {
        let output = self.pipe(args, b"")?;
        Ok(String::from_utf8_lossy(&output)
            .trim_end_matches('\n')
            .into())
    }

    pub fn lines<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Result<Vec<String>> {
        Ok(self.run(args)?.lines().map(String::from).collect())
    }

    /// Returns the paths that a command prints when given `-z`.
    pub fn paths<A: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = A>,
    ) -> Result<Vec<RepoPath>> {
        Ok(RepoPath::split(&self.pipe(args, b"")?))
    }

    /// Gives git some input, and returns its output as it is.
    pub fn pipe<A: AsRef<OsStr>>(
        &self,
        args: impl IntoIterator<Item = A>,
        input: &[u8],
    ) -> Result<Vec<u8>> {
        let args: Vec<OsString> = args.into_iter().map(|arg| arg.as_ref().into()).collect();
        let began = Instant::now();
        let mut has_said = false;
        loop {
            let result = self.run_once(&args, input);
            let failure = result
                .as_ref()
                .err()
                .and_then(|error| error.downcast_ref::<Failure>());
            let is_busy =
                self.access != Access::Reading && failure.is_some_and(Failure::is_about_index_lock);
            if !is_busy || began.elapsed() > INDEX_PATIENCE || signals::check().is_err() {
                return result;
            }
            if began.elapsed() > Duration::from_secs(1) && !has_said {
                event::note(format_args!(
                    "waiting for another git to finish in {}",
                    self.dir.display()
                ));
                has_said = true;
            }
            std::thread::sleep(
                (began.elapsed() / 4).clamp(Duration::from_millis(20), Duration::from_secs(1)),
            );
        }
    }

    /// Runs git from one file to another, for data that may not fit in memory.
    pub fn stream(&self, args: &[&str], input: File, output: File) -> Result<()> {
        let args: Vec<OsString> = args.iter().map(Into::into).collect();
        let mut command = self.command(&args)?;
        let ended = command
            .stdin(input)
            .stdout(output)
            .logged_output()
            .context(NO_GIT)?;
        let failure = Failure {
            verb: verb_of(&args),
            dir: self.dir.clone(),
            code: process::exit_code(ended.status),
            stdout: Vec::new(),
            stderr: ended.stderr,
        };
        if failure.code == 0 {
            Ok(())
        } else {
            Err(failure.into())
        }
    }

    fn command(&self, args: &[OsString]) -> Result<Command> {
        let mut command = Command::new("git");
        command
            .arg("-C")
            .arg(&self.dir)
            .args(args)
            .stdin(Stdio::null());
        command.envs(self.env.iter().map(|(name, value)| (name, value)));
        // Reading settings runs nothing, and must show the user's own.
        if verb_of(args) != "config" {
            self.add_precautions(&mut command)?;
        }
        Ok(command)
    }

    fn run_once(&self, args: &[OsString], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = self.command(args)?;
        if !input.is_empty() {
            // A file cannot fill up while git is waiting for its output to be read.
            let mut file = tempfile::tempfile()?;
            file.write_all(input)?;
            file.rewind()?;
            command.stdin(file);
        }
        let needs_terminal = self.access == Access::WritingWithHooks && process::has_terminal();
        if self.access != Access::Reading && !needs_terminal {
            process::shelter(&mut command);
        }
        let mut failure = Failure {
            verb: verb_of(args),
            dir: self.dir.clone(),
            code: 0,
            stdout: Vec::new(),
            stderr: Vec::new(),
        };
        if self.access == Access::WritingWithHooks {
            self.run_with_hooks(command, &mut failure)?;
        } else {
            let output = command.logged_output().context(NO_GIT)?;
            failure.code = process::exit_code(output.status);
            failure.stdout = output.stdout;
            failure.stderr = output.stderr;
        }
        if failure.code == 0 {
            Ok(failure.stdout)
        } else {
            Err(failure.into())
        }
    }

    /// The output goes to files, because a hook's background child would keep a pipe open.
    fn run_with_hooks(&self, mut command: Command, ending: &mut Failure) -> Result<()> {
        let stdout = tempfile::tempfile()?;
        let stderr = tempfile::tempfile()?;
        command
            .stdout(stdout.try_clone()?)
            .stderr(stderr.try_clone()?);
        let code = match self.timeout {
            Some(timeout) => process::run_job(&mut command, Some(Instant::now() + timeout)),
            None => command
                .logged_status()
                .map(|status| Some(process::exit_code(status))),
        };
        let Some(code) = code.context(NO_GIT)? else {
            bail!(
                "git {} timed out in {}; a hook or the signer did not return",
                ending.verb,
                self.dir.display()
            );
        };
        let read = |mut file: File, bytes: &mut Vec<u8>| {
            file.rewind().and_then(|()| file.read_to_end(bytes))
        };
        ending.code = code;
        read(stdout, &mut ending.stdout)?;
        read(stderr, &mut ending.stderr)?;
        Ok(())
    }
}

const NO_GIT: &str = "cannot run git; is it installed?";

/// Returns the subcommand, which comes after any `-c NAME=VALUE`.
fn verb_of(args: &[OsString]) -> String {
    let verb = args.iter().step_by(2).find(|arg| *arg != "-c");
    verb.map(|verb| verb.to_string_lossy().into())
        .unwrap_or_default()
}

impl Failure {
    pub fn output(&self) -> String {
        let printed = [self.stdout.as_slice(), &self.stderr].concat();
        crate::secrets::masked(String::from_utf8_lossy(&printed).trim())
    }

    /// The rest of the message may be in any language.
    fn is_about_index_lock(&self) -> bool {
        self.output().contains("index.lock")
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.output().contains(wary::REFUSAL) {
            return write!(
                f,
                "{} holds a repository that was made in isolation, whose settings could run anything; remove that one's .git directory",
                self.dir.display()
            );
        }
        write!(
            f,
            "git {} failed in {}: {}",
            self.verb,
            self.dir.display(),
            self.output()
        )
    }
}

impl std::error::Error for Failure {}

/// Removes the variables that git sets for its hooks. A ctask that a hook starts would otherwise
/// point every git command, its agent's too, at that hook's repository.
///
/// # Safety
///
/// The process must have only one thread.
pub unsafe fn forget_inherited_repository() {
    const VARIABLES: [&str; 12] = [
        "GIT_DIR",
        "GIT_WORK_TREE",
        "GIT_IMPLICIT_WORK_TREE",
        "GIT_INDEX_FILE",
        "GIT_COMMON_DIR",
        "GIT_PREFIX",
        "GIT_OBJECT_DIRECTORY",
        "GIT_ALTERNATE_OBJECT_DIRECTORIES",
        "GIT_QUARANTINE_PATH",
        "GIT_GRAFT_FILE",
        "GIT_SHALLOW_FILE",
        "GIT_REFLOG_ACTION",
    ];
    // In a commit's hooks, these name the author of that commit. Elsewhere they are the user's own.
    const AUTHOR: [&str; 3] = ["GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_AUTHOR_DATE"];
    let is_in_commit_hook = std::env::var_os("GIT_INDEX_FILE").is_some()
        && std::env::var_os("GIT_AUTHOR_DATE").is_some();
    for name in VARIABLES
        .iter()
        .chain(AUTHOR.iter().filter(|_| is_in_commit_hook))
    {
        // SAFETY: the caller has only one thread.
        unsafe { std::env::remove_var(name) };
    }
    // SAFETY: as above.
    unsafe { wary::forget_inherited() };
}
