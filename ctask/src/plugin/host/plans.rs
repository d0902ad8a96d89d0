//! Implements the `plans` interface, which collects what a hook wants done.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::api::plans::*;
use super::{Action, Call, CommandPlan, Decision, Emitted, check_variable, nothing_to_drop};
use crate::plugin::manifest::{self, Permission};
use crate::plugin::state;
use crate::plugin::words::message;

/// The most notes or check rows that a plan may hold, since a person has to read them.
const LINE_LIMIT: usize = 200;
/// Every file and every directory takes at least this much of the disk.
const BLOCK_BYTES: usize = 4096;

#[derive(Default)]
pub struct Plan {
    pub manifest: manifest::Manifest,
    pub files: Vec<FileChange>,
    pub launch: LaunchChanges,
    /// Why the new workspace, the launch or the commit must not happen.
    pub refusal: Option<String>,
    pub notes: Vec<String>,
    pub checks: Vec<Check>,
    pub actions: Vec<Action>,
    pub steering: Steering,
    pub command: CommandPlan,
    pub emitted: Vec<Emitted>,
    pub decision: Decision,
    pub state: state::Changes,
    /// The first of the files whose paths start from the launch directory.
    first_in_launch_dir: Option<usize>,
    /// The directories that the files are in, which count against the output limit too.
    directories: BTreeSet<String>,
}

impl Plan {
    /// Makes every file's path relative to the workspace, once the launch directory is known.
    pub fn place_files(&mut self, launch_dir: &str) {
        if let Some(first) = self.first_in_launch_dir.take_if(|_| !launch_dir.is_empty()) {
            for change in &mut self.files[first..] {
                change.path = format!("{launch_dir}/{}", change.path);
            }
        }
    }
}

/// What a seed hook has chosen for a new workspace.
#[derive(Default)]
pub struct Steering {
    pub title: Option<String>,
    pub branch: Option<String>,
    pub prompt: Option<String>,
}

pub struct FileChange {
    pub path: String,
    pub write: Write,
    pub contents: Vec<u8>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Write {
    Add,
    AddExecutable,
    Append,
}

#[derive(Default)]
pub struct LaunchChanges {
    pub env: BTreeMap<String, String>,
    pub args: Vec<String>,
    pub context: Vec<String>,
    pub wrapper: Vec<String>,
}

/// A row of `ctask doctor`.
#[derive(Serialize)]
pub struct Check {
    pub level: Level,
    pub message: String,
    pub fix: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Level {
    Pass,
    Info,
    Fail,
}

impl Level {
    pub fn label(self) -> &'static str {
        match self {
            Self::Pass => "PASS",
            Self::Info => "INFO",
            Self::Fail => "FAIL",
        }
    }
}

impl Check {
    pub fn pass(message: impl Into<String>) -> Self {
        Self {
            level: Level::Pass,
            message: message.into(),
            fix: None,
        }
    }

    pub fn info(message: impl Into<String>) -> Self {
        Self {
            level: Level::Info,
            message: message.into(),
            fix: None,
        }
    }

    pub fn fail(message: impl Into<String>, fix: impl Into<String>) -> Self {
        Self {
            level: Level::Fail,
            message: message.into(),
            fix: Some(fix.into()),
        }
    }
}

fn push_line<T>(lines: &mut Vec<T>, line: T) -> Result<()> {
    ensure!(
        lines.len() < LINE_LIMIT,
        "passed its output limit of {LINE_LIMIT} messages"
    );
    lines.push(line);
    Ok(())
}

impl Call {
    fn change_file(
        &mut self,
        path: &str,
        write: Write,
        contents: impl Into<Vec<u8>>,
    ) -> Result<()> {
        let change = FileChange {
            path: path.into(),
            write,
            contents: contents.into(),
        };
        self.charge((change.path.len() + change.contents.len()).max(BLOCK_BYTES))?;
        for (end, _) in change.path.match_indices('/') {
            if self.plan.directories.insert(change.path[..end].into()) {
                self.charge(end.max(BLOCK_BYTES))?;
            }
        }
        self.plan.files.push(change);
        Ok(())
    }

    fn change_launch(&mut self, bytes: usize) -> Result<&mut LaunchChanges> {
        self.insist_on(&Permission::Launch)?;
        self.charge(bytes)?;
        Ok(&mut self.plan.launch)
    }

