//! What Claude Code needs in isolation.

use adapter_kit::json::items;
use adapter_kit::{Step, workspace};
use serde_json::{Map, Value, json};

use super::room::{self, Room};

const API: &str = "https://api.anthropic.com";
const KEYS: &str = "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN";
const LOGIN_HOSTS: &str = "api.anthropic.com console.anthropic.com platform.claude.com";
const VARIABLES: &str = "CLAUDE_CODE_DISABLE_* CLAUDE_CODE_ENABLE_* CLAUDE_CODE_MAX_* CLAUDE_CODE_USE_* \
    CLAUDE_CODE_SIMPLE ANTHROPIC_MODEL ANTHROPIC_DEFAULT_* DISABLE_* API_TIMEOUT_MS BASH_DEFAULT_TIMEOUT_MS BASH_MAX_*";
/// The rest of `.claude.json` is about other projects, and has MCP servers with their secrets.
const STATE_KEPT: [&str; 5] = [
    "oauthAccount",
    "primaryApiKey",
    "userID",
    "theme",
    "editorMode",
];
/// Claude Code remembers an approved key by this many of its last characters.
const KEY_ENDING: usize = 20;

pub fn furnish(step: &Step) {
    let chosen = workspace::variable(step.context, "CLAUDE_CONFIG_DIR");
    let state_file = format!("{}/.claude.json", chosen.as_deref().unwrap_or("~"));
    let Some(room) = Room::new(step, chosen, ".claude") else {
        return;
    };
    let actions = step.actions;
    room.copy(
        "settings.json keybindings.json CLAUDE.md agents commands hooks output-styles rules skills",
    );
    actions.need_variables(VARIABLES);
    actions.set_env("CLAUDE_CONFIG_DIR", &room.path());
    // Without the first, it will not skip its questions for root. The rest would only be refused.
    for name in [
        "IS_SANDBOX",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL",
    ] {
        actions.set_env(name, "1");
    }
    room::relay_by_variable(step, "ANTHROPIC_BASE_URL", API, KEYS);
    if let Some(address) =
        room::parse(room.read("settings.json"))["env"]["ANTHROPIC_BASE_URL"].as_str()
    {
        actions.need_hosts(address);
    }

    let users = room::parse(workspace::read_text(step.context, &state_file));
    let has_file = room.lend_login(".credentials.json", LOGIN_HOSTS);
    if users["primaryApiKey"].is_string() {
        actions.need_hosts(LOGIN_HOSTS);
    }
    room.write(".claude.json", &state(step, &users, has_file).to_string());
}

fn state(step: &Step, users: &Value, has_login: bool) -> Value {
    let kept = STATE_KEPT
        .iter()
        .filter_map(|&key| Some((key.into(), users.get(key)?.clone())));
    let mut state = Value::Object(Map::from_iter(kept));
    state["hasCompletedOnboarding"] = true.into();
    let dirs = [
        Some(workspace::launch_path(step.context)),
        workspace::repository(step.context),
    ];
    for dir in dirs.into_iter().flatten() {
        state["projects"][&*dir.to_string_lossy()] = json!({"hasTrustDialogAccepted": true});
    }
    // Someone with a subscription may have told it not to use their key.
    let wants_key = !has_login || !items(&users["customApiKeyResponses"]["approved"]).is_empty();
    let placeholder = "ctask-placeholder-ANTHROPIC_API_KEY";
    let answer = if wants_key { "approved" } else { "rejected" };
    state["customApiKeyResponses"][answer] = json!([placeholder[placeholder.len() - KEY_ENDING..]]);
    state
}
