//! Interprets the events that Claude Code's hooks send.

use ctask_plugin::{Actions, Activity, Request, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::State;

/// How long the user has to answer a plan themselves before `plan-auto` accepts it.
const GRACE_MILLISECONDS: u32 = 5000;

#[derive(Deserialize)]
struct Hook {
    hook_event_name: String,
    session_id: Option<String>,
    transcript_path: Option<String>,
    source: Option<String>,
    prompt: Option<String>,
    last_assistant_message: Option<String>,
    notification_type: Option<String>,
    error: Option<String>,
    tool_name: Option<String>,
    tool_input: Option<Value>,
}

pub fn handle(input: &str, request: &Request, state: &mut State, actions: &Actions) -> Result {
    let hook: Hook = serde_json::from_str(input)?;
    state.heard_hook = true;
    let name_conversation = || {
        if let Some(id) = &hook.session_id {
            actions.conversation(id, hook.transcript_path.as_deref());
        }
    };
    match hook.hook_event_name.as_str() {
        "SessionStart" => match hook.source.as_deref() {
            // Compaction can come in the middle of a turn, so the activity is left as it is.
            Some("compact") => actions.want_briefing(),
            Some("clear") => {
                actions.set_activity(Activity::Idle);
                actions.want_briefing();
            }
            source => {
                // A fresh conversation cannot be resumed until it has a prompt.
                if source == Some("resume") {
                    state.prompted = true;
                    name_conversation();
                }
                actions.set_activity(Activity::Idle);
                brief(&request.briefing(), actions);
            }
        },
        "UserPromptSubmit" => {
            state.prompted = true;
            name_conversation();
            actions.asked(hook.prompt.as_deref().unwrap_or_default());
            actions.set_activity(Activity::Working);
        }
        "PostToolUse" | "PostToolUseFailure" => actions.set_activity(Activity::Working),
        "PermissionRequest" if hook.tool_name.as_deref() == Some("ExitPlanMode") => {
            take_plan(&hook.tool_input.unwrap_or_default(), request, actions);
        }
        "PermissionRequest" if !request.headless() => actions.set_activity(Activity::Waiting),
        "Notification" => match hook.notification_type.as_deref() {
            Some("permission_prompt" | "elicitation_dialog") => {
                actions.set_activity(Activity::Waiting)
            }
            // This notification is the only sign that the user cancelled a turn.
            Some("idle_prompt") => actions.set_activity(Activity::Idle),
            _ => {}
        },
        "Stop" => {
            actions.reported(hook.last_assistant_message.as_deref().unwrap_or_default());
            actions.succeed();
            actions.set_activity(Activity::Idle);
        }
        "StopFailure" => {
            let reason = hook
                .last_assistant_message
                .as_deref()
                .unwrap_or("the turn ended with an error");
            if hook.error.as_deref() == Some("rate_limit") {
                actions.limited(reason, None)
            } else {
                actions.fail(reason)
            }
            actions.set_activity(Activity::Waiting);
        }
        _ => {}
    }
    Ok(())
}

fn take_plan(input: &Value, request: &Request, actions: &Actions) {
    actions.planned(input["plan"].as_str().unwrap_or_default());
    if request.mode().as_deref() != Some("plan-auto") {
        return actions.set_activity(Activity::Waiting);
    }
    // Claude Code ignores a reply without `updatedInput`, and without the mode it would ask
    // permission for each edit.
    let mode = json!({"type": "setMode", "mode": "acceptEdits", "destination": "session"});
    let decision =
        json!({"behavior": "allow", "updatedInput": input, "updatedPermissions": [mode]});
    let output =
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}});
    actions.reply_after(GRACE_MILLISECONDS, &output.to_string());
}

/// Delivers the briefing as a reply to SessionStart, because a system prompt is not renewed when a
/// conversation is resumed.
pub fn brief(briefing: &str, actions: &Actions) {
    if !briefing.is_empty() {
        let output = json!({"hookEventName": "SessionStart", "additionalContext": briefing});
        actions.reply(&json!({"hookSpecificOutput": output}).to_string());
    }
}
