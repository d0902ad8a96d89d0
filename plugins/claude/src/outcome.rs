//! Decides how a run ended. Claude Code exits 0 after a denied tool or an interruption.

use ctask_plugin::{Actions, Context, Request};
use serde::Deserialize;

use crate::{State, settings};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Record {
    r#type: String,
    subtype: String,
    session_id: Option<String>,
    is_error: bool,
    result: Option<String>,
    terminal_reason: Option<String>,
    permission_denials: Vec<Denial>,
    total_cost_usd: Option<f64>,
}

#[derive(Deserialize)]
struct Denial {
    tool_name: String,
}

pub fn read_output(lines: &str, state: &mut State, actions: &Actions) {
    let records = lines.lines().filter_map(|line| serde_json::from_str::<Record>(line).ok());
    for record in records.filter(|record| record.r#type == "result") {
        state.finished = true;
        if let Some(id) = &record.session_id {
            actions.conversation(id, None);
        }
        for denial in &record.permission_denials {
            actions.denied(&denial.tool_name);
        }
        if let Some(cost) = record.total_cost_usd {
            actions.add_cost(cost);
        }
        let result = record.result.filter(|text| !text.is_empty());
        if record.is_error {
            actions.fail(&result.or(record.terminal_reason).unwrap_or(record.subtype));
        } else {
            actions.reported(&result.unwrap_or_default());
            actions.succeed();
        }
    }
}

pub fn exit(context: &Context, request: &Request, state: &State, actions: &Actions) {
    if request.headless() && !state.finished {
        actions.fail("Claude Code ended without a result");
    }
    if !state.prompted && (state.heard_hook || has_no_transcript(context)) {
        actions.no_conversation();
    }
}

fn has_no_transcript(context: &Context) -> bool {
    // Claude Code names the folder after the directory, and cuts long names short.
    let units = context.path().encode_utf16().take(100).collect::<Vec<_>>();
    let letter = |unit| u8::try_from(unit).ok().filter(u8::is_ascii_alphanumeric).map_or('-', char::from);
    let prefix: String = units.into_iter().map(letter).collect();
    let projects = format!("{}/projects", settings::config_dir(context));
    context.exists(&projects) == Ok(false)
        || context.list_dir(&projects).is_ok_and(|folders| !folders.iter().any(|folder| folder.starts_with(&prefix)))
}
