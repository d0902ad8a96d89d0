//! Picks what matters out of a transcript: requests, answers, to-dos and added tasks.

use ctask_plugin::Actions;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use crate::State;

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

pub fn read(lines: &str, state: &mut State, actions: &Actions) {
    for record in lines
        .lines()
        .filter_map(|line| serde_json::from_str::<Record>(line).ok())
    {
        if record.is_sidechain
            || record.is_meta
            || record.is_compact_summary
            || record.is_api_error_message
        {
            continue;
        }
        for block in record.message.iter().flat_map(Message::blocks) {
            match (record.r#type, block.r#type) {
                ("user", "text")
                    if !NOT_TYPED.iter().any(|start| block.text.starts_with(start)) =>
                {
                    actions.asked(&block.text);
                }
                ("user", "tool_result") => {
                    read_result(&block, record.tool_use_result, state, actions)
                }
                ("assistant", "text") => actions.reported(&block.text),
                ("assistant", "tool_use") => read_call(&block, state, actions),
                _ => {}
            }
        }
    }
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

fn read_call(call: &Block, state: &mut State, actions: &Actions) {
    match call.name {
        "TodoWrite" => {
            actions.clear_todos();
            for (index, todo) in parse(call.input)["todos"]
                .as_array()
                .into_iter()
                .flatten()
                .enumerate()
            {
                actions.set_todo(
                    &index.to_string(),
                    text(&todo["content"]),
                    todo["status"] == "completed",
                );
            }
        }
        "TaskCreate" if state.created_todos.len() < REMEMBERED_CALLS => {
            state
                .created_todos
                .push((call.id.into(), text(&parse(call.input)["subject"]).into()));
        }
        "TaskUpdate" => {
            let input = parse(call.input);
            let done = matches!(text(&input["status"]), "completed" | "deleted");
            actions.set_todo(text(&input["taskId"]), text(&input["subject"]), done);
        }
        name if name.ends_with("__task_add") => {
            actions.task_added(
                text(&parse(call.input)["text"])
                    .lines()
                    .next()
                    .unwrap_or_default(),
            );
        }
        _ => {}
    }
}

fn read_result(result: &Block, details: Option<&RawValue>, state: &mut State, actions: &Actions) {
    if let Some(at) = state
        .created_todos
        .iter()
        .position(|(call, _)| call == result.tool_use_id)
    {
        let (_, subject) = state.created_todos.remove(at);
        if let Some(id) = parse(details)["task"]["id"].as_str() {
            actions.set_todo(id, &subject, false);
        }
    }
}

fn parse(raw: Option<&RawValue>) -> Value {
    raw.and_then(|raw| serde_json::from_str(raw.get()).ok())
        .unwrap_or_default()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
