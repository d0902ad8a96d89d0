//! Follows a turn through hooks or a headless run's output.

use adapter_kit::Step;
use adapter_kit::json::text;
use ctask_plugin::Activity;
use serde_json::Value;

use crate::Gemini;

/// The response that AfterAgent gives when there was none, as after an error.
const NO_RESPONSE: &str = "[no response text]";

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
            step.start_turn(text(&hook["prompt"]));
        }
        "Notification" if hook["notification_type"] == "ToolPermission" => {
            step.actions.set_activity(Activity::Waiting)
        }
        "AfterTool" => step.actions.set_activity(Activity::Working),
        "AfterAgent" if hook["prompt_response"] == NO_RESPONSE => {
            step.fail("the turn ended without an answer")
        }
        "AfterAgent" => step.succeed(text(&hook["prompt_response"])),
        _ => {}
    }
}

pub fn read_output(gemini: &mut Gemini, step: &mut Step, record: &Value) {
    match text(&record["type"]) {
        "init" => step.enter(text(&record["session_id"]), None),
        "message" if record["role"] == "assistant" => gemini.report += text(&record["content"]),
        "tool_use" => {
            gemini.report.clear();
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
        "error" if record["severity"] == "error" => step.fail(text(&record["message"])),
        "result" if record["error"].is_object() => step.fail(text(&record["error"]["message"])),
        "result" if record["status"] == "success" && !step.turn_has_ended() => {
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
