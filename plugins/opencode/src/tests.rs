//! Tests the adapter for opencode.

use ctask_plugin::{Action, Activity, Context};
use serde_json::{Value, json};

use crate::Opencode;
use client_settings::opencode::config::VARIABLE;

type Session = adapter_kit::testing::Session<Opencode>;

fn config(session: &mut Session) -> Value {
    session.request.program_answer.get_or_insert("{}".into());
    serde_json::from_str(session.launch().text(VARIABLE).unwrap()).unwrap()
}

fn asked(id: &str) -> Value {
    json!({"type": "asked", "sessionID": id, "parts": [{"text": "work"}]})
}

#[test]
fn the_users_configuration_is_kept_in_its_order() {
    let users = r#"{"plugin": ["mine"], /* last wins */ "permission": {"bash": {"git *": "allow", "*": "ask"}}}"#;
    let mut session = Session::interactive(&["opencode"]);
    session.context = Context::new().with_variable(VARIABLE, users);
    session.request.allowed_commands = vec!["make".into()];
    let config = config(&mut session);
    assert_eq!(config["plugin"], json!(["mine", "/private/reporter.js"]));
    assert_eq!(
        config["permission"].to_string(),
        r#"{"bash":{"git *":"allow","*":"ask"},"bash**":{"make *":"allow"}}"#
    );
}

#[test]
fn the_mcp_server_is_allowed_although_all_else_asks() {
    let mut session = Session::headless(&["opencode"], "edit");
    session.context = Context::new().with_variable(VARIABLE, r#"{"permission": "ask"}"#);
    session.request.mcp_command = Some(vec!["ctask".into(), "mcp".into()]);
    let config = config(&mut session);
    assert_eq!(config["mcp"]["ctask"]["command"], json!(["ctask", "mcp"]));
    assert_eq!(
        config["permission"].to_string(),
        r#"{"*":"ask","ctask_**":"allow"}"#
    );
}

#[test]
fn the_users_denials_follow_what_ctask_allows() {
    let mut session = Session::headless(&["opencode"], "edit");
    let files = r#"{"permission": {"*": "ask", "ba*": {"git *": "deny", "git log *": "allow"}, "ctask_task_add": "deny"}}"#;
    session.request.program_answer = Some(files.into());
    session.request.allowed_commands = vec!["git".into(), "make".into()];
    session.request.mcp_command = Some(vec!["ctask".into()]);
    assert_eq!(
        config(&mut session)["permission"].to_string(),
        r#"{"bash**":{"make *":"allow","git *":"deny","git log *":"allow"}}"#
    );
}

#[test]
fn a_plugins_settings_do_not_replace_the_users() {
    let mut session = Session::headless(&["opencode"], "edit");
    session.context = Context::new().with_variable(
        VARIABLE,
        r#"{"model": "m", "permission": {"edit": "allow"}}"#,
    );
    session.request.replaced_variables.insert(
        VARIABLE.into(),
        r#"{"permission": {"edit": "deny"}}"#.into(),
    );
    let config = config(&mut session);
    assert_eq!(
        [&config["model"], &config["permission"]["edit"]],
        ["m", "deny"]
    );
}

#[test]
fn silence_means_no_conversation_only_if_the_reporter_loaded() {
    let mut session = Session::interactive(&["opencode"]);
    assert_eq!(session.send("exit", "0"), []);
    session.play("hook", &[json!({"type": "ready"})]);
    assert_eq!(session.send("exit", "0"), [Action::NoConversation]);
    session.play("hook", &[asked("one")]);
    assert_eq!(session.send("exit", "0"), []);
}

#[test]
fn a_second_conversation_renews_the_briefing() {
    let mut session = Session::interactive(&["opencode"]);
    assert!(
        !session
            .play("hook", &[asked("one"), asked("one")])
            .contains(&Action::WantBriefing)
    );
    assert!(
        session
            .play("hook", &[asked("two")])
            .contains(&Action::WantBriefing)
    );
    assert_eq!(
        session.send("briefing", "News"),
        [Action::WritePrivate("briefing.md".into(), "News".into())]
    );
}

#[test]
fn a_turn_that_is_cut_off_fails_once() {
    let mut session = Session::interactive(&["opencode"]);
    session.play(
        "hook",
        &[
            asked("one"),
            json!({"type": "part", "part": {"type": "step-finish", "reason": "tool-calls"}}),
        ],
    );
    let actions = session.play(
        "hook",
        &[
            json!({"type": "session.idle"}),
            json!({"type": "session.idle"}),
        ],
    );
    assert!(matches!(
        actions[..],
        [Action::Fail(_), Action::SetActivity(Activity::Idle)]
    ));
}

#[test]
fn a_status_of_429_is_a_limit() {
    let mut session = Session::headless(&["opencode"], "edit");
    session.play(
        "output",
        &[json!({"type": "error", "error": {"data": {"message": "Slow down", "statusCode": 429}}})],
    );
    assert_eq!(
        session.send("exit", "1"),
        [Action::Limited("Slow down (status 429)".into(), None)]
    );
}

#[test]
fn only_tasks_that_were_added_count() {
    let calls = ["error", "completed"].map(|status| {
        json!({"part": {"type": "tool", "tool": "ctask_task_add", "state": {"status": status, "input": {"text": "A"}}}})
    });
    let mut actions = Session::headless(&["opencode"], "edit").play("output", &calls);
    actions.retain(|action| matches!(action, Action::TaskAdded(_)));
    assert_eq!(actions, [Action::TaskAdded("A".into())]);
}

#[test]
fn without_plugins_a_run_must_be_headless() {
    assert_eq!(
        Session::interactive(&["opencode"]).send("preflight", ""),
        [Action::ReportsUsage(None)]
    );
    let actions = Session::interactive(&["opencode", "--pure"]).send("preflight", "");
    assert!(
        actions
            .iter()
            .any(|it| matches!(it, Action::NeedsHeadless(_)))
    );
}
