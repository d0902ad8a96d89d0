//! Reads what Codex writes: the output of `codex exec --json`, and transcripts.

use adapter_kit::Step;
use adapter_kit::json::{items, mentions, text, text_of_parts};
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
    let item = &record["item"];
    match text(&record["type"]) {
        "thread.started" => step.enter(text(&record["thread_id"]), None),
        "item.started" => start_item(codex, step, item),
        "item.completed" if item["type"] == "agent_message" => {
            codex.report = text(&item["text"]).into();
            step.show_text(&codex.report);
        }
        "item.completed" if item["type"] == "file_change" => {
            items(&item["changes"])
                .iter()
                .for_each(|change| step.show_call("edit", change));
        }
        "item.completed" => codex.turn.commands.retain(|id| item["id"] != *id),
        "error" => step.show_text(&format!("▸ {}", text(&record["message"]))),
        "turn.completed" => codex.turn.end_headless(step, &codex.report),
        "turn.failed" => codex.turn.fail(step, text(&record["error"]["message"])),
        _ => {}
    }
}

fn start_item(codex: &mut Codex, step: &Step, item: &Value) {
    match text(&item["type"]) {
        "command_execution" => {
            codex.turn.commands.push(text(&item["id"]).into());
            step.show_call("run", item);
        }
        "mcp_tool_call" | "collab_tool_call" => {
            step.show_call(text(&item["tool"]), &item["arguments"])
        }
        _ => {}
    }
}

pub fn read_transcript(step: &Step, line: &str) {
    if !MARKS.iter().any(|mark| mentions(line, mark)) {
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
