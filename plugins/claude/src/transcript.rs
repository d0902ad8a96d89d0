//! Picks what matters out of a transcript: requests, answers, to-dos and added tasks.

use adapter_kit::Step;
use adapter_kit::json::text;
use ctask_plugin::Context;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::{Claude, settings};

/// How many `TaskCreate` calls are remembered, which is more than one turn makes.
const REMEMBERED_CALLS: usize = 100;

/// Prefixes of messages that have the user's role but that Claude Code wrote itself.
const NOT_TYPED: [&str; 6] = [
    "<command-",
    "<local-command-",
    "<bash-",
    "<system-reminder>",
    "<task-notification>",
    "[Request interrupted",
];

// Most of a transcript's bytes are tool results, so raw values are used to skip them without
// copying.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Record<'a> {
    r#type: &'a str,
    is_sidechain: bool,
    is_meta: bool,
    is_compact_summary: bool,
    is_api_error_message: bool,
    message: Option<Message<'a>>,
    tool_use_result: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Message<'a> {
    #[serde(borrow)]
    content: &'a RawValue,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block<'a> {
    r#type: &'a str,
    text: String,
    id: &'a str,
    name: &'a str,
    input: Option<&'a RawValue>,
    tool_use_id: &'a str,
}

pub fn read(claude: &mut Claude, step: &Step, line: &str) {
    let record: Record = serde_json::from_str(line).unwrap_or_default();
    if record.is_sidechain
        || record.is_meta
        || record.is_compact_summary
        || record.is_api_error_message
    {
        return;
    }
    for block in record.message.iter().flat_map(Message::blocks) {
        match (record.r#type, block.r#type) {
            ("user", "text") if !NOT_TYPED.iter().any(|start| block.text.starts_with(start)) => {
                step.asked(&block.text)
            }
            ("user", "tool_result") => read_result(&block, record.tool_use_result, claude, step),
            ("assistant", "text") => step.actions.reported(&block.text),
            ("assistant", "tool_use") => read_call(&block, claude, step),
            _ => {}
        }
    }
}

/// Tells whether it is certain that Claude Code has no transcript for the workspace.
pub fn is_absent(context: &Context) -> bool {
    // Claude Code names the folder after the directory, and cuts long names short.
    let units = context.path().encode_utf16().take(100).collect::<Vec<_>>();
    let letter = |unit| {
        u8::try_from(unit)
            .ok()
            .filter(u8::is_ascii_alphanumeric)
            .map_or('-', char::from)
    };
    let prefix: String = units.into_iter().map(letter).collect();
    let projects = format!("{}/projects", settings::config_dir(context));
    context.exists(&projects) == Ok(false)
        || context
            .list_dir(&projects)
            .is_ok_and(|folders| !folders.iter().any(|folder| folder.starts_with(&prefix)))
}

impl<'a> Message<'a> {
    fn blocks(&self) -> Vec<Block<'a>> {
        match serde_json::from_str(self.content.get()) {
            Ok(text) => vec![Block {
                r#type: "text",
                text,
                ..Block::default()
            }],
            Err(_) => serde_json::from_str(self.content.get()).unwrap_or_default(),
        }
    }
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

fn parse(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok())
        .unwrap_or_default()
}
