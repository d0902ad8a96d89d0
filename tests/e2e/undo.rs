//! `ctask undo`.

use crate::runner::{add_task, with_shell_agent};
use crate::support::{Sandbox, assert_has};

/// t2 depends on t1, and t3 on t2. t4 stands alone.
fn with_completed_tasks(flags: &str) -> Sandbox {
    let sandbox = with_shell_agent();
    add_task(
        &sandbox,
        "One",
        "echo 1 >a; git add a; git commit -qm Own; touch b; echo Report.",
        &[],
    );
    add_task(&sandbox, "Two", "echo 2 >>a", &["-b", "t1"]);
    add_task(&sandbox, "Three", "touch c", &["-b", "t2"]);
    add_task(&sandbox, "Four", "touch d", &[]);
    sandbox.out(&format!(
        "git add .tasks; git commit -qm Tasks; ctask run --tasks {flags}"
    ));
    sandbox
}

#[test]
fn a_task_is_reverted_with_its_dependents_and_can_be_done_again() {
    for flags in ["", "--jobs 2"] {
        let sandbox = with_completed_tasks(flags);
        sandbox.out("echo mine >README");
        sandbox
            .fails(&["undo", "t1"], "pass --yes")
            .says("t3 Three\n    revert");
        assert!(sandbox.exists("repo/a"));
        for _ in 0..2 {
            sandbox
                .ok(&["undo", "t1", "--yes"])
                .prints("reopened t3, t2, t1");
            assert_eq!(
                sandbox.out("git ls-files; git status --short -uno"),
                ".tasks/tasks.json\nREADME\nd\n M README\n"
            );
            assert_eq!(
                sandbox.out("ctask --compact task list"),
                "t1:One[O]\nt2:Two[O] <t1\nt3:Three[O] <t2\nt4:Four[C]\n"
            );
            assert_eq!(
                sandbox.json(&["report"])["landed"]
                    .as_array()
                    .unwrap()
                    .len(),
                1
            );
            sandbox.fails(&["undo", "t1", "--yes"], "nothing to undo");
            sandbox.out(&format!("ctask run --tasks {flags}"));
            assert_eq!(sandbox.read("repo/a"), "1\n2\n");
        }
    }
}

#[test]
fn a_conflict_or_an_edit_in_the_way_changes_nothing() {
    for (change, said) in [
        (
            "echo 3 >>a; git commit -qam Later",
            "conflicts with later work in a",
        ),
        ("echo mine >b", "would overwrite b"),
    ] {
        let sandbox = with_completed_tasks("");
        sandbox.out(change);
        let state =
            || sandbox.out("git rev-parse HEAD; git status --short; cat .tasks/tasks.json a b");
        let before = state();
        sandbox.fails(&["undo", "t1", "--yes"], said);
        assert_eq!(state(), before);
    }
}

#[test]
fn commits_are_followed_through_a_rebase_and_missed_on_another_branch() {
    let sandbox = with_completed_tasks("");
    sandbox.out("git switch -qc other $(git rev-list --max-parents=0 HEAD); touch z; git add z; git commit -qm Z; git checkout -q main .tasks");
    sandbox.fails(&["undo", "t4", "--yes"], "is not on this branch");
    sandbox.out("git switch -qf main; git rebase -q other");
    assert_has(&sandbox.out("ctask diff t4 --stat"), "d");
    sandbox.ok(&["undo", "t4", "--yes"]);
    assert!(!sandbox.exists("repo/d") && sandbox.exists("repo/z"));
}

#[test]
fn the_plan_names_the_users_own_edits_that_go_with_the_task() {
    let sandbox = with_shell_agent();
    sandbox.write("repo/draft", "mine\n");
    add_task(&sandbox, "One", "echo agent >>draft", &[]);
    sandbox.ok(&["run", "--tasks"]);
    sandbox
        .ok(&["undo", "t1", "--yes"])
        .says("your own earlier edit to draft");
    assert_eq!(
        sandbox.out("cat ~/.local/share/ctask/kept/*/draft").trim(),
        "mine"
    );
}
