//! Turning specifications into tasks: `task breakdown`, and importing spec-kit's and ralph's files.

use serde_json::json;

use crate::for_each_client;
use crate::support::clients::Client;
use crate::support::{Model, Sandbox};

for_each_client!(a_read_only_agent_proposes_the_graph);

/// Each task as its title and its blockers.
fn graph(sandbox: &Sandbox) -> Vec<String> {
    let store: serde_json::Value =
        serde_json::from_str(&sandbox.read("repo/.tasks/tasks.json")).unwrap();
    let describe = |task: &serde_json::Value| {
        let blockers = task["blockedBy"].as_array().into_iter().flatten();
        let mut blockers: Vec<_> = blockers.map(|id| id.as_str().unwrap()).collect();
        blockers.sort_unstable();
        format!("{} {}", task["title"].as_str().unwrap(), blockers.join(","))
            .trim()
            .into()
    };
    store["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(describe)
        .collect()
}

fn a_read_only_agent_proposes_the_graph(client: &Client) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    let tasks = json!({"tasks": [{"id": "b", "title": "Second", "blockedBy": ["a"]}, {"id": "a", "title": "First"}]});
    model.script(
        "spec",
        &json!([(client.write)("edited"), {"text": format!("Here [1]:\n```json\n{tasks:#}\n```")}]),
    );
    sandbox.write("repo/SPEC.md", "SCRIPT:spec");
    sandbox
        .ok(&["task", "breakdown", "SPEC.md", "--yes"])
        .says("b: Second (after a)");
    assert_eq!(graph(&sandbox), ["First", "Second t1"]);
    assert!(!sandbox.exists("repo/edited"));
}

#[test]
fn a_faulty_proposal_adds_nothing() {
    let sandbox = Sandbox::in_repository();
    sandbox.write("repo/SPEC.md", "Build it.");
    sandbox.program("proposer", "cat ~/answer");
    let command = ["task", "breakdown", "SPEC.md", "-a", "proposer", "--yes"];
    for (answer, fault) in [
        (
            json!([{"id": 1, "title": "A", "blockedBy": [2]}, {"id": 2, "title": "B", "blockedBy": [1]}]),
            "cycle",
        ),
        (
            json!([{"id": "a", "title": "A", "blockedBy": ["z"]}]),
            "not among the tasks",
        ),
        (
            json!([{"id": "a", "title": "A"}, {"id": "a", "title": "B"}]),
            "two tasks have the id",
        ),
        (
            json!([{"title": "A"}, {"description": "x"}]),
            "\"title\" is missing",
        ),
        (json!("I would rather not."), "no list of tasks"),
    ] {
        sandbox.write("answer", answer.to_string());
        sandbox.fails(&command, fault);
    }
    sandbox.write("answer", r#"[{"title": "A"}]"#);
    sandbox.fails(&command[..5], "pass --yes");
    sandbox.program("proposer", "touch edited; cat ~/answer");
    sandbox.fails(&command, "changed edited");
    assert!(!sandbox.exists("repo/.tasks"));
}

#[test]
fn spec_kits_order_becomes_blockers() {
    let sandbox = Sandbox::in_repository();
    let file = "# Tasks: Albums\n\n```\n- [ ] T000 An example\n```\n## Phase 1: Setup\n- [x] T001 Base\n- [ ] T002 [P] Lint\n\
        - [ ] T003 [P] Format\n## Phase 2: Story 1\n- [ ] T004 [US1] Model\n  with an index\n- [ ] T005 [US1] Service\n\
        ## Phase 3: Story 2\n- [ ] T006 [US2] Share (depends on T004)\n## Phase 4: Polish\n- [ ] T007 Docs\n";
    sandbox.write("repo/tasks.md", file);
    sandbox
        .ok(&["task", "import", "tasks.md"])
        .prints("7 tasks from spec-kit");
    assert_eq!(
        graph(&sandbox),
        [
            "Base",
            "Lint t1",
            "Format t1",
            "Model t2,t3",
            "Service t4",
            "Share (depends on T004) t2,t3,t4",
            "Docs t5,t6"
        ]
    );
    sandbox.write(
        "repo/tasks.md",
        format!("\u{feff}{}", file.replace('\n', "\r\n")),
    );
    sandbox
        .ok(&["task", "import", "tasks.md"])
        .prints("7 already here");
    sandbox.write("repo/tasks.md", file.replace("Albums", "Search"));
    sandbox
        .ok(&["task", "import", "tasks.md"])
        .prints("imported 7");
}

#[test]
fn ralphs_stories_go_by_priority() {
    let sandbox = Sandbox::in_repository();
    let stories = json!([
        {"id": "US-002", "title": "Late", "priority": 2, "passes": false, "acceptanceCriteria": ["It sorts"], "notes": ""},
        {"id": "US-001", "title": "Early", "priority": 1, "passes": true},
    ]);
    sandbox.write(
        "repo/prd.json",
        json!({"project": "P", "branchName": "ralph/x", "userStories": stories}).to_string(),
    );
    sandbox
        .ok(&["task", "import", "prd.json"])
        .prints("2 tasks from ralph");
    assert_eq!(graph(&sandbox), ["Early", "Late t1"]);
    sandbox.ok(&["task", "show", "t2"]).prints("It sorts");
}
