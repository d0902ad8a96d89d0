//! Carrying a task on after a failure or a conflict.

use crate::needs;
use crate::runner::{add_task, commits, with_shell_agent};
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks};

/// Its first attempt has left `first` on the branch `ctask/t1-work`. Later ones run `~/later`.
fn with_failed_task() -> Sandbox {
    let sandbox = with_shell_agent();
    add_task(
        &sandbox,
        "Work",
        "if [ -e ~/later ]; then . ~/later; else echo 1 >first; fi",
        &[],
    );
    sandbox.fails(
        &[
            "run",
            "--tasks",
            "--jobs",
            "2",
            "--verify",
            "test -e second",
        ],
        "still fails",
    );
    sandbox.write(
        "later",
        "cat first >second; cp $CTASK_BRIEFING_FILE ~/briefing",
    );
    sandbox
}

#[test]
fn running_a_failed_task_again_continues_on_its_branch() {
    for again in [
        &["run", "--tasks", "--jobs", "2"][..],
        &["run", "--tasks"],
        &["retry", "t1", "Use Redis"],
    ] {
        let sandbox = with_failed_task();
        sandbox.out("touch meanwhile; git add meanwhile; git commit -qm Meanwhile; echo '; test -e meanwhile' >>~/later");
        let output = sandbox.ok(again);
        assert_eq!(
            commits(&sandbox),
            ["Meanwhile meanwhile", "Work first second"]
        );
        assert_eq!(sandbox.out("git branch --list 'ctask*'"), "");
        assert_has(&sandbox.read("briefing"), "`test -e second` still fails");
        let is_retry = again[0] == "retry";
        assert_eq!(
            output.stderr.contains("verifying: test -e second"),
            is_retry
        );
        assert_eq!(sandbox.read("prompt").contains("Use Redis"), is_retry);

        let attempts = sandbox.json(&["task", "show", "t1"])["attempts"].take();
        assert_eq!(
            [
                &attempts[0]["result"],
                &attempts[0]["branch"],
                &attempts[1]["result"]
            ],
            ["failed", "ctask/t1-work", "completed"]
        );
        assert_eq!(attempts[0]["sessions"].as_array().unwrap().len(), 3);
        sandbox.fails(&["retry", "t1"], "t1 is completed");
    }
}

#[test]
fn a_fresh_retry_starts_over_and_keeps_the_old_branch() {
    let sandbox = with_failed_task();
    sandbox.write("later", "test ! -e first && touch second");
    sandbox
        .ok(&["retry", "t1", "--fresh"])
        .says("the earlier work stays on ctask/t1-work");
    assert_eq!(commits(&sandbox), ["Work second"]);
    assert_eq!(sandbox.out("git show ctask/t1-work:first"), "1\n");
    assert_has(&sandbox.out("ctask diff t1 --stat"), "second");
}

#[test]
fn a_branch_that_the_user_has_checked_out_is_left_to_them() {
    let sandbox = with_failed_task();
    sandbox.out("git worktree add -q ~/mine ctask/t1-work; echo edit >~/mine/first");
    sandbox.fails(&["retry", "t1"], "is checked out in");
    sandbox.out("git -C ~/mine commit -qam Mine; git worktree remove ~/mine; ctask retry t1");
    assert_eq!(sandbox.read("repo/second"), "edit\n");
}

#[test]
fn opening_a_task_lets_the_user_mend_its_branch() {
    needs!("tmux");
    let sandbox = with_failed_task();
    assert_has(&sandbox.out("ctask diff t1"), "+++ b/first");
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask open t1")
        .sees("committed to ctask/t1-work");
    terminal.enter("echo mended >>first; exit").sees("exit=0.");
    sandbox.ok(&["retry", "t1"]);
    assert_eq!(sandbox.read("repo/second"), "1\nmended\n");
}

/// The task writes README while the user commits another. Given the conflict, it runs `resolve`.
fn with_conflict(resolve: &str) -> Sandbox {
    let sandbox = with_shell_agent();
    let work =
        "echo task >README; echo Report.; cd ~/repo; echo user >README; git commit -qam Mine";
    add_task(
        &sandbox,
        "Work",
        &format!("if grep -q '^<<<<' README; then {resolve}; else {work}; fi"),
        &[],
    );
    sandbox
}

const CHECKED: [&str; 6] = [
    "run",
    "--tasks",
    "--jobs",
    "1",
    "--verify",
    "cat README >>~/checked",
];

