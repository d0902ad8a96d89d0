//! Reads opencode's database for the search index and for what a conversation cost. Nothing else
//! shows what a headless run's subagents use.

use adapter_kit::json::text;
use adapter_kit::log::{Tokens, count};
use adapter_kit::{Step, workspace};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const QUERY: &str = include_str!("log.sql");

#[derive(Default, Deserialize, Serialize)]
pub struct Log {
    conversation: String,
}

/// Names one conversation with its subagents, or else all.
pub fn name(step: &Step, conversation: Option<&str>) {
    let private = step
        .request
        .isolated_home()
        .map(|home| format!("{home}/.local/share"));
    let chosen = || workspace::variable(step.context, "XDG_DATA_HOME");
    let data = private.or_else(chosen).unwrap_or("~/.local/share".into());
    let wanted = conversation.map_or("true".into(), |id| {
        format!("id = '{}'", id.replace('\'', "''"))
    });
    let query = QUERY.replace("WANTED", &wanted);
    step.actions
        .read_log(&format!("{data}/opencode/opencode.db"), Some(&query));
}

impl Log {
    pub fn read(&mut self, step: &Step, line: &str) {
        let row: Value = serde_json::from_str(line).unwrap_or_default();
        if row["conversation"] != self.conversation {
            self.conversation = text(&row["conversation"]).into();
            step.actions
                .log_of(&self.conversation, row["directory"].as_str());
        }
        let part = &row["part"];
        let time = text(&row["time"]);
        // A fork's copy of a message has another id, but the same time and contents.
        let id = format!("{time} {} {}", row["started_in"], part["tokens"]);
        let entry = step.entry(&id, time);
        match text(&part["type"]) {
            "text" if part["synthetic"] == true => {}
            "text" if row["role"] == "user" => {
                entry.request(text(&part["text"]), row["subagent"] == 1)
            }
            "text" => entry.answer(text(&part["text"])),
            "tool" => entry.call(&part["state"]["input"]),
            _ => {
                // opencode says zero when it knows no price, and for a subscription.
                let dollars = part["cost"].as_f64().filter(|&dollars| dollars > 0.0);
                entry.used(text(&row["model"]), tokens_of(&part["tokens"]), dollars);
            }
        }
    }
}

fn tokens_of(tokens: &Value) -> Tokens {
    Tokens {
        input: count(&tokens["input"]),
        output: count(&tokens["output"]).saturating_add(count(&tokens["reasoning"])),
        cache_read: count(&tokens["cache"]["read"]),
        cache_write: count(&tokens["cache"]["write"]),
        cache_write_hour: 0,
    }
}
