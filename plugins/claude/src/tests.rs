//! Tests the adapter for Claude Code.

use ctask_plugin::{Action, Context, Event, Request};
use serde_json::{Value, json};

use crate::agent;

fn step(context: &Context, request: &Request, kind: &str, data: &str) -> Vec<Action> {
    context
        .step(request, &Event::new(kind, data), agent)
        .unwrap()
        .taken()
}

fn launch(context: &Context, request: &Request) -> (Vec<String>, Value) {
    match &step(context, request, "launch", "")[..] {
        [
            Action::WritePrivate(_, settings),
            ..,
            Action::Launch(command),
        ] => (command.clone(), serde_json::from_str(settings).unwrap()),
        other => panic!("unexpected actions: {other:?}"),
    }
}

#[test]
fn a_prompt_is_never_a_flag_or_a_subcommand() {
    for (prompt, passed) in [("doctor", "doctor "), ("--help me", "--help me")] {
        let request = Request {
            prompt: Some(prompt.into()),
            ..Request::new(&["claude", "--add-dir", "x"])
        };
        assert_eq!(
            launch(&Context::new(), &request).0[2..],
            ["--add-dir", "x", "--", passed]
        );
    }
}

#[test]
fn the_users_settings_flag_is_merged() {
    let users = r#"{"model": "opus", "hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}"#;
    let (command, settings) = launch(
        &Context::new(),
        &Request::new(&["claude", "--settings", users]),
    );
    assert_eq!(command, ["claude", "--settings=/private/settings.json"]);
    assert_eq!(settings["model"], "opus");
    assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["command"], "mine");
    assert_eq!(settings["hooks"]["Stop"][1]["hooks"][0]["command"], "ctask");
}

#[test]
fn the_status_line_yields_to_the_users_own() {
    let request = Request {
        status_command: Some(vec!["/my bin/ctask".into()]),
        ..Request::new(&["claude"])
    };
    assert_eq!(
        launch(&Context::new(), &request).1["statusLine"]["command"],
        "'/my bin/ctask'"
    );
    let own = Context::new().with_file("~/.claude/settings.json", r#"{"statusLine": {}}"#);
    assert_eq!(launch(&own, &request).1["statusLine"], Value::Null);
}

#[test]
fn an_interruption_fails_although_the_exit_code_is_zero() {
    let result = json!({"type": "result", "subtype": "success", "is_error": true, "terminal_reason": "aborted"});
    let actions = step(
        &Context::new(),
        &Request::new(&["claude"]),
        "output",
        &result.to_string(),
    );
    assert_eq!(actions, [Action::Fail("aborted".into())]);
}

#[test]
fn silent_hooks_prove_nothing_when_a_transcript_exists() {
    let request = Request::new(&["claude"]);
    assert_eq!(
        step(&Context::new(), &request, "exit", "1"),
        [Action::NoConversation]
    );
    let talked = Context::new().with_file("~/.claude/projects/-workspaces-example/1.jsonl", "");
    assert_eq!(step(&talked, &request, "exit", "0"), []);
}

#[test]
fn a_todo_gets_its_id_from_a_later_batch() {
    let context = Context::new();
    let request = Request::new(&["claude"]);
    let call = json!({"type": "assistant", "message": {"content": [
        {"type": "tool_use", "id": "u1", "name": "TaskCreate", "input": {"subject": "Write tests"}}]}});
    let result = json!({"type": "user", "toolUseResult": {"task": {"id": "7"}},
        "message": {"content": [{"type": "tool_result", "tool_use_id": "u1"}]}});
    let first = context
        .step(
            &request,
            &Event::new("transcript", &call.to_string()),
            agent,
        )
        .unwrap();
    let second = context
        .step(
            &request,
            &first.then("transcript", &result.to_string()),
            agent,
        )
        .unwrap();
    assert_eq!(
        second.taken(),
        [Action::SetTodo("7".into(), "Write tests".into(), false)]
    );
}

#[test]
fn only_typed_text_counts_as_asked() {
    let lines = [
        json!({"type": "user", "message": {"content": "<command-name>/clear</command-name>"}}),
        json!({"type": "user", "isMeta": true, "message": {"content": "caveat"}}),
        json!({"type": "user", "message": {"content": "fix it"}}),
    ];
    let data = lines.map(|line| line.to_string()).join("\nnot json\n");
    assert_eq!(
        step(
            &Context::new(),
            &Request::new(&["claude"]),
            "transcript",
            &data
        ),
        [Action::Asked("fix it".into())]
    );
}

#[test]
fn a_terminal_without_hooks_would_stall() {
    let state = json!({"projects": {"/workspaces": {"hasTrustDialogAccepted": true}}});
    let context = Context::new().with_file("~/.claude.json", state.to_string());
    let request = Request::new(&["claude"]);
    let stalls = |context: &Context| !step(context, &request, "preflight", "").is_empty();
    assert!(!stalls(&context));
    assert!(stalls(&context.with_file(
        "~/.claude/settings.json",
        r#"{"disableAllHooks": true}"#
    )));
}
