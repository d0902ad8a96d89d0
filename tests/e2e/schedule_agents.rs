//! Schedules that run agents in worktrees.

use serde_json::json;

use crate::claude::with_claude;
use crate::needs;
use crate::schedules::{await_statuses, history, statuses};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, is_running, wait_until};

fn create(sandbox: &Sandbox, prompt: &str, flags: &[&str]) {
    let words = [
        "schedule",
        "create",
        "--name",
        "Nightly",
        "--trigger",
        "push",
        "--prompt",
        prompt,
    ];
    assert_eq!(sandbox.ok(&[&words, flags].concat()).warnings(), [""; 0]);
}

#[test]
fn each_agent_gets_a_worktree_and_only_the_failed_one_is_retried() {
    let mut sandbox = Sandbox::in_repository();
    sandbox.set("CTASK_SETUP_COMMAND", "echo set-up >>~/calls");
    sandbox.program(
        "steady",
        r#"echo "steady $*" >>~/calls; echo work >steady.txt"#,
    );
    sandbox.program(
        "flaky",
        "echo flaky >>~/calls; test -e half.txt || { touch half.txt; exit 3; }; touch whole.txt",
    );
    create(
        &sandbox,
        "Tidy up",
        &[
            "--agent",
            "steady",
            "--agent",
            "flaky",
            "--retries",
            "2",
            "--",
            "--fast",
        ],
    );
    sandbox.ok(&["schedule", "run", "nightly", "--wait"]);
    assert_eq!(
        sandbox.out("sort ~/calls"),
        "flaky\nflaky\nset-up\nset-up\nsteady --fast Tidy up\n"
    );
    let runs = history(&sandbox);
    assert_eq!(
        json!([runs[0]["branch"], runs[1]["branch"], runs[1]["tries"]]),
        json!(["ctask/nightly-r1", "ctask/nightly-r2", 2])
    );
    assert_eq!(
        sandbox.out("git ls-tree --name-only ctask/nightly-r2"),
        "README\nhalf.txt\nwhole.txt\n"
    );
    assert_eq!(
        sandbox.out("git status --porcelain; git log --format=%s"),
        "Start\n"
    );
}

#[test]
fn pruning_spares_unmerged_and_uncommitted_work() {
    let sandbox = Sandbox::in_repository();
    sandbox.program(
        "agent",
        r#"test "$CTASK_SCHEDULE_RUN" != r1 || touch committed"#,
    );
    create(&sandbox, "Look", &["--agent", "agent"]);
    (0..3).for_each(|_| drop(sandbox.ok(&["schedule", "run", "nightly", "--wait"])));
    sandbox.write(".local/share/ctask/scheduled/r2/worktree/draft", "");
    sandbox.ok(&[
        "schedule",
        "update",
        "nightly",
        "--command",
        "true",
        "--max-concurrency",
        "4",
    ]);
    sandbox.out("i=0; while [ $((i += 1)) -le 100 ]; do ctask schedule run nightly; done");
    wait_until("all have run", || {
        statuses(&sandbox)
            .iter()
            .all(|status| status == "succeeded")
    });
    sandbox
        .ok(&["schedule", "delete", "nightly"])
        .says("kept on ctask/nightly-r2, ctask/nightly-r1");
    assert_eq!(
        history(&sandbox)
            .iter()
            .take(3)
            .map(|run| run["id"].clone())
            .collect::<Vec<_>>(),
        ["r1", "r2", "r4"]
    );
    assert_eq!(
        sandbox.out("git branch --format='%(refname:short)'"),
        "ctask/nightly-r1\nctask/nightly-r2\nmain\n"
    );
    assert!(sandbox.exists(".local/share/ctask/scheduled/r2/worktree/draft"));
}

#[test]
fn verification_and_a_missing_agent_fail_the_run_with_the_reason() {
    let sandbox = Sandbox::in_repository();
    create(&sandbox, "Try", &["--agent", "true", "--verify", "false"]);
    sandbox.fails(
        &["schedule", "run", "nightly", "--wait"],
        "still fails after 3 tries",
    );
    sandbox
        .ok(&["schedule", "update", "nightly", "--agent", "absent"])
        .says("its runs will fail");
    sandbox
        .ctask(&["schedule", "run", "nightly", "--wait"])
        .exits(127)
        .says("agent command not found");
}

#[test]
fn a_run_in_tmux_can_be_joined_and_stopping_it_spares_the_server() {
    needs!("tmux");
    let sandbox = Sandbox::in_repository();
    sandbox.install_waiter();
    sandbox.program(
        "agent",
        r#"echo "working with $API_KEY"; waiter "$CTASK_SCHEDULE_RUN""#,
    );
    sandbox.write("keys", "API_KEY=a-secret-value\n");
    create(
        &sandbox,
        "Work",
        &["--agent", "agent", "--tmux", "--env-file", "../keys"],
    );
    sandbox.ok(&["schedule", "run", "nightly"]);
    sandbox.await_line("r1.pid");
    let server = sandbox.out("tmux new-session -d -s mine; tmux show-environment -g");
    ["API_KEY", "CTASK_SCHEDULE", "CTASK_JOB"]
        .iter()
        .for_each(|name| assert_lacks(&server, name));
    wait_until("it names its terminal", || {
        sandbox
            .ok(&["schedule", "logs", "r1"])
            .stdout
            .contains("is in tmux")
    });
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask schedule open r1")
        .sees("working with a-secret-value");
    sandbox.write("r1.stop", "");
    terminal.sees("exit=0.");
    await_statuses(&sandbox, &["succeeded"]);

    sandbox.ok(&["schedule", "run", "nightly"]);
    let agent = sandbox.await_line("r2.pid").parse().unwrap();
    sandbox.ok(&["schedule", "stop", "r2"]);
    assert!(!is_running(agent));
    wait_until("only the user's session is left", || {
        sandbox.out("tmux list-sessions -F '#S'") == "mine\n"
    });
}

