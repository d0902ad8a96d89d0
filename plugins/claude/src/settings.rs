//! Generates the settings for one session, and reads the user's own settings.

use ctask_plugin::{Context, Request, Result};
use serde_json::{Value, json};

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

/// Returns the session's settings. Claude Code reads only the last `--settings`, so ours are merged
/// into the user's rather than passed beside them.
pub fn generate(context: &Context, request: &Request, users: Option<&str>) -> Result<Value> {
    let mut settings = match users {
        None => json!({}),
        Some(inline) if inline.trim_start().starts_with('{') => parse(inline, "--settings")?,
        Some(path) => parse(&request.read_argument_file(path)?, path)?,
    };
    let root = settings
        .as_object_mut()
        .ok_or("--settings must be a JSON object")?;

    let hook_command = request.hook_command();
    let hook = json!({"type": "command", "command": hook_command[0], "args": hook_command[1..], "timeout": 30});
    let hooks = root
        .entry("hooks")
        .or_insert(json!({}))
        .as_object_mut()
        .ok_or("--settings: hooks is not an object")?;
    for event in EVENTS {
        let groups = hooks.entry(event).or_insert(json!([])).as_array_mut();
        groups
            .ok_or(format!("--settings: hooks.{event} is not a list"))?
            .push(json!({"hooks": [hook]}));
    }

    let commands = request
        .allowed_commands()
        .into_iter()
        .flat_map(|command| [format!("Bash({command})"), format!("Bash({command} *)")]);
    for rule in commands.chain(request.mcp_command().map(|_| "mcp__ctask".into())) {
        let permissions = root
            .entry("permissions")
            .or_insert(json!({}))
            .as_object_mut();
        let allowed = permissions.and_then(|permissions| {
            permissions
                .entry("allow")
                .or_insert(json!([]))
                .as_array_mut()
        });
        allowed
            .ok_or("--settings: permissions.allow is not a list")?
            .push(rule.into());
    }

    if let Some(command) = request.status_command()
        && own_status_line(context).is_none()
    {
        let command = adapter_kit::args::shell_command(&command)?;
        root.entry("statusLine")
            .or_insert(json!({"type": "command", "command": command}));
    }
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

pub fn hooks_are_off(context: &Context, session_settings: &Value, command: &[String]) -> bool {
    let for_session = session_settings.get("disableAllHooks").cloned();
    for_session.or_else(|| Some(users_setting(context, "disableAllHooks")?.1))
        == Some(Value::Bool(true))
        || adapter_kit::args::has_flag(command, &["--bare"])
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
