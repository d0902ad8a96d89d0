//! What Codex needs in isolation.

use adapter_kit::json::text;
use adapter_kit::{Step, workspace};
use ctask_plugin::Result;
use serde_json::{Value, json};

use super::room::{self, Room};

const API: &str = "https://api.openai.com/v1";
const KEYS: &str = "CODEX_API_KEY OPENAI_API_KEY";
const LOGIN_HOSTS: &str = "chatgpt.com auth.openai.com api.openai.com";
const MAIN_FILE: &str = "config.toml";

pub fn furnish(step: &Step) -> Result {
    let Some(room) = Room::new(
        step,
        workspace::variable(step.context, "CODEX_HOME"),
        ".codex",
    ) else {
        return Ok(());
    };
    room.copy("AGENTS.md hooks.json rules prompts skills");
    step.actions.set_env("CODEX_HOME", &room.path());
    let has_login = room.lend_login("auth.json", LOGIN_HOSTS);

    let mut config = read(step, &room, MAIN_FILE)?;
    let own_address = config["openai_base_url"].as_str().map(String::from);
    // A login is used unless there is this one key, and goes to an address of its own.
    if own_address.is_some() || !has_login || step.request.has_variable("CODEX_API_KEY") {
        config["openai_base_url"] =
            room::relay(step, own_address.as_deref().unwrap_or(API), KEYS).into();
    }
    config["check_for_update_on_startup"] = false.into();
    // Its plugins would only be refused the network.
    config["features"]["plugins"] = false.into();
    config["analytics"]["enabled"] = false.into();
    let dirs = [
        Some(workspace::launch_path(step.context)),
        workspace::repository(step.context),
    ];
    for dir in dirs.into_iter().flatten() {
        let project = &mut config["projects"][&*dir.to_string_lossy()];
        if project.is_null() {
            *project = json!({"trust_level": "trusted"});
        }
    }
    write(&room, MAIN_FILE, config)?;
    for name in step.context.list_dir(&room.source).unwrap_or_default() {
        if name.ends_with(".config.toml") {
            write(&room, &name, read(step, &room, &name)?)?;
        }
    }
    Ok(())
}

/// Returns one of the user's files with each provider's address leading to the proxy. MCP servers
/// are left out, since they are outside and their settings hold secrets.
fn read(step: &Step, room: &Room, name: &str) -> Result<Value> {
    let source = room.read(name).unwrap_or_default();
    let parsed = toml::from_str(source.trim_start_matches('\u{feff}'));
    let mut table: serde_json::Map<_, Value> =
        parsed.map_err(|error| format!("{}/{name}: {}", room.source, error.message()))?;
    table.remove("mcp_servers");
    let providers = table
        .get_mut("model_providers")
        .and_then(Value::as_object_mut);
    for provider in providers.into_iter().flat_map(|all| all.values_mut()) {
        if let Some(upstream) = provider["base_url"].as_str() {
            provider["base_url"] = room::relay(step, upstream, text(&provider["env_key"])).into();
        }
    }
    Ok(table.into())
}

fn write(room: &Room, name: &str, config: Value) -> Result {
    room.write(name, &toml::to_string(&config)?);
    Ok(())
}
