//! Has Gemini CLI put each tool call to the user's policies first, through a hook in their settings.

use adapter_kit::json::{items, parse_settings, text};
use adapter_kit::{Step, args, workspace};
use client_settings::gemini::home::{Home, read_json};
use client_settings::gemini::trust;
use ctask_plugin::Result;
use serde_json::{Value, json};

const VARIABLE: &str = "CTASK_POLICY";
const COMMAND: &str = "${CTASK_POLICY:-true}";

pub fn obstacle(step: &Step) -> Option<String> {
    let home = Home::new(step.context);
    let groups = items(&home.settings["hooks"]["BeforeTool"]).iter();
    let for_all_tools = groups.filter(|group| matches!(text(&group["matcher"]), "" | "*" | ".*"));
    let Some(hook) = for_all_tools
        .flat_map(|group| items(&group["hooks"]))
        .find(|hook| hook["command"] == COMMAND)
    else {
        let hooks = json!({"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": COMMAND}]}]}});
        return Some(format!(
            "it takes hooks only from its settings; add this to {}/settings.json: {hooks}",
            home.dir
        ));
    };
    let project = workspace::read_below(
        step.context,
        &workspace::launch_path(step.context),
        ".gemini/settings.json",
    );
    let project = project
        .and_then(|source| parse_settings(&source).ok())
        .unwrap_or_default();
    let system = read_json(step.context, "/etc/gemini-cli/settings.json");
    let turns_it_off = |settings: &Value| {
        let is_ours = |name: &Value| {
            *name == hook["name"]
                || text(name).contains(VARIABLE)
                || text(name).contains("__policy")
        };
        settings["hooksConfig"]["enabled"] == false
            || items(&settings["hooksConfig"]["disabled"])
                .iter()
                .any(is_ours)
    };
    if [&home.settings, &project, &system]
        .into_iter()
        .any(turns_it_off)
    {
        return Some("hooksConfig in its settings turns the hook off".into());
    }
    (!trust::is_trusted(step, &home)).then(|| {
        format!(
            "it runs no hooks in a folder that it does not trust. {}",
            trust::advice(step.context)
        )
    })
}

pub fn connect(step: &Step) -> Result {
    // Unless a hook exits 2 with a message, Gemini CLI takes its failure for consent.
    let line = match step.request.policy_command() {
        Some(command) => format!(
            "{} || {{ echo the policy did not allow this >&2; exit 2; }}",
            args::shell_command(&command)?
        ),
        None => "true".into(),
    };
    step.actions.set_env(VARIABLE, &line);
    Ok(())
}

/// A hook that asks hangs a headless run, and overrides the user's own denials in a terminal. So any
/// objection denies the call.
pub fn judge(step: &Step, hook: &Value) {
    if let Some(reason) = step.objection_to(
        text(&hook["tool_name"]),
        &hook["tool_input"],
        hook["cwd"].as_str(),
    ) {
        step.actions
            .reply(&json!({"decision": "deny", "reason": reason}).to_string());
    }
}
