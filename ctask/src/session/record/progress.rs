//! Tracks what is known of a running agent, from its adapter's actions.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::index::Entry;
use crate::isolation::Need;
use crate::logging::OrLog;
use crate::plugin::{Action, Activity, Log};
use crate::session::record::essence::{Essence, REPORT_CHARS};
use crate::session::record::question::after_closing_words;
use crate::storage::{self, Kind, Lock};
use crate::text;
use crate::usage::{Cost, Report, Request, Tokens};

const VERSION: u32 = 1;
/// Two sums of the same dollars may differ by this much.
const ROUNDING: f64 = 1e-9;

/// Reads a session's progress. Returns the default if the session has had no event, or a power cut
/// emptied the file.
pub fn read_progress(dir: &Path) -> Progress {
    storage::read_json(&dir.join("progress.json"), VERSION)
        .or_log()
        .flatten()
        .unwrap_or_default()
}

pub fn write_progress(dir: &Path, progress: &Progress) -> Result<()> {
    storage::write_json(&dir.join("progress.json"), Kind::Private, VERSION, progress)
}

/// Changes a session's progress. The session's own process, its hooks and its MCP server all do, so
/// they take turns.
pub fn change_progress<T>(
    dir: &Path,
    change: impl FnOnce(&mut Progress) -> Result<T>,
) -> Result<T> {
    let _turn = Lock::acquire(&dir.join("progress.lock"), dir)?;
    let before = read_progress(dir);
    let mut progress = before.clone();
    let result = change(&mut progress)?;
    if progress != before {
        write_progress(dir, &progress)?;
    }
    Ok(result)
}

/// Notes that the agent has sent an event or printed something.
pub fn note_sign_of_life(dir: &Path) {
    std::fs::File::create(dir.join("heard")).or_log();
}

pub fn last_sign_of_life(dir: &Path) -> Option<SystemTime> {
    dir.join("heard").metadata().or_log()?.modified().or_log()
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Progress {
    /// The state that the adapter keeps between steps.
    pub state: String,
    /// What the agent is doing, or `None` if it sends no events.
    pub activity: Option<Activity>,
    pub activity_since: DateTime<Utc>,
    /// What the agent is asking leave for, if it is.
    pub permission: Option<Permission>,
    /// The agent has sent an event of its own. Until then, its activity is only the adapter's guess.
    pub has_reported: bool,
    /// The agent was started with a prompt that it has not taken up yet.
    pub has_prompt_ahead: bool,
    /// How many messages the user has sent.
    pub messages: usize,
    /// Whether the adapter is sure that nobody said anything.
    pub silent: bool,
    /// The file whose new lines the adapter wants.
    pub followed: Option<Followed>,
    /// Where the agent writes down what is said and used.
    pub logs: Vec<Log>,
    /// How much of the conversation's running total of dollars has been counted, here or by earlier
    /// sessions.
    pub counted_cost: f64,
    /// When the adapter closed the agent's input, having nothing more to say.
    pub input_closed_at: Option<DateTime<Utc>>,
    pub essence: Essence,
    pub account: Account,
}

/// A request at a permission dialog, with the keys that answer it.
#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Permission {
    pub id: String,
    pub summary: String,
    pub approve: String,
    pub deny: String,
    /// Parallel calls ask at once, and their dialogs come in any order. So they are shown and
    /// answered together, as one request with this many dialogs.
    pub dialogs: usize,
}

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Followed {
    pub path: PathBuf,
    /// How much of the file the adapter has had, or did not ask for.
    pub offset: u64,
}

impl Followed {
    pub fn length(&self) -> u64 {
        self.path.metadata().or_log().map_or(0, |file| file.len())
    }
}

