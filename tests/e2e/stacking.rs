//! Tasks that finish together land after one check.

use crate::runner::{add_task, commits, with_shell_agent};
use crate::support::{Sandbox, wait_until};

/// This holds up the first landing until all the other tasks have passed their own check. It fails
/// for a tree that has both `f0` and `poison`, and lists each tree that it passes.
const CHECK: &str = r#"count=$(ls | grep -c '^f')
if [ "$count" -gt 1 ]; then
    echo $$ >>~/joint-checks
    while [ -e ~/bin ] && [ ! -e ~/go ]; do sleep 0.02; done
fi
if [ -e f0 ] && [ -e poison ]; then echo 'f0 and poison clash'; exit 1; fi
echo $(ls | grep '^f\|poison') >>~/passed"#;

/// The first two tasks land at once, and the others wait for the check of those two.
fn start_eight(sandbox: &Sandbox, fifth: &str) -> crate::support::Background {
    sandbox.program("check", CHECK);
    add_task(sandbox, "T0", "touch f0", &[]);
    add_task(sandbox, "T1", "waiter second; touch f1", &[]);
    for number in 2..8 {
        let extra = if number == 5 { fifth } else { "true" };
        add_task(
            sandbox,
            &format!("T{number}"),
            &format!("waiter rest; touch f{number}; {extra}"),
            &[],
        );
    }
    let run = sandbox.start(&[
        "run",
        "--tasks",
        "--jobs",
        "8",
        "--keep-going",
        "--verify",
        "check",
    ]);
    wait_until("the first has landed", || sandbox.exists("repo/f0"));
    sandbox.write("second.stop", "");
    sandbox.await_line("joint-checks");
    sandbox.write("rest.stop", "");
    let waiting = r#"cat ~/.local/share/ctask/runs/*/attempts/*.json | grep -c '"land"'"#;
    wait_until("all wait to land", || {
        sandbox.sh(waiting).stdout.trim() == "7"
    });
    run
}

/// Every commit that the branch has pointed at must have passed the check.
fn assert_only_checked_tips(sandbox: &Sandbox) {
    let tips = sandbox.out(r"for tip in $(git reflog --format=%H main); do echo $(git ls-tree --name-only $tip | grep '^f\|poison'); done");
    let passed = sandbox.read("passed");
    for tip in tips.lines().filter(|tip| !tip.is_empty()) {
        assert!(
            passed.lines().any(|line| line == tip),
            "{tip} is not among:\n{passed}"
        );
    }
}

fn sorted_commits(sandbox: &Sandbox) -> Vec<String> {
    let mut commits = commits(sandbox);
    commits.sort();
    commits
}

fn one_commit_each() -> Vec<String> {
    (0..8)
        .map(|number| format!("T{number} f{number}"))
        .collect()
}

#[test]
fn finished_tasks_share_one_check_and_keep_a_commit_each() {
    let sandbox = with_shell_agent();
    let run = start_eight(&sandbox, "true");
    sandbox.write("go", "");
    run.finish().exits(0).says("checking 6 tasks together");
    assert_eq!(sorted_commits(&sandbox), one_commit_each());
    assert_eq!(sandbox.read("joint-checks").lines().count(), 2);
    assert_only_checked_tips(&sandbox);
    assert_eq!(sandbox.out("git branch"), "* main\n");
}

#[test]
fn the_task_that_breaks_the_stack_goes_back_to_its_agent() {
    let sandbox = with_shell_agent();
    let fifth = "if grep -q 'poison cl[a]sh' ~/prompt; then rm poison; else touch poison; fi";
    let run = start_eight(&sandbox, fifth);
    sandbox.write("go", "");
    run.finish()
        .exits(0)
        .says("T5: `check` fails once it is combined with other work; handing that");
    assert_eq!(sorted_commits(&sandbox), one_commit_each());
    assert_only_checked_tips(&sandbox);
}

#[test]
fn a_kill_during_the_joint_check_lands_each_task_once() {
    let sandbox = with_shell_agent();
    let run = start_eight(&sandbox, "true");
    let first = sandbox.await_line("joint-checks");
    sandbox.program("check", &CHECK.replace("~/go", "~/later"));
    sandbox.write("go", "");
    wait_until("the stack is being checked", || {
        sandbox.read("joint-checks").trim() != first
    });
    drop(run);
    sandbox.write("later", "");
    sandbox.ok(&["run", "--tasks", "--jobs", "8", "--verify", "check"]);
    assert_eq!(sorted_commits(&sandbox), one_commit_each());
    assert_only_checked_tips(&sandbox);
}

#[test]
fn a_run_without_the_flag_keeps_the_check_of_the_tasks_that_it_carries_on() {
    let sandbox = with_shell_agent();
    let run = start_eight(&sandbox, "touch poison");
    drop(run);
    sandbox.write("go", "");
    sandbox.ctask(&["run", "--tasks", "--keep-going"]).exits(1);
    assert!(!sandbox.exists("repo/poison"));
    assert_only_checked_tips(&sandbox);
}

#[test]
fn what_a_hook_or_the_user_changes_after_the_check_is_checked_too() {
    const RUN: [&str; 6] = ["run", "--tasks", "--jobs", "2", "--verify", "test ! -e bad"];
    let sandbox = with_shell_agent();
    sandbox.program("hook", "touch bad; git add bad");
    sandbox.out("cp ~/bin/hook .git/hooks/pre-commit");
    add_task(&sandbox, "Hooked", "touch a", &[]);
    sandbox.ctask(&RUN).exits(1);
    assert!(commits(&sandbox).is_empty());

    let sandbox = with_shell_agent();
    add_task(
        &sandbox,
        "Held",
        "[ -e bad ] || { pwd >~/place; touch a .ctask.toml; }",
        &[],
    );
    sandbox.fails(&RUN, "held");
    sandbox.out("cd $(cat ~/place); mv .ctask.toml bad");
    sandbox.ctask(&RUN).exits(1);
    assert!(commits(&sandbox).is_empty());
}
