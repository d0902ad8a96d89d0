//! Picks what matters out of a transcript: requests, answers, to-dos and added tasks.

use adapter_kit::Step;
use adapter_kit::json::text;
use ctask_plugin::Context;
use serde_json::value::RawValue;

use crate::record::{Block, Record, is_tool_result, parse};
use crate::{Claude, settings};

/// How many `TaskCreate` calls are remembered, which is more than one turn makes.
const REMEMBERED_CALLS: usize = 100;

pub fn read(claude: &mut Claude, step: &Step, line: &str) {
    if claude.created_todos.is_empty() && is_tool_result(line) {
        return;
    }
    let record: Record = serde_json::from_str(line).unwrap_or_default();
    if record.is_sidechain {
        return;
    }
    for block in record.blocks() {
        match (record.r#type, block.r#type) {
            ("user", "text") if block.is_typed() => step.asked(&block.text),
            ("user", "tool_result") => read_result(&block, record.tool_use_result, claude, step),
            ("assistant", "text") => step.actions.reported(&block.text),
            ("assistant", "tool_use") => read_call(&block, claude, step),
            _ => {}
        }
    }
}

/// Returns the name of the folder that has a directory's transcripts, unless Claude Code has cut
/// that short.
pub fn folder_of(dir: &str) -> String {
    let letter = |unit| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    dir.encode_utf16().map(letter).collect()
}

/// Tells whether it is certain that Claude Code has no transcript for the workspace.
pub fn is_absent(context: &Context) -> bool {
    let mut prefix = folder_of(&context.path());
    prefix.truncate(100);
    let projects = format!("{}/projects", settings::config_dir(context));
    context.exists(&projects) == Ok(false)
        || context
            .list_dir(&projects)
            .is_ok_and(|folders| !folders.iter().any(|folder| folder.starts_with(&prefix)))
}

fn read_call(call: &Block, claude: &mut Claude, step: &Step) {
    match call.name {
        "TodoWrite" => step.set_todos(&parse(call.input)["todos"], "content"),
        "TaskCreate" if claude.created_todos.len() < REMEMBERED_CALLS => {
            claude
                .created_todos
                .push((call.id.into(), text(&parse(call.input)["subject"]).into()));
        }
        "TaskUpdate" => {
            let input = parse(call.input);
            let done = matches!(text(&input["status"]), "completed" | "deleted");
            step.actions
                .set_todo(text(&input["taskId"]), text(&input["subject"]), done);
        }
        name if name.ends_with("__task_add") => step.task_added(&parse(call.input)),
        _ => {}
    }
}

fn read_result(result: &Block, details: Option<&RawValue>, claude: &mut Claude, step: &Step) {
    if let Some(at) = claude
        .created_todos
        .iter()
        .position(|(call, _)| call == result.tool_use_id)
    {
        let (_, subject) = claude.created_todos.remove(at);
        if let Some(id) = parse(details)["task"]["id"].as_str() {
            step.actions.set_todo(id, &subject, false);
        }
    }
}
