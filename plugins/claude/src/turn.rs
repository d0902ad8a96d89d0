//! Tells when an interactive turn is over, and how it ended.
//!
//! The Stop hook is not enough. It fires beside the user's own, which may send the agent back, and
//! also while background tasks run. So it only proposes an end, which the transcript confirms.

use adapter_kit::json::{items, text, text_of_parts};
use adapter_kit::{Step, failure};
use ctask_plugin::Activity;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// How many of the latest calls are remembered, so that a refusal can name its tool.
const REMEMBERED_CALLS: usize = 20;

#[derive(Default, Deserialize, Serialize)]
pub struct Turn {
    stop: Option<Stop>,
    /// A notification has been taken from the queue, and will start another turn.
    has_notification: bool,
    /// The transcript has shown an error, which says more than the hook does.
    has_error: bool,
    /// The id and the tool of each call.
    calls: Vec<(String, String)>,
}

#[derive(Deserialize, Serialize)]
struct Stop {
    report: String,
    background: Background,
}

/// What is still running. Claude Code starts another turn when it ends.
#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
enum Background {
    Nothing,
    Commands,
    Subagents,
}

impl Turn {
    pub fn go_on(&mut self, step: &mut Step) {
        self.stop = None;
        self.has_error = false;
        step.go_on();
    }

    pub fn stop(&mut self, step: &Step, hook: &Value) {
        let tasks = items(&hook["background_tasks"]);
        let will_wake = items(&hook["session_crons"])
            .iter()
            .any(|timer| timer["recurring"] == false);
        let background = if tasks.iter().any(|task| task["type"] != "shell") {
            Background::Subagents
        } else if will_wake || !tasks.is_empty() {
            Background::Commands
        } else {
            Background::Nothing
        };
        let report = text(&hook["last_assistant_message"]);
        step.actions.reported(report);
        self.stop = Some(Stop {
            report: report.into(),
            background,
        });
    }

    pub fn stop_with_error(&mut self, step: &mut Step, hook: &Value) {
        if !self.has_error {
            let reason = hook["last_assistant_message"]
                .as_str()
                .unwrap_or("the turn ended with an error");
            fail(step, reason, hook["error"] == "rate_limit", &Value::Null);
        }
    }

    /// Claude Code has been idle for a minute. Without a transcript this is the only confirmation,
    /// and it is the only sign that the user cancelled a turn before the model had answered.
    pub fn fall_idle(&mut self, step: &mut Step) {
        match &self.stop {
            _ if step.turn_has_ended() => step.actions.set_activity(Activity::Idle),
            Some(_) => self.confirm(step),
            None if step.conversation().is_some() => step.interrupted(),
            None => {}
        }
    }

    /// A user who exits has no more use for a command in the background.
    pub fn exit(&mut self, step: &mut Step) {
        let stop = self
            .stop
            .take()
            .filter(|stop| stop.background != Background::Subagents);
        if let Some(stop) = stop.filter(|_| !step.turn_has_ended()) {
            step.succeed(&stop.report);
        }
    }

    pub fn read(&mut self, step: &mut Step, record: &Value) {
        let content = &record["message"]["content"];
        match (text(&record["type"]), text(&record["subtype"])) {
            _ if record["isSidechain"] == true => {}
            ("queue-operation", _) => self.has_notification |= record["operation"] == "dequeue",
            ("system", "stop_hook_summary") if sends_agent_back(record) => self.go_on(step),
            ("system", "turn_duration") if !self.has_notification => self.confirm(step),
            ("attachment", _)
                if record["attachment"]["type"] == "hook_stopped_continuation"
                    && record["attachment"]["hookEvent"] != "Stop" =>
            {
                step.fail_for_good(&format!(
                    "a hook stopped the agent: {}",
                    text(&record["attachment"]["message"])
                ))
            }
            ("assistant", _) if record["isApiErrorMessage"] == true => {
                self.has_error = true;
                let limit = &record["apiErrorParams"]["rate_limit_info"];
                fail(
                    step,
                    &text_of_parts(content),
                    record["error"] == "rate_limit",
                    limit,
                );
            }
            ("assistant", _) => self.note_calls(content),
            ("user", _) => {
                self.has_notification = false;
                self.note_refusal(step, record);
                if text_of_parts(content).starts_with("[Request interrupted by user") {
                    step.interrupted();
                }
            }
            _ => {}
        }
    }

    fn confirm(&mut self, step: &mut Step) {
        match self.stop.as_ref().filter(|_| !step.turn_has_ended()) {
            Some(Stop {
                report,
                background: Background::Nothing,
            }) => step.succeed(report),
            Some(Stop {
                background: Background::Commands,
                ..
            }) => step.actions.set_activity(Activity::Idle),
            _ => {}
        }
    }

    fn note_calls(&mut self, content: &Value) {
        for call in items(content)
            .iter()
            .filter(|block| block["type"] == "tool_use")
        {
            self.calls
                .push((text(&call["id"]).into(), text(&call["name"]).into()));
        }
        self.calls
            .drain(..self.calls.len().saturating_sub(REMEMBERED_CALLS));
    }

    fn note_refusal(&self, step: &Step, record: &Value) {
        let decision = &record["permissionDecision"];
        let id = &record["message"]["content"][0]["tool_use_id"];
        if decision["decision"] == "reject" && decision["source"] == "config" && !step.is_planning()
        {
            let call = self.calls.iter().find(|(known, _)| id == known);
            step.actions.denied(call.map_or("a tool", |(_, tool)| tool));
        }
    }
}

/// A hook that merely fails is listed among the errors too, and stops nothing.
fn sends_agent_back(summary: &Value) -> bool {
    let objections =
        items(&summary["hookErrors"]).len() > items(&summary["failedHookErrorIndexes"]).len();
    let has_more = objections || !items(&summary["hookAdditionalContext"]).is_empty();
    has_more && summary["preventedContinuation"] != true
}

/// Ends the turn with an API error. `limit` is what the server said of the user's allowance.
pub fn fail(step: &mut Step, reason: &str, is_rate_limit: bool, limit: &Value) {
    let is_used_up = limit["status"] == "rejected" && limit["isUsingOverage"] != true;
    let until = limit["resetsAt"].as_u64().filter(|_| is_used_up);
    if is_rate_limit && (until.is_some() || !failure::is_lasting(reason)) {
        step.hit_limit(reason, until);
    } else {
        step.fail_for_good(reason);
    }
}
