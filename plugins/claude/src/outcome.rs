//! Decides how a run ended. The exit code is not enough, because Claude Code exits with 0 after a
//! denied tool or an interruption.

use ctask_plugin::{Actions, Context, Request, Result};
use serde::Deserialize;
use serde_json::Value;

use crate::{State, launch, settings};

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
    api_error_status: Option<u16>,
    message: Value,
    rate_limit_info: Value,
}

#[derive(Deserialize)]
struct Denial {
    tool_name: String,
}

pub fn read_output(lines: &str, request: &Request, state: &mut State, actions: &Actions) {
    for record in lines
        .lines()
        .filter_map(|line| serde_json::from_str::<Record>(line).ok())
    {
        match record.r#type.as_str() {
            "assistant" => state.plan = written_plan(&record.message).or(state.plan.take()),
            "rate_limit_event" if record.rate_limit_info["status"] == "rejected" => {
                state.limited_until = record.rate_limit_info["resetsAt"].as_u64();
            }
            "result" => read_result(record, request, state, actions),
            _ => {}
        }
    }
}

fn written_plan(message: &Value) -> Option<String> {
    let is_plan = |input: &&Value| {
        input["file_path"]
            .as_str()
            .is_some_and(|path| path.contains("/plans/"))
    };
    let mut inputs = message["content"]
        .as_array()?
        .iter()
        .map(|block| &block["input"]);
    Some(inputs.rfind(is_plan)?["content"].as_str()?.into())
}

fn read_result(record: Record, request: &Request, state: &mut State, actions: &Actions) {
    state.finished = true;
    record
        .session_id
        .as_ref()
        .inspect(|id| actions.conversation(id, None));
    record
        .permission_denials
        .iter()
        .for_each(|denial| actions.denied(&denial.tool_name));
    record
        .total_cost_usd
        .inspect(|cost| actions.add_cost(*cost));
    let result = record.result.filter(|text| !text.is_empty());
    if record.is_error {
        let reason = result.or(record.terminal_reason).unwrap_or(record.subtype);
        let is_limited = record.api_error_status == Some(429) || state.limited_until.is_some();
        return if is_limited {
            actions.limited(&reason, state.limited_until)
        } else {
            actions.fail(&reason)
        };
    }
    let report = result.unwrap_or_default();
    let mode = request.mode().unwrap_or_default();
    if mode.starts_with("plan") && !state.implementing {
        actions.planned(state.plan.as_ref().unwrap_or(&report));
        state.planned_in = record.session_id.filter(|_| mode == "plan-auto");
    }
    actions.reported(&report);
    actions.succeed();
}

pub fn exit(context: &Context, request: &Request, state: &mut State, actions: &Actions) -> Result {
    if request.headless() && !state.finished {
        actions.fail("Claude Code ended without a result");
    }
    // A headless run has no dialog in which to accept a plan, so a second launch carries it out.
    if state.planned_in.is_some() && !state.implementing {
        state.implementing = true;
        state.finished = false;
        return launch::launch(context, request, state, actions);
    }
    if !state.prompted && (state.heard_hook || has_no_transcript(context)) {
        actions.no_conversation();
    }
    Ok(())
}

fn has_no_transcript(context: &Context) -> bool {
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
