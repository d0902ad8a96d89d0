//! Keeps a plan from editing, and accepts the plan of `plan-auto`.

use std::path::Path;

use adapter_kit::json::text;
use adapter_kit::read_only::is_read_only;
use adapter_kit::{Step, args, workspace};
use ctask_plugin::{Activity, Context};
use serde_json::{Value, json};

use crate::settings;

/// Plan mode still lets these write if one of the user's rules allows it.
pub const WRITING_TOOLS: [&str; 6] = [
    "Bash",
    "PowerShell",
    "Monitor",
    "Write",
    "Edit",
    "NotebookEdit",
];
/// How long the user has to answer a plan themselves before `plan-auto` accepts it.
const GRACE_MILLISECONDS: u32 = 5000;

/// Removes the flags that would override plan mode.
pub fn drop_permission_flags(command: &mut Vec<String>) {
    args::take_flag(command, &["--permission-mode"]);
    args::drop_switch(
        command,
        &[
            "--dangerously-skip-permissions",
            "--allow-dangerously-skip-permissions",
        ],
    );
}

/// Refuses a call that could change anything but the plan. Any other is left to the user's rules.
pub fn guard(step: &Step, hook: &Value) {
    let input = &hook["tool_input"];
    let is_harmless = match text(&hook["tool_name"]) {
        "Bash" => is_read_only(text(&input["command"])),
        _ => is_plan_file(step.context, text(&input["file_path"])),
    };
    if step.is_planning() && !is_harmless && !has_user_left_plan_mode(step, hook) {
        step.reply_before_tool(
            "deny",
            "This session is read-only. Use plain commands such as ls, cat, grep and git diff.",
        );
    }
}

pub fn follow_mode(step: &mut Step, hook: &Value) {
    if has_user_left_plan_mode(step, hook) {
        step.stop_planning();
    }
}

/// A subagent may have a mode of its own, which is not the user's choice.
fn has_user_left_plan_mode(step: &Step, hook: &Value) -> bool {
    let is_other_mode = hook["permission_mode"]
        .as_str()
        .is_some_and(|mode| mode != "plan");
    is_other_mode && hook["agent_id"].is_null() && !step.request.headless()
}

/// Claude Code keeps plans in a directory of its own.
pub fn is_plan_file(context: &Context, path: &str) -> bool {
    let path = path.replace('\\', "/");
    let Some((dir, _)) = path
        .rsplit_once('/')
        .filter(|(dir, name)| name.ends_with(".md") && !dir.contains("/.."))
    else {
        return false;
    };
    let own_dir = workspace::variable(context, "CLAUDE_CONFIG_DIR").unwrap_or(".claude".into());
    let chosen = settings::plans_dir(context).unwrap_or(format!("{own_dir}/plans"));
    Path::new(dir).ends_with(chosen.replace('\\', "/").trim_start_matches("./"))
}

/// Records the plan that a dialog shows, and accepts it for `plan-auto`.
pub fn take(step: &Step, input: &Value) {
    step.actions.planned(text(&input["plan"]));
    if step.request.mode().as_deref() != Some("plan-auto") {
        return step.actions.set_activity(Activity::Waiting);
    }
    // Claude Code ignores a reply without `updatedInput`, and without the mode it would ask
    // permission for each edit.
    let mode = json!({"type": "setMode", "mode": "acceptEdits", "destination": "session"});
    let decision =
        json!({"behavior": "allow", "updatedInput": input, "updatedPermissions": [mode]});
    let output =
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": decision}});
    step.actions
        .reply_after(GRACE_MILLISECONDS, &output.to_string());
}