    fn steer(&mut self, choice: String) -> Result<Option<String>> {
        self.insist_on(&Permission::SteerNew)?;
        self.charge(choice.len())?;
        Ok(Some(choice))
    }
}

impl Host for Call {}

impl HostSeedPlan for Call {
    nothing_to_drop!(SeedPlan);

    fn enter_launch_dir(&mut self, _: Resource<SeedPlan>) -> Result<()> {
        self.plan
            .first_in_launch_dir
            .get_or_insert(self.plan.files.len());
        Ok(())
    }

    fn set_title(&mut self, _: Resource<SeedPlan>, title: String) -> Result<()> {
        self.plan.steering.title = self.steer(title)?;
        Ok(())
    }

    fn set_branch(&mut self, _: Resource<SeedPlan>, name: String) -> Result<()> {
        self.plan.steering.branch = self.steer(name)?;
        Ok(())
    }

    fn set_prompt(&mut self, _: Resource<SeedPlan>, text: String) -> Result<()> {
        self.plan.steering.prompt = self.steer(text)?;
        Ok(())
    }

    fn stop(&mut self, _: Resource<SeedPlan>, reason: String) -> Result<()> {
        self.insist_on(&Permission::SteerNew)?;
        self.plan.refusal = Some(message(&reason));
        Ok(())
    }

    fn add_file(&mut self, _: Resource<SeedPlan>, path: String, text: String) -> Result<()> {
        self.change_file(&path, Write::Add, text)
    }

    fn add_binary(&mut self, _: Resource<SeedPlan>, path: String, bytes: Vec<u8>) -> Result<()> {
        self.change_file(&path, Write::Add, bytes)
    }

    fn add_executable(&mut self, _: Resource<SeedPlan>, path: String, text: String) -> Result<()> {
        self.change_file(&path, Write::AddExecutable, text)
    }

    fn append(&mut self, _: Resource<SeedPlan>, path: String, text: String) -> Result<()> {
        self.change_file(&path, Write::Append, text)
    }
}

impl HostLaunchPlan for Call {
    nothing_to_drop!(LaunchPlan);

    fn set_env(&mut self, _: Resource<LaunchPlan>, name: String, value: String) -> Result<()> {
        check_variable(&name, &value)?;
        self.change_launch(name.len() + value.len())?
            .env
            .insert(name, value);
        Ok(())
    }

    fn add_arg(&mut self, _: Resource<LaunchPlan>, arg: String) -> Result<()> {
        self.change_launch(arg.len())?.args.push(arg);
        Ok(())
    }

    fn add_context(&mut self, _: Resource<LaunchPlan>, text: String) -> Result<()> {
        self.change_launch(text.len())?.context.push(text);
        Ok(())
    }

    fn wrap(&mut self, _: Resource<LaunchPlan>, command: Vec<String>) -> Result<()> {
        self.charge_list(&command)?;
        self.change_launch(0)?.wrapper.extend(command);
        Ok(())
    }

    fn refuse(&mut self, _: Resource<LaunchPlan>, reason: String) -> Result<()> {
        self.plan.refusal = Some(message(&reason));
        Ok(())
    }
}

impl HostFinalizePlan for Call {
    nothing_to_drop!(FinalizePlan);

    fn hold(&mut self, _: Resource<FinalizePlan>, reason: String) -> Result<()> {
        self.plan.refusal = Some(message(&reason));
        Ok(())
    }

    fn note(&mut self, _: Resource<FinalizePlan>, text: String) -> Result<()> {
        push_line(&mut self.plan.notes, message(&text))
    }

    fn add_file(&mut self, _: Resource<FinalizePlan>, path: String, text: String) -> Result<()> {
        self.change_file(&path, Write::Add, text)
    }

    fn append(&mut self, _: Resource<FinalizePlan>, path: String, text: String) -> Result<()> {
        self.change_file(&path, Write::Append, text)
    }
}

impl HostChecks for Call {
    nothing_to_drop!(Checks);

    fn ok(&mut self, _: Resource<Checks>, text: String) -> Result<()> {
        push_line(&mut self.plan.checks, Check::pass(message(&text)))
    }

    fn info(&mut self, _: Resource<Checks>, text: String) -> Result<()> {
        push_line(&mut self.plan.checks, Check::info(message(&text)))
    }

    fn fail(&mut self, _: Resource<Checks>, text: String, fix: String) -> Result<()> {
        push_line(
            &mut self.plan.checks,
            Check::fail(message(&text), message(&fix)),
        )
    }
}