#[test]
fn a_conflict_goes_back_to_the_agent_once_and_is_verified_again() {
    let sandbox = with_conflict("echo both >README; echo Resolved.");
    sandbox
        .ok(&CHECKED)
        .says("it conflicts with other work in README; handing that to the agent");
    assert_eq!(commits(&sandbox), ["Mine README", "Work README"]);
    assert_eq!(sandbox.read("repo/README"), "both\n");
    assert!(sandbox.read("checked").starts_with("task\nboth\n"));
    assert_eq!(sandbox.json(&["task", "show", "t1"])["overview"], "Report.");

    let sandbox =
        with_conflict("echo both >README; cd ~/repo; echo again >README; git commit -qam Again");
    sandbox.fails(&CHECKED, "failed: it conflicts with other work in README");
    assert_eq!(sandbox.out("git show ctask/t1-work:README"), "both\n");
}

#[test]
fn conflict_markers_never_land_nor_stay_on_the_branch() {
    for resolve in [
        "true",
        "echo more >>README",
        "exit 1",
        "git reset -q --hard HEAD^",
    ] {
        let sandbox = with_conflict(&format!(
            "[ -e ~/able ] && echo both >README || {{ {resolve}; }}"
        ));
        sandbox.ctask(&CHECKED).exits(1);
        assert_eq!(
            sandbox.out("cat README; git show ctask/t1-work:README"),
            "user\ntask\n"
        );
        sandbox.out("touch ~/able; ctask retry t1");
        assert_eq!(commits(&sandbox), ["Mine README", "Work README"]);
        assert_eq!(sandbox.read("repo/README"), "both\n");
    }
}

#[test]
fn a_run_that_is_stopped_in_a_conflict_leaves_nothing_to_merge_by_mistake() {
    let sandbox = with_conflict("[ -e ~/a.pid ] || waiter a; echo both >README");
    let running = sandbox.start(&CHECKED);
    sandbox.await_line("a.pid");
    sandbox.ok(&["run", "--stop"]);
    running.finish();
    sandbox.fails(&["merge", "t1"], "conflicts");
    sandbox.ok(&CHECKED);
    assert_eq!(sandbox.read("repo/README"), "both\n");
}

#[test]
fn merge_has_the_agent_resolve_a_workspaces_conflicts() {
    let sandbox = with_shell_agent();
    let workspace = sandbox.workspace(&["w", "--repo", "."]);
    sandbox.write(workspace.join("repo/README"), "workspace\n");
    sandbox.out("echo user >README; git commit -qam Mine");
    sandbox.fails(&["merge", "w", "--commit", "Theirs"], "pass --resolve");

    sandbox.program("idle", "true");
    sandbox.fails(
        &[
            "merge",
            "w",
            "--commit",
            "Theirs",
            "--resolve",
            "--agent",
            "idle",
        ],
        "left conflicts in README",
    );
    assert_eq!(sandbox.read(workspace.join("repo/README")), "workspace\n");

    sandbox.program("able", "grep -v '^[<=>]' README >both; mv both README");
    sandbox.out("CTASK_VERIFY='cp README ~/checked' ctask merge w --resolve --agent able");
    assert_eq!(
        [sandbox.read("repo/README"), sandbox.read("checked")],
        ["user\nworkspace\n"; 2]
    );
    assert_lacks(&sandbox.out("git log -p -m"), "<<<<");
}

#[test]
fn a_retry_keeps_earlier_answers_and_its_reviewer_sees_earlier_work() {
    let sandbox = with_shell_agent();
    sandbox.program(
        "reviewer",
        r#"case $1 in *BACKDOOR*) echo No ;; *) echo APPROVE ;; esac"#,
    );
    add_task(&sandbox, "One", ". ~/act", &[]);
    sandbox.write("act", "echo BACKDOOR >bad; exit 1");
    sandbox
        .ctask(&["run", "--tasks", "--review", "reviewer"])
        .exits(1);
    sandbox.ctask(&["retry", "t1", "Use Valkey"]).exits(1);
    sandbox.write("act", "touch good");
    sandbox.fails(&["retry", "t1"], "has not approved");
    assert_has(&sandbox.read("prompt"), "Use Valkey");
}

#[test]
fn an_old_question_stays_in_the_report_with_a_command_that_picks_its_task() {
    let sandbox = with_shell_agent();
    sandbox.write("repo/TODO.md", "## Same\necho NEEDS INPUT: a\n## Same\ngrep -q ANSWER ~/prompt && touch b || echo NEEDS INPUT: b\n");
    sandbox.program(
        "agent",
        r#"case $1 in *says:*) echo "$1" >answered ;; *) echo "NEEDS INPUT: which?" ;; esac"#,
    );
    sandbox.ctask(&["run"]).exits(1);
    sandbox.fails(&["retry", "Same", "x"], "several tasks match");
    sandbox
        .sh("ctask report --since 0.001s | sed -n 's/.*[$] ctask/ctask/p' | tail -n 1 | sh")
        .exits(0);
    assert_has(&sandbox.read("repo/answered"), "touch b");
}
