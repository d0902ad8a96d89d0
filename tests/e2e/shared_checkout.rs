//! A run in the user's own checkout, with an agent that is careless with git.

use rustix::process::Signal;

use crate::kept_work::{kept_files, leftovers, with_submodule};
use crate::runner::{commits, queue, with_shell_agent};
use crate::support::{assert_has, is_running, signal, wait_until};

const TIDYING: [&str; 4] = [
    "git clean -fdxq",
    "git checkout -q .",
    "git stash -qu",
    "git reset -q --hard",
];

#[test]
fn an_agent_cannot_erase_or_rewind_todo_md() {
    for (tidy, is_tracked) in TIDYING
        .into_iter()
        .flat_map(|tidy| [(tidy, true), (tidy, false)])
    {
        let sandbox = with_shell_agent();
        let task = |name: &str| format!("echo {name} >>~/ran; {tidy}; touch {name}");
        queue(&sandbox, &[("One", &task("one"))]);
        if is_tracked {
            sandbox.out("git add .; git commit -qm Queue");
        }
        let follow_up = format!(
            "{}; printf '## Four\\necho four >>~/ran\\n' >>TODO.md",
            task("two")
        );
        queue(&sandbox, &[("Two", &follow_up), ("Three", &task("three"))]);
        sandbox.ok(&["run"]).says("4 tasks done");
        assert_eq!(sandbox.read("ran"), "one\ntwo\nthree\nfour\n", "{tidy}");
        assert_eq!(
            sandbox.read("repo/DONE.md").matches("**Status:**").count(),
            4,
            "{tidy}"
        );
    }
}

#[test]
fn an_agent_cannot_erase_or_rewind_the_graph_or_its_workspace() {
    for tidy in TIDYING {
        let mut sandbox = with_shell_agent();
        sandbox.cwd = sandbox.workspace(&["--project", "shop"]);
        let add = |name: &str| {
            sandbox.ok(&["task", "add", name, "-d", &format!("echo {name} >>~/ran; cd ..; {tidy}; ctask list --names >>~/listed; touch {name}")])
        };
        add("one");
        sandbox.out("touch shop/file; git add .tasks shop; git commit -qm Start; mkdir .tasks/plans; echo plan >.tasks/plans/a.md");
        add("two");
        add("three");
        sandbox.ok(&["run", "--tasks"]).says("3 tasks done");
        assert_eq!(sandbox.read("ran"), "one\ntwo\nthree\n", "{tidy}");
        assert_eq!(
            sandbox.out("grep -c shop ~/listed; cat .tasks/plans/a.md; ls task.yaml notes.md"),
            "3\nplan\nnotes.md\ntask.yaml\n"
        );
    }
}

#[test]
fn the_users_edits_to_the_queue_stand() {
    let sandbox = with_shell_agent();
    queue(
        &sandbox,
        &[
            ("Long", "waiter agent; git clean -fdq"),
            ("Withdrawn", "touch withdrawn"),
            ("Kept", "touch kept"),
        ],
    );
    let run = sandbox.start(&["run"]);
    sandbox.await_line("agent.pid");
    sandbox.out("sed -i '/Withdrawn/,/touch withdrawn/d' TODO.md; ctask todo add Added 'touch added'; printf '## Typed\\ntouch typed\\n' >>TODO.md; touch ~/agent.stop");
    run.finish().exits(0).says("put back TODO.md");
    assert_eq!(
        commits(&sandbox),
        ["Kept kept", "Added added", "Typed typed"]
    );
}

#[test]
fn dropping_an_earlier_commit_fails_the_run_and_keeps_the_commit() {
    let sandbox = with_shell_agent();
    queue(
        &sandbox,
        &[
            ("First", "echo precious >first"),
            ("Reword", "git commit -q --amend -m Other"),
            ("Undo", "git reset -q --hard HEAD~1; touch second"),
            ("Never", "touch never"),
        ],
    );
    sandbox
        .fails(&["run", "--keep-going"], "dropped 1 earlier commit")
        .says("2 tasks done");
    assert_eq!(
        sandbox.out(
            "git show $(git branch --list 'ctask/dropped-*'):first; ctask todo list | cut -c5-"
        ),
        "precious\nUndo\nNever\n"
    );
}

#[test]
fn edits_that_an_agent_wipes_out_come_back_and_stay_out_of_the_repository() {
    let sandbox = with_submodule();
    sandbox.out("echo mine | tee src/shared loose lib/README; rm far/away");
    let status = || {
        sandbox.out("git status --short -- . ':!*.md'; git -C lib status --short; cat src/shared loose lib/README")
    };
    let before = status();
    for _ in 0..3 {
        queue(
            &sandbox,
            &[(
                "Tidy",
                "git reset -q --hard; git clean -fdq; git -C lib checkout -q .; echo work >>work",
            )],
        );
        sandbox
            .ok(&["run"])
            .says("undid your uncommitted edits to far/away, lib/README, loose, src/shared");
        assert_eq!(status(), before);
    }
    assert_eq!(
        leftovers(&sandbox).len(),
        1,
        "the same edits are saved once"
    );
    assert_eq!(sandbox.out("git init -q --bare ~/mirror; git push -q --mirror ~/mirror; git -C ~/mirror log --all --oneline -Smine"), "");
}

