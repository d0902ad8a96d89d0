//! The adapter for Codex.

mod config;
mod hooks;
mod launch;
mod log;
mod permissions;
mod records;
#[cfg(test)]
mod tests;
mod turn;

use adapter_kit::json::text;
use adapter_kit::{Client, Launch, Step, args};
use ctask_plugin::{Actions, Context, Event, Request, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

ctask_plugin::plugin!(agent;
    launch,
    keep_variables("CODEX_HOME"),
    read_workspace,
    read_variable("CODEX_HOME"),
    project_files(".codex/config.toml .codex/rules"),
    read_path("~/.codex"),
    read_path("$CODEX_HOME"),
    read_path("/etc/codex"),
);

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    adapter_kit::step::<Codex>(context, request, event, actions)
}

#[derive(Default, Deserialize, Serialize)]
struct Codex {
    /// Whether hooks were set up and none has fired yet.
    awaits_hooks: bool,
    has_named_log: bool,
    /// The tools and commands for which a headless run asked permission, and which have not run
    /// since.
    unanswered: Vec<(String, Value)>,
    /// A headless run's latest message.
    report: String,
    turn: turn::Turn,
    log: log::Log,
}

impl Client for Codex {
    const NAME: &str = "Codex";

    fn obstacle(step: &Step) -> Option<String> {
        if step.request.headless() {
            None
        } else {
            config::Config::read(step).trust_dialog(step.context)
        }
    }

    fn why_silent(step: &Step) -> Option<&'static str> {
        (!config::Config::read(step).has_hooks()).then_some("its hooks are turned off")
    }

    fn policy_obstacle(step: &Step) -> Option<String> {
        Self::why_silent(step).map(String::from)
    }

    /// A hook cannot make Codex ask, so any objection denies the call.
    fn judge(step: &Step, hook: &Value) {
        if let Some(reason) = step.objection_to(
            text(&hook["tool_name"]),
            &hook["tool_input"],
            hook["cwd"].as_str(),
        ) {
            step.reply_before_tool("deny", &reason);
        }
    }

    fn command(&mut self, step: &Step, launch: &Launch) -> Result<Vec<String>> {
        let config = config::Config::read(step);
        *self = Self {
            awaits_hooks: config.has_hooks(),
            ..Self::default()
        };
        launch::command(step, launch, &config)
    }

    fn hook(&mut self, step: &mut Step, input: &Value) {
        self.awaits_hooks = false;
        hooks::handle(self, step, input);
    }

    fn brief(step: &Step, briefing: &str) {
        step.reply_with_context(
            "SessionStart",
            &step.background(&step.request.instructions(), briefing),
        );
    }

    fn output(&mut self, step: &mut Step, record: &Value) {
        records::read_output(self, step, record);
    }

    fn appended(&mut self, step: &mut Step, record: &Value) {
        self.turn.read(step, record);
    }

    fn transcript(&mut self, step: &mut Step, line: &str) {
        records::read_transcript(step, line);
    }

    /// Only hooks tell of the transcripts while Codex runs.
    fn report_metering(step: &Step) {
        let config = config::Config::read(step);
        let mut command = step.request.command();
        if config.has_hooks() && !args::has_flag(&command, &["--ephemeral"]) {
            let model = args::take_flag(&mut command, &["-m", "--model"]).pop();
            step.actions
                .reports_usage(model.as_deref().or(config.model()));
        }
    }

    fn name_logs(step: &Step) {
        for dir in ["sessions", "archived_sessions"] {
            step.actions
                .read_log(&format!("{}/{dir}", log::home(step)), None);
        }
    }

    fn log(&mut self, step: &Step, _path: &str, line: &str) {
        self.log.read(step, line);
    }

    // No hook fires before the first message, so a lack of hooks never proves that there was no
    // conversation.
    fn exit(&mut self, step: &mut Step, _code: &str) {
        self.turn.exit(step);
        if let Some(thread) = step.conversation().filter(|_| !self.has_named_log) {
            log::name_thread(step, thread);
        }
        self.unanswered
            .iter()
            .for_each(|(tool, _)| step.actions.denied(tool));
        if self.awaits_hooks && step.turn_has_ended() {
            step.actions.warn("Codex did not run ctask's hooks, so it had neither the instructions nor the handoff");
        }
    }
}
