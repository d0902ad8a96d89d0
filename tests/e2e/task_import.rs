//! `ctask task import`.

use serde_json::{Value, json};

use crate::support::Sandbox;

const BEADS: &str = r#"{"id":"bd-c","title":"Child","status":"in_progress","priority":0,"issue_type":"bug","labels":["UI"],"assignee":"ann","design":"Small","created_at":"2026-01-03T10:00:00.123456789+01:00","comments":[{"author":"bo","text":"Soon"}],"dependencies":[{"depends_on_id":"bd-e","type":"parent-child"},{"depends_on_id":"bd-x","type":"blocks"}]}
{"id":"bd-a","title":"Stale line","status":"open","created_at":"2026-01-01T10:00:00Z"}
{"id":"bd-a","title":"Done","description":"","status":"closed","close_reason":"Shipped","created_at":"2026-01-01T10:00:00Z","updated_at":"2026-01-05T10:00:00Z"}
{"_type":"issue","id":"bd-e","title":"Epic","status":"blocked","issue_type":"epic","created_at":"2026-01-02T10:00:00Z","dependencies":[{"depends_on_id":"bd-a","type":"blocks"}]}
{"id":"bd-l","title":"Later","status":"open","defer_until":"2099-01-01T00:00:00Z","created_at":"2026-01-04T10:00:00Z","dependencies":[{"depends_on_id":"bd-a","type":"discovered-from"}]}
{"id":"bd-s","title":"Stuck","status":"blocked","priority":4,"created_at":"2026-01-05T10:00:00Z"}
{"id":"bd-x","title":"Gone","status":"tombstone"}
{"_type":"memory","key":"style","value":"Tabs"}
"#;

/// Returns the report and the compact list, having checked that a second import changes nothing.
fn import(sandbox: &Sandbox, contents: &str) -> (Value, String) {
    sandbox.write("repo/in.json", contents);
    let report = sandbox.json(&["task", "import", "in.json"]);
    let store = sandbox.read("repo/.tasks/tasks.json");
    sandbox
        .sh("cat in.json | ctask task import -")
        .exits(0)
        .prints("imported 0 tasks")
        .prints("already here");
    assert_eq!(sandbox.read("repo/.tasks/tasks.json"), store);
    (report, sandbox.out("ctask task list --all --compact"))
}

#[test]
fn beads() {
    let sandbox = Sandbox::in_repository();
    sandbox.ok(&["task", "add", "Mine"]);
    let (report, list) = import(
        &sandbox,
        &format!("\u{feff}{}", BEADS.replace('\n', "\r\n")),
    );
    assert_eq!(
        list,
        "t1:Mine[O]\nt2:Done[C] >Shipped\nt3:Epic[O] <t2,t4 #epic\nt4:Child[P] <t2 ~t3 !critical #bug,ui\n\
        t5:Later[D] ~t2 ?until 2099-01-01\nt6:Stuck[D] !low ?was blocked in beads\n"
    );
    let unmapped = json!({
        "deleted issue skipped": ["bd-x"],
        "field \"assignee\" left out": ["bd-c"],
        "link to a task that was not imported": ["bd-c -> bd-x"],
        "memory record skipped": ["style"],
        "repeated, so only the latest version kept": ["bd-a"],
    });
    let added = ["t2", "t3", "t4", "t5", "t6"];
    assert_eq!(
        report,
        json!({"format": "beads", "added": added, "already_present": 0, "unmapped": unmapped, "broken_cycles": []})
    );
    assert_eq!(
        sandbox.json(&["task", "show", "t4"])["description"],
        "Design:\nSmall\n\nComment by bo:\nSoon\n\nImported from beads: bd-c"
    );
    sandbox
        .ok(&["task", "import", "in.json"])
        .says("field \"assignee\" left out: bd-c");
}

