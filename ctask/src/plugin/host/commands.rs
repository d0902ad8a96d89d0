//! Implements the `commands` interface, through which a plugin's own command reads its arguments
//! and says what is to be done.

use std::collections::BTreeMap;

use serde_json::Value;
use wasmtime::component::Resource;
use wasmtime::{Result, bail, ensure};

use super::api::commands::{self as api, Host, HostCommandPlan, HostInvocation};
use super::api::host::Session;
use super::{Answer, Call, Network, answer, getters, nothing_to_drop};
use crate::plugin::manifest::Permission;
use crate::plugin::words::message;

const MESSAGE_LIMIT: usize = 20;
const NOTE_LIMIT: usize = 200;

#[derive(Clone, Default)]
pub struct Invocation {
    pub name: String,
    /// The values of each parameter that was given. A switch has none.
    pub arguments: BTreeMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct CommandPlan {
    pub output: String,
    pub json: Option<Value>,
    pub notes: Vec<String>,
    pub exit_code: u8,
    pub tasks: Vec<TaskChange>,
    pub workspace: Option<NewWorkspace>,
    /// Each message, with the query that finds its agent if that is not the command's own.
    pub messages: Vec<(Option<String>, String)>,
}

pub enum TaskChange {
    Add {
        /// What the later changes of the plan call it.
        name: String,
        text: String,
        origin: Option<String>,
    },
    Set {
        task: String,
        field: String,
        value: String,
    },
}

pub struct NewWorkspace {
    pub title: String,
    pub branch: Option<String>,
    pub notes: String,
    pub prompt: Option<String>,
}

impl CommandPlan {
    /// Says what the plan would change, a line for each thing.
    pub fn describe(&self) -> Vec<String> {
        let tasks = self.tasks.iter().map(|change| match change {
            TaskChange::Add { name, text, .. } => format!("add task {name}: {text}"),
            TaskChange::Set { task, field, value } => {
                format!("set {field} of task {task}: {value}")
            }
        });
        let workspace = self
            .workspace
            .iter()
            .map(|it| format!("create workspace {}", it.title));
        let messages = self.messages.iter().map(|(query, text)| {
            format!("send {}: {text}", query.as_deref().unwrap_or("the agent"))
        });
        tasks
            .chain(messages)
            .chain(workspace)
            .map(|line| message(&line))
            .collect()
    }
}

impl Host for Call {}

impl HostInvocation for Call {
    getters!(api::Invocation, invocation: name -> String);
    nothing_to_drop!(api::Invocation);

    fn value(
        &mut self,
        handle: Resource<api::Invocation>,
        parameter: String,
    ) -> Result<Option<String>> {
        Ok(HostInvocation::values(self, handle, parameter)?.pop())
    }

    fn values(&mut self, _: Resource<api::Invocation>, parameter: String) -> Result<Vec<String>> {
        Ok(self
            .input
            .invocation
            .arguments
            .get(&parameter)
            .cloned()
            .unwrap_or_default())
    }

    fn has(&mut self, _: Resource<api::Invocation>, parameter: String) -> Result<bool> {
        Ok(self.input.invocation.arguments.contains_key(&parameter))
    }

    fn is_dry_run(&mut self, _: Resource<api::Invocation>) -> Result<bool> {
        Ok(matches!(self.input.network, Network::ReadOnly))
    }

    fn input(&mut self, _: Resource<api::Invocation>) -> Result<Answer<String>> {
        Ok(answer(self.serve(|services| services.read_input())))
    }

    fn base_branch(&mut self, _: Resource<api::Invocation>) -> Result<Answer<Option<String>>> {
        let allowed = self.require(&Permission::ReadProject);
        Ok(allowed.and_then(|()| answer(self.serve(|services| services.base_branch()))))
    }

    fn commits(
        &mut self,
        _: Resource<api::Invocation>,
        base: String,
    ) -> Result<Answer<Vec<String>>> {
        let allowed = self.require(&Permission::ReadProject);
        Ok(allowed.and_then(|()| answer(self.serve(|services| services.commits(&base)))))
    }

