//! Follows a turn through the reporter's events or a headless run's output, which carry the same
//! parts of messages.

use adapter_kit::json::{items, text, text_of_parts};
use adapter_kit::{Step, failure};
use ctask_plugin::Activity;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::log;

/// Prefixes of a tool's error which mean that a person or a rule refused the call.
const REFUSALS: [&str; 2] = [
    "The user rejected permission",
    "The user has specified a rule",
];

#[derive(Default, Deserialize, Serialize)]
pub struct Turn {
    report: String,
    /// The reason why the model last stopped. It is empty if the model has not stopped yet.
    finish_reason: String,
    /// The latest error. It is cleared if the model answers again, as it does after a context
    /// overflow has been compacted.
    error: Option<Value>,
}

impl Turn {
    pub fn handle(&mut self, step: &mut Step, event: &Value) {
        match text(&event["type"]) {
            "ready" if step.conversation().is_none() => step.actions.set_activity(Activity::Idle),
            // This is a subagent's result, which opencode sends in the user's name.
            "asked" if items(&event["parts"]).is_empty() && step.conversation().is_some() => {
                self.finish_reason.clear();
                step.go_on();
            }
            "asked" => {
                let id = text(&event["sessionID"]);
                if step.conversation().is_some_and(|current| current != id) {
                    step.actions.want_briefing();
                }
                *self = Self::default();
                step.enter(id, None);
                log::name(step, Some(id));
                step.start_turn(&text_of_parts(&event["parts"]));
            }
            // It answers these itself.
            "permission" if step.is_auto() => {}
            "permission" => {
                let patterns: Vec<_> = items(&event["patterns"]).iter().map(text).collect();
                let subject = event["command"]
                    .as_str()
                    .map_or_else(|| patterns.join(", "), String::from);
                step.await_permission(text(&event["permission"]), &json!({"text": subject}), "\r");
            }
            "waiting" => step.actions.set_activity(Activity::Waiting),
            "answered" if !step.turn_has_ended() => step.actions.set_activity(Activity::Working),
            "part" => self.read_part(step, &event["part"]),
            // It would go on trying for over a minute.
            "retry" if failure::is_lasting(text(&event["message"])) => {
                step.fail_for_good(text(&event["message"]))
            }
            "session.compacted" => step.actions.want_briefing(),
            "session.error" => self.error = Some(event["error"].clone()),
            "session.idle" if step.conversation().is_some() && !step.turn_has_ended() => {
                self.end(step);
                if !step.turn_has_ended() {
                    step.interrupted();
                }
            }
            _ => {}
        }
    }

    pub fn read_output(&mut self, step: &mut Step, record: &Value) {
        if step.conversation().is_none() {
            step.enter(text(&record["sessionID"]), None);
            log::name(step, Some(text(&record["sessionID"])));
        }
        if record["type"] == "error" {
            self.error = Some(record["error"].clone());
        } else {
            self.read_part(step, &record["part"]);
        }
    }

    /// Reports how the turn ended, unless the model was cut off with more to do.
    pub fn end(&self, step: &mut Step) {
        match (&self.error, self.finish_reason.as_str()) {
            (Some(error), _) if error["name"] == "MessageAbortedError" => step.interrupted(),
            (Some(error), _) => step.fail(&describe(error)),
            (None, "" | "tool-calls") => {}
            (None, "stop") => step.succeed(&self.report),
            (None, reason) => step.fail(&format!("the model stopped early: {reason}")),
        }
    }

    fn read_part(&mut self, step: &Step, part: &Value) {
        match text(&part["type"]) {
            "text" => {
                self.report = text(&part["text"]).into();
                step.show_text(&self.report);
            }
            "tool" => {
                step.show_call(text(&part["tool"]), &part["state"]["input"]);
                read_call(step, text(&part["tool"]), &part["state"]);
            }
            "step-finish" => {
                self.finish_reason = text(&part["reason"]).into();
                self.error = None;
            }
            _ => {}
        }
    }
}

fn read_call(step: &Step, tool: &str, call: &Value) {
    match (text(&call["status"]), tool) {
        ("completed", "todowrite") => step.set_todos(&call["input"]["todos"], "content"),
        ("completed", "ctask_task_add") => step.task_added(&call["input"]),
        ("error", _)
            if REFUSALS
                .iter()
                .any(|start| text(&call["error"]).starts_with(start)) =>
        {
            step.actions.denied(tool)
        }
        _ => {}
    }
}

fn describe(error: &Value) -> String {
    let message = error["data"]["message"]
        .as_str()
        .unwrap_or(text(&error["name"]));
    match error["data"]["statusCode"].as_u64() {
        Some(status) => format!("{message} (status {status})"),
        None => message.into(),
    }
}
