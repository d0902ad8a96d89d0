//! `ctask run --tasks`, in the checkout and in worktrees.

use crate::runner::{commits, with_shell_agent};
use crate::support::{assert_has, assert_lacks, is_running};

#[test]
fn the_graph_is_a_queue() {
    let sandbox = with_shell_agent();
    sandbox.write("repo/plan.md", "Go slowly");
    sandbox.out(
        "ctask task add One -d 'touch one; echo Made one'; ctask task add Two -b t1 -p plan.md -d 'touch two'
        ctask task add Bad -d false; git add .; git commit -qm Tasks",
    );
    sandbox.fails(&["run", "--tasks", "t2"], "not ready, so not run: t2");
    sandbox.ok(&["run", "--tasks", "t1", "t2"]);
    for carried in [
        "Do task t2: Two",
        "plan.md:\n\nGo slowly",
        "t1 (One). What came of it:\n\nMade one",
    ] {
        assert_has(&sandbox.read("prompt"), carried);
    }
    assert_eq!(
        commits(&sandbox)[1..],
        ["One .tasks/tasks.json one", "Two .tasks/tasks.json two"]
    );
    assert_eq!(sandbox.out("git status --short"), "?? DONE.md\n");
    sandbox.ctask(&["run", "--tasks"]).exits(1);
    assert_eq!(
        sandbox.out("ctask task list --compact | cut -d' ' -f1"),
        "t1:One[C]\nt2:Two[C]\nt3:Bad[O]\n"
    );
}

#[test]
fn jobs_run_together_and_a_conflict_keeps_its_branch() {
    let sandbox = with_shell_agent();
    sandbox.configure("setup_command = 'test -f .env && touch ready.tmp'");
    // Each of the first three waits until all have started.
    sandbox.program("meet", "test -f ready.tmp || exit 1; touch ~/here$1; until [ -e ~/here1 -a -e ~/here2 -a -e ~/here3 ]; do sleep 0.02; done");
    sandbox.out(
        r#"printf '.env\n*.tmp\n' >.gitignore; echo .env >.worktreeinclude; touch .env
        ctask task add A -d 'meet 1 && echo a >README'; ctask task add B -d 'meet 2 && touch b'
        ctask task add Clash -d 'grep -q "^<<" README && exit; meet 3; until grep -q "^a" ~/repo/README; do sleep 0.02; done; echo c >README'
        ctask task add AfterB -b t2 -d 'test -f b && touch after'; ctask task add AfterClash -b t3 -d 'touch never'
        git add .; git commit -qm Tasks; echo mine >loose"#,
    );
    let output = sandbox.fails(
        &[
            "run",
            "--tasks",
            "--jobs",
            "3",
            "--keep-going",
            "--verify",
            "test ! -e loose",
        ],
        "conflicts with other work in README",
    );
    assert_lacks(&output.prints("on ctask/t3-clash").stdout, "AfterClash");
    let mut landed = commits(&sandbox).split_off(1);
    landed.sort();
    assert_eq!(
        landed,
        [
            "A .tasks/tasks.json README",
            "AfterB .tasks/tasks.json after",
            "B .tasks/tasks.json b"
        ]
    );
    assert_eq!(
        sandbox
            .out("git show ctask/t3-clash:README; git branch | wc -l; git worktree list | wc -l; cat loose")
            .split_whitespace()
            .collect::<String>(),
        "c21mine"
    );
}

#[test]
fn a_task_that_its_agent_completes_unblocks_nothing_until_it_has_landed() {
    let sandbox = with_shell_agent();
    sandbox.out(
        "ctask task add Slow -d 'ctask task complete t1 && touch ~/said && waiter slow && touch slow'
        ctask task add Quick -d 'until [ -e ~/said ]; do sleep 0.02; done; touch quick'
        ctask task add AfterSlow -b t1 -d 'test -f slow && touch after'
        ctask task add AfterQuick -b t2 -d 'touch ~/slow.stop'",
    );
    sandbox
        .ok(&["run", "--tasks", "--jobs", "2"])
        .says("4 tasks done");
}

#[test]
fn a_hold_names_the_worktree_to_put_right() {
    let sandbox = with_shell_agent();
    let leak =
        "pwd >~/where; touch code; echo ghp_$(echo R8f2LqZ7xNw4Tb9KcV3mYs6HdJ1pGa5UeW0i) >token";
    sandbox.ok(&["task", "add", "Leak", "-d", leak]);
    let held = sandbox.fails(&["run", "--tasks", "--jobs", "2"], "credential at token:1");
    held.says(&sandbox.await_line("where"));
    sandbox.out("rm $(cat ~/where)/token; ctask run --tasks");
    assert_eq!(commits(&sandbox), ["Leak code"]);
}

#[test]
fn the_timeout_covers_the_setup_command() {
    let sandbox = with_shell_agent();
    sandbox.configure("setup_command = 'waiter setup'");
    sandbox.ok(&["task", "add", "Work"]);
    sandbox.fails(
        &["run", "--tasks", "--jobs", "1", "--timeout", "1s"],
        "setup_command timed out",
    );
    assert!(!is_running(
        sandbox.await_line("setup.pid").parse().unwrap()
    ));
}

#[test]
fn named_tasks_do_not_take_up_other_unfinished_work() {
    let sandbox = with_shell_agent();
    sandbox.ok(&["task", "add", "Graph", "-d", "touch graph"]);
    sandbox
        .ok(&["run"])
        .says("for the task graph, pass --tasks");
    sandbox.out(
        "ctask todo add Queued 'touch queued'; ln -s /bin/false .git/hooks/pre-commit; not ctask run",
    );
    sandbox.out("rm .git/hooks/pre-commit");
    sandbox.fails(
        &["run", "--tasks", "t1"],
        "\"Queued\" was left unfinished here; first run: ctask run",
    );
    sandbox.out("ctask run; ctask run --tasks t1");
    assert_eq!(commits(&sandbox), ["Queued queued", "Graph graph"]);
}

#[test]
fn a_job_whose_whole_result_is_ignored_keeps_it() {
    let sandbox = with_shell_agent();
    sandbox.out("echo report >.git/info/exclude; ctask task add Report -d 'echo result >report'");
    sandbox
        .ok(&["run", "--tasks", "--jobs", "2"])
        .says("kept what was not committed (report)");
    assert_eq!(
        sandbox.out("cat ~/.local/share/ctask/kept/*/report"),
        "result\n"
    );
}

#[test]
fn a_failed_verification_shows_how_it_ended() {
    let sandbox = with_shell_agent();
    sandbox.ok(&["task", "add", "Work", "-d", "touch work"]);
    sandbox.fails(
        &["run", "--tasks", "--verify", "mak test"],
        "mak: not found",
    );
}

#[test]
fn a_job_starts_in_a_directory_that_git_does_not_track_yet() {
    let sandbox = with_shell_agent();
    sandbox.out(
        "mkdir fresh; ctask task add Work -d 'touch file'; ctask run -C fresh --tasks --jobs 2",
    );
    assert_eq!(commits(&sandbox), ["Work fresh/file"]);
}
