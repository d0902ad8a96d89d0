//! Starting work on a branch, a task or several agents, and putting it away.

use crate::needs;
use crate::runner::{add_task, commits, queue, with_shell_agent};
use crate::support::Sandbox;
use crate::support::{Terminal, assert_has, is_running};

#[test]
fn a_branch_is_named_or_taken_over_and_the_users_own_is_never_deleted() {
    let sandbox = with_shell_agent();
    sandbox.sh("git branch level; git switch -qc old; touch o; git add o; git commit -qm Old; git switch -q -").exits(0);
    for (title, branch) in [("a", "feature/x"), ("b", "old"), ("c", "level")] {
        sandbox.workspace(&[title, "--repo", ".", "--branch", branch]);
        assert_eq!(sandbox.json(&["diff", title])[0]["branch"], branch);
    }
    sandbox.fails(
        &["new", "d", "--repo", ".", "--branch", "old"],
        "is checked out in",
    );
    sandbox.fails(
        &["new", "d", "--repo", ".", "--branch", "a..b"],
        "does not take",
    );
    sandbox.ok(&["merge", "b"]);
    assert_eq!(commits(&sandbox), ["Old o"]);
    sandbox.fails(&["delete", "a", "nothing", "--force"], "nothing");
    assert_eq!(
        sandbox
            .json(&["delete", "a", "b", "c", "--force"])
            .as_array()
            .unwrap()
            .len(),
        3
    );
    assert_eq!(
        sandbox
            .out("git branch --format='%(refname:short)' ")
            .trim(),
        "level\nmain\nold"
    );
}

#[test]
fn a_workspace_holds_its_task_until_it_is_merged_or_deleted() {
    let sandbox = with_shell_agent();
    add_task(&sandbox, "Make it", "touch made; echo Made it.", &[]);
    add_task(&sandbox, "Drop it", "true", &[]);
    let status = |id| sandbox.json(&["task", "show", id])["status"].clone();
    for id in ["t1", "t2"] {
        sandbox.ok(&["new", "--task", id, "--headless"]);
        assert_eq!(status(id), "progress");
    }
    sandbox.fails(&["new", "again", "--task", "t1"], "already claimed");
    sandbox
        .ok(&["merge", "make-it", "--commit", "Make it"])
        .says("completed t1");
    assert_eq!(
        sandbox.json(&["task", "show", "t1"])["overview"],
        "Made it."
    );
    sandbox.ok(&["delete", "make-it", "drop-it", "--force"]);
    assert_eq!([status("t1"), status("t2")], ["completed", "open"]);
}

#[test]
fn a_run_on_a_branch_leaves_the_checkout_alone() {
    let sandbox = with_shell_agent();
    sandbox
        .sh("echo mine >draft; git switch -qc elsewhere")
        .exits(0);
    queue(
        &sandbox,
        &[
            ("One", "touch a; git -C ~/repo switch -q main"),
            ("Two", "cp a b; test -e ~/mended"),
        ],
    );
    sandbox.ctask(&["run", "--branch", "nightly"]).exits(1);
    sandbox.write("mended", "");
    sandbox.ok(&["retry", "Two"]);
    add_task(&sandbox, "Three", "cp b c", &[]);
    sandbox.ok(&["run", "--tasks", "--branch", "nightly", "-j", "2"]);
    assert!(commits(&sandbox).is_empty() && !sandbox.exists("repo/a"));
    assert_eq!(
        sandbox.out("git rev-list --count main..nightly").trim(),
        "3"
    );
    sandbox.fails(&["undo", "t1", "--yes"], "not on this branch");
    sandbox.fails(&["run", "--branch", "main"], "is checked out in");
    sandbox.ok(&["merge", "nightly"]);
    assert!(sandbox.exists("repo/c"));
    assert_eq!(sandbox.read("repo/draft"), "mine\n");
}

