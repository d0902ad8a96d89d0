//! The task commands.

use serde_json::json;

use crate::support::{Sandbox, assert_has, assert_lacks};

fn with_chain() -> Sandbox {
    let sandbox = Sandbox::in_repository();
    sandbox.out(
        "ctask task add 'Design API' -d 'Define endpoints'; ctask task add 'Implement auth' --blocked-by t1
        ctask task add 'Write tests' -b t2 --ref t1",
    );
    sandbox
}

#[test]
fn the_three_formats() {
    let sandbox = with_chain();
    let plain = "○ t1 - Design API\n○ t2 - Implement auth [blocked by: t1]\n○ t3 - Write tests [blocked by: t2]\n";
    assert_eq!(sandbox.out("ctask task list"), plain);
    assert_eq!(
        sandbox.out("ctask --compact task list"),
        "t1:Design API[O]\nt2:Implement auth[O] <t1\nt3:Write tests[O] <t2 ~t1\n"
    );
    assert_eq!(sandbox.out("ctask task next"), "t1 - Design API\n");
    let next = sandbox.ok(&["task", "next", "--json"]).json();
    let fields = [
        "id",
        "title",
        "status",
        "blockedBy",
        "references",
        "overview",
    ]
    .map(|key| next.get(key).unwrap());
    assert_eq!(
        json!(fields),
        json!(["t1", "Design API", "open", [], [], null])
    );

    sandbox.out("ctask task start t1; ctask task complete t1 -o 'Made the spec'; ctask task plan t3 plan.md");
    let context = "t3:Write tests[O] <t2 ~t1 @plan.md\n--blockers--\nt2:Implement auth[O] <t1\n--refs--\nt1:Design API[C] >Made the spec\n";
    assert_eq!(sandbox.out("ctask task context t3 --compact"), context);
    sandbox
        .ok(&["task", "context", "2"])
        .prints("Blockers:\n● t1 - Design API\n  Made the spec\n");
    sandbox
        .ok(&["task", "show", "t1"])
        .prints("Blocks:     t2\n")
        .prints("Description:\n  Define endpoints\n");
    assert_eq!(
        sandbox.out("ctask task summary --compact"),
        "open:2 progress:0 completed:1 deferred:0 archived:0 total:3 ready:1 blocked:1\n"
    );
}

#[test]
fn editing_filtering_and_priority() {
    let sandbox = with_chain();
    sandbox.out(
        "ctask task add Hotfix --priority high -t Ops,db; ctask task edit t4 --title 'Hot Fix' --untag db
        ctask task status t3 ARCHIVED; ctask task status t1 'in progress'; ctask task status t1 'To Do'",
    );
    let ids = |flags: &str| {
        sandbox.out(&format!(
            "ctask task list --compact {flags} | cut -c2 | tr -d '\n'"
        ))
    };
    let lists = [
        "",
        "--all",
        "-s archived",
        "--tag OPS",
        "--priority high",
        "--ready",
        "ENDPOINTS design",
        "--search nothing",
    ];
    assert_eq!(
        lists.map(ids),
        ["124", "1234", "3", "4", "4", "14", "1", ""]
    );
    assert_eq!(
        sandbox.out("ctask task next --compact"),
        "t4:Hot Fix[O] !high #ops\n"
    );
    sandbox.fails(&["task", "status", "t1", "finished"], "is not a status");
    sandbox.fails(&["task", "add", " "], "needs a title");
    sandbox.fails(&["task", "add", "x", "-b", "t9"], "no task t9");
}

#[test]
fn deferring_needs_a_way_back() {
    let sandbox = with_chain();
    sandbox.ctask(&["task", "defer", "t1"]).exits(2);
    sandbox.fails(&["task", "status", "t1", "deferred"], "needs a trigger");
    sandbox.fails(
        &["task", "defer", "t1", "--until", "01/02/2099"],
        "2027-01-31",
    );
    sandbox.ok(&[
        "task",
        "defer",
        "t1",
        "--trigger",
        "v2 ships",
        "--until",
        "2099-01-01",
    ]);
    sandbox
        .ok(&["task", "list"])
        .prints("t1 - Design API [deferred: until 2099-01-01; v2 ships]");
    assert_eq!(
        sandbox
            .ok(&["task", "next", "--json"])
            .says("2 blocked, 1 deferred")
            .stdout,
        "null\n"
    );
    sandbox.out("ctask task defer t1 --until $(date +%F)");
    sandbox.ok(&["task", "next"]).prints("t1");
}

