//! Implements the `request` and `event` resources, which an adapter reads in each step.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wasmtime::Result;
use wasmtime::component::Resource;

use super::api::agents::{self as api, Host, HostEvent, HostRequest};
use super::{Call, Decision, Input, ToolCall, getters, nothing_to_drop};
use crate::logging::OrLog;
use crate::plugin::manifest::Permission;
use crate::{process, storage};

/// How long an adapter may spend, in one step, on asking its agent's program.
pub const PROGRAM_TIME: Duration = Duration::from_secs(60);

/// What the user asked of the agent. `wit/agents.wit` explains the fields.
#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Request {
    pub command: Vec<String>,
    pub prompt: Option<String>,
    pub headless: bool,
    pub mode: Option<String>,
    pub resume: Option<String>,
    pub instructions: String,
    pub briefing: String,
    pub hook_command: Vec<String>,
    pub status_command: Option<Vec<String>>,
    pub mcp_command: Option<Vec<String>>,
    pub allowed_commands: Vec<String>,
    pub private_dir: PathBuf,
    #[serde(default)]
    pub policy_command: Option<Vec<String>>,
    #[serde(default)]
    pub isolated_home: Option<PathBuf>,
}

#[derive(Clone, Default)]
pub struct Event {
    pub kind: String,
    pub data: String,
    pub state: String,
    pub path: String,
}

impl Host for Call {}

impl HostRequest for Call {
    getters!(api::Request, request: command -> Vec<String>, prompt -> Option<String>, headless -> bool);
    getters!(api::Request, request: mode -> Option<String>, resume -> Option<String>);
    getters!(api::Request, request: instructions -> String, briefing -> String);
    getters!(api::Request, request: hook_command -> Vec<String>, status_command -> Option<Vec<String>>);
    getters!(api::Request, request: mcp_command -> Option<Vec<String>>, allowed_commands -> Vec<String>);
    getters!(api::Request, request: policy_command -> Option<Vec<String>>);
    nothing_to_drop!(api::Request);

    fn judge(
        &mut self,
        _: Resource<api::Request>,
        kind: String,
        tool: String,
        command: Option<String>,
        paths: Vec<String>,
        directory: Option<String>,
        input: String,
    ) -> Result<api::Decision> {
        let call = ToolCall {
            kind,
            tool,
            command,
            paths,
            directory: directory.unwrap_or_default(),
            input,
        };
        Ok(match self.serve(|services| services.judge(&call)) {
            Decision::NoObjection => api::Decision::NoObjection,
            Decision::Ask(reason) => api::Decision::Ask(reason),
            Decision::Deny(reason) => api::Decision::Deny(reason),
        })
    }

    fn private_path(&mut self, _: Resource<api::Request>, name: String) -> Result<String> {
        Ok(self
            .input
            .request
            .private_dir
            .join(name)
            .to_string_lossy()
            .into())
    }

    fn ask_program(
        &mut self,
        _: Resource<api::Request>,
        args: Vec<String>,
        variables: Vec<(String, String)>,
    ) -> Result<Result<String, String>> {
        let Input { request, facts, .. } = &self.input;
        let Some(program) = request.command.first() else {
            return Ok(Err("there is no agent".into()));
        };
        let dir = facts.path.join(&facts.launch_dir);
        let found = request
            .isolated_home
            .is_none()
            .then(|| process::find_program(program))
            .flatten();
        let mut command = Command::new(found.unwrap_or(program.into()));
        command
            .args(args)
            .current_dir(&dir)
            .env("PWD", &dir)
            .envs(&facts.env)
            .envs(variables);
        let mut command = match self.confine(command) {
            Ok(command) => command,
            Err(reason) => return Ok(Err(reason)),
        };
        let began = Instant::now();
        let deadline = began + self.program_time_left;
        let output = process::capture(&mut command, deadline, self.limits.output_mb << 20);
        self.deadline += began.elapsed().min(self.program_time_left);
        self.program_time_left = self.program_time_left.saturating_sub(began.elapsed());
        Ok(match output {
            Ok(output) if output.code == 0 => Ok(output.stdout),
            Ok(output) => Err(format!(
                "it exited with code {}: {}",
                output.code,
                output.stderr.trim()
            )),
            Err(error) => Err(format!("{error:#}")),
        })
    }

    fn isolated_home(&mut self, _: Resource<api::Request>) -> Result<Option<String>> {
        let home = self.input.request.isolated_home.as_ref();
        Ok(home.map(|home| home.to_string_lossy().into()))
    }

    fn has_variable(&mut self, _: Resource<api::Request>, name: String) -> Result<bool> {
        Ok(self
            .lookup_variable(&name)
            .is_some_and(|value| !value.is_empty()))
    }

    fn relay_address(&mut self, _: Resource<api::Request>, upstream: String) -> Result<String> {
        Ok(crate::isolation::relay_address(&upstream))
    }

    fn replaced_variable(
        &mut self,
        _: Resource<api::Request>,
        name: String,
    ) -> Result<Option<String>> {
        let may_read = self
            .permissions
            .contains(&Permission::ReadVariable(name.clone()));
        let is_replaced = self.input.facts.env.contains_key(&name);
        Ok(std::env::var(name)
            .or_log()
            .filter(|_| may_read && is_replaced))
    }

    fn read_argument_file(
        &mut self,
        _: Resource<api::Request>,
        path: String,
    ) -> Result<Result<String, String>> {
        let names_it = |arg: &String| {
            *arg == path || arg.split_once('=').is_some_and(|(_, value)| value == path)
        };
        if !self.input.request.command.iter().any(names_it) {
            return Ok(Err(format!("{path} is not on the agent's command line")));
        }
        let file = self
            .input
            .facts
            .path
            .join(&self.input.facts.launch_dir)
            .join(&path);
        let text = storage::read_text(&file, self.limits.output_mb << 20)
            .map_err(|error| format!("{error:#}"));
        Ok(text.and_then(|text| text.ok_or(format!("{} does not exist", file.display()))))
    }
}

impl HostEvent for Call {
    getters!(api::Event, event: kind -> String, data -> String, state -> String, path -> String);
    nothing_to_drop!(api::Event);
}
