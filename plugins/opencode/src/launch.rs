//! Builds the command line that starts opencode.

use adapter_kit::{Launch, Mode, Step, args, workspace};
use ctask_plugin::Result;
use serde_json::{Value, json};

use client_settings::opencode::config;
use client_settings::opencode::guard::is_pure;

const REPORTER_FILE: &str = "reporter.js";

pub fn command(step: &Step, launch: &Launch) -> Result<Vec<String>> {
    let mut command = step.request.command();
    let users_operands = args::take_operands(&mut command);

    let relays = client_settings::isolated::opencode::furnish(step);
    let has_choices = launch.mode.is_some()
        || !step.request.allowed_commands().is_empty()
        || step.request.mcp_command().is_some()
        || step.request.policy_command().is_some()
        || workspace::above_launch_dir(step.context).is_some();
    let resolved = has_choices.then(|| config::resolved(step)).flatten();

    // The plan agent makes a plan whatever the user's flags say, but for edits the user's own
    // choice of agent wins.
    match launch.mode {
        Some(Mode::Plan) => {
            args::take_flag(&mut command, &["--agent"]);
            command.push("--agent=plan".into());
        }
        Some(Mode::Edit) if !args::has_flag(&command, &["--agent"]) => {
            // The user's default agent may be stricter than `build`.
            let default = resolved
                .as_ref()
                .and_then(|config| config["default_agent"].as_str());
            let agent = default.filter(|&name| name != "plan").unwrap_or("build");
            command.push(format!("--agent={agent}"));
        }
        _ => {}
    }
    if step.is_auto() && !args::has_flag(&command, &["--auto"]) {
        command.push("--auto".into());
    }
    if let Some(id) = &launch.resume {
        args::take_flag(&mut command, &["-s", "--session"]);
        command.push(format!("--session={id}"));
    }
    let users_run = command.get(1).is_some_and(|word| word == "run");
    // opencode ignores `--prompt` when it reopens a conversation, so the reporter sends it.
    let opening = launch
        .resume
        .as_ref()
        .zip(launch.prompt.as_ref())
        .filter(|_| !users_run)
        .map(|(id, prompt)| {
            let mut body = json!({"parts": [{"type": "text", "text": prompt}]});
            if let Some(agent) = args::take_flag(&mut command.clone(), &["--agent"]).pop() {
                body["agent"] = agent.into();
            }
            json!({"path": {"id": id}, "body": body})
        });
    let reporter = write_reporter(step, opening.as_ref());
    step.actions.set_env(
        config::VARIABLE,
        &config::generate(step, resolved.as_ref(), relays, reporter)?.to_string(),
    );

    if step.request.headless() {
        if !users_run {
            command.insert(1, "run".into());
        }
        args::take_flag(&mut command, &["--format"]);
        command.push("--format=json".into());
        // It would exit without waiting for them.
        step.actions
            .set_env("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "false");
    } else if let Some(prompt) = &launch.prompt {
        if users_run {
            command.extend(["--".into(), prompt.clone()]);
        } else if opening.is_none() {
            command.push(format!("--prompt={prompt}"));
        }
    }
    command.extend(users_operands);
    Ok(command)
}

/// Writes the opencode plugin that sends ctask the events of an interactive session, and returns
/// its path.
fn write_reporter(step: &Step, opening: Option<&Value>) -> Option<String> {
    // A headless run needs no reporter, because its output has the same information. Also, any
    // plugin makes opencode wait for the npm registry first.
    if step.request.headless() {
        return None;
    }
    if is_pure(step) {
        step.actions.warn("opencode's plugins are turned off, so there is no live state and no record of what is said");
        if opening.is_some() {
            step.actions.unsupported(
                "without plugins, opencode takes no prompt when it reopens a conversation",
            );
        }
        return None;
    }
    let session = json!({"hookCommand": step.request.hook_command(), "opening": opening});
    let source = format!(
        "const SESSION = {session};\n{}",
        include_str!("reporter.js")
    );
    step.actions.write_private(REPORTER_FILE, &source);
    step.actions.expect_hooks();
    Some(step.request.private_path(REPORTER_FILE))
}
