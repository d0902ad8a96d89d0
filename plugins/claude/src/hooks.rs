//! Interprets the events that Claude Code's hooks send.

use adapter_kit::json::text;
use adapter_kit::{Client, Step};
use ctask_plugin::Activity;
use serde_json::Value;

use crate::{Claude, log, plan};

/// Claude Code sends the model these messages itself, and its hook does not mark them.
const OWN_PROMPTS: [&str; 2] = [
    "<task-notification>",
    "Your claude.ai usage limit has reset",
];

pub fn handle(claude: &mut Claude, step: &mut Step, hook: &Value) {
    let is_subagent = hook["agent_id"].is_string();
    match text(&hook["hook_event_name"]) {
        "SessionStart" => start(claude, step, hook),
        "UserPromptSubmit" => take_prompt(claude, step, hook),
        "PreToolUse" => plan::guard(step, hook),
        "Stop" if !is_subagent => claude.turn.stop(step, hook),
        // A headless run's output says the rest.
        _ if step.request.headless() => {}
        "PostToolUse" | "PostToolUseFailure" if is_subagent => {
            step.actions.set_activity(Activity::Working)
        }
        "PostToolUse" | "PostToolUseFailure" => {
            plan::follow_mode(step, hook);
            claude.turn.go_on(step);
        }
        "PermissionRequest" if hook["tool_name"] == "ExitPlanMode" => {
            plan::take(step, &hook["tool_input"])
        }
        // This is a question for the user, which no key approves.
        "PermissionRequest" if hook["tool_name"] == "AskUserQuestion" => {
            step.actions.set_activity(Activity::Waiting)
        }
        "PermissionRequest" => {
            step.await_permission(text(&hook["tool_name"]), &hook["tool_input"], "1")
        }
        "Notification" => match text(&hook["notification_type"]) {
            "permission_prompt" | "elicitation_dialog" => {
                step.actions.set_activity(Activity::Waiting)
            }
            "idle_prompt" => claude.turn.fall_idle(step),
            _ => {}
        },
        "StopFailure" if !is_subagent => claude.turn.stop_with_error(step, hook),
        _ => {}
    }
}

fn start(claude: &mut Claude, step: &mut Step, hook: &Value) {
    let source = text(&hook["source"]);
    if let Some(transcript) = hook["transcript_path"].as_str() {
        log::name(step, transcript);
    }
    // A fresh conversation cannot be resumed until it has a prompt.
    if source == "resume" {
        enter(claude, step, hook);
    }
    // Compaction can come in the middle of a turn.
    if source != "compact" && !step.request.headless() {
        step.actions.set_activity(Activity::Idle);
    }
    match source {
        "compact" | "clear" => step.actions.want_briefing(),
        _ => Claude::brief(step, &step.request.briefing()),
    }
}

fn take_prompt(claude: &mut Claude, step: &mut Step, hook: &Value) {
    enter(claude, step, hook);
    if step.request.headless() {
        return;
    }
    if let Some(transcript) = hook["transcript_path"].as_str() {
        step.actions.follow(transcript, None);
    }
    plan::follow_mode(step, hook);
    let prompt = text(&hook["prompt"]);
    if OWN_PROMPTS.iter().any(|start| prompt.starts_with(start)) {
        claude.turn.go_on(step);
    } else {
        claude.turn = Default::default();
        step.start_turn(prompt);
    }
}

fn enter(claude: &mut Claude, step: &mut Step, hook: &Value) {
    claude.prompted = true;
    if let Some(transcript) = hook["transcript_path"].as_str() {
        log::name(step, transcript);
    }
    step.enter(text(&hook["session_id"]), hook["transcript_path"].as_str());
}
