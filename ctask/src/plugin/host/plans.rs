//! Implements the `plans` interface, which collects what a hook wants done.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use wasmtime::component::Resource;
use wasmtime::{Error, Result, ensure};

use super::api::plans::*;
use super::{Action, Call, check_variable, nothing_to_drop};
use crate::plugin::manifest::{self, Permission};
use crate::plugin::words::message;
use crate::text;

/// The most notes or check rows that a plan may hold, since a person has to read them.
const LINE_LIMIT: usize = 200;
/// Every file and every directory takes at least this much of the disk.
const BLOCK_BYTES: usize = 4096;

#[derive(Default)]
pub struct Plan {
    pub manifest: manifest::Manifest,
    pub files: Vec<FileChange>,
    pub launch: LaunchChanges,
    /// Why the launch, or the commit, must not happen.
    pub refusal: Option<String>,
    pub notes: Vec<String>,
    pub checks: Vec<Check>,
    pub actions: Vec<Action>,
    /// The directory that the next file's path starts from, with its slash.
    base: String,
    /// The directories that the files are in, which count against the output limit too.
    directories: BTreeSet<String>,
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
    fn want(&mut self, permission: Permission) -> Result<()> {
        let words = permission.to_string();
        ensure!(
            message(&words) == words,
            "wants a permission that cannot be shown: {words}"
        );
        self.plan.manifest.permissions.insert(permission);
        ensure!(
            self.plan.manifest.permissions.len() <= 32,
            "wants more permissions than anyone could review"
        );
        Ok(())
    }

    fn change_file(
        &mut self,
        path: &str,
        write: Write,
        contents: impl Into<Vec<u8>>,
    ) -> Result<()> {
        let change = FileChange {
            path: format!("{}{path}", self.plan.base),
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
        self.require(&Permission::Launch).map_err(Error::msg)?;
        self.charge(bytes)?;
        Ok(&mut self.plan.launch)
    }
}

impl Host for Call {}

impl HostManifest for Call {
    nothing_to_drop!(Manifest);

    fn identify(
        &mut self,
        _: Resource<Manifest>,
        name: String,
        version: String,
        description: String,
    ) -> Result<()> {
        let manifest = &mut self.plan.manifest;
        manifest.name = message(&name);
        manifest.version = message(&text::shorten(&version, 40));
        manifest.description = message(&text::shorten(&description, 200));
        Ok(())
    }

    fn read_workspace(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::ReadWorkspace)
    }

    fn read_path(&mut self, _: Resource<Manifest>, path: String) -> Result<()> {
        self.want(Permission::ReadPath(path))
    }

    fn read_variable(&mut self, _: Resource<Manifest>, name: String) -> Result<()> {
        self.want(Permission::ReadVariable(name))
    }

    fn project_files(&mut self, _: Resource<Manifest>, paths: String) -> Result<()> {
        self.charge(paths.len())?;
        for path in paths.split_whitespace() {
            let is_inside = path
                .split(['/', '\\', ':'])
                .all(|part| !matches!(part, "" | ".." | ".git"));
            ensure!(
                is_inside && path != ".",
                "\"{path}\" is not a plain path inside a repository"
            );
            self.plan.manifest.project_files.insert(path.into());
        }
        Ok(())
    }

    fn keep_variables(&mut self, _: Resource<Manifest>, names: String) -> Result<()> {
        self.charge(names.len())?;
        self.plan
            .manifest
            .variables
            .extend(names.split_whitespace().map(String::from));
        Ok(())
    }

    fn run(&mut self, _: Resource<Manifest>, program: String) -> Result<()> {
        self.want(Permission::Run(program))
    }

    fn write(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::Write)
    }

    fn launch(&mut self, _: Resource<Manifest>) -> Result<()> {
        self.want(Permission::Launch)
    }
}

impl HostSeedPlan for Call {
    nothing_to_drop!(SeedPlan);

    fn enter_launch_dir(&mut self, _: Resource<SeedPlan>) -> Result<()> {
        if !self.input.facts.launch_dir.is_empty() {
            self.plan.base = format!("{}/", self.input.facts.launch_dir);
        }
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