    fn sessions(&mut self, _: Resource<api::Invocation>) -> Result<Answer<Vec<Resource<Session>>>> {
        Ok(self.read_sessions())
    }

    fn push(
        &mut self,
        _: Resource<api::Invocation>,
        remote: String,
        text: String,
    ) -> Result<Answer<()>> {
        let allowed = self.require(&Permission::Push);
        self.learn_tokens();
        Ok(allowed.and_then(|()| answer(self.serve(|services| services.push(&remote, &text)))))
    }
}

impl HostCommandPlan for Call {
    nothing_to_drop!(api::CommandPlan);

    fn print(&mut self, _: Resource<api::CommandPlan>, line: String) -> Result<()> {
        self.charge(line.len())?;
        self.plan.command.output.extend([&line, "\n"]);
        Ok(())
    }

    fn set_json(&mut self, _: Resource<api::CommandPlan>, json: String) -> Result<()> {
        self.charge(json.len())?;
        match serde_json::from_str(&json) {
            Ok(value) => self.plan.command.json = Some(value),
            Err(error) => bail!("gave output that is not JSON: {error}"),
        }
        Ok(())
    }

    fn note(&mut self, _: Resource<api::CommandPlan>, text: String) -> Result<()> {
        let notes = &mut self.plan.command.notes;
        ensure!(
            notes.len() < NOTE_LIMIT,
            "passed its output limit of {NOTE_LIMIT} messages"
        );
        notes.push(message(&text));
        Ok(())
    }

    fn set_exit_code(&mut self, _: Resource<api::CommandPlan>, code: u8) -> Result<()> {
        self.plan.command.exit_code = code;
        Ok(())
    }

    fn add_task(
        &mut self,
        _: Resource<api::CommandPlan>,
        text: String,
        origin: Option<String>,
    ) -> Result<String> {
        self.insist_on(&Permission::ChangeTasks)?;
        self.charge(text.len() + origin.as_ref().map_or(0, String::len))?;
        let tasks = &mut self.plan.command.tasks;
        let name = format!("new-{}", tasks.len() + 1);
        tasks.push(TaskChange::Add {
            name: name.clone(),
            text,
            origin,
        });
        Ok(name)
    }

    fn change_task(
        &mut self,
        _: Resource<api::CommandPlan>,
        task: String,
        field: String,
        value: String,
    ) -> Result<()> {
        self.insist_on(&Permission::ChangeTasks)?;
        self.charge(task.len() + field.len() + value.len())?;
        self.plan
            .command
            .tasks
            .push(TaskChange::Set { task, field, value });
        Ok(())
    }

    fn create_workspace(
        &mut self,
        _: Resource<api::CommandPlan>,
        title: String,
        branch: Option<String>,
        notes: String,
        prompt: Option<String>,
    ) -> Result<()> {
        self.insist_on(&Permission::CreateWorkspace)?;
        self.charge(title.len() + notes.len() + prompt.as_ref().map_or(0, String::len))?;
        ensure!(
            self.plan.command.workspace.is_none(),
            "passed its limit of one new workspace"
        );
        self.plan.command.workspace = Some(NewWorkspace {
            title,
            branch,
            notes,
            prompt,
        });
        Ok(())
    }

    fn send_message(
        &mut self,
        _: Resource<api::CommandPlan>,
        query: Option<String>,
        text: String,
    ) -> Result<()> {
        self.insist_on(&Permission::SendMessage)?;
        self.charge(text.len())?;
        ensure!(!text.trim().is_empty(), "gave an empty message");
        let messages = &mut self.plan.command.messages;
        ensure!(
            messages.len() < MESSAGE_LIMIT,
            "passed its limit of {MESSAGE_LIMIT} messages to agents"
        );
        messages.push((query, text));
        Ok(())
    }
}