#[test]
fn cycles_are_refused_and_ids_never_reused() {
    let sandbox = with_chain();
    sandbox.fails(
        &["task", "block", "t1", "--by", "t3"],
        "t1 -> t3 -> t2 -> t1",
    );
    sandbox.fails(&["task", "start", "t2"], "blocked by t1");
    sandbox
        .ok(&["task", "delete", "t2"])
        .says("t2 blocked by t1")
        .says("t3 blocked by t2");
    sandbox
        .out("ctask task unref t3 --to t1; ctask task delete t3; rm -r ~/.local/share/ctask/tasks");
    assert_eq!(sandbox.json(&["task", "add", "new"])["id"], "t4");
}

#[test]
fn cleanup_keeps_what_unfinished_tasks_need() {
    let sandbox = with_chain();
    sandbox.out("ctask task add Loose; for id in t1 t2 t4; do ctask task complete $id; done");
    assert_eq!(sandbox.out("ctask task cleanup"), "");
    assert_eq!(
        sandbox.out(
            "ctask task cleanup -d 0 --dry-run; ctask task cleanup -d 0; ctask task cleanup -d 0"
        ),
        "● t4 - Loose\n".repeat(2)
    );
}

#[test]
fn graphs_keep_titles_as_text() {
    let sandbox = with_chain();
    sandbox.ok(&["task", "add", "a\"] --> x\x1b", "-b", "t1"]);
    let tree = sandbox.out("ctask task graph | cut -d- -f1");
    assert_eq!(tree, "○ t1 \n├─ ○ t2 \n│  └─ ○ t3 \n└─ ○ t4 \n");
    sandbox
        .ok(&["task", "graph", "--mermaid"])
        .prints("t4[\"t4: a#34;#93; --#62; x")
        .prints("t1 --> t2\n")
        .prints("t1 -.-> t3\n");
}

#[test]
fn init_adds_one_block_and_keeps_every_other_byte() {
    let sandbox = Sandbox::in_repository();
    let own = "\u{feff}# Mine\r\n\r\nno final break";
    sandbox.write("repo/CLAUDE.md", own);
    sandbox.ok(&["task", "init"]);
    assert!(!sandbox.exists("repo/AGENTS.md"));
    let edited = sandbox.read("repo/CLAUDE.md") + "after\r\n";
    sandbox.write("repo/CLAUDE.md", &edited);
    sandbox.write("repo/AGENTS.md", "");
    sandbox.ok(&["task", "init"]);
    assert!(
        edited.starts_with(own)
            && !edited.replace("\r\n", "").contains('\n')
            && sandbox.read("repo/CLAUDE.md") == edited
    );
    assert_has(&sandbox.read("repo/AGENTS.md"), "ctask task next --claim");
}

#[test]
fn the_store_is_found_from_below_and_reads_never_write() {
    let mut sandbox = Sandbox::cold();
    sandbox.enter_new_repository();
    sandbox.out("mkdir -p a/b; cd a/b; ctask task list; ctask task next; ctask task summary; not test -e ~/.local; ctask task next --claim");
    assert!(!sandbox.exists("repo/.tasks"));
    sandbox.out("cd a/b; ctask task add deep");
    assert!(sandbox.exists("repo/.tasks/tasks.json"));
    let workspace = sandbox.workspace(&["w"]);
    sandbox.out(&format!(
        "cd {}/logs; ctask task add x",
        workspace.display()
    ));
    assert!(workspace.join(".tasks/tasks.json").exists());
}

