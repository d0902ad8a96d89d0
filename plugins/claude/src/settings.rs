//! Generates the settings for one session, and reads the user's own settings.

use adapter_kit::json::merge;
use adapter_kit::{Step, args, policy, workspace};
use ctask_plugin::{Context, Request, Result};
use serde_json::{Value, json};

use crate::plan::WRITING_TOOLS;

const EVENTS: [&str; 8] = [
    "SessionStart",
    "UserPromptSubmit",
    "PermissionRequest",
    "PostToolUse",
    "PostToolUseFailure",
    "Notification",
    "Stop",
    "StopFailure",
];

/// Removes every `--settings` from the command, and returns them merged. Claude Code would read only
/// the last, and both the user and plugins may give some.
pub fn take_given(request: &Request, command: &mut Vec<String>) -> Result<Value> {
    let mut merged = json!({});
    for given in args::take_flag(command, &["--settings"]) {
        let settings = if given.trim_start().starts_with('{') {
            parse(&given, "--settings")?
        } else {
            parse(&request.read_argument_file(&given)?, &given)?
        };
        if !settings.is_object() {
            return Err("--settings must be a JSON object".into());
        }
        merge(&mut merged, settings);
    }
    Ok(merged)
}

/// Returns the given settings with the session's own added.
pub fn generate(step: &Step, mut settings: Value) -> Result<Value> {
    let request = step.request;
    let hook_command = request.hook_command();
    let hook = json!({"type": "command", "command": hook_command[0], "args": hook_command[1..], "timeout": 30});
    let mut ours = json!({});
    for event in EVENTS {
        ours["hooks"][event] = json!([{"hooks": [hook]}]);
    }
    if step.is_planning() {
        ours["hooks"]["PreToolUse"] =
            json!([{"matcher": WRITING_TOOLS.join("|"), "hooks": [hook]}]);
    }
    if let Some(command) = request.policy_command() {
        let hook = json!({"type": "command", "command": command[0], "args": command[1..], "timeout": policy::TIMEOUT_SECONDS, "onFailure": "block"});
        // This beats a project's setting, which the agent itself could write.
        merge(
            &mut ours,
            json!({"hooks": {"PreToolUse": [{"hooks": [hook]}]}, "disableAllHooks": false}),
        );
    }

    if step.is_auto() {
        ours["skipDangerousModePermissionPrompt"] = true.into();
    }

    let commands = request.allowed_commands().into_iter();
    let rules =
        commands.flat_map(|command| [format!("Bash({command})"), format!("Bash({command} *)")]);
    ours["permissions"]["allow"] = rules
        .chain(request.mcp_command().map(|_| "mcp__ctask".into()))
        .collect();
    // This lets the agent edit notes.md. Unlike `--add-dir`, it brings no dialog.
    if let Some(workspace) = workspace::above_launch_dir(step.context) {
        ours["permissions"]["additionalDirectories"] = json!([workspace]);
    }

    let has_status_line =
        settings.get("statusLine").is_some() || own_status_line(step.context).is_some();
    if let Some(command) = request.status_command().filter(|_| !has_status_line) {
        ours["statusLine"] = json!({"type": "command", "command": args::shell_command(&command)?});
    }
    merge(&mut settings, ours);
    Ok(settings)
}

fn parse(text: &str, origin: &str) -> Result<Value> {
    Ok(serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| format!("{origin}: {error}"))?)
}

pub fn config_dir(context: &Context) -> &'static str {
    match context.variable("CLAUDE_CONFIG_DIR") {
        Ok(Some(dir)) if !dir.is_empty() => "$CLAUDE_CONFIG_DIR",
        _ => "~/.claude",
    }
}

/// Returns the file in which the user set a status line of their own, if any.
pub fn own_status_line(context: &Context) -> Option<String> {
    users_setting(context, "statusLine").map(|(file, _)| file)
}

/// Returns where the user has asked for plans to go, relative to the project.
pub fn plans_dir(context: &Context) -> Option<String> {
    Some(users_setting(context, "plansDirectory")?.1.as_str()?.into())
}

pub fn hooks_are_off(context: &Context, session_settings: &Value, command: &[String]) -> bool {
    let for_session = session_settings.get("disableAllHooks").cloned();
    for_session.or_else(|| Some(users_setting(context, "disableAllHooks")?.1))
        == Some(Value::Bool(true))
        || args::has_flag(command, &["--bare", "--safe-mode"])
        || matches!(
            workspace::variable(context, "CLAUDE_CODE_SIMPLE").as_deref(),
            Some("1" | "true")
        )
}

/// Returns the highest-priority settings file of the user's that sets `key`, and the value there.
fn users_setting(context: &Context, key: &str) -> Option<(String, Value)> {
    let project = format!("./{}/.claude", context.launch_dir());
    let files = [
        format!("{project}/settings.local.json"),
        format!("{project}/settings.json"),
        format!("{}/settings.json", config_dir(context)),
    ];
    files.into_iter().find_map(|file| {
        let settings = parse(
            &String::from_utf8_lossy(&context.read_file(&file).ok()?),
            &file,
        )
        .ok()?;
        Some((file, settings.get(key)?.clone()))
    })
}
