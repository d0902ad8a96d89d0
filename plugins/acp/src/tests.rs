use ctask_plugin::{Action, Decision};
use serde_json::json;

use super::*;

/// Plays the agent's messages after a session has been opened, and returns all the actions.
fn play(request: Request, messages: &[Value]) -> Vec<Action> {
    let request = Request {
        headless: true,
        prompt: Some("Do it".into()),
        ..request
    };
    let context = Context::new();
    let launch = context
        .step(&request, &Event::new("launch", ""), agent)
        .unwrap();
    let modes = json!({"currentModeId": "default", "availableModes": [{"id": "plan"}]});
    let mut opening = vec![
        json!({"id": 1, "result": {"protocolVersion": 1}}),
        json!({"id": 2, "result": {"sessionId": "s", "modes": modes}}),
    ];
    opening
        .extend((request.mode.as_deref() == Some("plan")).then(|| json!({"id": 3, "result": {}})));
    let lines: String = opening
        .iter()
        .chain(messages)
        .map(|message| format!("{message}\n"))
        .collect();
    context
        .step(&request, &launch.then("output", &lines), agent)
        .unwrap()
        .taken()
}

fn in_mode(mode: &str) -> Request {
    Request {
        mode: Some(mode.into()),
        allowed_commands: vec!["make test".into()],
        ..Request::new(&["other"])
    }
}

fn is_approved(request: Request, call: Value) -> bool {
    let options = ["allow_always", "allow_once", "reject_once"]
        .map(|kind| json!({"kind": kind, "optionId": kind}));
    // The id is also that of the prompt, whose answer is still awaited.
    let asking = json!({"id": 4, "method": "session/request_permission", "params": {"toolCall": call, "options": options}});
    let Some(Action::WriteInput(reply)) = play(request, &[asking]).pop() else {
        panic!("the request was not answered");
    };
    assert!(
        reply.contains("allow_once") || reply.contains("reject_once"),
        "{reply}"
    );
    reply.contains("allow_once")
}

fn run(command: &str) -> Value {
    json!({"toolCallId": "1", "kind": "execute", "title": command})
}

fn edit(path: &str) -> Value {
    json!({"toolCallId": "1", "kind": "edit", "locations": [{"path": path}]})
}

#[test]
fn only_what_the_mode_and_the_user_allow_is_approved() {
    for call in [
        run("make test -j2"),
        run("ls && make test"),
        edit("/workspaces/example/a"),
    ] {
        assert!(is_approved(in_mode("edit"), call.clone()), "{call}");
        assert!(!is_approved(in_mode("plan"), call.clone()), "{call}");
    }
    for call in [
        run("make tests"),
        run("make test; rm x"),
        run("make test $(rm x)"),
        run("ctask_x"),
        edit("/etc/a"),
        edit("/workspaces/example/../a"),
    ] {
        assert!(!is_approved(in_mode("edit"), call.clone()), "{call}");
    }
}

fn with_denial() -> Request {
    Request {
        policy_command: Some(Vec::new()),
        decision: Some(Decision::Deny("no".into())),
        ..in_mode("edit")
    }
}

#[test]
fn a_policy_beats_an_allowance_and_a_call_that_skips_it_ends_the_turn() {
    assert!(!is_approved(with_denial(), run("make test")));
    let update = json!({"sessionUpdate": "tool_call", "toolCallId": "1", "kind": "read", "status": "completed"});
    let actions = play(
        with_denial(),
        &[json!({"method": "session/update", "params": {"update": update}})],
    );
    assert!(
        actions.contains(&Action::Fail(
            "the agent made a call without asking, and no".into()
        )),
        "{actions:?}"
    );
}

#[test]
fn only_a_turn_that_ends_with_an_answer_succeeds() {
    let said = json!({"method": "session/update", "params": {"update": {"sessionUpdate": "agent_message_chunk", "content": {"text": "Done."}}}});
    let end = |reason: &str| json!({"id": 4, "result": {"stopReason": reason}});
    let succeeds = |messages: &[Value]| play(in_mode("edit"), messages).contains(&Action::Succeed);
    assert!(succeeds(&[said.clone(), end("end_turn")]));
    assert!(!succeeds(&[end("end_turn")]));
    for reason in [
        "max_tokens",
        "max_turn_requests",
        "refusal",
        "cancelled",
        "new",
    ] {
        assert!(!succeeds(&[said.clone(), end(reason)]), "{reason}");
    }
    let limit = json!({"id": 4, "error": {"code": 429, "message": "slow down"}});
    assert!(
        play(in_mode("edit"), &[limit]).contains(&Action::Limited("429 slow down".into(), None))
    );
}
