//! Has opencode put each tool call to the user's policies first.

use adapter_kit::json::{merge, text};
use adapter_kit::{Step, args, workspace};
use serde_json::{Value, json};

const FILE: &str = "guard.js";
const PROVIDERS: &str = "enabled_providers";

/// Tells whether opencode will run without plugins.
pub fn is_pure(step: &Step) -> bool {
    let mut command = step.request.command();
    args::take_operands(&mut command);
    let variable = workspace::variable(step.context, "OPENCODE_PURE");
    args::has_flag(&command, &["--pure"]) || matches!(variable.as_deref(), Some("1" | "true"))
}

pub fn obstacle(step: &Step) -> Option<String> {
    is_pure(step).then(|| "its plugins are turned off".into())
}

/// opencode goes on without a plugin that fails to load. So the configuration leaves it no model,
/// and the plugin gives the user's own back.
pub(super) fn install(step: &Step, resolved: Option<&Value>, config: &mut Value) {
    let Some(command) = step.request.policy_command() else {
        return;
    };
    let session =
        json!({"policyCommand": command, "providers": resolved.unwrap_or(config)[PROVIDERS]});
    step.actions.write_private(
        FILE,
        &format!("const SESSION = {session};\n{}", include_str!("guard.js")),
    );
    merge(config, json!({"plugin": [step.request.private_path(FILE)]}));
    config[PROVIDERS] = json!(["ctask-policy-not-loaded"]);
}

/// A plugin cannot make opencode ask, so any objection denies the call.
pub fn judge(step: &Step, call: &Value) {
    if let Some(reason) = step.objection_to(text(&call["tool"]), &call["args"], None) {
        step.actions.reply(&reason);
    }
}
