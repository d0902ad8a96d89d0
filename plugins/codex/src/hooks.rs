//! Registers ctask's hooks for one run, and interprets their events.

use adapter_kit::json::text;
use adapter_kit::{Client, Step, args, policy};
use ctask_plugin::{Activity, Request, Result};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::{Codex, config};

/// Each event's name in settings, its name in trust records, and its timeout in seconds. Codex
/// allows no longer timeout for Interrupt.
const EVENTS: [(&str, &str, u32); 7] = [
    ("SessionStart", "session_start", 30),
    ("UserPromptSubmit", "user_prompt_submit", 30),
    ("PermissionRequest", "permission_request", 30),
    ("PostToolUse", "post_tool_use", 30),
    ("SubagentStart", "subagent_start", 30),
    ("Stop", "stop", 30),
    ("Interrupt", "interrupt", 3),
];

/// Returns the flags that register and trust ctask's hooks. Codex runs only hooks whose digest it
/// has been given. Giving ours leaves all other hooks subject to review, which
/// `--dangerously-bypass-hook-trust` would not.
pub fn flags(request: &Request) -> Result<Vec<String>> {
    let command = args::shell_command(&request.hook_command())?;
    let mut hooks = Vec::new();
    for (event, label, timeout) in EVENTS {
        let mut hook =
            json!({"type": "command", "command": command, "timeout": timeout, "async": false});
        if event == "SessionStart" {
            // Zero means no limit. By default, Codex replaces long context with a preview.
            hook["additionalContextLimit"] = 0.into();
        }
        hooks.push((event, label, hook));
    }
    let mut flags = Vec::new();
    if let Some(command) = request.policy_command() {
        let hook = json!({"type": "command", "command": args::shell_command(&command)?, "timeout": policy::TIMEOUT_SECONDS, "async": false, "onFailure": "block"});
        hooks.push(("PreToolUse", "pre_tool_use", hook));
        // What the agent types into a running shell passes no hook.
        flags.push(config::flag("features.unified_exec_tty", &false.into()));
    }
    let mut trust = Map::new();
    for (event, label, hook) in hooks {
        flags.push(config::flag(
            &format!("hooks.{event}"),
            &json!([{"hooks": [hook]}]),
        ));

        let mut identity = json!({"event_name": label, "hooks": [hook]});
        identity.sort_all_objects();
        let digest = format!(
            "sha256:{}",
            hex::encode(Sha256::digest(identity.to_string()))
        );
        trust.insert(
            format!("/<session-flags>/config.toml:{label}:0:0"),
            json!({"trusted_hash": digest}),
        );
    }
    flags.push(config::flag("hooks.state", &trust.into()));
    Ok(flags)
}

pub fn handle(codex: &mut Codex, step: &mut Step, hook: &Value) {
    let headless = step.request.headless();
    let is_subagent = hook["agent_id"].is_string();
    let starts_thread = matches!(
        text(&hook["hook_event_name"]),
        "UserPromptSubmit" | "SubagentStart"
    );
    if let Some(transcript) = hook["transcript_path"].as_str().filter(|_| starts_thread) {
        codex.has_named_log = true;
        step.actions.read_log(transcript, None);
    }
    let call = || {
        (
            text(&hook["tool_name"]).to_owned(),
            hook["tool_input"]["command"].clone(),
        )
    };
    match text(&hook["hook_event_name"]) {
        // Nobody is there to ask, but a hook or a reviewing model may still allow the call, so it
        // does not count as denied yet.
        "PermissionRequest" if headless => codex.unanswered.push(call()),
        "PostToolUse" if headless => codex.unanswered.retain(|asked| *asked != call()),
        "PermissionRequest" => {
            step.await_permission(text(&hook["tool_name"]), &hook["tool_input"], "y")
        }
        "PostToolUse" if !step.turn_has_ended() => step.actions.set_activity(Activity::Working),
        "SubagentStart" if hook["transcript_path"].is_null() => {
            codex.turn.has_unseen_subagent = true
        }
        "SubagentStart" => codex
            .turn
            .subagents
            .extend(hook["transcript_path"].as_str().map(String::from)),
        _ if is_subagent => {}
        "SessionStart" if matches!(text(&hook["source"]), "clear" | "compact") => {
            step.actions.want_briefing()
        }
        // Codex also reports `/new` as a start-up, and the new conversation needs a fresh briefing.
        "SessionStart" if !headless && step.conversation().is_some() => {
            step.actions.want_briefing()
        }
        "SessionStart" => Codex::brief(step, &step.request.briefing()),
        "UserPromptSubmit" => {
            step.enter(text(&hook["session_id"]), hook["transcript_path"].as_str());
            codex.turn.begin(step, hook["transcript_path"].as_str());
            step.start_turn(text(&hook["prompt"]));
        }
        "Stop" if headless => codex.turn.stop_headless(step, hook),
        "Interrupt" => step.interrupted(),
        _ => {}
    }
}
