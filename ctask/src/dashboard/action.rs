//! Defines what the user can do to a row. Each action runs a ctask command in its own process, so
//! that its questions, guards and signal handling are exactly those of the command line.

use std::ffi::{OsStr, OsString};
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};

use anyhow::{Context, Result, bail};

use super::comments::{Comment, as_message};
use crate::event::{Event, relay};
use crate::ops::overview::row::{Row, Subject};
use crate::process::Logged;
use crate::process::{self, Trap};
use crate::{config, tmux, ui};

pub struct Action {
    args: Vec<OsString>,
    manner: Access,
    /// The command's standard input.
    input: String,
    /// What the user wrote for it, which is kept until it has succeeded.
    pub draft: Option<Draft>,
}

pub enum Draft {
    /// A message for the agent that this query names.
    Reply(OsString),
    /// Comments on the diff of the row with this key.
    Comments(PathBuf, Vec<Comment>),
}

#[derive(Clone, Copy, PartialEq)]
enum Access {
    /// The command runs in the background, and the dashboard reports the result.
    Unseen,
    InTerminal,
    /// The command runs in the terminal, and the user reads its output before returning.
    Read,
    /// The command creates a workspace, and an agent is then started in it.
    Create,
}

/// The reason why a row does not allow an action.
pub type Refusal = &'static str;

/// Returns the query with which `ctask send` reaches a row's agent.
pub fn addressee(row: &Row) -> Result<OsString, Refusal> {
    match (row.dir(), &row.live) {
        (Some(workspace), _) => Ok(workspace.into()),
        (None, Some(live)) => Ok(live.record.id.clone().into()),
        (None, None) => Err("no agent is running there"),
    }
}

impl Action {
    fn new(manner: Access, words: &[&str], subject: impl AsRef<OsStr>) -> Self {
        Self {
            args: words
                .iter()
                .map(OsString::from)
                .chain([subject.as_ref().into()])
                .collect(),
            manner,
            input: String::new(),
            draft: None,
        }
    }

    /// Returns the action that starts or rejoins a workspace's agent. It uses tmux if possible, so
    /// that the user can return to the dashboard and leave the agent working.
    fn start_agent(workspace: &Path) -> Self {
        Self::new(
            Access::InTerminal,
            if tmux::find().is_ok() {
                &["attach", "--continue"]
            } else {
                &["resume", "--direct"]
            },
            workspace,
        )
    }

    pub fn create(title: &str, repository: &str) -> Self {
        // The leading space, which `ctask new` trims, stops a title from being read as a flag.
        let mut action = Self::new(Access::Create, &["new", "--no-launch"], format!(" {title}"));
        if !repository.is_empty() {
            action.args.push(OsString::from_iter([
                "--repo=".as_ref(),
                config::expand_home(repository.as_ref()).as_os_str(),
            ]));
        }
        action
    }

