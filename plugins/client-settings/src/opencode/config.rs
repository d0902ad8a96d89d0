//! Generates the configuration for one run, which opencode applies on top of the user's files.

use adapter_kit::json::{merge, parse_settings};
use adapter_kit::{Step, workspace};
use ctask_plugin::Result;
use serde_json::{Value, json};

use super::{guard, permissions};

/// The file that holds the briefing. opencode reads it again for every request to the model, so the
/// briefing survives compaction and can be renewed.
pub const BRIEFING_FILE: &str = "briefing.md";

pub const VARIABLE: &str = "OPENCODE_CONFIG_CONTENT";

/// Returns the user's configuration as opencode itself has merged it from all its sources, or `None`
/// if it would not say.
pub fn resolved(step: &Step) -> Option<Value> {
    // This command exits while it holds a lock, for which the session would then wait a minute.
    let state = if step.is_isolated() {
        "/tmp/state".into()
    } else {
        step.request.private_path("state")
    };
    let answer = step.request.ask_program(
        &["debug".into(), "config".into()],
        &[("XDG_STATE_HOME".into(), state)],
    );
    let config = answer.and_then(|json| parse_settings(&json).map_err(|error| error.to_string()));
    let warn = |error: &String| {
        step.actions.warn(&format!(
            "opencode would not show its settings, so ctask allows it nothing more: {error}"
        ));
    };
    let mut config = config.inspect_err(warn).ok().filter(Value::is_object)?;
    // opencode has seen only a plugin's value of the variable.
    let replaced = step
        .request
        .replaced_variable(VARIABLE)
        .and_then(|source| parse(&source).ok());
    replaced
        .into_iter()
        .for_each(|users| merge(&mut config, users));
    Some(config)
}

/// Returns the user's own value of the configuration variable, and any plugin's, with our settings
/// added.
pub fn generate(
    step: &Step,
    resolved: Option<&Value>,
    relays: Value,
    reporter: Option<String>,
) -> Result<Value> {
    let mut config = json!({});
    let values = [
        workspace::variable(step.context, VARIABLE),
        step.request.replaced_variable(VARIABLE),
    ];
    for source in values
        .into_iter()
        .flatten()
        .filter(|source| !source.is_empty())
    {
        merge(&mut config, parse(&source)?);
    }

    // The instructions are named by path, so that they are read only once if opencode also finds
    // the file, which it does unless there is an AGENTS.md.
    let instructions = (!step.request.instructions().is_empty())
        .then(|| format!("{}/CLAUDE.md", step.context.path()));
    let instructions: Vec<_> = instructions
        .into_iter()
        .chain([step.request.private_path(BRIEFING_FILE)])
        .collect();
    let mut ours = json!({"instructions": instructions});
    if let Some(resolved) = resolved {
        ours["permission"] = permissions::allowances(step, &resolved["permission"]).into();
    }
    if step.is_planning() {
        // Of the two keys for an agent's settings, this one wins.
        ours["mode"] = json!({"plan": permissions::plan_agent()});
    }
    if let Some(reporter) = reporter {
        ours["plugin"] = json!([reporter]);
    }
    if let Some(server) = step
        .request
        .mcp_command()
        .filter(|_| config["mcp"]["ctask"].is_null())
    {
        ours["mcp"] = json!({"ctask": {"type": "local", "command": server}});
    }
    if step.request.headless() {
        // Without this setting, the first refused tool ends the run with no report.
        ours["experimental"] = json!({"continue_loop_on_deny": true});
    }
    merge(&mut config, ours);
    merge(&mut config, relays);
    guard::install(step, resolved, &mut config);
    Ok(config)
}

fn parse(source: &str) -> Result<Value> {
    let mut config = parse_settings(source).map_err(|error| format!("{VARIABLE}: {error}"))?;
    if !config.is_object() {
        return Err(format!("{VARIABLE} must be a JSON object").into());
    }
    if config["permission"].is_string() {
        config["permission"] = json!({"*": config["permission"]});
    }
    Ok(config)
}