/// What the agent says of its run.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(default)]
pub struct Account {
    /// The conversations, with the most recently used one last.
    pub conversations: Vec<Conversation>,
    /// The verdict on the latest turn, or `None` if that turn has not ended.
    pub verdict: Option<Verdict>,
    /// The plan that the agent made.
    pub plan: Option<String>,
    /// What the agent said that it needs to know before it can go on.
    pub question: Option<String>,
    pub denied_tools: Vec<String>,
    /// The tools that were denied during planning, when the agent was meant to be read-only.
    pub denied_while_planning: Vec<String>,
    #[serde(flatten)]
    pub cost: Cost,
    /// The tokens of each model.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub tokens: BTreeMap<String, Tokens>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Conversation {
    pub id: String,
    pub transcript: Option<String>,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Succeeded,
    Failed(String),
    /// A usage limit stopped the agent.
    Limited {
        reason: String,
        until: Option<u64>,
    },
}

/// The actions of one adapter step that the caller has to carry out.
#[derive(Default)]
pub struct Effects {
    pub command: Option<Vec<String>>,
    pub env: BTreeMap<String, String>,
    pub input: Option<String>,
    pub written_input: Option<String>,
    pub closes_input: bool,
    pub enforces_policy: bool,
    pub needs: Vec<Need>,
    pub private_files: Vec<(String, String)>,
    pub unsupported: Option<String>,
    pub needs_headless: Option<String>,
    pub shown: Vec<String>,
    pub warnings: Vec<String>,
    pub replies: Vec<(Duration, String)>,
    pub wants_briefing: bool,
    pub changed_activity: bool,
    pub asks_permission: bool,
    pub entries: Vec<Entry>,
    /// Each request will be reported as it is made.
    pub reports_usage: bool,
    pub model: Option<String>,
}

impl Progress {
    /// Tells whether the agent is at its prompt. After an error it is, but a limit may have a dialog.
    pub fn takes_messages(&self) -> bool {
        match self.activity {
            Some(Activity::Idle) => true,
            Some(Activity::Waiting) => matches!(self.account.verdict, Some(Verdict::Failed(_))),
            _ => false,
        }
    }

