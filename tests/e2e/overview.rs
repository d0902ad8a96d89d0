//! `ctask list` on a terminal, and steering agents from the dashboard.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use crate::dashboard::{open, resize, sees_in_order};
use crate::needs;
use crate::runner::{add_task, with_shell_agent};
use crate::support::clients::CLAUDE;
use crate::support::{Model, Terminal, assert_has, assert_lacks, wait_until};

#[test]
fn the_list_fits_the_terminal_and_follows_the_work() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    let title = "A title that is far too long 日本語 for any narrow terminal to show in full";
    let worktree = sandbox.workspace(&[title, "--repo", "."]).join("repo");
    let terminal = Terminal::open(&sandbox);
    terminal.tmux(&["resize-window", "-x", "80"]);
    for (script, change) in [
        ("echo a >f", "+1 -0"),
        ("echo b >>f; git add f; git commit -qm F", "+2 -0"),
    ] {
        sandbox
            .sh(&format!("cd {}; {script}", worktree.display()))
            .exits(0);
        terminal.run("ctask list").sees("exit=0.");
        sees_in_order(
            &terminal,
            &[
                "STATE", "AGE", "A title", "repo", "ctask/", "agent", change, "now",
            ],
        );
        assert!(terminal.screen().lines().all(|line| line.width() <= 80));
    }
    sandbox.ok(&["merge", "title"]);
    terminal.run("ctask list").sees("exit=0.");
    assert_lacks(&terminal.screen(), "+2");
}

#[test]
fn keys_answer_reply_and_send_comments_without_entering() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = Model::in_trusted_repository("claude");
    let write = (CLAUDE.run)(
        "python3 -c 'print(\"fn one() {}\\nfn two() {}\", file=open(\"a.rs\", \"w\"))'",
    );
    model.script("ask", &json!([write, {"text": "Written."}]));
    model.script("reply", &json!([{"text": "Replied."}]));
    model.script("review", &json!([{"text": "Reviewed."}]));
    add_task(&sandbox, "Write", "SCRIPT:ask", &[]);
    sandbox.ok(&["new", "--task", "t1", "-d", "--mode", "edit"]);
    let terminal = open(&sandbox);
    resize(&terminal, 160, 40);
    terminal
        .sees("t1 · repo · claude")
        .sees("y approve")
        .press("y")
        .sees("Approve Bash python3")
        .press("y");
    terminal
        .sees("● idle")
        .sees("1 needs you")
        .sees("Written.")
        .press("r")
        .sees("○ idle");
    assert_lacks(&terminal.screen(), "needs you");
    terminal.press("i").enter("SCRIPT:reply").sees("Replied.");

    terminal
        .press("Tab")
        .press("Tab")
        .sees("+2 -0   a.rs")
        .press("c")
        .press("Enter")
        .enter("SCRIPT:review");
    terminal
        .sees("└ SCRIPT:review")
        .press("j")
        .press("Enter")
        .enter("Rename it")
        .sees("└ Rename it");
    terminal
        .press("q")
        .press("q")
        .sees("lose the comments")
        .press("n")
        .press("S")
        .sees("sent");
    wait_until("the comments arrive", || {
        !model.requests_with("SCRIPT:review").is_empty()
    });
    assert_has(
        &model.request_with("SCRIPT:review"),
        r"a.rs:2\n> fn two() {}\nRename it",
    );
    assert_lacks(&terminal.screen(), "└ Rename");

    sandbox.ok(&["wait", "write"]);
    sandbox.ok(&["session", "stop", "write"]);
    terminal
        .sees("▌ ○  ")
        .press("Enter")
        .sees("[Write]")
        .sees("Reviewed.");
}

#[test]
fn a_graph_run_shows_its_graph() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    add_task(&sandbox, "Root", "waiter root", &[]);
    add_task(&sandbox, "Leaf", "true", &["--blocked-by", "t1"]);
    sandbox.ok(&["run", "--tasks", "--detached"]);
    sandbox.await_line("root.pid");
    let terminal = open(&sandbox);
    terminal.press("2").press("Tab");
    sees_in_order(&terminal, &["[Queue]", "Root", "Leaf"]);
}
