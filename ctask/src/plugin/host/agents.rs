//! Implements the `agents` interface, through which an adapter handles one event.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::api::agents::{self as api, Actions, Host, HostActions, HostEvent, HostRequest};
use super::isolated::place_in_home;
use super::{Call, Decision, Input, Tokens, ToolCall, check_variable, getters, nothing_to_drop};
use crate::config::expand_home;
use crate::isolation::Need;
use crate::logging::OrLog;
use crate::plugin::manifest::Permission;
use crate::plugin::words::message;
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
}

/// What an agent is doing, according to its own events.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Activity {
    #[default]
    Starting,
    Working,
    Waiting,
    Idle,
}

impl Activity {
    pub fn describe(self) -> &'static str {
        match self {
            Self::Starting => "starting",
            Self::Working => "working",
            Self::Waiting => "waiting for you",
            Self::Idle => "idle",
        }
    }
}

/// One call to the `actions` resource.
#[derive(Debug)]
pub enum Action {
    SaveState(String),
    Launch(Vec<String>),
    SetEnv {
        name: String,
        value: String,
    },
    SetInput(String),
    WriteInput(String),
    CloseInput,
    EnforcesPolicy,
    Need(Need),
    WritePrivate {
        name: String,
        text: String,
    },
    Unsupported(String),
    NeedsHeadless(String),
    Warn(String),
    ExpectHooks,
    Reply {
        after: Duration,
        text: String,
    },
    WantBriefing,
    SetActivity(Activity),
    Follow {
        path: PathBuf,
        offset: Option<u64>,
    },
    Show(String),
    Conversation {
        id: String,
        transcript: Option<String>,
    },
    NoConversation,
    Asked(String),
    Reported(String),
    SetTodo {
        id: String,
        text: String,
        done: bool,
    },
    ClearTodos,
    TaskAdded(String),
    Planned(String),
    Succeed,
    Fail(String),
    Limited {
        reason: String,
        until: Option<u64>,
    },
    WithdrawVerdict,
    Denied(String),
    AddCost(f64),
    TotalCost(f64),
    AddTokens(String, Tokens),
    AwaitPermission {
        summary: String,
        approve: String,
        deny: String,
    },
}

/// An answer to a dialog is a few keys, and no way to type a message in the user's name.
const KEYS_LIMIT: usize = 16;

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
    getters!(api::Event, event: kind -> String, data -> String, state -> String);
    nothing_to_drop!(api::Event);
}

impl Call {
    pub(super) fn act(&mut self, bytes: usize, action: Action) -> Result<()> {
        self.charge(bytes)?;
        self.plan.actions.push(action);
        Ok(())
    }
}

impl HostActions for Call {
    nothing_to_drop!(Actions);

    fn save_state(&mut self, _: Resource<Actions>, state: String) -> Result<()> {
        self.act(state.len(), Action::SaveState(state))
    }

    fn launch(&mut self, _: Resource<Actions>, command: Vec<String>) -> Result<()> {
        ensure!(!command.is_empty(), "gave an empty command");
        self.charge_list(&command)?;
        self.act(0, Action::Launch(command))
    }

    fn set_env(&mut self, _: Resource<Actions>, name: String, value: String) -> Result<()> {
        check_variable(&name, &value)?;
        self.act(name.len() + value.len(), Action::SetEnv { name, value })
    }

    fn set_input(&mut self, _: Resource<Actions>, text: String) -> Result<()> {
        self.act(text.len(), Action::SetInput(text))
    }

    fn write_input(&mut self, _: Resource<Actions>, text: String) -> Result<()> {
        self.act(text.len(), Action::WriteInput(text))
    }

