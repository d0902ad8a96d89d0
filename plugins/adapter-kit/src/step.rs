//! Tells ctask what happens in a run, in the same way for every agent.

use ctask_plugin::{Actions, Activity, Context, Request};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{items, text};
use crate::launch::{self, CARRY_OUT_PLAN, Launch, Mode};
use crate::{failure, workspace};

/// The arguments that say best what a tool's call is about, whichever agent makes it.
const SUBJECT_KEYS: [&str; 10] = [
    "command",
    "file_path",
    "filePath",
    "pattern",
    "path",
    "url",
    "query",
    "description",
    "text",
    "question",
];

/// This key refuses a request in every agent.
const ESCAPE: &str = "\x1b";

pub struct Step<'a> {
    pub context: &'a Context,
    pub request: &'a Request,
    pub actions: &'a Actions,
    pub(crate) run: Run,
}

#[derive(Default, Deserialize, Serialize)]
pub(crate) struct Run {
    conversation: Option<String>,
    planning: bool,
    /// Whether the latest turn succeeded. It is `None` until the turn ends.
    succeeded: Option<bool>,
}

impl Step<'_> {
    pub fn conversation(&self) -> Option<&str> {
        self.run.conversation.as_deref()
    }

    pub fn enter(&mut self, conversation: &str, transcript: Option<&str>) {
        if !conversation.is_empty() {
            self.actions.conversation(conversation, transcript);
            self.run.conversation = Some(conversation.into());
        }
    }

    /// Returns the text to give the model: the instructions that the agent does not find itself,
    /// then the briefing.
    pub fn background(&self, instructions: &str, briefing: &str) -> String {
        launch::background(instructions, briefing, self.run.planning)
    }

    /// Answers a hook with text for the model, in the format that several agents share.
    pub fn reply_with_context(&self, event: &str, context: &str) {
        if !context.is_empty() {
            let output = json!({"hookEventName": event, "additionalContext": context});
            self.actions
                .reply(&json!({"hookSpecificOutput": output}).to_string());
        }
    }

    pub fn asked(&self, prompt: &str) {
        if prompt != CARRY_OUT_PLAN {
            self.actions.asked(prompt);
        }
    }

    /// Records that the user has sent a message. A headless run is skipped, because its only
    /// message was recorded at launch.
    pub fn start_turn(&mut self, prompt: &str) {
        if !self.request.headless() {
            self.run.succeeded = None;
            self.asked(prompt);
            self.actions.set_activity(Activity::Working);
        }
    }

    pub fn succeed(&mut self, report: &str) {
        self.actions.reported(report);
        if self.run.planning {
            self.actions.planned(report);
        }
        self.actions.succeed();
        self.end_turn(true, Activity::Idle);
    }

    /// Records that the agent has gone on with no message from the user.
    pub fn go_on(&mut self) {
        if self.run.succeeded.take().is_some() {
            self.actions.withdraw_verdict();
        }
        self.actions.set_activity(Activity::Working);
    }

    /// Ends the turn with an error, whose words tell whether it is a limit.
    pub fn fail(&mut self, reason: &str) {
        if failure::is_limit(reason) {
            self.hit_limit(reason, None);
        } else {
            self.fail_for_good(reason);
        }
    }

    pub fn hit_limit(&mut self, reason: &str, until: Option<u64>) {
        self.actions.limited(reason, until);
        self.end_turn(false, Activity::Waiting);
    }

    pub fn fail_for_good(&mut self, reason: &str) {
        self.actions.fail(reason);
        self.end_turn(false, Activity::Waiting);
    }

    /// Shows what a headless agent has said.
    pub fn show_text(&self, words: &str) {
        if self.request.headless() && !words.trim().is_empty() {
            self.actions.show(words.trim());
        }
    }

    /// Shows that a headless agent is using a tool.
    pub fn show_call(&self, tool: &str, arguments: &Value) {
        let subject = SUBJECT_KEYS
            .iter()
            .find_map(|key| arguments[key].as_str()?.lines().next());
        let dir = format!("{}/", workspace::launch_path(self.context).display());
        self.show_text(&format!(
            "▸ {tool} {}",
            subject.unwrap_or_default().replace(&dir, "")
        ));
    }

    /// Records that a dialog asks whether the agent may use a tool. `approve` allows it once.
    pub fn await_permission(&self, tool: &str, arguments: &Value, approve: &str) {
        let subject = SUBJECT_KEYS.iter().find_map(|key| arguments[key].as_str());
        let subject = subject.map_or_else(|| arguments.to_string(), String::from);
        self.actions
            .await_permission(&format!("{tool} {subject}"), approve, ESCAPE);
    }

    /// Tells whether the agent may use every tool unasked, which it may only in isolation.
    pub fn is_auto(&self) -> bool {
        self.request.mode().as_deref() == Some("auto")
    }

    pub fn is_isolated(&self) -> bool {
        self.request.isolated_home().is_some()
    }

    pub fn is_planning(&self) -> bool {
        self.run.planning
    }

    /// Records that the plan has been accepted in a dialog, so that the turn's answer is a report.
    pub fn stop_planning(&mut self) {
        self.run.planning = false;
    }

    pub fn interrupted(&mut self) {
        self.actions.fail("the turn was interrupted");
        self.end_turn(false, Activity::Idle);
    }

    pub fn turn_has_ended(&self) -> bool {
        self.run.succeeded.is_some()
    }

    /// Replaces the checklist with `todos`, objects that have a `status` and their wording under
    /// `wording_key`.
    pub fn set_todos(&self, todos: &Value, wording_key: &str) {
        self.actions.clear_todos();
        for (index, todo) in items(todos).iter().enumerate() {
            let done = matches!(text(&todo["status"]), "completed" | "cancelled");
            self.actions
                .set_todo(&index.to_string(), text(&todo[wording_key]), done);
        }
    }

    /// Records an added task, given the arguments of a call to ctask's `task_add` tool.
    pub fn task_added(&self, arguments: &Value) {
        self.actions
            .task_added(text(&arguments["text"]).lines().next().unwrap_or_default());
    }

    fn end_turn(&mut self, succeeded: bool, activity: Activity) {
        self.run.succeeded = Some(succeeded);
        if !self.request.headless() {
            self.actions.set_activity(activity);
        }
    }

    pub(crate) fn begin(&mut self, launch: &Launch) {
        self.run.planning = launch.mode == Some(Mode::Plan);
        self.run.succeeded = None;
    }

    /// Decides a headless run's verdict once the agent has exited. After a `plan-auto` plan,
    /// returns the launch that carries it out.
    pub(crate) fn conclude(&mut self, agent: &str, code: &str) -> Option<Launch> {
        if !self.request.headless() {
            return None;
        }
        match self.run.succeeded {
            None => self.actions.fail(&format!(
                "{agent} ended without a result (exit code {code})"
            )),
            Some(true) if code != "0" => self
                .actions
                .fail(&format!("{agent} ended with exit code {code}")),
            Some(true)
                if self.run.planning && self.request.mode().as_deref() == Some("plan-auto") =>
            {
                // Record a failure for now, so that the plan's success does not count if the second
                // launch is killed.
                self.actions
                    .fail(&format!("{agent} made a plan but did not carry it out"));
                return self.run.conversation.clone().map(Launch::carrying_out);
            }
            Some(_) => {}
        }
        None
    }
}
