//! Leads the exchange with the agent: initialize, open a session, set its mode, and prompt.

use adapter_kit::json::{items, text};
use adapter_kit::{Step, workspace};
use serde_json::{Value, json};

use crate::{Acp, calls, updates};

const PROTOCOL_VERSION: u64 = 1;
const AUTHENTICATION_REQUIRED: i64 = -32000;
const METHOD_NOT_FOUND: i64 = -32601;

// Each request is made once in a launch, so its id can say which it is.
const INITIALIZE: u64 = 1;
const OPEN: u64 = 2;
const SET_MODE: u64 = 3;
const PROMPT: u64 = 4;

const PLAN_MODES: [&str; 2] = ["plan", "read-only"];
/// In these an agent asks before it does anything that matters.
const ASKING_MODES: [&str; 2] = ["default", "build"];

pub fn send(step: &Step, mut message: Value) {
    message["jsonrpc"] = "2.0".into();
    step.actions.write_input(&format!("{message}\n"));
}

fn request(step: &Step, id: u64, method: &str, parameters: Value) {
    send(
        step,
        json!({"id": id, "method": method, "params": parameters}),
    );
}

pub fn begin(step: &Step) {
    let client = json!({"name": "ctask", "version": env!("CARGO_PKG_VERSION")});
    request(
        step,
        INITIALIZE,
        "initialize",
        json!({"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}, "clientInfo": client}),
    );
}

pub fn receive(acp: &mut Acp, step: &mut Step, message: &Value) {
    let result = &message["result"];
    // The agent's own requests may have the same ids as ours, so the method is looked at first.
    match (message["method"].as_str(), message["id"].as_u64()) {
        _ if step.turn_has_ended() => {}
        (Some("session/update"), _) if acp.is_prompted => {
            updates::read(acp, step, &message["params"]["update"])
        }
        (Some("session/request_permission"), _) => {
            let outcome = calls::answer(acp, step, &message["params"]);
            send(
                step,
                json!({"id": message["id"], "result": {"outcome": outcome}}),
            );
        }
        (Some(_), _) if message["id"].is_null() => {}
        (Some(_), _) => send(
            step,
            json!({"id": message["id"], "error": {"code": METHOD_NOT_FOUND, "message": "Method not found"}}),
        ),
        (None, Some(_)) if message["error"].is_object() => fail_with(step, &message["error"]),
        (None, Some(INITIALIZE)) => open(acp, step, result),
        (None, Some(OPEN)) => set_mode(acp, step, result),
        (None, Some(SET_MODE)) => prompt(acp, step),
        (None, Some(PROMPT)) => conclude(acp, step, result),
        (None, _) => {}
    }
    if step.turn_has_ended() {
        step.actions.close_input();
    }
}

fn fail_with(step: &mut Step, error: &Value) {
    let details = error["data"]
        .as_str()
        .or(error["data"]["details"].as_str())
        .or(error["data"]["message"].as_str());
    let message = [text(&error["message"])]
        .into_iter()
        .chain(details)
        .collect::<Vec<_>>()
        .join(": ");
    match error["code"].as_i64() {
        Some(AUTHENTICATION_REQUIRED) => step.fail(&format!(
            "{message}; start the agent by itself once, and log in"
        )),
        // Gemini CLI gives the model's HTTP status.
        Some(status @ 400..600) => step.fail(&format!("{status} {message}")),
        _ => step.fail(&message),
    }
}

fn open(acp: &Acp, step: &mut Step, agent: &Value) {
    if agent["protocolVersion"] != PROTOCOL_VERSION {
        return step.fail_for_good(&format!(
            "the agent speaks version {} of ACP, and ctask speaks {PROTOCOL_VERSION}",
            agent["protocolVersion"]
        ));
    }
    let server = step.request.mcp_command().map(
        |command| json!({"name": "ctask", "command": command[0], "args": command[1..], "env": []}),
    );
    let mut parameters =
        json!({"cwd": workspace::launch_path(step.context), "mcpServers": Vec::from_iter(server)});
    match &acp.resume {
        None => request(step, OPEN, "session/new", parameters),
        Some(id) if agent["agentCapabilities"]["loadSession"] == true => {
            parameters["sessionId"] = id.as_str().into();
            request(step, OPEN, "session/load", parameters);
        }
        Some(_) => step.fail_for_good("the agent cannot reopen a conversation"),
    }
}

fn set_mode(acp: &mut Acp, step: &mut Step, session: &Value) {
    acp.session = acp
        .resume
        .clone()
        .unwrap_or(text(&session["sessionId"]).into());
    step.enter(&acp.session, None);
    // Agents give their modes and models either by those names or as options.
    let option = |name: &str| {
        items(&session["configOptions"])
            .iter()
            .find(|it| it["category"] == name || it["id"] == name)
            .unwrap_or(&Value::Null)
    };
    acp.model = session["models"]["currentModelId"]
        .as_str()
        .or(option("model")["currentValue"].as_str())
        .unwrap_or("unknown")
        .into();
    let has_modes = session["modes"].is_object();
    let (current, all, key) = if has_modes {
        (
            &session["modes"]["currentModeId"],
            &session["modes"]["availableModes"],
            "id",
        )
    } else {
        (
            &option("mode")["currentValue"],
            &option("mode")["options"],
            "value",
        )
    };
    let offered = |names: [&'static str; 2]| {
        names
            .into_iter()
            .find(|name| items(all).iter().any(|mode| mode[key] == *name))
    };
    // Any other mode is the user's choice. Claude's starts in `auto`, where it asks nobody.
    let must_ask = step.request.policy_command().is_some()
        || current == "auto"
        || PLAN_MODES.contains(&text(current)) && acp.may_edit;
    let wanted = if step.is_planning() {
        offered(PLAN_MODES)
    } else {
        offered(ASKING_MODES).filter(|_| must_ask)
    };
    match wanted {
        None if step.is_planning() => {
            step.fail_for_good("the agent has no mode in which it only plans")
        }
        Some(mode) if has_modes => request(
            step,
            SET_MODE,
            "session/set_mode",
            json!({"sessionId": acp.session, "modeId": mode}),
        ),
        Some(mode) => request(
            step,
            SET_MODE,
            "session/set_config_option",
            json!({"sessionId": acp.session, "configId": option("mode")["id"], "value": mode}),
        ),
        None => prompt(acp, step),
    }
}

fn prompt(acp: &mut Acp, step: &Step) {
    let instructions = if acp.resume.is_some() {
        String::new()
    } else {
        step.request.instructions()
    };
    let parts = [
        step.background(&instructions, &step.request.briefing()),
        std::mem::take(&mut acp.prompt),
    ];
    let text = parts
        .into_iter()
        .filter(|part| !part.is_empty())
        .collect::<Vec<_>>()
        .join("\n\n");
    request(
        step,
        PROMPT,
        "session/prompt",
        json!({"sessionId": acp.session, "prompt": [{"type": "text", "text": text}]}),
    );
    step.entry("", "")
        .request(&step.request.prompt().unwrap_or_default(), false);
    acp.is_prompted = true;
}

fn conclude(acp: &Acp, step: &mut Step, result: &Value) {
    let usage = &result["usage"];
    if usage.is_object() {
        let count = |key: &str| usage[key].as_u64().unwrap_or_default();
        step.actions.add_tokens(
            &acp.model,
            count("inputTokens"),
            count("outputTokens"),
            count("cachedReadTokens"),
            count("cachedWriteTokens"),
        );
    }
    step.entry("", "").answer(&acp.report);
    step.show_text(&acp.report);
    step.actions.reported(&acp.report);
    match text(&result["stopReason"]) {
        "end_turn" if acp.was_just_refused => {
            step.fail_for_good("the turn ended when a tool was refused")
        }
        "end_turn" if acp.report.trim().is_empty() => {
            step.fail_for_good("the turn ended without an answer")
        }
        "end_turn" => step.succeed(&acp.report),
        "cancelled" => step.interrupted(),
        "max_tokens" => step.fail_for_good("the answer was cut off at the model's output limit"),
        "max_turn_requests" => {
            step.fail_for_good("the agent reached its limit of requests for one turn")
        }
        "refusal" => step.fail_for_good("the model refused to go on"),
        other => step.fail_for_good(&format!("the turn ended for an unknown reason ({other})")),
    }
}
