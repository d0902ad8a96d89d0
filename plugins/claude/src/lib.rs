//! The adapter for Claude Code.

mod hooks;
mod launch;
mod outcome;
mod preflight;
mod settings;
#[cfg(test)]
mod tests;
mod transcript;

use ctask_plugin::{Actions, Checks, Context, Event, Request, Result};
use serde::{Deserialize, Serialize};

ctask_plugin::plugin!(agent, check;
    launch,
    keep_variables("CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX"),
    keep_variables("AWS_PROFILE AWS_REGION CLOUD_ML_REGION"),
    keep_variables("ANTHROPIC_VERTEX_PROJECT_ID"),
    read_path("~/.claude.json"),
    read_path("$CLAUDE_CONFIG_DIR/.claude.json"),
    read_workspace,
    read_variable("CLAUDE_CONFIG_DIR"),
    read_path("~/.claude/settings.json"),
    read_path("~/.claude/projects"),
    read_path("$CLAUDE_CONFIG_DIR/settings.json"),
    read_path("$CLAUDE_CONFIG_DIR/projects"),
);

#[derive(Default, Deserialize, Serialize)]
struct State {
    /// Whether any hook has fired. Hooks can be turned off, and none fires while the folder-trust
    /// dialog is open.
    heard_hook: bool,
    prompted: bool,
    /// Whether a headless run has printed its result.
    finished: bool,
    /// The plan that a headless run has written to Claude Code's own plan file.
    plan: Option<String>,
    /// The conversation in which a headless `plan-auto` run made its plan, for the second launch to
    /// carry out.
    planned_in: Option<String>,
    /// Whether the second launch, which carries out the plan, has begun.
    implementing: bool,
    /// The time at which the usage limit that was hit will lift.
    limited_until: Option<u64>,
    /// The latest `TaskCreate` calls, by tool-use id, whose results will give the checklist items
    /// their ids.
    created_todos: Vec<(String, String)>,
}

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    let mut state: State = serde_json::from_str(&event.state()).unwrap_or_default();
    match event.kind().as_str() {
        "preflight" => preflight::check(context, request, actions),
        "launch" => launch::launch(context, request, &state, actions)?,
        "hook" => hooks::handle(&event.data(), request, &mut state, actions)?,
        "briefing" => hooks::brief(&event.data(), actions),
        "output" => outcome::read_output(&event.data(), request, &mut state, actions),
        "exit" => outcome::exit(context, request, &mut state, actions)?,
        "transcript" => transcript::read(&event.data(), &mut state, actions),
        _ => {}
    }
    actions.save_state(&serde_json::to_string(&state)?);
    Ok(())
}

fn check(context: &Context, checks: &Checks) {
    if !context.has_program("claude") {
        return;
    }
    match settings::own_status_line(context) {
        Some(file) => checks.info(&format!("Claude Code status line: your own, from {file}")),
        None => checks.ok(
            "Claude Code status line: none of your own, so sessions can show `ctask statusline`",
        ),
    }
}