    pub fn apply(&mut self, actions: Vec<Action>) -> Effects {
        let mut effects = Effects::default();
        for action in actions {
            match action {
                Action::SaveState(state) => self.state = state,
                Action::Launch(command) => {
                    if self.account.plan.is_some() {
                        self.account
                            .denied_while_planning
                            .append(&mut self.account.denied_tools);
                    }
                    self.input_closed_at = None;
                    effects.command = Some(command);
                }
                Action::SetEnv { name, value } => {
                    effects.env.insert(name, value);
                }
                Action::SetInput(text) => effects.input = Some(text),
                Action::WriteInput(text) => *effects.written_input.get_or_insert_default() += &text,
                Action::CloseInput => {
                    self.input_closed_at = Some(Utc::now());
                    effects.closes_input = true;
                }
                Action::Need(need) => effects.needs.push(need),
                Action::EnforcesPolicy => effects.enforces_policy = true,
                Action::Index(entry) => effects.entries.push(entry),
                Action::ReadLog(log) if self.logs.contains(&log) => {}
                Action::ReadLog(log) => self.logs.push(log),
                Action::ReportsUsage(model) => {
                    effects.reports_usage = true;
                    effects.model = model;
                }
                Action::WritePrivate { name, text } => effects.private_files.push((name, text)),
                Action::Unsupported(reason) => effects.unsupported = Some(reason),
                Action::NeedsHeadless(reason) => effects.needs_headless = Some(reason),
                Action::Follow { path, offset } => self.follow(path, offset),
                Action::WithdrawVerdict => self.account.verdict = None,
                Action::Show(text) => effects.shown.push(text),
                Action::Warn(message) => effects.warnings.push(message),
                Action::Reply { after, text } => effects.replies.push((after, text)),
                Action::WantBriefing => effects.wants_briefing = true,
                Action::ExpectHooks => self.set_activity(Activity::Starting),
                Action::SetActivity(activity) => self.set_activity(activity),
                Action::AwaitPermission {
                    summary,
                    approve,
                    deny,
                } => {
                    let earlier = self.permission.take();
                    let dialogs = earlier.as_ref().map_or(1, |earlier| earlier.dialogs + 1);
                    self.permission = Some(Permission {
                        id: format!("{:.8}", uuid::Uuid::new_v4().to_string()),
                        summary: earlier.map_or(summary.clone(), |earlier| {
                            format!("{}\nand: {summary}", earlier.summary)
                        }),
                        approve,
                        deny,
                        dialogs,
                    });
                    self.activity = Some(Activity::Waiting);
                    self.activity_since = Utc::now();
                    effects.asks_permission = true;
                }
                Action::Conversation { id, transcript } => {
                    self.account.enter(Conversation { id, transcript })
                }
                Action::NoConversation => self.silent = true,
                Action::Asked(text) => {
                    self.messages += 1;
                    self.account.verdict = None;
                    self.account.question = None;
                    self.essence.ask(&text);
                }
                Action::Reported(text) => {
                    // It stays open until the user answers, whatever the agent says next.
                    let question = after_closing_words(&text)
                        .map(|question| text::shorten_middle(question, REPORT_CHARS).into());
                    self.account.question = self.account.question.take().or(question);
                    self.essence.report(&text);
                }
                Action::SetTodo { id, text, done } => self.essence.set_todo(&id, &text, done),
                Action::ClearTodos => self.essence.todos.clear(),
                Action::TaskAdded(title) => self.essence.add_task(&title),
                Action::Planned(plan) => self.account.plan = Some(plan),
                Action::Limited { reason, until } => {
                    self.account.verdict = Some(Verdict::Limited { reason, until })
                }
                Action::Succeed => self.account.verdict = Some(Verdict::Succeeded),
                Action::Fail(reason) => self.account.verdict = Some(Verdict::Failed(reason)),
                Action::Denied(tool) if self.account.denied_tools.contains(&tool) => {}
                Action::Denied(tool) => self.account.denied_tools.push(tool),
                Action::TotalCost(total) => {
                    let counted = std::mem::replace(&mut self.counted_cost, total);
                    // An agent that has lost count starts from zero again.
                    let new = if total >= counted - ROUNDING {
                        total - counted
                    } else {
                        total
                    };
                    effects.entries.push(bill(new.max(0.0)));
                }
                Action::AddCost(dollars) => effects.entries.push(bill(dollars)),
            }
        }
        effects
    }

    fn follow(&mut self, path: PathBuf, offset: Option<u64>) {
        if self
            .followed
            .as_ref()
            .is_none_or(|known| known.path != path)
        {
            let mut followed = Followed { path, offset: 0 };
            followed.offset = offset.unwrap_or_else(|| followed.length());
            self.followed = Some(followed);
        }
    }

    fn set_activity(&mut self, activity: Activity) {
        match activity {
            // An agent reports that it is ready just before it reads its first prompt.
            Activity::Idle if self.has_prompt_ahead && self.account.verdict.is_none() => return,
            Activity::Starting => {}
            _ => self.has_prompt_ahead = false,
        }
        if activity != Activity::Waiting || self.account.verdict.is_some() {
            self.permission = None;
        }
        if self.activity.replace(activity) != Some(activity) {
            self.activity_since = Utc::now();
        }
    }
}

fn bill(dollars: f64) -> Entry {
    Entry::Usage(Report::Billed(Request {
        dollars: Some(dollars),
        ..Request::new()
    }))
}

impl Account {
    fn enter(&mut self, conversation: Conversation) {
        let known = self
            .conversations
            .extract_if(.., |known| known.id == conversation.id)
            .next();
        let transcript = conversation
            .transcript
            .or(known.and_then(|known| known.transcript));
        self.conversations.push(Conversation {
            id: conversation.id,
            transcript,
        });
    }
}
