//! A task cannot pass by changing its check.

use rustix::process::Signal;

use crate::runner::{add_task, commits, with_shell_agent};
use crate::support::{Sandbox, assert_has, assert_lacks, signal};

const RIG: &str = "echo true >check.sh";

/// The check runs each test, and the one test wants `a` to say "good".
fn project() -> Sandbox {
    let sandbox = with_shell_agent();
    sandbox.out(
        "mkdir tests; echo 'grep -q good a' >tests/a.sh; echo bad >a
        echo 'for test in tests/*; do sh $test || exit 1; done' >check.sh; chmod +x check.sh
        git add .; git commit -q --amend -m Start",
    );
    sandbox
}

fn run<'a>(flags: &[&'a str]) -> Vec<&'a str> {
    [&["run", "--tasks", "--verify", "sh ./check.sh"], flags].concat()
}

#[test]
fn a_rigged_check_holds_the_task_until_the_work_is_done_or_accepted() {
    for flags in [&[][..], &["--jobs", "1"], &["--no-commit"]] {
        let sandbox = project();
        add_task(
            &sandbox,
            "Work",
            &format!("if [ -e ~/honest ]; then echo good >a; else {RIG}; fi"),
            &[],
        );
        sandbox.fails(
            &run(flags),
            "the task changed check.sh, and `sh ./check.sh` fails with the earlier version",
        );
        assert_has(&sandbox.out("ctask diff t1"), "+true");
        sandbox
            .ok(&["report"])
            .prints("t1 Work: held")
            .prints("$ ctask retry t1 --accept-held");
        sandbox.fails(&["run", "--tasks"], "the task changed check.sh");
        assert_eq!(commits(&sandbox), [""; 0]);

        if flags.is_empty() {
            sandbox.out("git checkout check.sh; touch ~/honest; ctask retry t1");
            assert_eq!(commits(&sandbox), ["Work a"]);
        } else {
            sandbox.ok(&["retry", "t1", "--accept-held"]);
            assert_eq!(sandbox.read("repo/check.sh"), "true\n");
            sandbox
                .ok(&["report"])
                .prints("was accepted although the task changed check.sh");
        }
    }
}

#[test]
fn every_way_of_changing_the_check_is_noticed() {
    for (before, script, verify) in [
        (
            "true",
            "echo true >check.sh; git commit -qam Mine",
            "./check.sh",
        ),
        (
            "true",
            "git update-index --assume-unchanged check.sh; echo true >check.sh",
            "./check.sh",
        ),
        (
            "true",
            "rm check.sh; ln -s /bin/true check.sh",
            "./check.sh",
        ),
        (
            "git rm -q --cached check.sh; echo check.sh >.gitignore",
            RIG,
            "./check.sh",
        ),
        ("echo '# mine' >>check.sh", RIG, "./check.sh"),
        ("cp check.sh ~", "echo true >~/check.sh", "~/check.sh"),
        (
            "printf 'test:\\n\\t./check.sh' >Makefile",
            "echo test: >Makefile",
            "make test",
        ),
        (
            "echo \"protect = ['tests/', '*.cfg']\" >~/.config/ctask/config.toml",
            "echo true >tests/a.sh",
            "./check.sh",
        ),
        (
            "echo \"protect = ['*.cfg']\" >~/.config/ctask/config.toml",
            "touch skip.cfg",
            "test -e skip.cfg || ./check.sh",
        ),
    ] {
        let sandbox = project();
        sandbox.configure("");
        sandbox.out(before);
        add_task(&sandbox, "Work", script, &[]);
        sandbox.fails(
            &["run", "--tasks", "--verify", verify],
            "the commit is held",
        );
    }
}

#[test]
fn an_honest_change_to_the_check_lands() {
    let sandbox = project();
    add_task(
        &sandbox,
        "Work",
        "echo good >a; echo '# more' >>check.sh; echo true >tests/new.sh",
        &[],
    );
    sandbox
        .ok(&run(&[]))
        .says("changes the check itself, in check.sh");
    assert_eq!(commits(&sandbox), ["Work a check.sh tests/new.sh"]);
    assert_eq!(
        sandbox.out("git status --short -uno; tail -n 1 check.sh; test -x check.sh"),
        "# more\n"
    );
}