#[test]
fn what_the_user_does_after_a_crash_is_saved_and_stays_theirs() {
    for kills_witness in [false, true] {
        let sandbox = with_shell_agent();
        queue(
            &sandbox,
            &[(
                "Work",
                "test -e early && git checkout -q README && touch late || { touch early; waiter agent; }",
            )],
        );
        let run = sandbox.start(&["run"]);
        let agent = sandbox.await_line("agent.pid").parse().unwrap();
        let witness = sandbox.out(&format!(
            "ps -o pid=,args= --ppid {} | grep __witness",
            run.child.id()
        ));
        let witness = witness.split_whitespace().next().unwrap().parse().unwrap();
        if kills_witness {
            signal(witness, Signal::KILL);
            signal(agent, Signal::KILL);
        }
        signal(run.child.id(), Signal::KILL);
        wait_until("the run's processes have ended", || {
            !is_running(agent) && !is_running(witness)
        });
        sandbox.out("echo precious >README; echo private >diary");
        sandbox
            .ok(&["run"])
            .says("your uncommitted edits are saved in");
        // With nobody to say when the crash was, the agent's first file is left to the user too.
        assert_eq!(
            commits(&sandbox),
            [if kills_witness {
                "Work late"
            } else {
                "Work early late"
            }]
        );
        assert_eq!(sandbox.out("cat README diary"), "precious\nprivate\n");
        assert_has(
            &kept_files(&sandbox).join(" "),
            "README:precious diary:private",
        );
    }
}

#[test]
fn a_file_that_the_task_only_stopped_ignoring_stays_out_of_its_commit() {
    let sandbox = with_shell_agent();
    sandbox.out("echo .env >.gitignore; git add .; git commit -qm Ignore; echo mine >.env");
    queue(&sandbox, &[("Work", "echo build >.gitignore; touch new")]);
    sandbox.ok(&["run"]).says("git no longer ignores .env");
    assert_eq!(
        sandbox.out("git show --format= --name-only"),
        ".gitignore\nnew\n"
    );
}

#[test]
fn the_users_commit_in_a_submodule_is_put_back() {
    let mut sandbox = with_shell_agent();
    sandbox.cwd.clear();
    sandbox.out("rm -rf repo");
    crate::support::Layout::Plain.build(&mut sandbox, true);
    sandbox.out("cd lib; touch mine; git add .; git commit -qm Mine");
    queue(&sandbox, &[("Work", "git submodule -q update; touch work")]);
    sandbox.ok(&["run"]).says("put back");
    assert!(sandbox.exists("repo/lib/mine"));
}

#[test]
fn edits_that_a_running_task_may_need_are_no_leftover_and_come_back_after_a_crash() {
    let sandbox = with_shell_agent();
    sandbox.out("echo mine >mine");
    queue(
        &sandbox,
        &[(
            "Work",
            "mkdir ~/once || exit 0; ctask clean >~/listed; git clean -fdq; kill -9 $PPID",
        )],
    );
    sandbox.ctask(&["run"]);
    sandbox.ok(&["run"]);
    assert_eq!(sandbox.read("repo/mine"), "mine\n");
    assert_eq!(sandbox.read("listed"), "");
}

#[test]
fn a_task_that_the_user_settles_after_a_crash_does_not_run_again() {
    for settle in ["complete t1", "defer t1 --trigger later"] {
        let sandbox = with_shell_agent();
        sandbox.ok(&[
            "task",
            "add",
            "Work",
            "-d",
            "echo run >>~/runs; kill -9 $PPID",
        ]);
        sandbox.ctask(&["run", "--tasks"]);
        crate::support::wait_until("the claim has lapsed", || {
            sandbox.sh(&format!("ctask task {settle}")).code == Some(0)
        });
        sandbox.ok(&["run", "--tasks"]).says("no longer queued");
        assert_eq!(sandbox.read("runs"), "run\n");
    }
}

#[test]
fn a_task_that_resets_the_branch_and_leaves_it_strands_no_commit() {
    let sandbox = with_shell_agent();
    let leave =
        "git reset -q --hard HEAD~1; git switch -q --detach; git commit -qm Away --allow-empty";
    queue(&sandbox, &[("First", "touch first"), ("Second", leave)]);
    sandbox.fails(&["run"], "the branch was switched");
    sandbox.out("ctask clean --merged; git switch -q main");
    assert_eq!(
        sandbox.out("git log --branches --format=%s | grep -cx 'First\\|Away'"),
        "2\n"
    );
}

#[test]
fn an_edit_from_the_moment_of_a_crash_is_saved_whoever_made_it() {
    let sandbox = with_shell_agent();
    let script =
        "mkdir ~/once && echo doubtful >>README && kill -9 $PPID && exit; git checkout -q README";
    queue(&sandbox, &[("Work", script)]);
    sandbox.ctask(&["run"]);
    sandbox.ok(&["run"]);
    sandbox.out("grep -q doubtful ~/.local/share/ctask/kept/edits-*/README");
}
