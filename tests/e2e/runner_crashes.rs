//! The runner under `kill -9`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::process::CommandExt;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use crate::runner::{commits, queue, with_shell_agent};
use crate::support::{Background, Sandbox, is_running, signal, wait_until};

const TASKS: usize = 6;
/// After this many, the run is left to finish.
const MOST_KILLS: usize = 40;

#[test]
fn a_killed_run_is_finished_by_the_next() {
    let sandbox = with_shell_agent();
    queue(
        &sandbox,
        &[(
            "Work",
            "test -e early && touch late || { touch early; waiter agent; }",
        )],
    );
    let run = sandbox.start(&["run"]);
    let agent = sandbox.await_line("agent.pid").parse().unwrap();
    signal(run.child.id(), Signal::KILL);
    run.finish();
    sandbox.ok(&["run"]);
    wait_until("the orphan is ended", || !is_running(agent));
    assert_eq!(commits(&sandbox), ["Work early late"]);
}

#[test]
fn a_task_that_its_agent_had_completed_is_still_finished() {
    let sandbox = with_shell_agent();
    let work = "test -e early || { touch early; ctask task complete t1 && waiter agent; }";
    sandbox.ok(&["task", "add", "Work", "-d", work]);
    let run = sandbox.start(&["run", "--tasks"]);
    sandbox.await_line("agent.pid");
    signal(run.child.id(), Signal::KILL);
    run.finish();
    sandbox.ok(&["run", "--tasks"]);
    assert_eq!(commits(&sandbox), ["Work early"]);
}

#[test]
fn killed_at_random_in_todo_md() {
    for_each_seed(&["run"]);
}

#[test]
fn killed_at_random_in_the_graph() {
    for_each_seed(&["run", "--tasks"]);
}

#[test]
fn killed_at_random_in_worktrees() {
    for_each_seed(&["run", "--tasks", "--jobs", "3"]);
}

/// Set `CTASK_TEST_SEEDS` for a longer trial.
fn for_each_seed(run: &[&str]) {
    let seeds = std::env::var("CTASK_TEST_SEEDS").map_or(2, |seeds| seeds.parse().unwrap());
    let trial = |seed| {
        println!("seed {seed}");
        let sandbox = with_tasks(run.contains(&"--tasks"));
        let kills = kill_until_finished(&sandbox, run, seed);
        check_each_was_done_once(&sandbox);
        kills
    };
    let kills: usize = (0..seeds).map(trial).sum();
    println!("{kills} kills");
    assert!(kills > 0);
}

/// Each try of a task makes a file of its own, and then says so in `~/made`.
fn with_tasks(in_graph: bool) -> Sandbox {
    let sandbox = with_shell_agent();
    for number in 1..=TASKS {
        let (title, work) = (
            format!("T{number}"),
            format!("touch T{number}-$$; echo T{number}-$$ >>~/made"),
        );
        match (in_graph, number) {
            (false, _) => queue(&sandbox, &[(&title, &work)]),
            (true, TASKS) => drop(sandbox.ok(&[
                "task",
                "add",
                &title,
                "-b",
                "t2",
                "-d",
                &format!("ls T2-* >/dev/null && {work}"),
            ])),
            (true, _) => drop(sandbox.ok(&["task", "add", &title, "-d", &work])),
        }
    }
    sandbox.out(
        "git add .; git reset -q -- TODO.md; git commit -q --amend --no-edit; echo mine >README",
    );
    sandbox
}

/// Returns how many runs were killed. Some lose only their own process, and some their whole group.
fn kill_until_finished(sandbox: &Sandbox, run: &[&str], seed: u64) -> usize {
    let began = Instant::now();
    sandbox.ok(&[run, &["--max-tasks", "1"]].concat());
    let one_task = began.elapsed();
    for kills in 0..MOST_KILLS {
        let mut hasher = DefaultHasher::new();
        (seed, kills).hash(&mut hasher);
        let random = hasher.finish();
        let mut runner = Background::start(sandbox.command("ctask", run).process_group(0));
        std::thread::sleep(Duration::mul_f64(one_task, (random % 1000) as f64 / 800.0));
        if runner.child.try_wait().unwrap().is_some() {
            runner.finish().exits(0);
            return kills;
        } else if random & 1 << 32 == 0 {
            signal(runner.child.id(), Signal::KILL);
        } else {
            kill_process_group(Pid::from_child(&runner.child), Signal::KILL).unwrap();
        }
        runner.finish();
    }
    sandbox.ok(run);
    MOST_KILLS
}

fn check_each_was_done_once(sandbox: &Sandbox) {
    let (commits, done, made) = (
        commits(sandbox),
        sandbox.read("repo/DONE.md"),
        sandbox.read("made"),
    );
    assert_eq!(
        [commits.len(), done.matches("**Status:**").count()],
        [TASKS; 2],
        "{commits:?}\n{done}"
    );
    assert_eq!(
        done.matches("**Status:** completed").count(),
        TASKS,
        "{done}"
    );
    for title in (1..=TASKS).map(|number| format!("T{number}")) {
        let commit = commits
            .iter()
            .find(|commit| commit.starts_with(&format!("{title} ")))
            .unwrap();
        let files: Vec<_> = commit
            .split(' ')
            .skip(1)
            .filter(|&file| file != ".tasks/tasks.json")
            .collect();
        assert!(
            files.iter().all(|file| file.starts_with(&title)),
            "{commit}"
        );
        assert!(
            made.lines()
                .all(|file| !file.starts_with(&title) || files.contains(&file)),
            "{commit}\n{made}"
        );
    }
    let keys = sandbox.out("git log --format='%(trailers:key=Ctask-Attempt,valueonly)'");
    assert_eq!(
        keys.split_whitespace()
            .filter(|key| done.matches(key).count() == 1)
            .count(),
        TASKS
    );
    let left = "ctask todo list; ctask task list -s open,progress; git branch; git worktree list | tail -n +2
        git status --short -- . ':!TODO.md' ':!*.ctask-*.tmp'";
    assert_eq!(sandbox.out(left), "* main\n M README\n?? DONE.md\n");
}
