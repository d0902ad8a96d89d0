//! `ctask mcp`.

use serde_json::json;

use crate::claude::with_claude;
use crate::needs;
use crate::support::{Background, McpClient, Sandbox, assert_has, target_dir, wait_until};

#[test]
fn the_tools_are_few_and_cover_a_tasks_life() {
    let sandbox = Sandbox::in_repository();
    let mut mcp = McpClient::connect(&sandbox);
    assert!(mcp.request("tools/list", &json!({})).to_string().len() <= 6000);
    let calls = [
        (
            "task_add",
            json!({"text": "First\nIn detail", "tags": ["a"]}),
            "t1:First[O] #a",
        ),
        (
            "task_add",
            json!({"text": "Second", "blocked_by": ["t1"]}),
            "t2:Second[O] <t1",
        ),
        (
            "task_add",
            json!({"text": "Third", "status": "Deferred", "trigger": "rain"}),
            "t3:Third[D] ?rain",
        ),
        (
            "task_next",
            json!({"claim": true}),
            "t1:First[P] #a\n  In detail",
        ),
        (
            "task_next",
            json!({}),
            "No task is ready: 1 blocked, 1 in progress, 1 deferred.",
        ),
        (
            "task_complete",
            json!({"id": "t1", "overview": "Went well"}),
            "t1:First[C] #a >Went well",
        ),
        (
            "task_context",
            json!({"id": "t2"}),
            "t2:Second[O] <t1\n--blockers--\nt1:First[C] #a >Went well",
        ),
        (
            "task_link",
            json!({"id": "t2", "blocked_by": ["t1"], "remove": true}),
            "t2:Second[O]",
        ),
        (
            "task_edit",
            json!({"id": "t2", "text": "Renamed"}),
            "t2:Renamed[O]",
        ),
        (
            "task_set_status",
            json!({"id": "t2", "status": "In Progress"}),
            "t2:Renamed[P]",
        ),
        (
            "task_list",
            json!({}),
            "t2:Renamed[P]\n(2 completed, deferred or archived not shown)",
        ),
    ];
    for (tool, arguments, expected) in calls {
        assert_eq!(mcp.call(tool, arguments).unwrap(), expected);
    }
    assert_has(
        &mcp.call("task_add", json!({"text": "x", "blockedBy": []}))
            .unwrap_err(),
        "did you mean \"blocked_by\"",
    );
    assert_has(
        &mcp.call("task_add", json!({"text": "x", "status": "deferred"}))
            .unwrap_err(),
        "needs a trigger",
    );
    assert_eq!(sandbox.json(&["task", "summary"])["total"], 3);

    drop(mcp.server.stdin.take());
    wait_until("the server exits", || {
        mcp.server
            .try_wait()
            .unwrap()
            .is_some_and(|status| status.success())
    });
}

#[test]
fn replies_are_bounded_and_paged() {
    let sandbox = Sandbox::in_repository();
    let tasks: Vec<_> = (1..=500)
        .map(|id| json!({"id": format!("t{id}"), "title": "é".repeat(500), "description": "d".repeat(20_000)}))
        .collect();
    sandbox.write(
        "repo/.tasks/tasks.json",
        json!({"tasks": tasks}).to_string(),
    );
    let mut mcp = McpClient::connect(&sandbox);
    let page = mcp.call("task_list", json!({"limit": 1000})).unwrap();
    let offset: usize = page
        .rsplit("offset=")
        .next()
        .unwrap()
        .trim_end_matches(')')
        .parse()
        .unwrap();
    assert!(page.len() < 13_000 && page.lines().count() == offset + 1);
    assert!(
        mcp.call("task_list", json!({"offset": offset}))
            .unwrap()
            .starts_with(&format!("t{}:", offset + 1))
    );
    assert!(
        mcp.call("task_context", json!({"id": "t1"}))
            .unwrap()
            .ends_with("(more: offset=12000)")
    );
}

#[test]
fn the_official_python_client_works_through_a_task() {
    needs!("python3");
    let sandbox = Sandbox::in_repository();
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/mcp_client.py");
    Background::start(&mut sandbox.command(target_dir().join("tools/py/bin/python"), &[script]))
        .finish()
        .exits(0);
    assert_eq!(
        sandbox.out("ctask task list --compact"),
        "t1:Café ☕[C] >Brewed\nt2:Drink[O] <t1\n"
    );
}

#[test]
fn claude_code_adds_a_task_with_no_set_up() {
    needs!("claude", "python3");
    let (mut sandbox, model) = with_claude();
    model.script(
        "add",
        &json!([{"tool": "mcp__ctask__task_add", "input": {"text": "From the agent"}}, {"text": "Added."}]),
    );
    sandbox.cwd = sandbox.workspace(&["w"]);
    sandbox.ok(&["resume", "w", "--headless", "--prompt", "SCRIPT:add"]);
    let task = sandbox.json(&["task", "show", "t1"]);
    assert_eq!(
        (&task["title"], &task["session"]),
        (
            &"From the agent".into(),
            &sandbox.json(&["session", "list"])[0]["id"]
        )
    );
}
