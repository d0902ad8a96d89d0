//! What the user can do to a row. Each is a ctask command in a process of its own, so that its questions, its guards and
//! its handling of signals are exactly those of the command line.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use super::row::{Row, Subject};
use crate::process::{self, Trap};
use crate::{config, tmux, ui};

pub struct Action {
    args: Vec<OsString>,
    manner: Manner,
}

#[derive(Clone, Copy, PartialEq)]
enum Manner {
    /// Behind the dashboard, which reports the result.
    Unseen,
    InTerminal,
    /// In the terminal, and the user reads its output before returning.
    Read,
    /// It prints a new workspace, which is then entered.
    Create,
}

/// Why the row does not allow it.
pub type Refusal = &'static str;

impl Action {
    fn new(manner: Manner, words: &[&str], subject: impl AsRef<OsStr>) -> Self {
        Self { args: words.iter().map(OsString::from).chain([subject.as_ref().into()]).collect(), manner }
    }

    /// In tmux where that is possible, so that the user can come back and leave the agent working.
    fn start_agent(workspace: &Path) -> Self {
        Self::new(
            Manner::InTerminal,
            if tmux::find().is_ok() { &["attach"] } else { &["resume", "--direct"] },
            workspace,
        )
    }

    pub fn create(title: &str, repository: &str) -> Self {
        // The space, which `new` trims, keeps a title from passing for a flag.
        let mut action = Self::new(Manner::Create, &["new", "--no-launch", "--json"], format!(" {title}"));
        if !repository.is_empty() {
            action
                .args
                .push(OsString::from_iter(["--repo=".as_ref(), config::expand_home(repository.as_ref()).as_os_str()]));
        }
        action
    }

    pub fn enter(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            _ if row.state.is_live() && row.tmux.is_none() => {
                Err("it is not in tmux on this machine, so it cannot be entered")
            }
            Subject::Workspace(workspace) if workspace.is_archived() => Err("it is archived; press a to restore it"),
            Subject::Workspace(workspace) => Ok(Self::start_agent(&workspace.path)),
            Subject::Run(control) => {
                let manner = if row.state.is_live() { Manner::InTerminal } else { Manner::Read };
                Ok(Self::new(manner, &["run", "--attach", "--dir"], &control.place.queue_dir))
            }
            Subject::Schedule(_, run) => {
                let run = run.as_ref().ok_or("it has not run yet")?;
                Ok(Self::new(Manner::InTerminal, &["schedule", "open"], run.id.to_string()))
            }
        }
    }

    pub fn open_shell(row: &Row) -> Result<Self, Refusal> {
        Ok(Self::new(
            Manner::InTerminal,
            &["open", "--all", "--direct"],
            row.dir().ok_or("only a workspace has a shell")?,
        ))
    }

    pub fn stop(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            Subject::Workspace(workspace) if row.state.is_live() => {
                Ok(Self::new(Manner::Unseen, &["session", "stop"], &workspace.path))
            }
            Subject::Run(control) if row.state.is_live() => {
                Ok(Self::new(Manner::Unseen, &["run", "--stop", "--dir"], &control.place.queue_dir))
            }
            Subject::Schedule(_, Some(run)) if row.state.is_live() => {
                Ok(Self::new(Manner::Unseen, &["schedule", "stop"], run.id.to_string()))
            }
            _ => Err("nothing is running there"),
        }
    }

    /// Archives a workspace or pauses a schedule, or undoes that.
    pub fn shelve(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            Subject::Workspace(workspace) => {
                // With a session there, the command asks first.
                let manner = if row.state.is_live() { Manner::InTerminal } else { Manner::Unseen };
                Ok(Self::new(manner, &[if workspace.is_archived() { "restore" } else { "archive" }], &workspace.path))
            }
            Subject::Schedule(schedule, _) => Ok(Self::new(
                Manner::Unseen,
                &["schedule", if schedule.paused { "resume" } else { "pause" }],
                &schedule.id,
            )),
            Subject::Run(_) => Err("a run cannot be archived"),
        }
    }

    pub fn merge(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            Subject::Workspace(workspace) => Ok(Self::new(Manner::Read, &["merge"], &workspace.path)),
            Subject::Schedule(_, Some(run)) => Ok(Self::new(Manner::Read, &["merge"], run.id.to_string())),
            _ => Err("it has nothing to merge"),
        }
    }

    pub fn needs_terminal(&self) -> bool {
        self.manner != Manner::Unseen
    }

    /// What the command said.
    pub fn run_unseen(&self) -> Result<String> {
        output_of(&self.args)
    }

    /// Returns the workspace that it made, if any. A failure stays on the screen until the user has read it.
    pub fn run_in_terminal(&self) -> Result<Option<PathBuf>> {
        let mut command = ctask(&self.args)?;
        let stdout = if self.manner == Manner::Create { Stdio::piped() } else { Stdio::inherit() };
        let keys = Trap::ignoring_keys();
        let output = command.stdout(stdout).spawn().context("cannot run ctask")?.wait_with_output()?;
        drop(keys);
        if !output.status.success() || self.manner == Manner::Read {
            ui::status("press Enter to return to the dashboard");
            std::io::stdin().read_line(&mut String::new())?;
        } else if self.manner == Manner::Create {
            let created: serde_json::Value = serde_json::from_slice(&output.stdout)?;
            let path = PathBuf::from(created["path"].as_str().context("the new workspace has no path")?);
            return Self::start_agent(&path).run_in_terminal().map(|_| Some(path));
        }
        Ok(None)
    }
}

fn ctask(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<Command> {
    let mut command = Command::new(process::own_path()?);
    command.args(args);
    Ok(command)
}

/// What a command prints, or else its last word as an error. It finishes even if the dashboard does not.
pub fn output_of(args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Result<String> {
    let mut command = ctask(args)?;
    let output = process::detach(&mut command).env_remove("CLICOLOR_FORCE").stdin(Stdio::null()).output()?;
    let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
    ensure!(output.status.success(), stderr.lines().last().unwrap_or("it failed").to_string());
    Ok(stdout)
}