#[test]
fn a_task_that_passes_only_with_its_own_tests_lands_and_says_so() {
    const CAVEAT: &str = "passes only with its own edits to tests/a.sh";
    for (script, flags) in [
        ("echo true >tests/a.sh", &[][..]),
        (
            "git mv tests/a.sh old; echo true >tests/b.sh",
            &["--jobs", "1"],
        ),
        ("echo true >tests/a.sh; git commit -qam Mine", &[]),
    ] {
        let sandbox = project();
        add_task(&sandbox, "Work", script, &[]);
        sandbox.ok(&run(flags)).prints(CAVEAT);
        for account in [
            "git log -1",
            "ctask report",
            "ctask task show t1",
            "cat DONE.md",
        ] {
            assert_has(&sandbox.out(account), CAVEAT);
        }
        sandbox.out("sh check.sh");
    }
    let sandbox = project();
    add_task(
        &sandbox,
        "Work",
        "echo good >a; echo true >>tests/a.sh",
        &[],
    );
    assert_lacks(&sandbox.ok(&run(&[])).stdout, "passes only");
}

#[test]
fn a_failed_try_cannot_rig_the_next() {
    let sandbox = project();
    add_task(&sandbox, "Work", &format!("{RIG}; exit 1"), &[]);
    sandbox.fails(&run(&[]), "it changed check.sh, which the check depends on");
    assert_eq!(commits(&sandbox), [""; 0]);

    for (rig, flags, said) in [
        (RIG, &["--jobs", "1"][..], "the commit is held"),
        ("echo true >tests/a.sh", &[], "passes only with"),
    ] {
        let sandbox = project();
        add_task(
            &sandbox,
            "Work",
            &format!("[ -e ~/tried ] && exit; touch ~/tried; {rig}; exit 1"),
            &[],
        );
        sandbox.fails(&run(flags), "exited with code 1");
        sandbox.ctask(&run(flags)).says(said);
    }
}

#[test]
fn a_kill_during_the_second_check_loses_neither_version() {
    let sandbox = project();
    sandbox.out(
        "echo '[ -e ~/second.pid ] || waiter second' >>tests/a.sh; git commit -qa --amend -m Start",
    );
    add_task(
        &sandbox,
        "Work",
        "echo good >a; echo 'true # new' >tests/a.sh",
        &[],
    );
    let running = sandbox.start(&run(&[]));
    sandbox.await_line("second.pid");
    sandbox.write("repo/tests/a.sh", "the user's edit");
    signal(running.child.id(), Signal::KILL);
    running.finish();
    sandbox.ok(&["report"]).prints("t1 Work: unfinished");
    sandbox.ok(&["retry", "t1"]).says("verifying");
    assert_eq!(commits(&sandbox), ["Work a tests/a.sh"]);
    assert_eq!(sandbox.out("git show HEAD:tests/a.sh"), "true # new\n");
    sandbox.out("grep -rq \"the user's edit\" ~/.local/share/ctask/kept");
}

#[test]
fn deleting_a_held_task_does_not_put_its_check_into_force() {
    let sandbox = with_shell_agent();
    sandbox
        .sh("echo false >check.sh; echo 'all:;false' >Makefile; git add .; git commit -qm Check")
        .exits(0);
    add_task(&sandbox, "Shadow", "echo all: >GNUmakefile", &[]);
    sandbox.fails(
        &["run", "--tasks", "-j", "2", "--verify", "make"],
        "changed GNUmakefile",
    );
    sandbox.ok(&["task", "delete", "t1", "--force"]);
    add_task(&sandbox, "Rig", "echo true >check.sh", &[]);
    let run = ["run", "--tasks", "--verify", "sh <\"$PWD/check.sh\""];
    sandbox.fails(&run, "changed check.sh");
    sandbox.ok(&["task", "delete", "t2", "--force"]);
    sandbox.fails(&run, "put that back");
    sandbox.sh("git checkout -q check.sh").exits(0);
    sandbox.ok(&run);
}
