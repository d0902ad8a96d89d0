//! The commands that plugins add, what their plans can do, and the state that they keep.

use serde_json::json;

use crate::needs;
use crate::support::{Sandbox, assert_has, assert_lacks};

pub fn with_extender() -> Sandbox {
    let sandbox = Sandbox::in_repository();
    sandbox
        .install("extender")
        .says("add the command `ctask do`")
        .says("`ctask list` is built in");
    sandbox
}

#[test]
fn a_command_has_help_completion_json_and_an_exit_code() {
    let sandbox = with_extender();
    sandbox
        .ok(&["--help"])
        .prints("From plugins:\n  do          Take the steps\n");
    sandbox
        .ok(&["do", "--help"])
        .prints("again")
        .prints("--name <NAME>");
    sandbox.ok(&["help", "do", "again"]).prints("[QUERY]");
    sandbox
        .ok(&["__complete", "=do"])
        .prints("do\tTake the steps\n");
    sandbox.ok(&["__complete", "=--lo", "do"]).prints("--loud");
    sandbox.workspace(&["work"]);
    sandbox
        .ok(&["__complete", "=wo", "do", "again"])
        .prints("work");

    sandbox
        .ok(&["do", "flags", "--loud", "--name", "x"])
        .prints(r#"(true, Some("x"))"#);
    sandbox
        .ctask(&["do", "print|a", "exit|7"])
        .exits(7)
        .prints("a\n");
    assert_eq!(sandbox.json(&["do", "print|a", "json|[1]"]), json!([1]));
    assert_eq!(
        sandbox.ok(&["do", "print|a", "--json"]).json(),
        json!({"output": "a\n"})
    );
    assert_eq!(
        sandbox.out("echo piped | ctask do input 'pipe|in '"),
        "\"piped\\n\"\n\"in word\\n\"\n"
    );
    sandbox.fails(&["do", "--quiet"], "unexpected argument");
    sandbox.fails(&["do", "json|{"], "not JSON");
    assert_eq!(
        sandbox
            .fails(&["do", "print|a", "fail"], "extender: as asked")
            .stdout,
        ""
    );
    sandbox.ok(&["list"]).prints("work");
    sandbox.fails(&["isue"], "'issue'");

    sandbox.ok(&["plugin", "revoke", "extender"]);
    assert_lacks(&sandbox.ok(&["--help"]).stdout, "Take the steps");
    sandbox.fails(&["do", "print|a"], "ctask plugin grant extender");
}

#[test]
fn a_plan_is_applied_whole_or_not_at_all() {
    let sandbox = with_extender();
    let good = [
        "do",
        "add|One",
        "add|Two",
        "change|new-2|blocked-by|new-1",
        "set|plugin|k|v",
        "workspace|Made",
    ];
    for bad in [
        "change|t9|tag|x",
        "change|new-1|blocked-by|new-2",
        "change|new-1|colour|red",
        "send|nowhere|hi",
        "fail",
        "workspace|Second",
    ] {
        sandbox.ctask(&[&good[..], &[bad]].concat()).exits(1);
    }
    sandbox
        .ok(&[&good[..], &["--dry-run"]].concat())
        .says("would create workspace Made");
    assert_eq!(
        sandbox.ok(&["do", "tasks", "get|plugin|k"]).stdout,
        "[]\nNone\n"
    );
    assert_eq!(sandbox.names(&[]), [""; 0]);

    let made = sandbox.json(&good)["workspace"].take();
    assert_has(
        &sandbox.read(format!("{}/notes.md", made.as_str().unwrap())),
        "A note.",
    );
    sandbox.out("for n in 1 2 3 4; do ctask do 'add|Three' 'add|One' & done; wait");
    sandbox
        .ok(&["do", "again", "made", "tasks", "get|plugin|k", "branch"])
        .prints(r#"[("One", []), ("Two", ["t1"]), ("Three", [])]"#)
        .prints("Some(\"v\")\n(Some(\"ctask/made\")");
}

#[test]
fn a_command_reads_sessions_and_sends_messages() {
    needs!("tmux");
    let sandbox = with_extender();
    sandbox.program(
        "agent",
        r#"[ $# = 0 ] || exec echo Done.; read -r line; echo "$line" >~/heard"#,
    );
    sandbox.ok(&["new", "w", "-a", "agent", "--headless", "--prompt", "Do it"]);
    sandbox
        .ok(&["do", "again", "w", "sessions"])
        .prints(r#"(Ok(["Do it"]), Ok(Some("Done.")))"#);
    sandbox.ok(&["resume", "w", "-d"]);
    sandbox.ok(&["do", "send|w|hello"]);
    assert_eq!(sandbox.await_line("heard"), "hello");

    sandbox.out("git remote add origin https://name:hunter2@example.com/o/r");
    sandbox
        .ok(&["do", "branch"])
        .prints(r#"Some("https://example.com/o/r")"#);
}

#[test]
fn state_has_a_scope_and_a_quota_and_goes_with_its_owner() {
    let sandbox = with_extender();
    sandbox.workspace(&["one"]);
    sandbox.workspace(&["two"]);
    sandbox.ok(&[
        "do",
        "again",
        "one",
        "set|workspace|k|ours",
        "set|plugin|k|shared",
    ]);
    let read = |name| {
        sandbox
            .ok(&["do", "again", name, "get|workspace|k", "get|plugin|k"])
            .stdout
    };
    assert_eq!(read("one"), "Some(\"ours\")\nSome(\"shared\")\n");
    assert_eq!(read("two"), "None\nSome(\"shared\")\n");
    sandbox.fails(&["do", "get|workspace|k"], "this hook has no workspace");
    sandbox.fails(&["do", "hoard"], "state quota of 1 MB");
    sandbox.ok(&["do", "get|plugin|0"]).prints("None");

    sandbox.ok(&["plugin", "remove", "extender"]);
    sandbox.install("extender");
    assert_eq!(read("one"), "None\nNone\n");
}

#[test]
fn nothing_works_that_was_not_declared() {
    let sandbox = Sandbox::in_repository();
    sandbox.install("intruder");
    let attempts = [
        ("branch", "read-project"),
        ("tasks", "read-project"),
        ("sessions", "read-sessions"),
        ("push", "push"),
        ("add|x", "change-tasks"),
        ("change|t1|tag|x", "change-tasks"),
        ("workspace|x", "create-workspace"),
        ("send|x|y", "send-message"),
        ("get|plugin|k", "state"),
        ("set|plugin|k|v", "state"),
        ("pipe|x", "run sh"),
        ("fetch|GET|http://127.0.0.1:1/", "http http://127.0.0.1:1"),
    ];
    for (step, permission) in attempts {
        sandbox.fails(
            &["intrude", step],
            &format!("needs the `{permission}` permission"),
        );
    }
    sandbox
        .ok(&["new", "mine", "--no-launch"])
        .says("needs the `steer-new` permission")
        .prints("_mine");
}

#[test]
fn a_seed_can_steer_or_stop_a_new_workspace() {
    let sandbox = with_extender();
    sandbox.configure("setup_command = 'touch ~/set-up'");
    sandbox.fails(
        &["new", "x", "--repo", ".", "--set", "extender.stop=not now"],
        "stopped it: not now",
    );
    assert!(!sandbox.exists("set-up") && !sandbox.exists("ai-workspaces"));

    sandbox.program(
        "agent",
        r#"git branch --show-current; cat seeded.md; echo " $1""#,
    );
    let new = [
        "new",
        "#42",
        "--repo",
        ".",
        "-a",
        "agent",
        "--headless",
        "--prompt",
        "Mine.",
        "--set",
        "extender.title=Fix login",
    ];
    sandbox
        .ok(&[&new[..], &["--dry-run"]].concat())
        .prints("_fix-login")
        .prints("repo/seeded.md");
    sandbox
        .ok(&new)
        .prints("steered\n#42 From the seed.\n\nMine.");
    sandbox
        .ok(&["do", "again", "fix-login", "get|workspace|seeded"])
        .prints("yes");
    sandbox
        .ok(&[&new[..], &["--branch", "chosen"]].concat())
        .prints("chosen\n");
}
