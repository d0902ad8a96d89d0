//! Reads a transcript for the search index and for what it cost.

use adapter_kit::json::{items, text};
use adapter_kit::log::{Tokens, count};
use adapter_kit::{Step, workspace};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::transcript;

#[derive(Default, Deserialize, Serialize)]
pub struct Log {
    is_subagent: bool,
}

/// Names a conversation's transcript, and the directory beside it that has its subagents'.
pub fn name(step: &Step, conversation: &str, transcript: &str) {
    step.actions.read_log(transcript, None);
    if let Some((chats, _)) = transcript.rsplit_once(['/', '\\']) {
        step.actions
            .read_log(&format!("{chats}/{conversation}"), None);
    }
}

impl Log {
    pub fn read(&mut self, step: &Step, path: &str, line: &str) {
        if transcript::is_tool_result(line) {
            return;
        }
        let record: Value = serde_json::from_str(line).unwrap_or_default();
        let entry = step.entry(text(&record["id"]), text(&record["timestamp"]));
        if record["projectHash"].is_string() {
            self.begin(step, path, &record);
        } else if let Some(request) = transcript::typed_text(&record) {
            entry.request(&request, self.is_subagent);
        } else if record["type"] == "gemini" {
            entry.answer(&transcript::content(&record));
            for call in items(&record["toolCalls"]) {
                entry.call(&call["args"]);
            }
            entry.used(text(&record["model"]), tokens_of(&record["tokens"]), None);
        }
    }

    /// A transcript is in `PROJECT/chats`, and a subagent's in `PROJECT/chats/CONVERSATION`.
    fn begin(&mut self, step: &Step, path: &str, header: &Value) {
        let path = path.replace('\\', "/");
        let (project, below) = path.rsplit_once("/chats/").unwrap_or_default();
        let parent = below.split_once('/').map(|(parent, _)| parent);
        self.is_subagent = parent.is_some();
        let dir = workspace::read_text(step.context, &format!("{project}/.project_root"));
        let conversation = parent.unwrap_or(text(&header["sessionId"]));
        step.actions
            .log_of(conversation, dir.as_deref().map(str::trim));
    }
}

fn tokens_of(tokens: &Value) -> Tokens {
    let cache_read = count(&tokens["cached"]);
    let prompt = count(&tokens["input"]).saturating_add(count(&tokens["tool"]));
    Tokens {
        input: prompt.saturating_sub(cache_read),
        output: count(&tokens["output"]).saturating_add(count(&tokens["thoughts"])),
        cache_read,
        ..Tokens::default()
    }
}
