//! In-memory versions of the resources that an agent adapter gets in each step.

use std::cell::RefCell;
use std::collections::BTreeMap;

use super::getters;
use crate::{Activity, Decision};

type Judged = (String, Option<String>, Vec<String>);

/// The launch that the user asked for.
#[derive(Clone, Default)]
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
    pub argument_files: BTreeMap<String, String>,
    /// What the agent's program prints, whatever it is asked.
    pub program_answer: Option<String>,
    pub replaced_variables: BTreeMap<String, String>,
    pub policy_command: Option<Vec<String>>,
    pub isolated_home: Option<String>,
    /// The names of the variables that are set.
    pub set_variables: Vec<String>,
    /// What the policies say, whatever they are asked.
    pub decision: Option<Decision>,
    /// The kind, the command and the paths of each call that they have been asked about.
    pub judged: RefCell<Vec<Judged>>,
}

impl Request {
    /// Creates a test request for an interactive launch of `command`, with `ctask hook` as its hook
    /// command.
    pub fn new(command: &[&str]) -> Self {
        Self {
            command: command.owned(),
            hook_command: ["ctask", "hook"].owned(),
            ..Self::default()
        }
    }

    getters!(command: Vec<String>, prompt: Option<String>, headless: bool, mode: Option<String>);
    getters!(resume: Option<String>, instructions: String, briefing: String);
    getters!(hook_command: Vec<String>, status_command: Option<Vec<String>>);
    getters!(mcp_command: Option<Vec<String>>, allowed_commands: Vec<String>);

    getters!(policy_command: Option<Vec<String>>, isolated_home: Option<String>);

    pub fn has_variable(&self, name: &str) -> bool {
        self.set_variables.iter().any(|set| set == name)
    }

    pub fn relay_address(&self, upstream: &str) -> String {
        format!("relay:{upstream}")
    }

    pub fn judge(
        &self,
        kind: &str,
        _tool: &str,
        command: Option<&str>,
        paths: &[String],
        _directory: Option<&str>,
        _input: &str,
    ) -> Decision {
        self.judged
            .borrow_mut()
            .push((kind.into(), command.map(Into::into), paths.into()));
        self.decision.clone().unwrap_or(Decision::NoObjection)
    }

    pub fn private_path(&self, name: &str) -> String {
        format!("/private/{name}")
    }

    pub fn ask_program(
        &self,
        _args: &[String],
        _variables: &[(String, String)],
    ) -> Result<String, String> {
        self.program_answer
            .clone()
            .ok_or("the program failed".into())
    }

    pub fn replaced_variable(&self, name: &str) -> Option<String> {
        self.replaced_variables.get(name).cloned()
    }

    pub fn read_argument_file(&self, path: &str) -> Result<String, String> {
        self.argument_files
            .get(path)
            .cloned()
            .ok_or_else(|| format!("{path}: no such file"))
    }
}

trait Owned {
    fn owned(&self) -> Vec<String>;
}

impl Owned for [&str] {
    fn owned(&self) -> Vec<String> {
        self.iter().map(ToString::to_string).collect()
    }
}

/// Something that happened in the session.
#[derive(Clone, Default)]
pub struct Event {
    pub kind: String,
    pub data: String,
    pub state: String,
    pub path: String,
}

impl Event {
    /// Creates a test event with no saved state. [`Actions::then`] makes the next one.
    pub fn new(kind: &str, data: &str) -> Self {
        Self {
            kind: kind.into(),
            data: data.into(),
            ..Self::default()
        }
    }

    getters!(kind: String, data: String, state: String, path: String);
}

/// The actions that an adapter takes in one step.
#[derive(Debug)]
pub struct Actions {
    state: RefCell<String>,
    taken: RefCell<Vec<Action>>,
}

macro_rules! actions {
    ($($method:ident($($argument:ident: $type:ty),*) => $variant:ident $(($($stored:ty = $value:expr),+))?;)+) => {
        /// One call to [`Actions`], as a test sees it.
        #[derive(Clone, Debug, PartialEq)]
        pub enum Action {
            $($variant $(($($stored),+))?,)+
        }

        impl Actions {
            $(pub fn $method(&self, $($argument: $type),*) {
                self.taken.borrow_mut().push(Action::$variant $(($($value),+))?);
            })+
        }
    };
}

