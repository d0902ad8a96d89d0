//! Builds the command line that starts Claude Code.

use adapter_kit::args::{has_flag, take_flag, take_operands};
use adapter_kit::{Launch, Mode, Step};
use ctask_plugin::Result;
use serde_json::json;

use crate::{plan, settings};

const SETTINGS_FILE: &str = "settings.json";
const BRIEFING_FILE: &str = "briefing.md";

pub fn command(step: &Step, launch: &Launch) -> Result<Vec<String>> {
    let request = step.request;
    let mut command = request.command();
    client_settings::isolated::claude::furnish(step);
    let users_prompt = take_operands(&mut command);
    let settings = settings::generate(step, settings::take_given(request, &mut command)?)?;
    step.actions
        .write_private(SETTINGS_FILE, &settings.to_string());
    let mut flags = vec![format!(
        "--settings={}",
        request.private_path(SETTINGS_FILE)
    )];
    if settings::hooks_are_off(step.context, &settings, &command) {
        flags.extend(flags_without_hooks(step, &command));
    } else {
        step.actions.expect_hooks();
    }

    match launch.mode {
        Some(Mode::Plan) => {
            plan::drop_permission_flags(&mut command);
            flags.push("--permission-mode=plan".into());
        }
        Some(Mode::Edit) if step.is_auto() => flags.push("--dangerously-skip-permissions".into()),
        Some(Mode::Edit) => flags.push("--permission-mode=acceptEdits".into()),
        None => {}
    }
    // Work in a worktree of its own would be in no commit, and a plan must not make one.
    if launch.mode.is_some() {
        flags.push("--disallowedTools=EnterWorktree".into());
    }
    flags.extend(launch.resume.iter().map(|id| format!("--resume={id}")));
    if let Some(server) = request.mcp_command() {
        let servers = json!({"mcpServers": {"ctask": {"command": server[0], "args": server[1..]}}});
        flags.push(format!("--mcp-config={servers}"));
    }
    if request.headless() {
        take_flag(&mut command, &["--output-format"]);
        flags.extend(["--print", "--verbose", "--output-format=stream-json"].map(String::from));
        // Otherwise it gives up on its subagents after a while, and still reports success.
        step.actions
            .set_env("CLAUDE_CODE_PRINT_BG_WAIT_CEILING_MS", "0");
    }

    // Our flags go first so that the user's win, because the last of a repeated flag counts.
    command.splice(1..1, flags);
    command.extend(users_prompt);
    match launch.prompt.clone().filter(|_| !request.headless()) {
        // A lone word such as `doctor` would run that subcommand even after `--`, so add a space.
        Some(prompt) if !prompt.contains(char::is_whitespace) => {
            command.extend(["--".into(), prompt + " "])
        }
        Some(prompt) => command.extend(["--".into(), prompt]),
        None => {}
    }
    Ok(command)
}

fn flags_without_hooks(step: &Step, users_command: &[String]) -> Vec<String> {
    step.actions.warn("Claude Code's hooks are turned off, so there is no live state, and no handoff after /clear");
    let mut flags = Vec::new();
    let briefing = step.request.briefing();
    if !briefing.is_empty() && !has_flag(users_command, &["--append-system-prompt"]) {
        step.actions.write_private(BRIEFING_FILE, &briefing);
        flags.push(format!(
            "--append-system-prompt-file={}",
            step.request.private_path(BRIEFING_FILE)
        ));
    }
    if step.is_planning() && step.request.headless() {
        flags.push(format!(
            "--disallowedTools={}",
            plan::WRITING_TOOLS.join(",")
        ));
    }
    flags
}
