//! Reads what Codex writes: the output of `codex exec --json`, and transcripts.

use adapter_kit::Step;
use adapter_kit::json::{text, text_of_parts};
use serde_json::Value;

use crate::Codex;

/// A transcript line with none of these is skipped without being parsed.
const MARKS: [&str; 4] = [
    r#""UserMessage""#,
    r#""AgentMessage""#,
    r#""task_add""#,
    r#""update_plan""#,
];

pub fn read_output(codex: &mut Codex, step: &mut Step, record: &Value) {
    match text(&record["type"]) {
        "thread.started" => step.enter(text(&record["thread_id"]), None),
        "item.completed" if record["item"]["type"] == "agent_message" => {
            codex.report = text(&record["item"]["text"]).into();
        }
        "turn.completed" => step.succeed(&codex.report),
        "turn.failed" => step.fail(text(&record["error"]["message"])),
        _ => {}
    }
}

pub fn read_transcript(step: &Step, line: &str) {
    if !MARKS.iter().any(|mark| line.contains(mark)) {
        return;
    }
    let record: Value = serde_json::from_str(line).unwrap_or_default();
    let payload = &record["payload"];
    match text(&payload["type"]) {
        // Unlike the raw messages, these items leave out the context that Codex adds in the user's
        // name.
        "item_completed" => read_item(step, &payload["item"]),
        "function_call" if payload["name"] == "update_plan" => {
            let arguments: Value =
                serde_json::from_str(text(&payload["arguments"])).unwrap_or_default();
            step.set_todos(&arguments["plan"], "step");
        }
        _ => {}
    }
}

fn read_item(step: &Step, item: &Value) {
    match text(&item["type"]) {
        "UserMessage" => step.asked(&text_of_parts(&item["content"])),
        "AgentMessage" => step.actions.reported(&text_of_parts(&item["content"])),
        "McpToolCall" if item["tool"] == "task_add" && item["status"] == "completed" => {
            step.task_added(&item["arguments"]);
        }
        _ => {}
    }
}
