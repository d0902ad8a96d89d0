//! Builds the command line that starts Codex.

use adapter_kit::{Launch, Step, args};
use ctask_plugin::{Activity, Result};
use serde_json::json;

use crate::config::{self, Config};
use crate::{hooks, permissions};

/// The variables to pass to ctask's MCP server. Codex gives a server `HOME`, `PATH` and little else
/// unless variables are named.
const MCP_VARIABLES: &str = "CTASK_SESSION CTASK_RUN CTASK_TASK CTASK_MODE CTASK_WORKSPACE CTASK_CATEGORY CTASK_TYPE \
    CTASK_JOB_DIR CTASK_LAUNCH_DIR CTASK_ROOT CTASK_PROJECT_ROOT XDG_CACHE_HOME XDG_CONFIG_HOME XDG_DATA_HOME XDG_RUNTIME_DIR";

pub fn command(step: &Step, launch: &Launch, config: &Config) -> Result<Vec<String>> {
    client_settings::isolated::codex::furnish(step)?;
    let mut command = step.request.command();
    let users_operands = args::take_operands(&mut command);
    let mut users_flags = command.split_off(1);
    let users_exec = users_flags
        .first()
        .is_some_and(|word| matches!(word.as_str(), "exec" | "e"));
    if users_exec {
        users_flags.remove(0);
    }
    let headless = step.request.headless();

    // Avoid Codex's shared daemon, which would keep the environment of the first session that used
    // it.
    command.push(
        if headless || users_exec {
            "exec"
        } else {
            "--no-daemon"
        }
        .into(),
    );
    // Its first hook comes with its first message. Without one, only a known dialog is expected.
    if config.has_hooks() && !headless {
        let asks_for_trust = !step.is_isolated() && config.trust_dialog(step.context).is_some();
        if launch.prompt.is_some() || asks_for_trust {
            step.actions.expect_hooks();
        } else {
            step.actions.set_activity(Activity::Idle);
        }
    }
    command.extend(context_flags(step, config)?);
    command.extend(tool_flags(step));
    let permissions = permissions::flags(step, config, launch.mode, &mut users_flags);
    command.extend(users_flags);
    command.extend(permissions);
    if headless {
        let switches = ["--skip-git-repo-check", "--json"];
        args::drop_switch(&mut command, &switches);
        command.extend(switches.map(String::from));
    }
    command.extend(
        launch
            .resume
            .iter()
            .flat_map(|id| ["resume".into(), id.clone()]),
    );
    match &launch.prompt {
        _ if headless => command.push("-".into()),
        Some(prompt) => command.extend(["--".into(), prompt.clone()]),
        None => command.extend(users_operands),
    }
    Ok(command)
}

fn context_flags(step: &Step, config: &Config) -> Result<Vec<String>> {
    if config.has_hooks() {
        return hooks::flags(step.request);
    }
    step.actions
        .warn("Codex's hooks are turned off, so there is no live state, and no handoff in a resumed conversation");
    let background = step.background(&step.request.instructions(), &step.request.briefing());
    let instructions = format!("{}\n\n{background}", config.developer_instructions());
    Ok(vec![config::flag(
        "developer_instructions",
        &instructions.trim().into(),
    )])
}

fn tool_flags(step: &Step) -> Vec<String> {
    let mut flags = Vec::new();
    if let Some(server) = step.request.mcp_command() {
        let server = json!({
            "command": server[0],
            "args": server[1..],
            "env_vars": Vec::from_iter(MCP_VARIABLES.split_whitespace()),
            "default_tools_approval_mode": "approve",
        });
        flags.push(config::flag("mcp_servers.ctask", &server));
    }
    if !step.request.allowed_commands().is_empty() && !step.is_isolated() {
        step.actions.warn("Codex takes no allow rules for one run; it runs any command that stays within its sandbox");
    }
    flags
}
