//! Tasks on a real sshd, when nothing breaks.

use serde_json::json;

use super::{RUN, assert_nothing_left, pair};
use crate::runner::{add_task, commits};
use crate::support::clients::Client;
use crate::support::hosts::{Pair, SSHD, install_ctask};
use crate::support::{Model, assert_has, assert_lacks, wait_until};
use crate::{for_each_client, needs};

#[test]
fn a_graph_runs_there_and_lands_here() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    near.out(r"printf '.env\nout/\n' >.gitignore; echo .env >.worktreeinclude; git add .; git commit -qm Ignore; echo given >.env");
    near.configure("setup_command = 'echo set-up >>~/ran'");
    near.write("keys", "SOME_API_KEY=very-private-value\n");
    add_task(
        near,
        "A",
        "cp .env a; ln -s a link; git rm -q README; echo $SOME_API_KEY; echo $SOME_API_KEY >~/seen",
        &[],
    );
    add_task(
        near,
        "B",
        "cat a >b; chmod +x b; git add b; git commit -qm Own",
        &["--blocked-by", "t1"],
    );
    let flags = [
        "--verify",
        "echo check >>~/ran",
        "--env-file",
        "../keys",
        "--json",
    ];
    let output = near
        .ok(&[&RUN[..], &flags].concat())
        .says("runs on ssh:far");

    assert_eq!(commits(near)[1..], ["A README a link", "B b"]);
    assert_eq!(near.out("cat b; readlink link; test -x b"), "given\na\n");
    assert_eq!(far.read("ran"), "set-up\ncheck\nset-up\ncheck\n");
    assert!(!near.exists("ran") && !near.exists("prompt"));
    assert_eq!(far.read("seen"), "very-private-value\n");
    assert_lacks(&output.stderr, "very-private");
    assert_eq!(near.sh("grep -rl very-private ~/.local").stdout, "");
    assert_eq!(output.json()["tasks"][0]["ran_on"], "ssh:far");
    near.ok(&["report"]).prints("ran on ssh:far");
    near.ok(&["task", "show", "t1"]).prints("ssh:far");
    assert_eq!(near.json(&["session", "list"]).as_array().unwrap().len(), 2);
    assert_eq!(near.out("git branch"), "* main\n");
    assert_nothing_left(near, far);
}

#[test]
fn files_can_change_their_kind_and_the_users_ignores_hold() {
    needs!("ssh", SSHD);
    for flags in [
        &RUN[..],
        &["run", "--tasks", "--jobs", "2"],
        &["run", "--tasks"],
    ] {
        let Pair { near, .. } = &pair();
        near.write(".config/git/ignore", ".envrc\n");
        near.out("mkdir d; echo x >d/x; git add d; git commit -qm Directory");
        add_task(
            near,
            "A",
            "rm -r d README; mkdir README; echo z >README/z; ln -s README d; touch .envrc",
            &[],
        );
        near.ok(flags);
        assert_eq!(near.out("git ls-tree -r --name-only HEAD"), "README/z\nd\n");
    }
}

#[test]
fn parallel_tasks_keep_to_their_slots_and_a_conflict_goes_back() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    for name in ["a", "b", "c"] {
        let script = format!(
            "mkdir ~/only-one || exit; echo {name} >{name}; echo {name} >README; rmdir ~/only-one"
        );
        add_task(near, name, &script, &[]);
    }
    near.ok(&[
        "run",
        "--tasks",
        "--jobs",
        "3",
        "--on",
        "ssh:far=1",
        "--verify",
        "test -e README",
    ]);
    let mut landed = commits(near);
    landed.sort();
    assert_eq!(landed, ["a README a", "b README b", "c README c"]);
    assert_nothing_left(near, far);
}

#[test]
fn the_far_agent_has_this_projects_tasks_and_memory() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    near.ok(&["memory", "append", "Tabs are preferred."]);
    let script = "ctask memory read >read; ctask task add Found; echo Learned | ctask memory append -; ctask task import README 2>~/refused; true";
    add_task(near, "A", script, &[]);
    near.ok(&[&RUN[..], &["--max-tasks", "1"]].concat());
    assert_has(&near.read("repo/read"), "Tabs are preferred.");
    near.ok(&["task", "list"]).prints("Found");
    near.ok(&["memory", "read"]).prints("Learned");
    assert_has(&far.read("refused"), "offers only");
}

#[test]
fn a_failed_try_keeps_its_work_and_is_retried_there() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    let script = "if [ -e half ]; then touch whole; else touch half; git checkout -qb side; touch s; git add s; git commit -qm Side; git checkout -q -; exit 3; fi";
    add_task(near, "A", script, &[]);
    near.ctask(&RUN).exits(1);
    near.ok(&["report"]).prints("It ran on ssh:far.");
    assert_has(&near.out("git log --all --format=%s"), "Side");
    assert_nothing_left(near, far);
    near.ok(&["retry", "t1"]).says("runs on ssh:far");
    assert_eq!(commits(near), ["A half whole"]);
}

