//! Reads a transcript for the search index and for what it cost.

use adapter_kit::json::{mentions, text, text_of_parts};
use adapter_kit::log::{Tokens, count};
use adapter_kit::{Step, workspace};
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A line with none of these is skipped without being parsed.
const MARKS: [&str; 10] = [
    r#""session_meta""#,
    r#""turn_context""#,
    r#""token_usage_record""#,
    r#""token_count""#,
    r#""UserMessage""#,
    r#""AgentMessage""#,
    r#""user_message""#,
    r#""agent_message""#,
    r#""function_call""#,
    r#""custom_tool_call""#,
];

#[derive(Default, Deserialize, Serialize)]
pub struct Log {
    /// The thread that this one is a fork of, or else this one.
    origin: Option<String>,
    is_subagent: bool,
    model: String,
    /// Codex writes each request and each message in two forms. An older one writes only the second.
    has_usage_records: bool,
    has_items: bool,
}

pub fn home(step: &Step) -> String {
    let private = step
        .request
        .isolated_home()
        .map(|home| format!("{home}/.codex"));
    let chosen = || workspace::variable(step.context, "CODEX_HOME");
    private.or_else(chosen).unwrap_or("~/.codex".into())
}

/// Names the transcript of a thread that no hook has told of. Transcripts are in folders by year,
/// month and day.
pub fn name_thread(step: &Step, thread: &str) {
    fn find(step: &Step, dir: &str, ending: &str) -> Option<String> {
        let names = step.context.list_dir(dir).ok()?;
        names
            .iter()
            .rev()
            .find_map(|name| match name.strip_suffix('/') {
                Some(folder) => find(step, &format!("{dir}/{folder}"), ending),
                None => name.ends_with(ending).then(|| format!("{dir}/{name}")),
            })
    }
    let found = find(
        step,
        &format!("{}/sessions", home(step)),
        &format!("{thread}.jsonl"),
    );
    found.inspect(|path| step.actions.read_log(path, None));
}

impl Log {
    pub fn read(&mut self, step: &Step, line: &str) {
        if !MARKS.iter().any(|mark| mentions(line, mark)) {
            return;
        }
        let record: Value = serde_json::from_str(line).unwrap_or_default();
        let payload = &record["payload"];
        let time = text(&record["timestamp"]);
        let entry = |id| step.entry(text(id), time);
        match (text(&record["type"]), text(&payload["type"])) {
            ("session_meta", _) if self.origin.is_none() => self.begin(step, payload),
            ("turn_context", _) => self.model = text(&payload["model"]).into(),
            ("token_usage_record", _) => {
                self.has_usage_records = true;
                let model = payload["model"].as_str().unwrap_or(&self.model);
                entry(&payload["response_id"]).used(model, tokens_of(&payload["usage"]), None);
            }
            (_, "token_count") => self.read_count(step, time, payload),
            (_, "item_completed") => {
                let item = &payload["item"];
                let words = text_of_parts(&item["content"]);
                self.has_items = true;
                match text(&item["type"]) {
                    "UserMessage" => entry(&item["id"]).request(&words, self.is_subagent),
                    "AgentMessage" => entry(&item["id"]).answer(&words),
                    _ => {}
                }
            }
            ("event_msg", _) if self.has_items => {}
            ("event_msg", "user_message") => step
                .entry(time, time)
                .request(text(&payload["message"]), self.is_subagent),
            ("event_msg", "agent_message") => {
                step.entry(time, time).answer(text(&payload["message"]))
            }
            (_, "function_call") => {
                let arguments = serde_json::from_str(text(&payload["arguments"]));
                entry(&payload["call_id"]).call(&arguments.unwrap_or_default());
            }
            (_, "custom_tool_call") => entry(&payload["call_id"]).call(payload),
            _ => {}
        }
    }

    fn begin(&mut self, step: &Step, meta: &Value) {
        let own = text(&meta["id"]);
        self.origin = Some(meta["forked_from_id"].as_str().unwrap_or(own).into());
        self.is_subagent = meta["source"].get("subagent").is_some();
        let conversation = meta["session_id"].as_str().unwrap_or(own);
        step.actions.log_of(conversation, meta["cwd"].as_str());
    }

    fn read_count(&self, step: &Step, time: &str, payload: &Value) {
        if payload["rate_limits"]["plan_type"].is_string() {
            step.actions.subscribed();
        }
        if !self.has_usage_records {
            // A count is repeated, and copied into forks. The running total tells them apart.
            let info = &payload["info"];
            let origin = self.origin.as_deref().unwrap_or(time);
            let id = format!("{origin} {}", info["total_token_usage"]);
            step.entry(&id, time)
                .used(&self.model, tokens_of(&info["last_token_usage"]), None);
        }
    }
}

fn tokens_of(usage: &Value) -> Tokens {
    let cache_read = count(&usage["cached_input_tokens"]);
    let cache_write = count(&usage["cache_write_input_tokens"]);
    Tokens {
        input: count(&usage["input_tokens"])
            .saturating_sub(cache_read)
            .saturating_sub(cache_write),
        output: count(&usage["output_tokens"]),
        cache_read,
        cache_write,
        cache_write_hour: 0,
    }
}