#[test]
fn a_key_is_kept_in_no_record_and_no_tmux_server() {
    needs!("tmux");
    let sandbox = Sandbox::in_repository();
    sandbox.program(
        "agent",
        r#"echo "my key is $API_KEY"; touch work; exit "${FAIL:-0}""#,
    );
    sandbox.write("keys", "API_KEY=a-secret-value\n");
    create(
        &sandbox,
        "Work",
        &["--agent", "agent", "--env-file", "../keys"],
    );
    let run_as = |flags: &[&str]| {
        sandbox.ok(&[&["schedule", "update", "nightly"], flags].concat());
        sandbox.ctask(&["schedule", "run", "nightly", "--wait"])
    };
    run_as(&[]).exits(0).prints("my key is **************");
    run_as(&["--agent", "env FAIL=1 agent", "--tmux"])
        .exits(1)
        .prints("my key is **************");
    sandbox.ok(&["todo", "add", "Work"]);
    run_as(&[
        "--command",
        "ctask run --agent agent --verify 'agent; false'",
    ])
    .exits(1);
    assert_has(
        &sandbox.read("repo/DONE.md"),
        "my key is **************\n    (exit code 1)",
    );
    sandbox.sh("grep -r a-secret-value . ~/.local").exits(1);

    sandbox.install_waiter();
    run_as(&["--command", "ctask run --detached --agent 'waiter last'"]).exits(0);
    assert_lacks(&sandbox.out("tmux show-environment -g"), "API_KEY");
    sandbox.ok(&["run", "--stop"]);
}

#[test]
fn pruning_spares_a_result_that_git_ignores() {
    let sandbox = Sandbox::in_repository();
    sandbox.out(r"printf 'out\nnode_modules\n' >.git/info/exclude");
    sandbox.program("agent", r#"mkdir "$1"; echo result >"$1/report.md""#);
    create(
        &sandbox,
        "Look",
        &["--agent", "agent out", "--agent", "agent node_modules"],
    );
    sandbox.out("ctask schedule run nightly --wait; ctask schedule delete nightly");
    let is_kept = |run| sandbox.exists(format!(".local/share/ctask/scheduled/{run}/worktree"));
    assert_eq!(["r1", "r2"].map(is_kept), [true, false]);
}

fn claude_code(mode: &str) {
    needs!("claude", "python3", "tmux");
    let (mut sandbox, model) = with_claude();
    sandbox.enter_new_repository();
    model.trust(&[&sandbox.home.join("repo")]);
    let keys = sandbox.out("env | grep -E '^(ANTHROPIC|CLAUDE|[a-zA-Z]*_(PROXY|proxy))'");
    sandbox.write("keys", keys);

    model.script(
        "nightly",
        &json!([
            {"tool": "Bash", "input": {"command": "cat .ctask-event/event.json"}},
            {"tool": "mcp__ctask__memory_append", "input": {"text": "PR 7 is handled"}},
            {"tool": "Write", "input": {"file_path": "fix.txt", "content": ""}},
            {"text": "Fixed it."},
        ]),
    );
    create(&sandbox, "SCRIPT:nightly", &[mode, "--env-file", "../keys"]);
    sandbox.ok(&[
        "memory",
        "append",
        "--schedule",
        "nightly",
        "PR 6 is handled",
    ]);
    sandbox.ok(&[
        "schedule",
        "trigger",
        "nightly",
        "--trigger",
        "push",
        "--event-id",
        "1",
        "--payload",
        "[8675309]",
        "--wait",
    ]);
    assert_has(&model.request_with("8675309"), "PR 6 is handled");
    assert_eq!(
        sandbox
            .ok(&["memory", "read", "--schedule", "nightly"])
            .stdout,
        "PR 6 is handled\nPR 7 is handled\n"
    );
    assert_eq!(history(&sandbox)[0]["report"], "Fixed it.");
    assert_eq!(
        sandbox.out("git ls-tree --name-only ctask/nightly-r1"),
        "README\nfix.txt\n"
    );
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask schedule open r1")
        .sees("Fixed it.")
        .type_text("/exit")
        .sees("/exit")
        .press("Enter")
        .sees("exit=0.");
}

#[test]
fn claude_code_headless_reads_its_event_and_memory() {
    claude_code("--headless");
}

#[test]
fn claude_code_in_tmux_reads_its_event_and_memory() {
    claude_code("--tmux");
}