#[test]
fn several_agents_try_the_same_work_and_are_compared() {
    needs!("tmux");
    let sandbox = with_shell_agent();
    sandbox.program(
        "one",
        r#"echo "$1" >same; echo one >differs; git add .; git commit -qm x"#,
    );
    sandbox.program("two", r#"echo "$1" >same; echo two >differs"#);
    sandbox
        .ctask(&["new", "try", "--repo", ".", "-a", "one", "-a", "absent"])
        .exits(127);
    assert!(sandbox.names(&[]).is_empty());
    let started = sandbox
        .sh("echo Piped | ctask new try --repo . -a one -a two --prompt - --json")
        .exits(0)
        .json();
    sandbox.ok(&["wait", "try-one", "try-two", "--until", "ended"]);
    assert_eq!(
        started[1]["id"],
        sandbox.json(&["peek", "try-two"])["session"]
    );
    assert_has(&sandbox.out("ctask diff try-one"), "+Piped");
    sandbox
        .ok(&["diff", "try-one", "try-two"])
        .prints("-one\n+two");
    sandbox
        .ok(&["diff", "try-one", "try-two", "--stat"])
        .prints("1 file changed");
    sandbox
        .sh("git config core.pager 'sed s/two/paged/'")
        .exits(0);
    Terminal::open(&sandbox)
        .run("ctask diff try-two")
        .sees("+paged");
}

#[test]
fn every_launch_gives_its_session_as_json() {
    let sandbox = with_shell_agent();
    for launch in [
        &["new", "w", "--headless"][..],
        &["resume", "w", "--headless"],
        &["last"],
    ] {
        let session = sandbox.json(&[launch, &["--prompt", "echo noise"]].concat());
        assert_eq!(session["id"], sandbox.json(&["peek", "w"])["session"]);
    }
}

#[test]
fn a_live_agent_gets_a_shell_beside_it_and_is_stopped_before_it_is_put_away() {
    needs!("tmux");
    let mut sandbox = with_shell_agent();
    sandbox.set("CTASK_SESSION_MODE", "persistent");
    let agents = ["a", "b", "c"].map(|name| {
        sandbox.ok(&["new", name, "-d", "-a", &format!("waiter {name}")]);
        sandbox
            .await_line(format!("{name}.pid"))
            .trim()
            .parse()
            .unwrap()
    });
    Terminal::open(&sandbox)
        .run("ctask open a")
        .sees("local :: a")
        .enter("echo in $CTASK_TASK; exit")
        .sees("in a")
        .sees("exit=0.");
    sandbox.fails(&["archive", "a", "b"], "pass --stop");
    sandbox.fails(&["delete", "c", "--force"], "pass --stop");
    sandbox.fails(&["delete", "c", "--stop"], "was not deleted");
    assert!(agents.into_iter().all(is_running));
    sandbox.ok(&["archive", "a", "b", "--stop"]);
    sandbox.ok(&["delete", "c", "--force", "--stop"]);
    assert!(!agents.into_iter().any(is_running) && sandbox.names(&[]).is_empty());
}

#[test]
fn a_nightly_branch_follows_head_and_is_not_mistaken_for_anything_else() {
    let mut sandbox = Sandbox::in_repository();
    sandbox.program("agent", "ls >$CTASK_SESSION.seen");
    sandbox.set("CTASK_AGENT", "agent");
    sandbox.out(
        "ctask schedule create --name nightly --hour 2 --command 'ctask run --branch nightly'
         ctask todo add One; ctask schedule run nightly --wait; ctask diff nightly; ctask merge nightly
         touch day; git add day; git commit --quiet -m Day
         ctask todo add Two; ctask run --branch nightly; git grep --quiet day nightly",
    );
    sandbox.workspace(&["fix nightly build", "--repo", "."]);
    sandbox.fails(
        &["merge", "nightly"],
        "say refs/heads/nightly or fix-nightly-build",
    );
    sandbox
        .ok(&["merge", "refs/heads/nightly"])
        .prints("of nightly");
}

#[test]
fn a_task_whose_workspace_was_merged_by_hand_is_completed() {
    let sandbox = Sandbox::in_repository();
    for (id, name, ending) in [
        ("t1", "one", "merge t1"),
        ("t2", "two", "delete --force two"),
    ] {
        sandbox.out(&format!(
            "ctask task add {name}; ctask new --task {id} --no-launch
             (cd $(ctask path {name})/repo; touch {name}; git add {name}; git commit --quiet -m Work)
             ctask diff {id}; git merge --quiet ctask/{name}; ctask {ending}"
        ));
        assert_eq!(sandbox.json(&["task", "show", id])["status"], "completed");
    }
}

#[test]
fn a_breakdown_by_an_agent_that_cannot_be_held_back_loses_no_edit() {
    let sandbox = Sandbox::in_repository();
    sandbox.program("agent", "echo overwritten >README");
    sandbox.write("repo/README", "precious");
    sandbox.fails(
        &["task", "breakdown", "README", "-a", "agent", "--yes"],
        "kept as they were",
    );
    assert_eq!(
        sandbox.out("cat ~/.local/share/ctask/kept/breakdown-*/README"),
        "precious"
    );
}
