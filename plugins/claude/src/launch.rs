//! Builds the command line that starts Claude Code.

use adapter_kit::CARRY_OUT_PLAN;
use adapter_kit::args::{has_flag, take_flag, take_operands};
use ctask_plugin::{Actions, Context, Request, Result};

use crate::{State, settings};

const SETTINGS_FILE: &str = "settings.json";

pub fn launch(context: &Context, request: &Request, state: &State, actions: &Actions) -> Result {
    let mut command = request.command();
    let users_prompt = take_operands(&mut command);
    let users_settings = take_flag(&mut command, &["--settings"]).pop();
    let mut flags = vec![format!(
        "--settings={}",
        request.private_path(SETTINGS_FILE)
    )];

    let settings = settings::generate(context, request, users_settings.as_deref())?;
    actions.write_private(SETTINGS_FILE, &settings.to_string());
    if settings::hooks_are_off(context, &settings, &command) {
        actions.warn("Claude Code's hooks are turned off, so there is no live state, and no handoff after /clear");
        if !request.briefing().is_empty() && !has_flag(&command, &["--append-system-prompt"]) {
            actions.write_private("briefing.md", &request.briefing());
            flags.push(format!(
                "--append-system-prompt-file={}",
                request.private_path("briefing.md")
            ));
        }
    } else {
        actions.expect_hooks();
    }

    // Without this, edits to notes.md from a project's subdirectory need permission each time.
    if !context.launch_dir().is_empty() {
        flags.push(format!("--add-dir={}", context.path()));
    }
    match request.mode().as_deref() {
        None => {}
        Some("plan-auto") if state.implementing => {
            flags.push("--permission-mode=acceptEdits".into())
        }
        Some("plan" | "plan-auto") => flags.push("--permission-mode=plan".into()),
        Some("edit") => flags.push("--permission-mode=acceptEdits".into()),
        Some(other) => actions.unsupported(&format!("Claude Code has no {other} mode")),
    }
    flags.extend(
        state
            .planned_in
            .clone()
            .or(request.resume())
            .map(|id| format!("--resume={id}")),
    );
    if let Some(server) = request.mcp_command() {
        let servers = serde_json::json!({"mcpServers": {"ctask": {"command": server[0], "args": server[1..]}}});
        flags.push(format!("--mcp-config={servers}"));
    }
    if request.headless() {
        take_flag(&mut command, &["--output-format"]);
        flags.extend(["--print", "--verbose", "--output-format=stream-json"].map(String::from));
    }

    // Our flags go first so that the user's win, because the last of a repeated flag counts.
    command.splice(1..1, flags);
    command.extend(users_prompt);
    match request.prompt() {
        _ if state.implementing => actions.set_input(CARRY_OUT_PLAN),
        Some(prompt) if request.headless() => actions.set_input(&prompt),
        // A lone word such as `doctor` would run that subcommand even after `--`, so add a space.
        Some(prompt) if !prompt.contains(char::is_whitespace) => {
            command.extend(["--".into(), prompt + " "])
        }
        Some(prompt) => command.extend(["--".into(), prompt]),
        None => {}
    }
    actions.launch(&command);
    Ok(())
}
