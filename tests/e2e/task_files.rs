//! TODO.md, the task store and imports: as editors and other programs save them, and past their
//! limits.

use serde_json::json;

use crate::support::{Output, Sandbox};

const TODO: &str =
    "---\ntitle: x\n---\n## Café\n\n```\n## not a task\n```\n\n## [plan] Think\nHard\n";

/// The same text with other line endings and encodings.
fn as_saved(text: &str) -> [Vec<u8>; 5] {
    let marked = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        text.trim_end().into(),
        text.replace('\n', "\r").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        marked.into(),
    ]
}

#[test]
fn todo_md_reads_the_same_however_it_was_saved() {
    let sandbox = Sandbox::in_repository();
    let expected = json!([
        {"title": "Café", "prompt": "```\n## not a task\n```", "mode": "edit", "ticked": false},
        {"title": "Think", "prompt": "Hard", "mode": "plan", "ticked": false},
        {"title": "[WIP] Added", "prompt": "[WIP] Added\n## later", "mode": "plan-auto", "ticked": false},
    ]);
    let pasted = TODO
        .replace("## C", "##\u{a0}C")
        .replace("## [plan] ", "##\u{3000}[plan]\u{a0}");
    for saved in as_saved(TODO).into_iter().chain([pasted.into()]) {
        let path = sandbox.write("repo/TODO.md", &saved);
        sandbox.ok(&["todo", "add", "[plan-auto] [WIP] Added\n## later"]);
        assert_eq!(sandbox.json(&["todo", "list"]), expected);
        assert!(std::fs::read(path).unwrap().starts_with(&saved));
    }
    sandbox.write("repo/TODO.md", b"## Caf\xe9\n");
    sandbox.fails(&["todo", "list"], "TODO.md is not valid UTF-8");
}

#[test]
fn the_store_and_imports_read_the_same_however_they_were_saved() {
    let store = "{\"tasks\": [\n{\"id\": \"T1\", \"title\": \"Café\", \"status\": \"Done \"},\n\
        {\"title\": \"B\", \"id\": \"t2\", \"blockedBy\": [\"t1\"], \"priority\": \"HIGH\"}]}\n";
    let export = "{\"tasks\": [\n{\"id\": 1.0, \"title\": \"Café\", \"status\": \"Done \"},\n\
        {\"title\": \"B\", \"id\": 2, \"dependencies\": [\"1\"], \"priority\": 1.0}]}\n";
    for (path, text, command) in [
        (".tasks/tasks.json", store, "summary"),
        ("in.json", export, "import in.json"),
    ] {
        for saved in as_saved(text) {
            let sandbox = Sandbox::in_repository();
            sandbox.write(format!("repo/{path}"), saved);
            let listed = sandbox.out(&format!(
                "ctask task {command} >&2; ctask task list --compact"
            ));
            assert_eq!(listed, "t1:Café[C]\nt2:B[O] <t1 !high\n");
        }
    }
}

/// With less memory than the largest of these files would take to read.
#[track_caller]
fn capped(sandbox: &Sandbox, command: &str) -> Output {
    sandbox.sh(&format!("ulimit -d 100000 || true; ctask {command}"))
}

#[test]
fn a_file_past_its_size_limit_is_refused_unread() {
    let sandbox = Sandbox::in_repository();
    for (path, command, megabytes) in [
        ("TODO.md", "todo add x", 4),
        (".tasks/tasks.json", "task add x", 512),
        ("in.json", "task import in.json", 128),
    ] {
        let file = std::fs::File::create(sandbox.write(format!("repo/{path}"), "")).unwrap();
        file.set_len((megabytes << 20) + 1).unwrap();
        capped(&sandbox, command)
            .exits(1)
            .says(&format!("larger than the limit of {megabytes} MB"));
        assert_eq!(file.metadata().unwrap().len(), (megabytes << 20) + 1);
    }
}

#[test]
fn deep_nesting_is_refused_in_json_and_harmless_in_markdown() {
    let sandbox = Sandbox::in_repository();
    let nested = ["[", "]"].map(|bracket| bracket.repeat(100_000)).concat();
    let tasks = format!(r#"{{"tasks": [{{"id": "t1", "title": "x", "mine": {nested}}}]}}"#);
    for (path, command) in [
        ("in.json", "task import in.json"),
        (".tasks/tasks.json", "task list"),
    ] {
        sandbox.write(format!("repo/{path}"), &tasks);
        capped(&sandbox, command)
            .exits(1)
            .says("recursion limit exceeded at line 1");
    }
    sandbox.write(
        "repo/TODO.md",
        format!("## Deep\n{}\n\n{nested}\n## Next\n", "> - ".repeat(20_000)),
    );
    capped(&sandbox, "todo list").exits(0).prints("2.  Next");
}
