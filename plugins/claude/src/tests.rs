//! Tests the adapter for Claude Code.

use ctask_plugin::{Action, Context};
use serde_json::{Value, json};

use crate::Claude;

type Session = adapter_kit::testing::Session<Claude>;

fn settings(session: &mut Session) -> Value {
    serde_json::from_str(session.launch().text("settings.json").unwrap()).unwrap()
}

fn prompt(words: &str) -> Value {
    json!({"hook_event_name": "UserPromptSubmit", "session_id": "c", "prompt": words})
}

#[test]
fn a_prompt_is_never_a_flag_or_a_subcommand() {
    for (prompt, passed) in [("doctor", "doctor "), ("--help me", "--help me")] {
        let mut session = Session::interactive(&["claude", "--add-dir", "x"]);
        session.request.prompt = Some(prompt.into());
        assert_eq!(
            session.launch().command[2..],
            ["--add-dir", "x", "--", passed]
        );
    }
}

#[test]
fn every_settings_flag_is_merged() {
    let users = r#"{"model": "opus", "permissions": {"deny": ["A"]}, "hooks": {"Stop": [{"hooks": [{"command": "mine"}]}]}}"#;
    let plugins = r#"--settings={"permissions": {"deny": ["B"]}}"#;
    let mut session = Session::interactive(&["claude", "--settings", users, plugins]);
    assert_eq!(
        session.launch().command,
        ["claude", "--settings=/private/settings.json"]
    );
    let settings = settings(&mut session);
    assert_eq!(settings["model"], "opus");
    assert_eq!(settings["permissions"]["deny"], json!(["A", "B"]));
    assert_eq!(settings["hooks"]["Stop"][0]["hooks"][0]["command"], "mine");
    assert_eq!(settings["hooks"]["Stop"][1]["hooks"][0]["command"], "ctask");
}

#[test]
fn the_status_line_yields_to_the_users_own() {
    let mut session = Session::interactive(&["claude"]);
    session.request.status_command = Some(vec!["/my bin/ctask".into()]);
    assert_eq!(
        settings(&mut session)["statusLine"]["command"],
        "'/my bin/ctask'"
    );
    session.context = Context::new().with_file("~/.claude/settings.json", r#"{"statusLine": {}}"#);
    assert_eq!(settings(&mut session)["statusLine"], Value::Null);
}

#[test]
fn a_failure_is_not_explained_by_the_models_last_sentence() {
    let result = json!({"type": "result", "is_error": true, "terminal_reason": "max_turns", "result": "Next, the tests.", "errors": ["Too many turns"]});
    let actions = Session::headless(&["claude"], "edit").play("output", &[result]);
    assert_eq!(actions, [Action::Fail("Too many turns".into())]);
}

#[test]
fn a_notification_that_is_already_on_its_way_keeps_the_turn_open() {
    let stop = [json!({"hook_event_name": "Stop", "background_tasks": []})];
    let end = json!({"type": "system", "subtype": "turn_duration"});
    let mut session = Session::interactive(&["claude"]);
    session.play("hook", &[prompt("work")]);
    session.play("hook", &stop);
    let dequeue = json!({"type": "queue-operation", "operation": "dequeue"});
    assert_eq!(
        session.play("appended", &[dequeue, end.clone(), json!({"type": "user"})]),
        []
    );

    let actions = session.play("hook", &[prompt("<task-notification>")]);
    assert!(
        !actions
            .iter()
            .any(|action| matches!(action, Action::Asked(_)))
    );
    session.play("hook", &stop);
    assert!(session.play("appended", &[end]).contains(&Action::Succeed));
}

#[test]
fn silent_hooks_prove_nothing_when_a_transcript_exists() {
    let mut session = Session::interactive(&["claude"]);
    assert_eq!(session.send("exit", "1"), [Action::NoConversation]);
    session.context =
        Context::new().with_file("~/.claude/projects/-workspaces-example/1.jsonl", "");
    assert_eq!(session.send("exit", "0"), []);
}

#[test]
fn a_todo_gets_its_id_from_a_later_batch() {
    let call = json!({"type": "assistant", "message": {"content": [
        {"type": "tool_use", "id": "u1", "name": "TaskCreate", "input": {"subject": "Write tests"}}]}});
    let result = json!({"type": "user", "toolUseResult": {"task": {"id": "7"}},
        "message": {"content": [{"type": "tool_result", "tool_use_id": "u1"}]}});
    assert_eq!(
        Session::interactive(&["claude"]).play("transcript", &[call, result]),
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
        Session::interactive(&["claude"]).send("transcript", &data),
        [Action::Asked("fix it".into())]
    );
}

#[test]
fn without_hooks_a_run_must_be_headless() {
    let state = json!({"projects": {"/workspaces": {"hasTrustDialogAccepted": true}}});
    let mut session = Session::interactive(&["claude"]);
    session.context = Context::new().with_file("~/.claude.json", state.to_string());
    assert_eq!(session.send("preflight", ""), [Action::ReportsUsage(None)]);
    session.context = session
        .context
        .with_file("~/.claude/settings.json", r#"{"disableAllHooks": true}"#);
    assert!(
        session
            .send("preflight", "")
            .iter()
            .any(|it| matches!(it, Action::NeedsHeadless(_)))
    );
}
