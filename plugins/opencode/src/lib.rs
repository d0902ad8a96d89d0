//! The adapter for opencode.

mod events;
mod launch;
mod log;
#[cfg(test)]
mod tests;

use adapter_kit::{Client, Launch, Step};
use client_settings::opencode::config::BRIEFING_FILE;
use client_settings::opencode::guard;
use ctask_plugin::{Actions, Context, Event, Request, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

ctask_plugin::plugin!(agent;
    launch,
    keep_variables("OPENCODE_CONFIG OPENCODE_CONFIG_DIR"),
    project_files("opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc .opencode/agent .opencode/agents"),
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
);

fn agent(context: &Context, request: &Request, event: &Event, actions: &Actions) -> Result {
    adapter_kit::step::<Opencode>(context, request, event, actions)
}

#[derive(Default, Deserialize, Serialize)]
struct Opencode {
    /// Whether the reporter has loaded, in which case it reports every message.
    is_reporting: bool,
    turn: events::Turn,
    log: log::Log,
}

impl Client for Opencode {
    const NAME: &str = "opencode";

    fn why_silent(step: &Step) -> Option<&'static str> {
        guard::is_pure(step).then_some("its plugins are turned off")
    }

    fn command(&mut self, step: &Step, launch: &Launch) -> Result<Vec<String>> {
        *self = Self::default();
        Self::brief(step, &step.request.briefing());
        launch::command(step, launch)
    }

    fn hook(&mut self, step: &mut Step, input: &Value) {
        self.is_reporting = true;
        self.turn.handle(step, input);
    }

    fn policy_obstacle(step: &Step) -> Option<String> {
        guard::obstacle(step)
    }

    fn judge(step: &Step, call: &Value) {
        guard::judge(step, call);
    }

    fn brief(step: &Step, briefing: &str) {
        step.actions
            .write_private(BRIEFING_FILE, &step.background("", briefing));
    }

    fn output(&mut self, step: &mut Step, record: &Value) {
        self.turn.read_output(step, record);
    }

    fn report_metering(step: &Step) {
        step.actions.reports_usage(None);
    }

    fn name_logs(step: &Step) {
        log::name(step, None);
    }

    fn log(&mut self, step: &Step, _path: &str, line: &str) {
        self.log.read(step, line);
    }

    fn exit(&mut self, step: &mut Step, _code: &str) {
        if step.request.headless() {
            self.turn.end(step);
        } else if self.is_reporting && step.conversation().is_none() {
            step.actions.no_conversation();
        }
    }
}
