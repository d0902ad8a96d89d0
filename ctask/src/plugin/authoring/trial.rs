//! Runs every hook of a plugin that is not installed, under the real limits, and puts each plan
//! into words.

use std::path::Path;

use anyhow::Result;
use serde::Serialize;

use crate::config::Config;
use crate::logging::OrLog;
use crate::plugin::files::{self, Ledger};
use crate::plugin::host::{Ended, Event, Facts, Input, Plan, Request, Write};
use crate::plugin::manifest::{Hook, Permission};
use crate::plugin::registry::{Described, Plugins, Standing};
use crate::plugin::settings::Override;
use crate::plugin::words::message;
use crate::text;

const PREVIEW_CHARS: usize = 100;

pub struct Trial {
    plugins: Plugins,
    pub name: String,
    described: Described,
    is_granted: bool,
}

#[derive(Serialize)]
pub struct HookTrial {
    pub hook: Hook,
    pub plan: Vec<String>,
    pub logs: Vec<String>,
    pub error: Option<String>,
}

impl Trial {
    pub fn load(config: &Config, file: &Path, overrides: &[Override]) -> Result<Self> {
        let (plugins, name, described) = Plugins::candidate(config, file, overrides)?;
        let is_granted = plugins.standing(&plugins.all[0], &described) == Standing::Granted;
        Ok(Self {
            plugins,
            name,
            described,
            is_granted,
        })
    }

    /// Returns the ungranted permissions that reach beyond a throwaway workspace.
    pub fn outside_permissions(&self) -> Vec<Permission> {
        let reaches_out = |permission: &&Permission| {
            !self.is_granted
                && matches!(
                    permission,
                    Permission::ReadPath(_) | Permission::ReadVariable(_) | Permission::Run(_)
                )
        };
        self.described
            .manifest
            .permissions
            .iter()
            .filter(reaches_out)
            .cloned()
            .collect()
    }

    pub fn withhold(&mut self, permissions: &[Permission]) {
        self.described
            .manifest
            .permissions
            .retain(|permission| !permissions.contains(permission));
    }

    /// Runs each of the plugin's hooks, and applies their plans to the throwaway workspace that
    /// `facts` describes.
    pub fn run(&self, facts: &Facts, ledger: &mut Ledger) -> Vec<HookTrial> {
        let Described { manifest, .. } = &self.described;
        let mut trials = Vec::new();
        for &hook in &manifest.hooks {
            let outcome = self.plugins.invoke(
                &self.plugins.all[0],
                &self.described,
                hook,
                self.input(hook, facts, ledger),
            );
            let plan = outcome
                .plan
                .as_ref()
                .map(describe)
                .or_log()
                .unwrap_or_default();
            let may_write = manifest.permissions.contains(&Permission::Write);
            let mut after_seeding = Ledger::default();
            let ledger = if hook == Hook::Seed {
                &mut *ledger
            } else {
                &mut after_seeding
            };
            let applied = outcome.plan.and_then(|plan| {
                files::apply(&facts.path, &self.name, may_write, &plan.files, ledger)
            });
            let logs = outcome.logs.iter().map(|line| message(line)).collect();
            trials.push(HookTrial {
                hook,
                plan,
                logs,
                error: applied.err().map(|error| message(&format!("{error:#}"))),
            });
        }
        trials
    }

    fn input(&self, hook: Hook, facts: &Facts, ledger: &Ledger) -> Input {
        if hook == Hook::Check {
            return Input::default();
        }
        let added = ledger.entries().map(|(path, _)| path.into()).collect();
        Input {
            facts: facts.clone(),
            ended: Ended {
                id: "test".into(),
                exit_code: Some(0),
                added,
                ..Ended::default()
            },
            request: Request {
                command: vec![self.name.clone()],
                prompt: Some("Say hello".into()),
                hook_command: ["ctask", "__hook", "RUNTIME"].map(String::from).into(),
                private_dir: "RUNTIME/private".into(),
                ..Request::default()
            },
            event: Event {
                kind: "launch".into(),
                ..Event::default()
            },
        }
    }
}

fn describe(plan: &Plan) -> Vec<String> {
    let files = plan.files.iter().map(|change| {
        let verb = match change.write {
            Write::Add => "add",
            Write::AddExecutable => "add executable",
            Write::Append => "append to",
        };
        let preview = String::from_utf8_lossy(&change.contents);
        format!(
            "{verb} {} ({}): {}",
            change.path,
            text::count(change.contents.len(), "byte"),
            text::shorten(&preview, PREVIEW_CHARS)
        )
    });
    let launch = &plan.launch;
    let lines = files
        .chain(launch.env.keys().map(|name| format!("set {name}")))
        .chain(launch.args.iter().map(|arg| format!("add argument {arg}")))
        .chain(
            launch
                .context
                .iter()
                .map(|context| format!("add context: {context}")),
        )
        .chain(
            (!launch.wrapper.is_empty())
                .then(|| format!("wrap in {}", text::command_line(&launch.wrapper))),
        )
        .chain(
            plan.refusal
                .iter()
                .map(|reason| format!("refuse: {reason}")),
        )
        .chain(plan.notes.iter().map(|note| format!("note: {note}")))
        .chain(
            plan.checks
                .iter()
                .map(|check| format!("[{}] {}", check.level.label(), check.message)),
        )
        .chain(plan.actions.iter().map(|action| format!("{action:?}")));
    lines.map(|line| message(&line)).collect()
}
