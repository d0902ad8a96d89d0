//! Implements the `actions` resource, through which an adapter says what is to be done.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::api::agents::{self as api, Actions, HostActions};
use super::isolated::place_in_home;
use super::logs::{Log, checked_dollars, priced_request};
use super::{Call, check_variable, nothing_to_drop};
use crate::config::expand_home;
use crate::index::Entry;
use crate::isolation::Need;
use crate::plugin::words::message;
use crate::usage::Report;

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
    ReadLog(Log),
    Index(Entry),
    ReportsUsage(Option<String>),
    AwaitPermission {
        summary: String,
        approve: String,
        deny: String,
    },
}

/// An answer to a dialog is a few keys, and no way to type a message in the user's name.
const KEYS_LIMIT: usize = 16;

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
        let counts = [
            ("input", input),
            ("output", output),
            ("cache-read", cache_read),
            ("cache-write", cache_write),
        ];
        let counts = counts.map(|(kind, count)| (kind.into(), count));
        self.add_usage(
            Report::Used,
            priced_request(String::new(), "", &model, &counts, None),
        )
    }

    fn read_log(
        &mut self,
        _: Resource<Actions>,
        path: String,
        query: Option<String>,
    ) -> Result<()> {
        self.add_log(&path, query)
    }

    fn log_of(&mut self, _: Resource<Actions>, id: String, dir: Option<String>) -> Result<()> {
        let size = id.len() + dir.as_ref().map_or(0, String::len);
        let dir = dir.map(PathBuf::from).filter(|dir| dir.is_absolute());
        self.act(size, Action::Index(Entry::Conversation { id, dir }))
    }

    fn said(
        &mut self,
        _: Resource<Actions>,
        id: String,
        time: String,
        kind: String,
        text: String,
    ) -> Result<()> {
        self.add_passage(id, &time, &kind, text)
    }

    fn used(
        &mut self,
        _: Resource<Actions>,
        id: String,
        time: String,
        model: String,
        tokens: Vec<(String, u64)>,
        dollars: Option<f64>,
    ) -> Result<()> {
        self.add_usage(
            Report::Used,
            priced_request(id, &time, &model, &tokens, dollars),
        )
    }

    fn billed(
        &mut self,
        _: Resource<Actions>,
        id: String,
        time: String,
        model: String,
        tokens: Vec<(String, u64)>,
        dollars: Option<f64>,
    ) -> Result<()> {
        self.add_usage(
            Report::Billed,
            priced_request(id, &time, &model, &tokens, dollars),
        )
    }

    fn subscribed(&mut self, _: Resource<Actions>) -> Result<()> {
        self.act(0, Action::Index(Entry::Usage(Report::Subscribed)))
    }

    fn reports_usage(&mut self, _: Resource<Actions>, model: Option<String>) -> Result<()> {
        self.act(0, Action::ReportsUsage(model.as_deref().map(message)))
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
        self.act(0, Action::TotalCost(checked_dollars(dollars)?))
    }

    fn add_cost(&mut self, _: Resource<Actions>, dollars: f64) -> Result<()> {
        self.act(0, Action::AddCost(checked_dollars(dollars)?))
    }
}
