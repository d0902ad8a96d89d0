//! Picks what matters out of a transcript: requests, answers, to-dos and added tasks.

use adapter_kit::Step;
use adapter_kit::json::{items, mentions, text, text_of_parts};
use serde_json::Value;

use crate::Gemini;

/// Prefixes of messages that have the user's role but that Gemini CLI wrote itself.
const NOT_TYPED: [&str; 2] = ["<session_context>", "<state_snapshot>"];
/// The tag that starts the text that hooks add to the end of a message.
const HOOK_CONTEXT: &str = "<hook_context>";

pub fn read(gemini: &mut Gemini, step: &Step, line: &str) {
    if is_tool_result(line) {
        return;
    }
    let record: Value = serde_json::from_str(line).unwrap_or_default();
    if let Some(request) = typed_text(&record) {
        step.asked(&request);
    } else if record["type"] == "gemini" {
        step.actions.reported(&content(&record));
        for call in items(&record["toolCalls"])
            .iter()
            .filter(|call| call["status"] == "success")
        {
            read_call(gemini, step, call);
        }
    }
}

/// Tool results are most of the bytes, and the model's own message has the part of them that matters.
pub fn is_tool_result(line: &str) -> bool {
    mentions(line, r#""content":[{"functionResponse""#)
}

pub fn typed_text(record: &Value) -> Option<String> {
    let mut typed = content(record);
    typed.truncate(typed.find(HOOK_CONTEXT).unwrap_or(typed.len()));
    let is_typed = record["type"] == "user"
        && !typed.is_empty()
        && !NOT_TYPED.iter().any(|tag| typed.starts_with(tag));
    is_typed.then_some(typed)
}

pub fn content(message: &Value) -> String {
    // If files were added to a message, `displayContent` holds the part that the user saw.
    let content = message.get("displayContent").unwrap_or(&message["content"]);
    content
        .as_str()
        .map_or_else(|| text_of_parts(content), String::from)
}

fn read_call(gemini: &mut Gemini, step: &Step, call: &Value) {
    let id = text(&call["id"]).to_owned();
    match text(&call["name"]) {
        "write_todos" => step.set_todos(&call["args"]["todos"], "description"),
        "mcp_ctask_task_add" if !gemini.counted_calls.contains(&id) => {
            gemini.counted_calls.push(id);
            step.task_added(&call["args"]);
        }
        _ => {}
    }
}