#[test]
fn what_comes_back_is_guarded_here_and_none_of_it_runs_here() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    near.out(
        r"mkdir hooks; printf '#!/bin/sh\necho old >>~/hooked\n' >hooks/pre-commit; chmod +x hooks/*
        git add .; git commit -qm Hooks; git config core.hooksPath hooks",
    );
    add_task(
        near,
        "Hook",
        "cp hooks/pre-commit hooks/post-merge; cp hooks/pre-commit hooks/post-commit",
        &[],
    );
    add_task(
        near,
        "Key",
        "echo token=ghp_$(echo R8f2LqZ7xNw4Tb9KcV3mYs6HdJ1pGa5UeW0i) >leak",
        &[],
    );
    near.ctask(&[&RUN[..], &["--keep-going"]].concat())
        .exits(1)
        .says("held");
    assert!(!near.exists("repo/leak"));
    assert!(far.exists("hooked") && !near.exists("hooked"));
}

#[test]
fn what_cannot_work_is_refused_before_any_task_starts() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    add_task(near, "A", "touch a", &[]);
    near.fails(&[&RUN[..], &["--no-commit"]].concat(), "--no-commit");
    near.fails(&["run", "--tasks", "--on", "far"], "ssh:");
    near.fails(&["run", "--tasks", "--on", "ssh:-V"], "as ssh knows it");
    for (file, text, name) in [
        (".gitattributes", "*.bin filter=lfs", "Git LFS"),
        (".gitmodules", "", "submodules"),
    ] {
        near.out(&format!(
            "echo '{text}' >{file}; git add {file}; git commit -qm More"
        ));
        near.fails(&RUN, name);
        near.out("git reset -q --hard HEAD^");
    }
    far.out("rm bin/agent");
    near.fails(&RUN, "ssh:far: agent is not installed there");
    far.out("rm bin/ctask");
    near.fails(&RUN, "ctask remote upgrade far");
    far.program(
        "ctask",
        "echo 'ctask-job 9.9.9 (protocol 7)'; cat >/dev/null",
    );
    near.fails(&RUN, "its ctask is 9.9.9");
    assert_eq!(near.json(&["session", "list"]), json!([]));
}

#[test]
fn a_running_task_can_be_seen_from_here() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    add_task(near, "Slow", "waiter slow", &[]);
    let run = near.start(&RUN);
    far.await_line("slow.pid");
    wait_until("it shows", || {
        near.ctask(&["peek", "t1"]).stdout.contains("ssh:far")
    });
    far.write("slow.stop", "");
    run.finish().exits(0);
}

#[test]
fn a_schedule_runs_there() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &pair();
    near.ok(&[
        "schedule",
        "create",
        "--name",
        "s",
        "--cron",
        "0 3 * * *",
        "--on",
        "ssh:far",
        "--agent",
        "agent",
        "--prompt",
        "touch ~/there made",
    ]);
    near.ok(&["schedule", "run", "s", "--wait"]);
    assert!(far.exists("there") && !near.exists("there"));
    assert_has(&near.out("git log --all --name-only"), "made");
    near.ok(&["report"]).prints("ssh:far");
    assert_nothing_left(near, far);
}

for_each_client!(a_real_client_works_there_within_its_budget);

fn a_real_client_works_there_within_its_budget(client: &Client) {
    needs!("ssh", SSHD);
    let (near, model) = Model::in_trusted_repository(client.name);
    let mut pair = Pair::around(near);
    install_ctask(&pair.far);
    model.connect(&mut pair.far, client.name);
    let Pair { near, far, .. } = &pair;
    far.out(r#"ln -s "$(which node)" bin/"#);
    near.write(
        "keys",
        far.out("echo GEMINI_CLI_TRUST_WORKSPACE=true; env | grep '^ANTHROPIC\\|^CLAUDE\\|GEMINI\\|^OPENCODE\\|_PROXY='"),
    );
    near.configure("[prices.mock]\ninput = 1\noutput = 20");
    near.out("ctask task add SCRIPT:cheap; ctask task add SCRIPT:dear");
    model.script(
        "cheap",
        &json!([(client.write)("a.txt"), {"text": "Wrote the marmalade file."}]),
    );
    let mut costly = (client.write)("b.txt");
    costly["usage"] = json!([10, 1_000_000, 0, 0]);
    model.script(
        "dear",
        &json!([costly, {"text": "Done.", "after": "never"}]),
    );
    near.fails(
        &[&RUN[..], &["--env-file", "../keys", "--budget", "2"]].concat(),
        "budget of $2.00 is spent",
    );

    assert_eq!(commits(near), ["SCRIPT:cheap a.txt"]);
    assert!(near.json(&["cost"])[0]["cost_usd"].as_f64().unwrap() > 2.0);
    near.ok(&["search", "marmalade"]).prints("marmalade");
    assert_nothing_left(near, far);
}