#[test]
fn a_simpler_file_is_read_and_a_foreign_one_left_alone() {
    let sandbox = Sandbox::in_repository();
    let simple = r#"{"nextId": 8, "tasks": [{"id": "t2", "title": "B", "status": "Done", "blockedBy": null, "overview": null, "mine": 1}]}"#;
    sandbox.write("repo/.tasks/tasks.json", format!("\u{feff}{simple}\r\n"));
    assert_eq!(
        sandbox.out("ctask task add C -b t2 --compact"),
        "t8:C[O] <t2\n"
    );
    assert_has(&sandbox.read("repo/.tasks/tasks.json"), "\"mine\": 1");
    let refusals = [
        (
            r#"{"version": "1.0", "tasks": [{"id": 2, "title": "x"}]}"#,
            "another tool's",
        ),
        (r#"{"version": 2, "tasks": {}}"#, "format version 2"),
        ("{\"tasks\": [\n{\"id\": \"t1\"", "line 2"),
    ];
    for (contents, message) in refusals {
        sandbox.write("repo/.tasks/tasks.json", contents);
        sandbox.fails(&["task", "add", "x"], message);
        assert_eq!(sandbox.read("repo/.tasks/tasks.json"), contents);
    }
}

#[test]
fn nothing_is_written_that_could_not_be_read_back() {
    let sandbox = Sandbox::in_repository();
    sandbox.write(
        "repo/.tasks/tasks.json",
        r#"{"tasks": [{"id": "t999999999", "title": "Last"}]}"#,
    );
    sandbox.fails(&["task", "add", "x"], "no task id left");
    sandbox.fails(
        &[
            "task",
            "defer",
            "t999999999",
            "--until",
            "0001-01-01T00:00:00Z",
        ],
        "years 1000 to 9999",
    );
    sandbox.ok(&["task", "next"]).prints("Last");
}

#[test]
fn a_claim_outlives_its_session_only_as_abandoned() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["w"]);
    let outside = |script: &str| sandbox.sh(&format!("cd {}; {script}", dir.display()));
    sandbox.install_waiter();
    sandbox.program(
        "agent",
        "ctask task add Mine; ctask task next --claim; waiter agent",
    );
    let session = sandbox.start(&["resume", "w", "-a", "agent"]);
    sandbox.await_line("agent.pid");
    outside("ctask task start t1")
        .exits(1)
        .says("already claimed by tester@")
        .says("--force");
    sandbox.write("agent.stop", "");
    session.finish().exits(0);

    let record = sandbox.json(&["session", "list"])[0].take();
    assert_eq!(
        outside("ctask task show t1 --json").json()["session"],
        record["id"]
    );
    assert_eq!(record["essence"]["tasks_added"][0], "t1 - Mine");
    outside("ctask task list").prints("[abandoned by ");
    outside("USER=other ctask task start t1").exits(1);
    outside("ctask task next --claim").prints("t1");
    outside("ctask task start t1").exits(1);
    outside("ctask task start t1 --force").exits(0);
}

#[test]
fn the_handoff_lists_tasks() {
    let sandbox = Sandbox::new();
    sandbox.program(
        "plan",
        "for title in Begun Waiting Later Over; do ctask task add $title; done
        ctask task start t1; ctask task defer t3 --trigger rain; ctask task complete t4",
    );
    sandbox.program(
        "brief",
        r#"cat "${CTASK_BRIEFING_FILE:-/dev/null}"; touch kept"#,
    );
    sandbox.ok(&["new", "one", "-a", "plan"]);
    let id = sandbox.json(&["session", "list"])[0]["id"]
        .as_str()
        .unwrap()
        .to_string();
    let handoff = sandbox
        .ok(&["resume", "one", "-a", "brief"])
        .prints("in progress\n\n- t1 - Begun")
        .prints("ready\n\n- t2 - Waiting\n");
    assert_lacks(
        &handoff.prints("- t3 - Later [deferred: rain]").stdout,
        "Over",
    );
    assert_eq!(
        sandbox
            .ok(&["resume", "one", "-a", "brief", "--no-tasks"])
            .stdout,
        ""
    );

    let first = format!(
        "## Unfinished tasks from session {id}\n\n- t1 - Begun\n- t2 - Waiting\n- t3 - Later"
    );
    sandbox
        .ok(&["new", "two", "-a", "brief", "--tasks-from", &id])
        .says("copied 3 tasks")
        .prints(&first);
    sandbox
        .ok(&["resume", "two", "--tasks-from", &id])
        .says("copied 0 tasks")
        .prints(&first);
}
