//! Generates the configuration for one run, which opencode applies on top of the user's files.

use adapter_kit::{Step, json, workspace};
use ctask_plugin::Result;
use serde_json::{Map, Value, json};

use crate::BRIEFING_FILE;

pub const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// Returns the user's own value of the configuration variable, with our settings added.
pub fn generate(step: &Step, reporter: Option<String>) -> Result<Value> {
    let users = workspace::variable(step.context, VARIABLE).unwrap_or("{}".into());
    let mut config =
        json::parse_settings(&users).map_err(|error| format!("{VARIABLE}: {error}"))?;
    if !config.is_object() {
        return Err(format!("{VARIABLE} must be a JSON object").into());
    }
    if config["permission"].is_string() {
        config["permission"] = json!({"*": config["permission"]});
    }

    // The instructions are named by path, so that they are read only once if opencode also finds
    // the file, which it does unless there is an AGENTS.md.
    let instructions = (!step.request.instructions().is_empty())
        .then(|| format!("{}/CLAUDE.md", step.context.path()));
    let instructions: Vec<_> = instructions
        .into_iter()
        .chain([step.request.private_path(BRIEFING_FILE)])
        .collect();
    let mut ours = json!({"instructions": instructions, "permission": permissions(step)});
    if let Some(reporter) = reporter {
        ours["plugin"] = json!([reporter]);
    }
    if let Some(server) = step.request.mcp_command() {
        ours["mcp"] = json!({"ctask": {"type": "local", "command": server}});
    }
    if step.request.headless() {
        // Without this setting, the first refused tool ends the run with no report.
        ours["experimental"] = json!({"continue_loop_on_deny": true});
    }
    add(&mut config, ours);
    Ok(config)
}

/// Returns the permission rules. Their keys end in a wildcard to keep them apart from the user's.
/// Under the same key, our table of patterns would replace a plain `"bash": "ask"` in the user's
/// files, and so allow every command.
fn permissions(step: &Step) -> Map<String, Value> {
    let mut rules = Map::new();
    let commands = step.request.allowed_commands();
    if !commands.is_empty() {
        rules.insert(
            "bash*".into(),
            commands
                .iter()
                .map(|command| (format!("{command} *"), "allow"))
                .collect(),
        );
    }
    if let Some(workspace) = workspace::above_launch_dir(step.context) {
        rules.insert(
            "external_directory*".into(),
            json!({format!("{workspace}/*"): "allow"}),
        );
    }
    if step.request.mcp_command().is_some() {
        rules.insert("ctask_*".into(), "allow".into());
    }
    rules
}

/// Merges our settings into the user's. Tables are merged and lists are extended, and for any other
/// value the user's wins.
fn add(users: &mut Value, ours: Value) {
    match (users, ours) {
        (Value::Object(users), Value::Object(ours)) => {
            for (key, value) in ours {
                // A command is one value, although it is written as a list.
                if key != "command" || !users.contains_key(&key) {
                    add(users.entry(key).or_insert(Value::Null), value);
                }
            }
        }
        (Value::Array(users), Value::Array(ours)) => users.extend(ours),
        (unset @ Value::Null, ours) => *unset = ours,
        _ => {}
    }
}
