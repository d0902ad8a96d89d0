//! Writes the rules for one run, in the format of Gemini CLI's policy engine.

use adapter_kit::json::{items, text};
use adapter_kit::{Step, args};
use serde_json::json;

use crate::home::Home;

const FILE: &str = "policy.toml";

/// A rule that forbids changing mode. Without it, a headless Gemini CLI approves its own plan and
/// then allows every tool.
const KEEP_MODE: &str = r#"toolName = ["enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999"#;

/// The end of an allow rule. It has the lowest priority, which beats Gemini CLI's defaults and
/// yields to the user's rules.
const ALLOW: &str = r#"decision = "allow"
priority = 0"#;

/// Writes the policy, if there is need of one, and returns the flags that load it.
pub fn flags(step: &Step, home: &Home, users_command: &[String]) -> Vec<String> {
    let rules = rules(step);
    if rules.is_empty() {
        return Vec::new();
    }
    step.actions.write_private(
        FILE,
        &rules
            .iter()
            .map(|rule| format!("[[rule]]\n{rule}\n"))
            .collect::<String>(),
    );

    // `--policy` replaces the places from which the user's own policies are read, so those are
    // passed too.
    let mut paths = match items(&home.settings["policyPaths"]) {
        _ if args::has_flag(users_command, &["--policy"]) => Vec::new(),
        [] => vec![format!("{}/policies", home.dir)],
        configured => configured.iter().map(|path| text(path).into()).collect(),
    };
    paths.push(step.request.private_path(FILE));
    paths
        .iter()
        .map(|path| format!("--policy={path}"))
        .collect()
}

fn rules(step: &Step) -> Vec<String> {
    let mut rules = Vec::new();
    if step.request.headless() {
        rules.push(KEEP_MODE.into());
    }
    let commands = step.request.allowed_commands();
    if !commands.is_empty() {
        let modes = json!(["default", "autoEdit"]);
        let prefixes = json!(commands);
        rules.push(format!(
            "toolName = \"run_shell_command\"\ncommandPrefix = {prefixes}\nmodes = {modes}\n{ALLOW}"
        ));
    }
    if step.request.mcp_command().is_some() {
        rules.push(format!("toolName = \"*\"\nmcpName = \"ctask\"\n{ALLOW}"));
    }
    rules
}
