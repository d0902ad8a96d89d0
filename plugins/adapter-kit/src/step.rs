//! Tells ctask what happens in a run, in the same way for every agent.

use ctask_plugin::{Actions, Activity, Context, Request};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::json::{items, text};
use crate::launch::{self, CARRY_OUT_PLAN, Launch, Mode};

/// Phrases that mark an error as a usage limit. The agents pass on their providers' messages and
/// have no field that says so.
const SIGNS_OF_A_LIMIT: [&str; 6] = [
    "rate limit",
    "rate_limit",
    "usage limit",
    "too many requests",
    "quota",
    "resource_exhausted",
];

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

    pub fn fail(&mut self, reason: &str) {
        let lowercase = reason.to_ascii_lowercase();
        let has_status = || {
            reason
                .split(|c: char| !c.is_ascii_alphanumeric())
                .any(|word| word == "429")
        };
        if SIGNS_OF_A_LIMIT.iter().any(|sign| lowercase.contains(sign)) || has_status() {
            self.actions.limited(reason, None);
        } else {
            self.actions.fail(reason);
        }
        self.end_turn(false, Activity::Waiting);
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
