//! Running git.

mod checkout;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use checkout::Checkout;

/// Git sets these for its hooks. Inherited, they would point every command at that other repository.
const REPOSITORY_VARIABLES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"];

/// Git, run in one directory.
#[derive(Clone)]
pub struct Git {
    dir: PathBuf,
}

impl Git {
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.into() }
    }

    pub fn command<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Command {
        let mut command = Command::new("git");
        command.arg("-C").arg(&self.dir).args(args).stdin(Stdio::null());
        for variable in REPOSITORY_VARIABLES {
            command.env_remove(variable);
        }
        command
    }

    /// Git's output without the final newline, or an error that holds its message.
    pub fn run<A: AsRef<OsStr>>(&self, args: impl IntoIterator<Item = A>) -> Result<String> {
        let mut command = self.command(args);
        let output = command.output().context("cannot run git; is it installed?")?;
        if !output.status.success() {
            let verb = command.get_args().nth(2).unwrap_or_default().display();
            bail!("git {verb} failed in {}: {}", self.dir.display(), String::from_utf8_lossy(&output.stderr).trim());
        }
        Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').into())
    }
}
