//! Tests the adapter for Gemini CLI.

use ctask_plugin::{Action, Context};
use serde_json::{Value, json};

use crate::Gemini;

type Session = adapter_kit::testing::Session<Gemini>;

const RULES_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";

fn with_file(mut session: Session, name: &str, contents: &Value) -> Session {
    session.context = session
        .context
        .with_file(&format!("~/.gemini/{name}"), contents.to_string());
    session
}

#[test]
fn the_longest_trust_rule_decides() {
    for (rules, is_trusted) in [
        (json!({}), false),
        (json!({"/workspaces/ex": "TRUST_FOLDER"}), false),
        (json!({"/workspaces/other": "TRUST_PARENT"}), true),
        (
            json!({"/workspaces/example": "DO_NOT_TRUST", "/workspaces": "TRUST_FOLDER"}),
            false,
        ),
    ] {
        let mut session = with_file(
            Session::headless(&["gemini"], "edit"),
            "trustedFolders.json",
            &rules,
        );
        assert_eq!(
            session.send("preflight", "") == [Action::ReportsUsage(None)],
            is_trusted,
            "{rules}"
        );
    }
}

#[test]
fn only_the_user_trusts_the_launch_directory() {
    let mut undecided = Session::interactive(&["gemini"]);
    undecided.context = Context::new().into_project();
    assert_eq!(undecided.launch().text(RULES_VARIABLE), None);

    let rules = json!({"/workspaces": "TRUST_FOLDER"});
    let launched = with_file(undecided, "trustedFolders.json", &rules).launch();
    assert_eq!(
        launched.text("trustedFolders.json"),
        Some(r#"{"/workspaces":"TRUST_FOLDER","/private":"TRUST_FOLDER"}"#)
    );
}

#[test]
fn the_users_policies_are_still_loaded() {
    let policies = |command: &[&str], settings| {
        let launched = with_file(
            Session::headless(command, "edit"),
            "settings.json",
            &settings,
        )
        .launch();
        launched
            .command
            .iter()
            .filter_map(|arg| arg.strip_prefix("--policy="))
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(
        policies(&["gemini"], json!({})),
        "/private/denials.toml ~/.gemini/policies"
    );
    assert_eq!(
        policies(&["gemini"], json!({"policyPaths": ["/a"]})),
        "/private/denials.toml /a"
    );
    assert_eq!(
        policies(&["gemini", "--policy=/b"], json!({"policyPaths": ["/a"]})),
        "/private/denials.toml /b /a"
    );
}

#[test]
fn the_context_file_has_the_users_name_for_it_and_no_stray_imports() {
    let settings = json!({"context": {"fileName": ["AGENTS.md", "X.md"]}});
    let mut session = with_file(
        Session::interactive(&["gemini"]),
        "settings.json",
        &settings,
    );
    session.request.briefing = "Ask @sam about ```".into();
    assert_eq!(
        session.launch().text("AGENTS.md"),
        Some("````\nAsk @sam about ```\n````")
    );
}

#[test]
fn the_mcp_server_is_allowed_and_its_absence_reported() {
    let mut session = Session::headless(&["gemini"], "edit");
    session.request.mcp_command = Some(vec!["ctask".into(), "mcp".into()]);
    let launched = session.launch();
    assert!(
        launched
            .text("policy.toml")
            .unwrap()
            .contains("mcpName = \"ctask\"")
    );
    assert_eq!(launched.warnings.len(), 1);
    let launched = with_file(
        session,
        "settings.json",
        &json!({"mcpServers": {"ctask": {}}}),
    )
    .launch();
    assert!(launched.warnings.is_empty());
}

#[test]
fn without_hooks_a_conversation_is_found_by_its_transcript() {
    let exit_after = |typed: &str| {
        let mut session = Session::interactive(&["gemini"]);
        session.launch();
        let mut session = with_file(
            session,
            "projects.json",
            &json!({"projects": {"/workspaces/example": "p"}}),
        );
        let lines = format!(
            "{}\n{}",
            json!({"sessionId": "id"}),
            json!({"type": "user", "content": [{"text": typed}]})
        );
        session.context = session
            .context
            .with_file("~/.gemini/tmp/p/chats/1.jsonl", lines);
        session.send("exit", "0")
    };
    assert_eq!(exit_after("<session_context>"), [Action::NoConversation]);
    assert_eq!(
        exit_after("hi")[0],
        Action::Conversation("id".into(), Some("~/.gemini/tmp/p/chats/1.jsonl".into()))
    );
}

#[test]
fn a_repeated_message_adds_its_task_once() {
    let call = json!({"id": "1", "name": "mcp_ctask_task_add", "status": "success", "args": {"text": "A"}});
    let message = json!({"type": "gemini", "toolCalls": [call]});
    let actions = Session::interactive(&["gemini"]).play("transcript", &[message.clone(), message]);
    assert_eq!(
        actions
            .iter()
            .filter(|action| **action == Action::TaskAdded("A".into()))
            .count(),
        1
    );
}

#[test]
fn an_error_in_the_transcript_outweighs_what_the_model_said_before_it() {
    let mut session = Session::interactive(&["gemini"]);
    session.play(
        "appended",
        &[json!({"type": "error", "content": "[API Error: no]"})],
    );
    let actions = session.play(
        "hook",
        &[json!({"hook_event_name": "AfterAgent", "prompt_response": "I will start."})],
    );
    assert_eq!(actions[0], Action::Fail("[API Error: no]".into()));
}