    pub fn enter(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            _ if row.state.is_live() && row.tmux.is_none() => {
                Err("it is not in tmux on this machine, so it cannot be entered")
            }
            Subject::Workspace(workspace) if workspace.is_archived() => {
                Err("it is archived; press a to restore it")
            }
            Subject::Workspace(workspace) => Ok(Self::start_agent(&workspace.path)),
            Subject::Run(control) => {
                let manner = if row.state.is_live() {
                    Access::InTerminal
                } else {
                    Access::Read
                };
                Ok(Self::new(
                    manner,
                    &["run", "--attach", "--dir"],
                    &control.place.queue_dir,
                ))
            }
            Subject::Schedule(_, run) => {
                let run = run.as_ref().ok_or("it has not run yet")?;
                Ok(Self::new(
                    Access::InTerminal,
                    &["schedule", "open"],
                    run.id.to_string(),
                ))
            }
        }
    }

    pub fn open_shell(row: &Row) -> Result<Self, Refusal> {
        Ok(Self::new(
            Access::InTerminal,
            &["open", "--all", "--direct"],
            row.dir().ok_or("only a workspace has a shell")?,
        ))
    }

    pub fn stop(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            Subject::Workspace(workspace) if row.state.is_live() => Ok(Self::new(
                Access::Unseen,
                &["session", "stop"],
                &workspace.path,
            )),
            Subject::Run(control) if row.state.is_live() => Ok(Self::new(
                Access::Unseen,
                &["run", "--stop", "--dir"],
                &control.place.queue_dir,
            )),
            Subject::Schedule(_, Some(run)) if row.state.is_live() => Ok(Self::new(
                Access::Unseen,
                &["schedule", "stop"],
                run.id.to_string(),
            )),
            _ => Err("nothing is running there"),
        }
    }

    /// Returns the action that archives or restores a workspace, or pauses or resumes a schedule.
    pub fn toggle_active(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            Subject::Workspace(workspace) => {
                // If a session is running there, the command asks first and so needs the terminal.
                let manner = if row.state.is_live() {
                    Access::InTerminal
                } else {
                    Access::Unseen
                };
                Ok(Self::new(
                    manner,
                    &[if workspace.is_archived() {
                        "restore"
                    } else {
                        "archive"
                    }],
                    &workspace.path,
                ))
            }
            Subject::Schedule(schedule, _) => Ok(Self::new(
                Access::Unseen,
                &["schedule", if schedule.paused { "resume" } else { "pause" }],
                &schedule.id,
            )),
            Subject::Run(_) => Err("a run cannot be archived"),
        }
    }

    pub fn merge(row: &Row) -> Result<Self, Refusal> {
        match &row.subject {
            Subject::Workspace(workspace) => {
                Ok(Self::new(Access::Read, &["merge"], &workspace.path))
            }
            Subject::Schedule(_, Some(run)) => {
                Ok(Self::new(Access::Read, &["merge"], run.id.to_string()))
            }
            _ => Err("it has nothing to merge"),
        }
    }

    /// Has a merge commit any uncommitted work first, unless the message is empty.
    pub fn committing(mut self, message: &str) -> Self {
        self.args
            .extend((!message.is_empty()).then(|| format!("--commit={message}").into()));
        self
    }

    fn send(query: &OsStr, text: &str) -> Self {
        let mut action = Self::new(Access::Unseen, &["send"], query);
        action.args.push("-".into());
        action.input = text.into();
        action
    }

    pub fn reply(query: &OsStr, text: &str) -> Self {
        Self {
            draft: Some(Draft::Reply(query.into())),
            ..Self::send(query, text)
        }
    }

    pub fn send_comments(workspace: &Path, comments: &[Comment]) -> Self {
        Self {
            draft: Some(Draft::Comments(workspace.into(), comments.into())),
            ..Self::send(workspace.as_ref(), &as_message(comments))
        }
    }

    /// Answers the request that the row shows, and no later one.
    pub fn answer(row: &Row, flag: &str) -> Result<Self, Refusal> {
        let request = row
            .permission
            .as_ref()
            .ok_or("it is not asking for permission")?;
        Ok(Self::new(
            Access::Unseen,
            &["send", flag, "--request", &request.id],
            addressee(row)?,
        ))
    }

    pub fn needs_terminal(&self) -> bool {
        self.manner != Access::Unseen
    }

    /// Runs the command in the background, and returns a description of its result. The command
    /// finishes even if the dashboard exits first.
    pub fn run_unseen(&self) -> Result<String> {
        let mut input = tempfile::tempfile()?;
        input.write_all(self.input.as_bytes())?;
        input.rewind()?;
        let (status, events) = self.run(|command| {
            process::detach(command)
                .stdin(input)
                .stdout(Stdio::null())
                .stderr(Stdio::null());
            command.logged_status()
        })?;
        if !status.success() {
            let error = events
                .iter()
                .rfind(|event| matches!(event, Event::Error { .. }));
            bail!(error.map_or("it failed".into(), Event::describe));
        }
        let result = events.iter().rfind(|event| !event.is_remark());
        let plain = if self.args[0] == "send" {
            "sent"
        } else {
            "stopped"
        };
        Ok(result.map_or(plain.into(), Event::describe))
    }

    /// Runs the command with `start`, and returns its exit status and the events that it emitted.
    fn run(
        &self,
        start: impl FnOnce(&mut Command) -> io::Result<ExitStatus>,
    ) -> Result<(ExitStatus, Vec<Event>)> {
        let relayed = tempfile::NamedTempFile::new()?;
        let mut command = Command::new(process::own_path()?);
        command.arg("__relay").arg(relayed.path()).args(&self.args);
        let status = start(&mut command).context("cannot run ctask")?;
        Ok((status, relay::read(relayed.path())))
    }

    /// Runs the command in the terminal, and returns the workspace that it created, if any. A
    /// failure stays on the screen until the user has read it.
    pub fn run_in_terminal(&self) -> Result<Option<PathBuf>> {
        let keys = Trap::ignoring_keys();
        let (status, events) = self.run(Command::logged_status)?;
        drop(keys);
        if !status.success() || self.manner == Access::Read {
            ui::status("press Enter to return to the dashboard");
            std::io::stdin().read_line(&mut String::new())?;
        } else if self.manner == Access::Create {
            let created = events.into_iter().find_map(|event| match event {
                Event::WorkspaceCreated(created) => Some(PathBuf::from(created.path)),
                _ => None,
            });
            let path = created.context("no workspace was created")?;
            return Self::start_agent(&path)
                .run_in_terminal()
                .map(|_| Some(path));
        }
        Ok(None)
    }
}
