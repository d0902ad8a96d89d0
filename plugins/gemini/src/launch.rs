//! Builds the command line that starts Gemini CLI.

use client_settings::gemini::policy::{self, Asking};
use client_settings::gemini::trust;
use std::path::Path;

use adapter_kit::{Launch, Mode, Step, args, workspace};
use ctask_plugin::Result;

use crate::{NO_HOOKS, guard};
use client_settings::gemini::home::{HOOK_VARIABLE, Home};

const NO_SERVER: &str =
    "Gemini CLI has ctask's tools only after `gemini mcp add --scope user ctask ctask mcp`";
const PROMPT_ON_RESUME: &str = "Gemini CLI would send the prompt before it has reopened the conversation; drop --prompt, or add --headless";
const YOLO: [&str; 2] = ["-y", "--yolo"];

pub fn command(step: &Step, launch: &Launch, home: &Home) -> Result<Vec<String>> {
    let mut command = step.request.command();
    let users_operands = args::take_operands(&mut command);
    client_settings::isolated::gemini::furnish(step, home);
    connect(step, home)?;

    let included: Vec<_> = write_context(step, home)
        .into_iter()
        .chain(workspace::above_launch_dir(step.context))
        .collect();
    trust::cover_included(step, home, &included);
    command.extend(
        included
            .iter()
            .map(|dir| format!("--include-directories={dir}")),
    );
    policy::apply(step, home, Asking::AsUsual, &mut command)?;
    guard::connect(step)?;
    set_mode(&mut command, launch.mode, step.is_auto());
    if let Some(id) = &launch.resume {
        args::take_flag(&mut command, &["-r", "--resume", "--session-id"]);
        command.push(format!("--resume={id}"));
    }
    if step.request.headless() {
        args::take_flag(&mut command, &["-o", "--output-format"]);
        command.push("--output-format=stream-json".into());
    } else if let Some(prompt) = &launch.prompt {
        if launch.resume.is_some() {
            step.actions.unsupported(PROMPT_ON_RESUME);
        }
        command.push(format!("--prompt-interactive={prompt}"));
    }
    command.extend(users_operands);
    Ok(command)
}

/// Uses the hooks and the MCP server that the user has set up, and says which are missing.
fn connect(step: &Step, home: &Home) -> Result {
    if step.request.mcp_command().is_some() && home.settings["mcpServers"]["ctask"].is_null() {
        step.actions.warn(NO_SERVER);
    }
    if step.request.headless() {
        // Disable the hooks. Headless output says more than they do, and an enclosing session's
        // hooks must not fire.
        step.actions.set_env(HOOK_VARIABLE, "true");
        return Ok(());
    }
    step.actions.set_env(
        HOOK_VARIABLE,
        &args::shell_command(&step.request.hook_command())?,
    );
    if home.has_hooks() {
        step.actions.expect_hooks();
    } else {
        step.actions.warn(NO_HOOKS);
    }
    Ok(())
}

/// Returns the directory to include so that Gemini CLI reads the instructions and the briefing.
fn write_context(step: &Step, home: &Home) -> Option<String> {
    let name = home.context_file_name();
    step.actions.write_private(
        name,
        &step.background(
            &step.request.instructions(),
            &fenced(&step.request.briefing()),
        ),
    );
    Some(
        Path::new(&step.request.private_path(name))
            .parent()?
            .to_string_lossy()
            .into(),
    )
}

/// Puts the briefing in a code fence if it has an `@`. Outside code, Gemini CLI takes `@word` in a
/// context file for an import and replaces it.
fn fenced(briefing: &str) -> String {
    if !briefing.contains('@') {
        return briefing.into();
    }
    let longest_run = briefing
        .split(|c| c != '`')
        .map(str::len)
        .max()
        .unwrap_or_default();
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}\n{briefing}\n{fence}")
}

/// Sets the approval mode. A plan is read-only whatever the user's flags say, but for edits the
/// user's own choice wins.
fn set_mode(command: &mut Vec<String>, mode: Option<Mode>, is_auto: bool) {
    match mode {
        Some(Mode::Plan) => {
            args::take_flag(command, &["--approval-mode"]);
            args::drop_switch(command, &YOLO);
            command.push("--approval-mode=plan".into());
        }
        Some(Mode::Edit)
            if !args::has_flag(command, &["--approval-mode"])
                && !args::has_flag(command, &YOLO) =>
        {
            command.push(format!(
                "--approval-mode={}",
                if is_auto { "yolo" } else { "auto_edit" }
            ));
        }
        _ => {}
    }
}
