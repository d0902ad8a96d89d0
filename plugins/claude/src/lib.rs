//! The adapter for Claude Code.

mod hooks;
mod launch;
mod log;
mod output;
mod plan;
mod preflight;
mod record;
mod settings;
#[cfg(test)]
mod tests;
mod transcript;
mod turn;

use adapter_kit::json::text;
use adapter_kit::{Client, Launch, Step, args};
use ctask_plugin::{Actions, Checks, Context, Decision, Event, Request, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

ctask_plugin::plugin!(agent, check;
    launch,
    keep_variables("CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX"),
    keep_variables("AWS_PROFILE AWS_REGION CLOUD_ML_REGION"),
    keep_variables("ANTHROPIC_VERTEX_PROJECT_ID"),
    project_files(".claude/settings.json"),
    read_path("~/.claude.json"),
    read_path("$CLAUDE_CONFIG_DIR/.claude.json"),
    read_workspace,
    read_variable("CLAUDE_CONFIG_DIR"),
    read_variable("CLAUDE_CODE_SIMPLE"),
    read_variable("ANTHROPIC_BASE_URL"),
    read_path("~/.claude/.credentials.json"),
    read_path("$CLAUDE_CONFIG_DIR/.credentials.json"),
    read_path("~/.claude/settings.json"),
    read_path("~/.claude/projects"),
    read_path("$CLAUDE_CONFIG_DIR/settings.json"),
    read_path("$CLAUDE_CONFIG_DIR/projects"),
);

#[derive(Default, Deserialize, Serialize)]
struct Claude {
    /// Whether any hook has fired. Hooks can be turned off, and none fires while the folder-trust
    /// dialog is open.
    heard_hook: bool,
    prompted: bool,
    turn: turn::Turn,
    output: output::Output,
    log: log::Log,
    /// The latest `TaskCreate` calls, by tool-use id, whose results will give the checklist items
    /// their ids.
    created_todos: Vec<(String, String)>,
}

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    adapter_kit::step::<Claude>(context, request, event, actions)
}

impl Client for Claude {
    const NAME: &str = "Claude Code";
    const HAS_PLAN_DIALOG: bool = true;

    fn obstacle(step: &Step) -> Option<String> {
        preflight::trust_dialog(step.context).filter(|_| !step.request.headless())
    }

    fn why_silent(step: &Step) -> Option<&'static str> {
        are_hooks_off(step).then_some("its hooks are turned off")
    }

    fn policy_obstacle(step: &Step) -> Option<String> {
        Self::why_silent(step).map(String::from)
    }

    fn judge(step: &Step, hook: &Value) {
        match step.judge(
            text(&hook["tool_name"]),
            &hook["tool_input"],
            hook["cwd"].as_str(),
        ) {
            Decision::NoObjection => {}
            Decision::Ask(reason) => step.reply_before_tool("ask", &reason),
            Decision::Deny(reason) => step.reply_before_tool("deny", &reason),
        }
    }

    fn command(&mut self, step: &Step, launch: &Launch) -> Result<Vec<String>> {
        launch::command(step, launch)
    }

    fn hook(&mut self, step: &mut Step, input: &Value) {
        self.heard_hook = true;
        hooks::handle(self, step, input);
    }

    /// The briefing is a reply to SessionStart, because a system prompt is not renewed when a
    /// conversation is resumed.
    fn brief(step: &Step, briefing: &str) {
        step.reply_with_context("SessionStart", briefing);
    }

    fn output(&mut self, step: &mut Step, record: &Value) {
        self.output.read(step, record);
    }

    fn appended(&mut self, step: &mut Step, record: &Value) {
        self.turn.read(step, record);
    }

    fn transcript(&mut self, step: &mut Step, line: &str) {
        transcript::read(self, step, line);
    }

    fn report_metering(step: &Step) {
        let mut command = step.request.command();
        if !args::has_flag(&command, &["--no-session-persistence"]) {
            // A name such as `opus` stands for a model that only Claude Code knows.
            let model = args::take_flag(&mut command, &["--model"]).pop();
            let model = model.filter(|name| name.contains('-'));
            step.actions.reports_usage(model.as_deref());
        }
    }

    fn name_logs(step: &Step) {
        step.actions.read_log(&log::projects_dir(step), None);
    }

    fn log(&mut self, step: &Step, _path: &str, line: &str) {
        self.log.read(step, line);
    }

    fn exit(&mut self, step: &mut Step, _code: &str) {
        if step.request.headless() {
            return;
        }
        self.turn.exit(step);
        let has_no_transcript = || !step.is_isolated() && transcript::is_absent(step.context);
        if !self.prompted && (self.heard_hook || has_no_transcript()) {
            step.actions.no_conversation();
        }
    }
}

fn are_hooks_off(step: &Step) -> bool {
    let mut command = step.request.command();
    let given = settings::take_given(step.request, &mut command).unwrap_or_default();
    settings::hooks_are_off(step.context, &given, &command)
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
