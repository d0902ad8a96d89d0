//! Reads a transcript for the search index and for what it cost.

use std::collections::BTreeMap;

use adapter_kit::json::text;
use adapter_kit::log::{Tokens, count};
use adapter_kit::{Step, workspace};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::record::{Record, is_tool_result, parse};
use crate::transcript::folder_of;

#[derive(Default, Deserialize, Serialize)]
pub struct Log {
    has_named_conversation: bool,
    /// The time of the latest line that had one.
    time: String,
    /// Claude Code's own running totals for each model. A fork starts with those of its parent, so
    /// the first in a file count for nothing.
    totals: Option<BTreeMap<String, (Tokens, f64)>>,
}

/// Names a conversation's transcript, and the directory beside it that has its subagents'.
pub fn name(step: &Step, transcript: &str) {
    step.actions.read_log(transcript, None);
    if let Some(dir) = transcript.strip_suffix(".jsonl") {
        step.actions.read_log(&format!("{dir}/subagents"), None);
    }
}

/// Does the same from a headless run's first record, since hooks may be turned off.
pub fn name_from_start(step: &Step, start: &Value) {
    let folder = folder_of(text(&start["cwd"]));
    let conversation = text(&start["session_id"]);
    name(
        step,
        &format!("{}/{folder}/{conversation}.jsonl", projects_dir(step)),
    );
}

pub fn projects_dir(step: &Step) -> String {
    let private = step
        .request
        .isolated_home()
        .map(|home| format!("{home}/.claude"));
    let chosen = || workspace::variable(step.context, "CLAUDE_CONFIG_DIR");
    private.or_else(chosen).unwrap_or("~/.claude".into()) + "/projects"
}

pub fn tokens_of(usage: &Value) -> Tokens {
    Tokens {
        input: count(&usage["input_tokens"]),
        output: count(&usage["output_tokens"]),
        cache_read: count(&usage["cache_read_input_tokens"]),
        cache_write: count(&usage["cache_creation_input_tokens"]),
        cache_write_hour: count(&usage["cache_creation"]["ephemeral_1h_input_tokens"]),
    }
}

impl Log {
    pub fn read(&mut self, step: &Step, line: &str) {
        if is_tool_result(line) {
            return;
        }
        let record: Record = serde_json::from_str(line).unwrap_or_default();
        if !record.timestamp.is_empty() {
            record.timestamp.clone_into(&mut self.time);
        }
        match record.r#type {
            "user" | "assistant" => self.read_message(step, &record),
            "cost-state" => self.read_totals(step, &serde_json::from_str(line).unwrap_or_default()),
            "api-request-route" if record.credential == "login" => step.actions.subscribed(),
            _ => {}
        }
    }

    fn read_message(&mut self, step: &Step, record: &Record) {
        if !self.has_named_conversation && !record.session_id.is_empty() {
            self.has_named_conversation = true;
            step.actions
                .log_of(record.session_id, parse(record.cwd).as_str());
        }
        let entry = step.entry(record.uuid, &self.time);
        for block in record.blocks() {
            match (record.r#type, block.r#type) {
                ("user", "text") if block.is_typed() => {
                    entry.request(&block.text, record.is_sidechain)
                }
                ("assistant", "text") => entry.answer(&block.text),
                ("assistant", "tool_use") => entry.call(&parse(block.input)),
                _ => {}
            }
        }
        // Each part of an answer has a line, and each line has the whole request's usage.
        if let Some(message) = &record.message {
            let id = if message.id.is_empty() {
                record.uuid
            } else {
                message.id
            };
            let tokens = tokens_of(&parse(message.usage));
            step.entry(id, &self.time)
                .used(message.model, tokens, record.cost_usd);
        }
    }

    /// These totals also have the requests that the transcript leaves out, such as a compaction's.
    fn read_totals(&mut self, step: &Step, state: &Value) {
        let models = state["modelUsage"].as_object().into_iter().flatten();
        let totals: BTreeMap<_, _> = models
            .map(|(model, sum)| (model.clone(), total_of(sum)))
            .collect();
        let Some(earlier) = self.totals.replace(totals.clone()) else {
            return;
        };
        for (model, (tokens, dollars)) in totals {
            let (old_tokens, old_dollars) = earlier.get(&model).copied().unwrap_or_default();
            let new_tokens = tokens.since(old_tokens).by_kind();
            // For a model that it does not know, Claude Code guesses a price.
            let is_known = state["hasUnknownModelCost"] != true;
            let new_dollars = Some(dollars - old_dollars).filter(|&new| is_known && new > 0.0);
            if !new_tokens.is_empty() {
                let id = format!("{} {model} {dollars}", state["startTime"]);
                step.actions
                    .billed(&id, &self.time, &model, &new_tokens, new_dollars);
            }
        }
    }
}

fn total_of(sum: &Value) -> (Tokens, f64) {
    let tokens = Tokens {
        input: count(&sum["inputTokens"]),
        output: count(&sum["outputTokens"]),
        cache_read: count(&sum["cacheReadInputTokens"]),
        cache_write: count(&sum["cacheCreationInputTokens"]),
        cache_write_hour: count(&sum["cacheCreationEphemeral1hInputTokens"]),
    };
    (tokens, sum["costUSD"].as_f64().unwrap_or_default())
}
