//! The adapter for Gemini CLI.
//!
//! Gemini CLI takes hooks and MCP servers only from settings files, and skips a system settings
//! file that root does not own. So neither can be given for one run, and both are used only if the
//! user has added them to their own settings.

mod chats;
mod events;
mod guard;
mod launch;
mod log;
#[cfg(test)]
mod tests;
mod transcript;

use adapter_kit::{Client, Launch, Step, args};
use client_settings::gemini::trust;
use ctask_plugin::{Actions, Checks, Context, Event, Request, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use client_settings::gemini::home::Home;

ctask_plugin::plugin!(agent, check;
    launch,
    keep_variables("GEMINI_CLI_HOME GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION"),
    keep_variables("GOOGLE_GENAI_USE_VERTEXAI GOOGLE_APPLICATION_CREDENTIALS"),
    project_files(".gemini/settings.json .gemini/policies .geminiignore"),
    read_workspace,
    read_variable("HOME"),
    read_variable("USERPROFILE"),
    read_variable("GEMINI_CLI_HOME"),
    read_variable("GOOGLE_GEMINI_BASE_URL"),
    read_path("~/.gemini/oauth_creds.json"),
    read_path("$GEMINI_CLI_HOME/.gemini/oauth_creds.json"),
    read_variable("GEMINI_CLI_TRUST_WORKSPACE"),
    read_variable("GEMINI_CLI_TRUSTED_FOLDERS_PATH"),
    read_path("$GEMINI_CLI_TRUSTED_FOLDERS_PATH"),
    read_path("/etc/gemini-cli"),
    read_path("~/.gemini/extensions"),
    read_path("~/.gemini/policies"),
    read_path("~/.gemini/projects.json"),
    read_path("~/.gemini/settings.json"),
    read_path("~/.gemini/tmp"),
    read_path("~/.gemini/trustedFolders.json"),
    read_path("$GEMINI_CLI_HOME/.gemini/extensions"),
    read_path("$GEMINI_CLI_HOME/.gemini/policies"),
    read_path("$GEMINI_CLI_HOME/.gemini/projects.json"),
    read_path("$GEMINI_CLI_HOME/.gemini/settings.json"),
    read_path("$GEMINI_CLI_HOME/.gemini/tmp"),
    read_path("$GEMINI_CLI_HOME/.gemini/trustedFolders.json"),
);

const NO_HOOKS: &str =
    "Gemini CLI shows no live state until its settings have ctask's hooks; see docs/agents.md";
const UNTRUSTED_EXIT_CODE: &str = "55";

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    adapter_kit::step::<Gemini>(context, request, event, actions)
}

fn check(context: &Context, checks: &Checks) {
    if !context.has_program("gemini") {
        return;
    }
    if Home::new(context).has_hooks() {
        checks.ok("Gemini CLI's settings have ctask's hooks");
    } else {
        checks.info(NO_HOOKS);
    }
}

#[derive(Default, Deserialize, Serialize)]
struct Gemini {
    /// The names of the transcripts that this directory had before the launch.
    earlier_chats: Vec<String>,
    /// Whether the briefing is waiting for the next message. After `/clear`, Gemini CLI ignores the
    /// reply to SessionStart.
    was_cleared: bool,
    /// The error that the transcript has shown in this turn.
    error: Option<String>,
    /// One of the user's hooks has sent the agent back, so the next prompt is not the user's.
    was_sent_back: bool,
    /// The text that a headless run has produced since its latest tool call.
    report: String,
    /// The id and the tool of each of a headless run's calls that has no result yet.
    open_calls: Vec<(String, String)>,
    /// The ids of the `task_add` calls seen in a transcript, which repeats a message each time that
    /// it changes.
    counted_calls: Vec<String>,
    /// The transcript of a headless run has been found.
    has_named_log: bool,
    log: log::Log,
}

impl Client for Gemini {
    const NAME: &str = "Gemini CLI";

    fn obstacle(step: &Step) -> Option<String> {
        trust::obstacle(step)
    }

    fn why_silent(_: &Step) -> Option<&'static str> {
        Some("in a terminal it gives no sign of a usage limit, nor of a hook that sends it back")
    }

    fn policy_obstacle(step: &Step) -> Option<String> {
        guard::obstacle(step)
    }

    fn judge(step: &Step, hook: &Value) {
        guard::judge(step, hook);
    }

    fn command(&mut self, step: &Step, launch: &Launch) -> Result<Vec<String>> {
        let home = Home::new(step.context);
        *self = Self {
            earlier_chats: chats::Chats::find(step, &home).names,
            ..Self::default()
        };
        launch::command(step, launch, &home)
    }

    fn hook(&mut self, step: &mut Step, input: &Value) {
        events::handle_hook(self, step, input);
    }

    fn brief(step: &Step, briefing: &str) {
        step.reply_with_context("BeforeAgent", briefing);
    }

    fn output(&mut self, step: &mut Step, record: &Value) {
        events::read_output(self, step, record);
        if !self.has_named_log {
            self.has_named_log = chats::Chats::find(step, &Home::new(step.context)).name_log(step);
        }
    }

    fn appended(&mut self, step: &mut Step, record: &Value) {
        events::read_appended(self, step, record);
    }

    fn transcript(&mut self, step: &mut Step, line: &str) {
        transcript::read(self, step, line);
    }

    fn report_metering(step: &Step) {
        let settings = Home::new(step.context).settings;
        let flag = args::take_flag(&mut step.request.command(), &["-m", "--model"]).pop();
        let model = flag.as_deref().or(settings["model"]["name"].as_str());
        // A name such as `auto` stands for several.
        step.actions
            .reports_usage(model.filter(|name| name.starts_with("gemini-")));
    }

    fn name_logs(step: &Step) {
        step.actions
            .read_log(&format!("{}/tmp", Home::new(step.context).dir), None);
    }

    fn log(&mut self, step: &Step, path: &str, line: &str) {
        self.log.read(step, path, line);
    }

    fn exit(&mut self, step: &mut Step, code: &str) {
        if code == UNTRUSTED_EXIT_CODE {
            step.fail(&trust::advice(step.context));
        }
        chats::Chats::find(step, &Home::new(step.context)).report(step, &self.earlier_chats);
    }
}
