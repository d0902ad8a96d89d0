//! The adapter for Claude Code.

mod hooks;
mod launch;
mod outcome;
mod settings;
#[cfg(test)]
mod tests;
mod transcript;

use ctask_plugin::{Actions, Checks, Context, Event, Request, Result};
use serde::{Deserialize, Serialize};

ctask_plugin::plugin!(agent, check;
    launch,
    read_workspace,
    read_variable("CLAUDE_CONFIG_DIR"),
    read_path("~/.claude/settings.json"),
    read_path("~/.claude/projects"),
    read_path("$CLAUDE_CONFIG_DIR/settings.json"),
    read_path("$CLAUDE_CONFIG_DIR/projects"),
);

#[derive(Default, Deserialize, Serialize)]
struct State {
    /// Hooks can be turned off, and none fires while the folder-trust dialog is open.
    heard_hook: bool,
    prompted: bool,
    /// A headless run printed its result.
    finished: bool,
    /// The latest `TaskCreate` calls, by tool-use id, whose results will give the checklist items their ids.
    created_todos: Vec<(String, String)>,
}

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    let mut state: State = serde_json::from_str(&event.state()).unwrap_or_default();
    match event.kind().as_str() {
        "launch" => launch::launch(context, request, actions)?,
        "hook" => hooks::handle(&event.data(), request, &mut state, actions)?,
        "briefing" => hooks::brief(&event.data(), actions),
        "output" => outcome::read_output(&event.data(), &mut state, actions),
        "exit" => outcome::exit(context, request, &state, actions),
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
        None => checks.ok("Claude Code status line: none of your own, so sessions can show `ctask statusline`"),
    }
}