actions! {
    launch(command: &[String]) => Launch(Vec<String> = command.into());
    set_env(name: &str, value: &str) => SetEnv(String = name.into(), String = value.into());
    set_input(text: &str) => SetInput(String = text.into());
    write_input(text: &str) => WriteInput(String = text.into());
    close_input() => CloseInput;
    enforces_policy() => EnforcesPolicy;
    need_hosts(hosts: &str) => NeedHosts(String = hosts.into());
    need_variables(names: &str) => NeedVariables(String = names.into());
    need_relay(upstream: &str, keys: &str) => NeedRelay(String = upstream.into(), String = keys.into());
    need_path(source: &str, place: &str) => NeedPath(String = source.into(), String = place.into());
    need_login(source: &str, place: &str) => NeedLogin(String = source.into(), String = place.into());
    write_home(place: &str, text: &str) => WriteHome(String = place.into(), String = text.into());
    add_tokens(model: &str, input: u64, output: u64, cache_read: u64, cache_write: u64)
        => AddTokens(String = model.into(), [u64; 4] = [input, output, cache_read, cache_write]);
    write_private(name: &str, text: &str) => WritePrivate(String = name.into(), String = text.into());
    unsupported(reason: &str) => Unsupported(String = reason.into());
    needs_headless(reason: &str) => NeedsHeadless(String = reason.into());
    warn(message: &str) => Warn(String = message.into());
    expect_hooks() => ExpectHooks;
    reply(text: &str) => Reply(String = text.into());
    reply_after(milliseconds: u32, text: &str) => ReplyAfter(u32 = milliseconds, String = text.into());
    want_briefing() => WantBriefing;
    set_activity(activity: Activity) => SetActivity(Activity = activity);
    follow(path: &str, offset: Option<u64>) => Follow(String = path.into(), Option<u64> = offset);
    show(text: &str) => Show(String = text.into());
    conversation(id: &str, transcript: Option<&str>)
        => Conversation(String = id.into(), Option<String> = transcript.map(Into::into));
    no_conversation() => NoConversation;
    asked(text: &str) => Asked(String = text.into());
    reported(text: &str) => Reported(String = text.into());
    set_todo(id: &str, text: &str, done: bool) => SetTodo(String = id.into(), String = text.into(), bool = done);
    clear_todos() => ClearTodos;
    task_added(title: &str) => TaskAdded(String = title.into());
    planned(plan: &str) => Planned(String = plan.into());
    succeed() => Succeed;
    fail(reason: &str) => Fail(String = reason.into());
    limited(reason: &str, until: Option<u64>) => Limited(String = reason.into(), Option<u64> = until);
    withdraw_verdict() => WithdrawVerdict;
    await_permission(summary: &str, approve: &str, deny: &str) => AwaitPermission(String = summary.into(), String = approve.into(), String = deny.into());
    denied(tool: &str) => Denied(String = tool.into());
    add_cost(dollars: f64) => AddCost(f64 = dollars);
    total_cost(dollars: f64) => TotalCost(f64 = dollars);
    read_log(path: &str, query: Option<&str>)
        => ReadLog(String = path.into(), Option<String> = query.map(Into::into));
    log_of(conversation: &str, directory: Option<&str>)
        => LogOf(String = conversation.into(), Option<String> = directory.map(Into::into));
    said(id: &str, time: &str, kind: &str, text: &str)
        => Said(String = id.into(), String = time.into(), String = kind.into(), String = text.into());
    used(id: &str, time: &str, model: &str, tokens: &[(String, u64)], dollars: Option<f64>)
        => Used(String = id.into(), String = time.into(), String = model.into(), Vec<(String, u64)> = tokens.into(), Option<f64> = dollars);
    billed(id: &str, time: &str, model: &str, tokens: &[(String, u64)], dollars: Option<f64>)
        => Billed(String = id.into(), String = time.into(), String = model.into(), Vec<(String, u64)> = tokens.into(), Option<f64> = dollars);
    subscribed() => Subscribed;
    reports_usage(model: Option<&str>) => ReportsUsage(Option<String> = model.map(Into::into));
}

impl Actions {
    pub(super) fn after(event: &Event) -> Self {
        Self {
            state: event.state().into(),
            taken: RefCell::default(),
        }
    }

    pub fn save_state(&self, state: &str) {
        self.state.replace(state.into());
    }

    /// Returns the actions in the order that they were taken, for a test to check.
    pub fn taken(&self) -> Vec<Action> {
        self.taken.borrow().clone()
    }

    /// Creates the next event of a test, carrying the state that this step left.
    pub fn then(&self, kind: &str, data: &str) -> Event {
        Event {
            state: self.state.borrow().clone(),
            ..Event::new(kind, data)
        }
    }
}
