//! `ctask memory`, and how agents get it.

use serde_json::json;

use crate::support::{McpClient, Sandbox, assert_has, assert_lacks};

#[test]
fn it_belongs_to_the_project_and_lives_outside_it() {
    let sandbox = Sandbox::in_repository();
    assert_eq!(sandbox.ok(&["memory", "read"]).stdout, "");
    sandbox.ok(&["memory", "append", "- first"]);
    sandbox.out(
        "git worktree add -q ../linked; mkdir ../linked/sub; cd ../linked/sub; printf second | ctask memory append -",
    );
    sandbox.ok(&[
        "memory",
        "replace",
        "--name",
        "Other.md",
        "'; DROP TABLE documents; --",
    ]);
    assert_eq!(
        sandbox
            .ok(&["memory", "read", "--name", "memories.md"])
            .stdout,
        "- first\nsecond\n"
    );
    let listed = sandbox.json(&["memory", "list"]);
    assert_eq!(
        json!([listed[0]["name"], listed[0]["revision"], listed[1]["name"]]),
        json!(["MEMORIES.md", 2, "Other.md"])
    );
    assert_eq!(
        sandbox.out("git status --porcelain --ignored; cd ..; ctask memory read"),
        ""
    );

    sandbox.out("git worktree remove --force ../linked; cp -r ~/repo ~/moved");
    let owner = sandbox.json(&["memory", "list", "--all"])[0]["owner"]
        .as_str()
        .unwrap()
        .to_string();
    assert_eq!(
        sandbox.out(&format!("cd ~/moved; ctask memory read --owner {owner}")),
        "- first\nsecond\n"
    );
}

#[test]
fn parallel_appends_all_survive_and_a_stale_replace_fails() {
    let sandbox = Sandbox::new();
    let writers: Vec<_> = (0..24)
        .map(|number| sandbox.start(&["memory", "append", &format!("note {number}")]))
        .collect();
    writers
        .into_iter()
        .for_each(|writer| drop(writer.finish().exits(0)));
    let document = sandbox.json(&["memory", "read"]);
    assert_eq!(
        (
            document["revision"].as_u64(),
            document["text"].as_str().unwrap().lines().count()
        ),
        (Some(24), 24)
    );
    sandbox.fails(
        &["memory", "replace", "lost", "--expected-revision", "23"],
        "is at revision 24, not 23",
    );
    sandbox.ok(&["memory", "replace", "summary", "--expected-revision", "24"]);
    sandbox
        .sh("yes | ctask memory append -")
        .exits(1)
        .says("larger than the limit");
    assert_eq!(sandbox.ok(&["memory", "read"]).stdout, "summary");
}

#[test]
fn an_agent_is_handed_the_latest_of_it() {
    let mut sandbox = Sandbox::new();
    sandbox.cwd = sandbox.workspace(&["notes"]);
    let long: String = (0..3000)
        .map(|number| format!("note {number}.\n"))
        .collect();
    sandbox.ok(&["memory", "append", &long]);
    sandbox.program("reader", r#"cat "${CTASK_BRIEFING_FILE:-/dev/null}""#);
    let briefing = sandbox.ok(&["resume", "notes", "--agent", "reader"]).stdout;
    assert_has(&briefing, "> note 2998.\n> note 2999.\n");
    assert_lacks(&briefing, "note 0.");
    assert_lacks(
        &sandbox
            .ok(&["resume", "notes", "--agent", "reader", "--no-handoff"])
            .stdout,
        "note 2999",
    );
}

#[test]
fn the_mcp_tools_share_it() {
    let sandbox = Sandbox::in_repository();
    let mut client = McpClient::connect(&sandbox);
    assert_eq!(
        client
            .call("memory_append", json!({"text": "one"}))
            .unwrap(),
        "MEMORIES.md, revision 1"
    );
    sandbox.ok(&["memory", "append", "two"]);
    assert_eq!(
        client.call("memory_read", json!({})).unwrap(),
        "(MEMORIES.md, revision 2)\none\ntwo"
    );
    assert_has(
        &client
            .call(
                "memory_replace",
                json!({"text": "", "expected_revision": 1}),
            )
            .unwrap_err(),
        "read it again",
    );
}

#[test]
fn a_schedules_memory_is_its_own_and_outlives_it() {
    let sandbox = Sandbox::in_repository();
    crate::schedules::create(
        &sandbox,
        "notes",
        "ctask memory append \"from $CTASK_SCHEDULE_RUN\"",
        &[],
    );
    sandbox.ok(&["schedule", "run", "notes", "--wait"]);
    assert_eq!(sandbox.ok(&["memory", "read"]).stdout, "");
    sandbox
        .ok(&["schedule", "delete", "notes"])
        .says("its memory is kept");
    assert_eq!(
        sandbox
            .ok(&["memory", "read", "--schedule", "notes"])
            .stdout,
        "from r1\n"
    );
}