    fn close_input(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::CloseInput)
    }

    fn enforces_policy(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::EnforcesPolicy)
    }

    fn need_hosts(&mut self, _: Resource<Actions>, hosts: String) -> Result<()> {
        self.add_hosts(&hosts)
    }

    fn need_variables(&mut self, _: Resource<Actions>, names: String) -> Result<()> {
        names
            .split_whitespace()
            .try_for_each(|name| self.add_need(name.len(), Need::Variable(name.into())))
    }

    fn need_relay(&mut self, _: Resource<Actions>, upstream: String, keys: String) -> Result<()> {
        let size = upstream.len() + keys.len();
        let keys = keys.split_whitespace().map(String::from).collect();
        self.add_need(size, Need::Relay { upstream, keys })
    }

    fn need_path(&mut self, _: Resource<Actions>, source: String, place: String) -> Result<()> {
        let (source, place) = (expand_home(source.as_ref()), place_in_home(&place)?);
        self.add_need(source.as_os_str().len(), Need::Copy { source, place })
    }

    fn need_login(&mut self, _: Resource<Actions>, source: String, place: String) -> Result<()> {
        let (source, place) = (expand_home(source.as_ref()), place_in_home(&place)?);
        self.add_need(source.as_os_str().len(), Need::Login { source, place })
    }

    fn write_home(&mut self, _: Resource<Actions>, place: String, text: String) -> Result<()> {
        let place = place_in_home(&place)?;
        self.add_need(text.len(), Need::Text { text, place })
    }

    fn add_tokens(
        &mut self,
        _: Resource<Actions>,
        model: String,
        input: u64,
        output: u64,
        cache_read: u64,
        cache_write: u64,
    ) -> Result<()> {
        self.act(
            model.len(),
            Action::AddTokens(
                message(&model),
                Tokens {
                    input,
                    output,
                    cache_read,
                    cache_write,
                },
            ),
        )
    }

    fn write_private(&mut self, _: Resource<Actions>, name: String, text: String) -> Result<()> {
        ensure!(
            Path::new(&name)
                .file_name()
                .is_some_and(|file| *file == *name),
            "\"{name}\" is not a plain file name"
        );
        self.act(name.len() + text.len(), Action::WritePrivate { name, text })
    }

    fn unsupported(&mut self, _: Resource<Actions>, reason: String) -> Result<()> {
        self.act(reason.len(), Action::Unsupported(message(&reason)))
    }

    fn needs_headless(&mut self, _: Resource<Actions>, reason: String) -> Result<()> {
        self.act(reason.len(), Action::NeedsHeadless(message(&reason)))
    }

    fn follow(&mut self, _: Resource<Actions>, path: String, offset: Option<u64>) -> Result<()> {
        if !self.may_be_transcript(&path) {
            return Ok(());
        }
        let length = path.len();
        self.act(
            length,
            Action::Follow {
                path: path.into(),
                offset,
            },
        )
    }

    fn withdraw_verdict(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::WithdrawVerdict)
    }

    fn show(&mut self, _: Resource<Actions>, text: String) -> Result<()> {
        self.act(text.len(), Action::Show(text))
    }

    fn warn(&mut self, _: Resource<Actions>, text: String) -> Result<()> {
        self.act(text.len(), Action::Warn(message(&text)))
    }

    fn expect_hooks(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::ExpectHooks)
    }

    fn reply(&mut self, actions: Resource<Actions>, text: String) -> Result<()> {
        self.reply_after(actions, 0, text)
    }

    fn reply_after(&mut self, _: Resource<Actions>, milliseconds: u32, text: String) -> Result<()> {
        self.act(
            text.len(),
            Action::Reply {
                after: Duration::from_millis(milliseconds.into()),
                text,
            },
        )
    }

    fn want_briefing(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::WantBriefing)
    }

    fn set_activity(&mut self, _: Resource<Actions>, activity: api::Activity) -> Result<()> {
        let activity = match activity {
            api::Activity::Working => Activity::Working,
            api::Activity::Waiting => Activity::Waiting,
            api::Activity::Idle => Activity::Idle,
        };
        self.act(0, Action::SetActivity(activity))
    }

    fn conversation(
        &mut self,
        _: Resource<Actions>,
        id: String,
        transcript: Option<String>,
    ) -> Result<()> {
        let transcript = transcript.filter(|path| self.may_be_transcript(path));
        self.act(
            id.len() + transcript.as_ref().map_or(0, String::len),
            Action::Conversation { id, transcript },
        )
    }

    fn no_conversation(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::NoConversation)
    }

    fn asked(&mut self, _: Resource<Actions>, text: String) -> Result<()> {
        self.act(text.len(), Action::Asked(text))
    }

    fn reported(&mut self, _: Resource<Actions>, text: String) -> Result<()> {
        self.act(text.len(), Action::Reported(text))
    }

    fn set_todo(
        &mut self,
        _: Resource<Actions>,
        id: String,
        text: String,
        done: bool,
    ) -> Result<()> {
        self.act(id.len() + text.len(), Action::SetTodo { id, text, done })
    }

    fn clear_todos(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::ClearTodos)
    }

    fn task_added(&mut self, _: Resource<Actions>, title: String) -> Result<()> {
        self.act(title.len(), Action::TaskAdded(title))
    }

    fn planned(&mut self, _: Resource<Actions>, plan: String) -> Result<()> {
        self.act(plan.len(), Action::Planned(plan))
    }

    fn limited(&mut self, _: Resource<Actions>, reason: String, until: Option<u64>) -> Result<()> {
        self.act(
            reason.len(),
            Action::Limited {
                reason: message(&reason),
                until,
            },
        )
    }

    fn succeed(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::Succeed)
    }

    fn fail(&mut self, _: Resource<Actions>, reason: String) -> Result<()> {
        self.act(reason.len(), Action::Fail(message(&reason)))
    }

    fn denied(&mut self, _: Resource<Actions>, tool: String) -> Result<()> {
        self.act(tool.len(), Action::Denied(message(&tool)))
    }

    fn await_permission(
        &mut self,
        _: Resource<Actions>,
        summary: String,
        approve: String,
        deny: String,
    ) -> Result<()> {
        let is_few_keys = |keys: &String| (1..=KEYS_LIMIT).contains(&keys.len());
        ensure!(
            is_few_keys(&approve) && is_few_keys(&deny),
            "an answer must be 1 to {KEYS_LIMIT} bytes of keys"
        );
        self.act(
            summary.len(),
            Action::AwaitPermission {
                summary,
                approve,
                deny,
            },
        )
    }

    fn total_cost(&mut self, _: Resource<Actions>, dollars: f64) -> Result<()> {
        ensure!(dollars.is_finite(), "gave a cost that is not a number");
        self.act(0, Action::TotalCost(dollars))
    }

    fn add_cost(&mut self, _: Resource<Actions>, dollars: f64) -> Result<()> {
        ensure!(dollars.is_finite(), "gave a cost that is not a number");
        self.act(0, Action::AddCost(dollars))
    }
}