#[test]
fn task_master_before_and_after_tags() {
    let sandbox = Sandbox::in_repository();
    let tasks = json!([
        {"id": 1, "title": "Base", "status": "done"},
        {"id": "2", "title": "Feature", "status": "pending", "priority": "high", "dependencies": ["1"], "subtasks": [
            {"id": 1, "title": "First", "status": "review", "dependencies": [1], "details": null},
            {"id": 2, "title": "Second", "status": "deferred", "dependencies": [1]},
            {"id": 3, "title": "Third", "status": "someday", "dependencies": ["2.2", 4]},
        ]},
        {"id": 4, "title": "Dropped", "status": "cancelled"},
    ]);
    let (report, untagged) = import(
        &sandbox,
        &json!({"meta": {"projectName": "P"}, "tasks": tasks}).to_string(),
    );
    assert_eq!(
        untagged,
        "t1:Base[C]\nt2:Feature[O] <t1,t3,t4,t5 !high\nt3:First[P] <t1 ~t2 !high\n\
        t4:Second[D] <t1,t3 ~t2 !high ?was deferred in Task Master\nt5:Third[O] <t1,t4 ~t2,t6 !high\nt6:Dropped[A]\n"
    );
    assert_eq!(
        report["unmapped"],
        json!({"status \"someday\" read as open": ["master/2.3"]})
    );

    let circular = json!([{"id": 1, "title": "Hen", "dependencies": [2]}, {"id": 2, "title": "Egg", "dependencies": [1]}]);
    let tagged = json!({"master": {"tasks": tasks, "metadata": {}}, "farm": {"tasks": circular}});
    let (report, list) = import(&sandbox, &format!("{tagged:#}"));
    assert_eq!(
        list,
        untagged + "t7:Hen[O] <t8 #farm\nt8:Egg[O] ~t7 #farm\n"
    );
    assert_eq!(report["broken_cycles"].as_array().unwrap().len(), 1);

    let (report, _) = import(
        &sandbox,
        r#"{"tasks": [{"id": 1, "title": "From another plan"}]}"#,
    );
    assert_eq!(report["added"], json!(["t9"]));
}

#[test]
fn taskwarrior_as_a_list_or_as_lines() {
    let tasks = [
        json!({"uuid": "a", "description": "Begun", "status": "Pending", "start": "20260101T090000Z", "priority": "H",
            "project": "Home", "tags": ["x"], "due": "20260201T000000Z", "urgency": 9.1}),
        json!({"uuid": "b", "description": "Dropped", "status": "deleted"}),
        json!({"uuid": "c", "description": "Old form", "status": "pending", "depends": "a,b", "wait": "20200101T000000Z"}),
        json!({"uuid": "d", "description": "Later", "status": "waiting", "depends": ["c"], "wait": "20990101T000000Z"}),
        json!({"uuid": "e", "description": "Weekly", "status": "recurring", "recur": "weekly"}),
        json!({"uuid": "f", "description": "Done", "status": "completed", "end": "20260102T030405Z",
            "annotations": [{"entry": "20260101T090000Z", "description": "A note"}]}),
    ];
    for contents in [
        json!(tasks).to_string(),
        tasks.map(|task| format!("{task}\n")).concat(),
    ] {
        let sandbox = Sandbox::in_repository();
        let (report, list) = import(&sandbox, &contents);
        assert_eq!(
            list,
            "t1:Begun[P] !high #home,x\nt2:Dropped[A]\nt3:Old form[O] <t1 ~t2\nt4:Later[D] <t3 ?until 2099-01-01\nt5:Done[C]\n"
        );
        assert_eq!(
            report["unmapped"],
            json!({"field \"due\" left out": ["a"], "template of a recurring task skipped": ["e"]})
        );
        let done = sandbox.json(&["task", "list", "note"])[0].take();
        assert_eq!(done["completedAt"], "2026-01-02T03:04:05.000Z");
    }
}

#[test]
fn bad_input_is_placed_and_changes_nothing() {
    let sandbox = Sandbox::in_repository();
    let refusals = [
        (format!("{BEADS}<<<<<<< HEAD\n"), "expected value at line 9"),
        (
            format!("{BEADS}{{\"id\": \"bd-z\"}}"),
            "line 9: \"title\" is missing",
        ),
        (
            BEADS.replace("2099-01-01T00:00:00Z", "01/02/2099"),
            "line 5: bad \"defer_until\"",
        ),
        (
            r#"{"v2": {"tasks": [{"id": 3, "title": "x", "subtasks": 1}]}}"#.into(),
            "\"v2\": in task 3: bad \"subtasks\"",
        ),
        (
            r#"{"lastId": "t1", "tasks": [{"id": "t1", "title": "ours"}]}"#.into(),
            "it is not spec-kit's",
        ),
        (
            r#"{"tasks": [{"id": 1, "title": "Half an emoji \ud83d"}]}"#.into(),
            "hex escape at line 1",
        ),
        (String::new(), "it is empty"),
    ];
    for (contents, message) in refusals {
        sandbox.write("repo/in.json", contents);
        sandbox
            .fails(&["task", "import", "in.json"], message)
            .says("cannot import in.json");
    }
    sandbox
        .sh("ctask task import - </dev/zero")
        .exits(1)
        .says("limit of 128 MB");
    sandbox
        .sh("echo '[]' | ctask task import -")
        .exits(0)
        .prints("imported 0 tasks");
    assert!(!sandbox.exists("repo/.tasks"));
}
