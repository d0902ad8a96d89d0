//! The adapter for any agent that speaks the Agent Client Protocol. It runs them headless.

mod calls;
mod dialogue;
mod known;
#[cfg(test)]
mod tests;
mod updates;

use adapter_kit::{Client, Launch, Mode, Step};
use ctask_plugin::{Actions, Context, Event, Request, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

ctask_plugin::plugin!(agent;
    launch,
    read_workspace,
    read_variable("HOME"),
    read_variable("USERPROFILE"),
    read_variable("GEMINI_CLI_HOME"),
    read_variable("GEMINI_CLI_TRUST_WORKSPACE"),
    read_variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH"),
    read_variable("OPENCODE_CONFIG_CONTENT"),
    read_variable("OPENCODE_PURE"),
    read_variable("OPENCODE_CONFIG"),
    read_variable("OPENCODE_CONFIG_DIR"),
    read_variable("XDG_CONFIG_HOME"),
    read_variable("XDG_DATA_HOME"),
    read_path("$OPENCODE_CONFIG"),
    read_path("~/.config/opencode"),
    read_path("$XDG_CONFIG_HOME/opencode"),
    read_path("~/.local/share/opencode/auth.json"),
    read_path("$XDG_DATA_HOME/opencode/auth.json"),
    read_variable("GOOGLE_GEMINI_BASE_URL"),
    read_variable("ANTHROPIC_BASE_URL"),
    read_path("~/.claude"),
    read_path("~/.claude.json"),
    read_path("~/.codex"),
    read_path("$GEMINI_CLI_TRUSTED_FOLDERS_PATH"),
    read_path("$GEMINI_CLI_HOME/.gemini"),
    read_path("/etc/gemini-cli"),
    read_path("~/.gemini"),
);

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    adapter_kit::step::<Acp>(context, request, event, actions)
}

#[derive(Default, Deserialize, Serialize)]
struct Acp {
    prompt: String,
    resume: Option<String>,
    may_edit: bool,
    session: String,
    model: String,
    /// The prompt has been sent. Until then, updates only replay an earlier conversation.
    is_prompted: bool,
    /// What the agent has said since its latest tool call.
    report: String,
    /// The tool calls that have not ended.
    calls: Vec<calls::Call>,
    /// The latest thing that happened was that a call was refused.
    was_just_refused: bool,
}

impl Client for Acp {
    const NAME: &str = "The ACP agent";
    const TALKS_ON_INPUT: bool = true;

    fn obstacle(step: &Step) -> Option<String> {
        known::obstacle(step)
    }

    fn why_silent(_: &Step) -> Option<&'static str> {
        Some("an ACP agent has no terminal")
    }

    fn policy_obstacle(step: &Step) -> Option<String> {
        known::policy_obstacle(step)
    }

    /// Only opencode is given the policy command. The others' calls are judged when they ask.
    fn judge(step: &Step, call: &Value) {
        client_settings::opencode::guard::judge(step, call);
    }

    fn command(&mut self, step: &Step, launch: &Launch) -> Result<Vec<String>> {
        if !step.request.headless() {
            step.actions
                .unsupported("an ACP agent has no terminal; pass --headless and a --prompt");
        }
        *self = Self {
            prompt: launch.prompt.clone().unwrap_or_default(),
            resume: launch.resume.clone(),
            may_edit: launch.mode == Some(Mode::Edit),
            ..Self::default()
        };
        dialogue::begin(step);
        known::command(step)
    }

    fn hook(&mut self, _: &mut Step, _: &Value) {}

    fn brief(_: &Step, _: &str) {}

    fn output(&mut self, step: &mut Step, message: &Value) {
        dialogue::receive(self, step, message);
    }

    fn exit(&mut self, _: &mut Step, _: &str) {}
}
