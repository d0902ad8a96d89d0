//! Follows a turn through hooks or a headless run's output.

use adapter_kit::json::text;
use adapter_kit::{Step, failure};
use ctask_plugin::Activity;
use serde_json::Value;

use crate::{Gemini, log};

/// The response that AfterAgent gives when there was none, as after an error.
const NO_RESPONSE: &str = "[no response text]";
/// Gemini CLI gives these as warnings, and then claims success.
const EARLY_ENDS: [&str; 2] = ["Loop detected", "Agent execution stopped"];
const QUOTA_ADVICE: &str = "Please wait and try again later.";

pub fn handle_hook(gemini: &mut Gemini, step: &mut Step, hook: &Value) {
    match text(&hook["hook_event_name"]) {
        "SessionStart" => {
            gemini.was_cleared = hook["source"] == "clear";
            step.actions.set_activity(Activity::Idle);
        }
        "BeforeAgent" => {
            if std::mem::take(&mut gemini.was_cleared) {
                step.actions.want_briefing();
            }
            step.enter(text(&hook["session_id"]), hook["transcript_path"].as_str());
            if let Some(path) = hook["transcript_path"].as_str() {
                step.actions.follow(path, None);
                log::name(step, text(&hook["session_id"]), path);
            }
            gemini.error = None;
            if std::mem::take(&mut gemini.was_sent_back) {
                step.go_on();
            } else {
                step.start_turn(text(&hook["prompt"]));
            }
        }
        "Notification" if hook["notification_type"] == "ToolPermission" => {
            let details = &hook["details"];
            match text(&details["type"]) {
                kind @ ("exec" | "edit" | "mcp" | "info") => {
                    step.await_permission(kind, details, "1")
                }
                _ => step.actions.set_activity(Activity::Waiting),
            }
        }
        "AfterTool" => step.actions.set_activity(Activity::Working),
        // After an error, the response is whatever the model had said before it.
        "AfterAgent" if gemini.error.is_some() => {
            fail(step, gemini.error.as_deref().unwrap_or_default())
        }
        "AfterAgent" if hook["prompt_response"] == NO_RESPONSE => {
            step.fail("the turn ended without an answer")
        }
        "AfterAgent" => step.succeed(text(&hook["prompt_response"])),
        _ => {}
    }
}

pub fn read_appended(gemini: &mut Gemini, step: &mut Step, record: &Value) {
    let content = text(&record["content"]);
    match text(&record["type"]) {
        "error" if content.starts_with("[API Error") => {
            fail(step, gemini.error.insert(content.into()))
        }
        "warning" if content.starts_with("Agent execution blocked") => gemini.was_sent_back = true,
        "info" if content == "Request cancelled." => step.interrupted(),
        _ => {}
    }
}

fn fail(step: &mut Step, message: &str) {
    let (error, advice) = message.split_once(QUOTA_ADVICE).unzip();
    let error = error.unwrap_or(message).trim();
    // The advice follows every refusal with status 429, also one for an unpaid bill.
    if advice.is_some() && !failure::is_lasting(error) {
        step.hit_limit(error, None);
    } else {
        step.fail(error);
    }
}

pub fn read_output(gemini: &mut Gemini, step: &mut Step, record: &Value) {
    match text(&record["type"]) {
        "init" => step.enter(text(&record["session_id"]), None),
        "message" if record["role"] == "assistant" => gemini.report += text(&record["content"]),
        "tool_use" => {
            step.show_text(&std::mem::take(&mut gemini.report));
            step.show_call(text(&record["tool_name"]), &record["parameters"]);
            gemini.open_calls.push((
                text(&record["tool_id"]).into(),
                text(&record["tool_name"]).into(),
            ));
        }
        "tool_result" => {
            for (_, tool) in gemini
                .open_calls
                .extract_if(.., |(id, _)| record["tool_id"] == *id)
            {
                if is_denial(&tool, text(&record["error"]["type"])) {
                    step.actions.denied(&tool);
                }
            }
        }
        // Fail now, because the result that follows an error, such as a turn limit, can still claim
        // success.
        "error" if record["severity"] == "error" => fail(step, text(&record["message"])),
        "error"
            if EARLY_ENDS
                .iter()
                .any(|start| text(&record["message"]).starts_with(start)) =>
        {
            step.fail_for_good(text(&record["message"]))
        }
        // A hook has sent the agent back, and what it says next is its report.
        "error" if text(&record["message"]).starts_with("Agent execution blocked") => {
            step.show_text(&std::mem::take(&mut gemini.report));
        }
        "result" if record["error"]["type"] == "FatalCancellationError" => step.interrupted(),
        "result" if record["error"].is_object() => fail(step, text(&record["error"]["message"])),
        // A hook that refuses the prompt, or stops the agent after a tool, leaves no other sign.
        "result" if gemini.report.trim().is_empty() && !step.turn_has_ended() => {
            step.fail_for_good("the turn ended without an answer; a hook may have stopped it")
        }
        "result" if record["status"] == "success" && !step.turn_has_ended() => {
            step.show_text(&gemini.report);
            step.succeed(&gemini.report)
        }
        _ => {}
    }
}

fn is_denial(tool: &str, error: &str) -> bool {
    match error {
        // A refused change of mode does not hinder the model's work, so it is not a denial.
        "policy_violation" => !tool.ends_with("_plan_mode"),
        // A tool that always needs permission is not even offered to a headless model. Any other
        // unknown tool is the model's own mistake.
        "tool_not_registered" => matches!(
            tool,
            "run_shell_command" | "write_file" | "replace" | "web_fetch"
        ),
        _ => false,
    }
}
