//! Tests the adapter for Codex.

use ctask_plugin::{Action, Context};
use serde_json::json;

use crate::Codex;

type Session = adapter_kit::testing::Session<Codex>;

const CONFIG: &str = "~/.codex/config.toml";

#[test]
fn a_plan_overrides_the_users_sandbox_and_an_edit_does_not() {
    let sandboxes = |mode| {
        let command = Session::headless(&["codex", "exec", "--sandbox=danger-full-access"], mode)
            .launch()
            .command;
        command
            .into_iter()
            .filter(|arg| arg.starts_with("--sandbox") || arg == "exec")
            .collect::<Vec<_>>()
    };
    assert_eq!(sandboxes("plan"), ["exec"]);
    assert_eq!(sandboxes("edit"), ["exec", "--sandbox=danger-full-access"]);
}

#[test]
fn a_plan_keeps_what_the_projects_profile_denies_and_writes_nothing() {
    let user = "[projects.'/workspaces/example']\ntrust_level = 'trusted'\n[permissions.base]\nextends = ':workspace'\nfilesystem = {'/out' = 'write'}";
    let project = "default_permissions = 'mine'\n[permissions.mine]\nextends = 'base'\nfilesystem = {'/key' = 'deny'}";
    let mut session = Session::headless(&["codex"], "plan");
    session.context = Context::new()
        .with_file(CONFIG, user)
        .with_file(".codex/config.toml", project);
    let command = session.launch().command;
    let profile = command
        .iter()
        .find_map(|arg| arg.strip_prefix("--config=permissions."));
    let profile: serde_json::Value = toml::from_str(profile.unwrap()).unwrap();
    let paths =
        json!({":root": "read", "/out": "read", "/key": "deny", "/nonexistent/ctask": "deny"});
    assert_eq!(profile, json!({"ctask": {"filesystem": paths}}));
}

#[test]
fn the_workspace_joins_the_users_writable_roots() {
    let mut session = Session::interactive(&["codex"]);
    session.context = Context::new()
        .into_project()
        .with_file(CONFIG, "[sandbox_workspace_write]\nwritable_roots = ['/a']");
    assert!(session.launch().has_arg(
        r#"--config=sandbox_workspace_write.writable_roots=["/a", "/workspaces/example"]"#
    ));
}

#[test]
fn without_hooks_the_briefing_follows_the_users_instructions() {
    let mut session = Session::interactive(&["codex", "--disable", "hooks"]);
    session.context = Context::new().with_file(CONFIG, "developer_instructions = 'Mine.'");
    session.request.briefing = "Handoff.".into();
    let launched = session.launch();
    assert!(launched.has_arg("--config=developer_instructions=\"\"\"\nMine.\n\nHandoff.\"\"\""));
    assert_eq!(launched.warnings.len(), 1);
}

#[test]
fn hooks_that_never_ran_are_reported() {
    let mut session = Session::headless(&["codex"], "edit");
    session.launch();
    session.play("output", &[json!({"type": "turn.completed"})]);
    assert!(matches!(session.send("exit", "0")[..], [Action::Warn(_)]));
}

#[test]
fn the_mcp_server_is_registered_and_allowed() {
    let mut session = Session::interactive(&["codex"]);
    session.request.mcp_command = Some(vec!["/my \"bin\"/ctask".into(), "mcp".into()]);
    let command = session.launch().command;
    let flag = command
        .iter()
        .find_map(|arg| arg.strip_prefix("--config=mcp_servers."))
        .unwrap();
    let server = &flag.parse::<toml::Table>().unwrap()["ctask"];
    assert_eq!(server["command"].as_str(), Some("/my \"bin\"/ctask"));
    assert_eq!(server["args"][0].as_str(), Some("mcp"));
    assert_eq!(
        server["default_tools_approval_mode"].as_str(),
        Some("approve")
    );
}

#[test]
fn only_an_undecided_repository_would_stall() {
    let mut session = Session::interactive(&["codex"]);
    assert_eq!(session.send("preflight", ""), [Action::ReportsUsage(None)]);
    session.context = Context::new().into_project().with_file(".git/HEAD", "");
    assert!(
        session
            .send("preflight", "")
            .iter()
            .any(|it| matches!(it, Action::Unsupported(_)))
    );
    session.context = session.context.with_file(
        CONFIG,
        "[projects.'/workspaces/example']\ntrust_level = 'trusted'",
    );
    assert_eq!(session.send("preflight", ""), [Action::ReportsUsage(None)]);
}

#[test]
fn a_request_is_denied_unless_the_tool_then_runs() {
    let hook = |event, tool| json!({"hook_event_name": event, "tool_name": tool, "tool_input": {"command": "x"}});
    let mut session = Session::headless(&["codex"], "edit");
    let asked = "PermissionRequest";
    session.play(
        "hook",
        &[
            hook(asked, "Bash"),
            hook(asked, "apply_patch"),
            hook("PostToolUse", "Bash"),
        ],
    );
    assert!(
        matches!(&session.send("exit", "0")[..], [Action::Denied(tool), Action::Fail(_)] if tool == "apply_patch")
    );
}

#[test]
fn a_subagent_can_wait_but_cannot_ask() {
    let hooks = ["UserPromptSubmit", "PermissionRequest"]
        .map(|name| json!({"hook_event_name": name, "agent_id": "a"}));
    let actions = Session::interactive(&["codex"]).play("hook", &hooks);
    assert!(
        matches!(actions[..], [Action::AwaitPermission(..)]),
        "{actions:?}"
    );
}

#[test]
fn only_tasks_that_were_added_count() {
    let calls = ["failed", "completed"].map(|status| {
        let item = json!({"type": "McpToolCall", "tool": "task_add", "status": status, "arguments": {"text": "A\nB"}});
        json!({"payload": {"type": "item_completed", "item": item}})
    });
    assert_eq!(
        Session::interactive(&["codex"]).play("transcript", &calls),
        [Action::TaskAdded("A".into())]
    );
}

#[test]
fn without_hooks_a_run_must_be_headless() {
    for (mut session, obstacles) in [
        (Session::interactive(&["codex"]), 1),
        (Session::headless(&["codex"], "edit"), 0),
    ] {
        session.context = Context::new().with_file(CONFIG, "features.hooks = false");
        assert_eq!(session.send("preflight", "").len(), obstacles);
    }
}
