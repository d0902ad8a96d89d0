//! The real Claude Code, against the mock model.

use serde_json::json;

use crate::needs;
use crate::support::{Model, Sandbox, Terminal, assert_has};

pub fn with_claude() -> (Sandbox, Model) {
    let mut sandbox = Sandbox::new();
    let model = Model::start(&sandbox);
    model.connect(&mut sandbox, "claude");
    model.script(
        "hello",
        &json!([{"tool": "Write", "input": {"file_path": "hello.txt", "content": "hi"}}, {"text": "All done."}]),
    );
    (sandbox, model)
}

#[test]
fn the_main_job() {
    needs!("claude", "python3");
    let (sandbox, model) = with_claude();
    sandbox.drop_in("plain", "seeder");
    sandbox.configure("[plugins.seeder]\nadd = 'checklist.md'");
    sandbox
        .ok(&[
            "new",
            "fix auth bug",
            "--prompt",
            "SCRIPT:hello",
            "--",
            "-p",
            "--permission-mode",
            "acceptEdits",
        ])
        .prints("All done.");

    let dir = std::path::PathBuf::from(sandbox.ok(&["path", "auth"]).stdout.trim());
    assert_eq!(
        [
            sandbox.read(dir.join("checklist.md")),
            sandbox.read(dir.join("hello.txt"))
        ],
        ["fix auth bug", "hi"]
    );
    assert_eq!(sandbox.summary(&dir)["files_added"], json!(["hello.txt"]));
    assert_has(
        &model.request_with("SCRIPT:hello"),
        "Read `notes.md` before anything else",
    );
    sandbox
        .ok(&["resume", "auth", "--prompt", "doctor", "--", "-p"])
        .says(", claude)\n")
        .prints("ok");
}

#[test]
fn a_conversation_keeps_a_new_workspace_and_leaving_at_once_does_not() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = with_claude();
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask new silent")
        .sees("ctask: general/silent")
        .type_text("/exit")
        .sees("/exit")
        .press("Enter");
    terminal.sees("nothing was done in it").sees("exit=0.");

    model.script("chat", &json!([{"text": "Only talking."}]));
    terminal
        .run("ctask new talked")
        .sees("ctask: general/talked")
        .type_text("SCRIPT:chat")
        .sees("SCRIPT:chat")
        .press("Enter");
    terminal
        .sees("Only talking.")
        .type_text("/exit")
        .sees("/exit")
        .press("Enter")
        .sees("exit=0.");
    assert_eq!(sandbox.names(&[]).len(), 1);
}

#[test]
fn a_continued_conversation_counts_each_request_once() {
    needs!("claude", "python3");
    let (sandbox, _model) = with_claude();
    sandbox.out("ctask new w --headless --prompt one; for n in 2 3; do ctask resume w --headless --continue --prompt $n; done");
    let sessions = sandbox.json(&["session", "list"]);
    let costs =
        [0, 1, 2].map(|index| format!("{:.7}", sessions[index]["cost_usd"].as_f64().unwrap()));
    assert!(
        costs[0] == costs[1] && costs[1] == costs[2] && costs[0] != "0.0000000",
        "{costs:?}"
    );
}
