//! Follows a headless run through its output. The exit code is not enough, because Claude Code exits
//! with 0 after a denied tool or an interruption.

use adapter_kit::Step;
use adapter_kit::json::{items, text};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{log, plan, turn};

#[derive(Default, Deserialize, Serialize)]
pub struct Output {
    /// The plan that the run has written to Claude Code's own plan file.
    plan: Option<String>,
    /// What the server last said of the user's allowance.
    limit: Value,
}

impl Output {
    pub fn read(&mut self, step: &mut Step, record: &Value) {
        match text(&record["type"]) {
            "assistant" => self.read_message(step, record),
            "rate_limit_event" => self.limit = record["rate_limit_info"].clone(),
            "system" if record["subtype"] == "api_retry" => {
                step.show_text(&format!(
                    "▸ the request failed ({}); trying again",
                    text(&record["error"])
                ));
            }
            "system" if record["subtype"] == "init" => log::name_from_start(step, record),
            "result" => self.read_result(step, record),
            _ => {}
        }
    }

    fn read_message(&mut self, step: &mut Step, record: &Value) {
        // The end of a background task starts another turn, which has a result of its own.
        if record["parent_tool_use_id"].is_null() && step.turn_has_ended() {
            step.go_on();
        }
        // This has too few output tokens, but it comes sooner than the transcript's line.
        let message = &record["message"];
        let tokens = log::tokens_of(&message["usage"]);
        step.entry(text(&message["id"]), "")
            .used(text(&message["model"]), tokens, None);
        for block in items(&message["content"]) {
            let input = &block["input"];
            match text(&block["type"]) {
                "text" => step.show_text(text(&block["text"])),
                "tool_use" => step.show_call(text(&block["name"]), input),
                _ => {}
            }
            if plan::is_plan_file(step.context, text(&input["file_path"])) {
                self.plan = input["content"]
                    .as_str()
                    .map(String::from)
                    .or(self.plan.take());
            }
        }
    }

    fn read_result(&mut self, step: &mut Step, result: &Value) {
        if result["num_turns"] != 0 {
            step.enter(text(&result["session_id"]), None);
        }
        for denial in items(&result["permission_denials"]) {
            step.actions.denied(text(&denial["tool_name"]));
        }
        if let Some(total) = result["total_cost_usd"].as_f64() {
            step.actions.total_cost(total);
        }
        let message = text(&result["result"]);
        let errors: Vec<_> = items(&result["errors"]).iter().map(text).collect();
        match text(&result["terminal_reason"]) {
            "hook_stopped" => step.fail_for_good("a hook stopped the agent before it had finished"),
            // A hook has refused the prompt.
            _ if result["is_error"] != true
                && result["num_turns"] == 0
                && !step.turn_has_ended() =>
            {
                step.fail_for_good(message)
            }
            _ if result["is_error"] != true => {
                step.succeed(message);
                self.plan
                    .iter()
                    .filter(|_| step.is_planning())
                    .for_each(|plan| step.actions.planned(plan));
            }
            reason if reason.starts_with("aborted") => step.interrupted(),
            // Only then is the message the error. Otherwise it is the model's last sentence.
            "api_error" | "" if !message.is_empty() => turn::fail(
                step,
                message,
                result["api_error_status"] == 429,
                &self.limit,
            ),
            _ if !errors.is_empty() => step.fail_for_good(&errors.join("; ")),
            reason => step.fail_for_good(&format!(
                "Claude Code stopped early: {reason} ({})",
                text(&result["subtype"])
            )),
        }
    }
}
