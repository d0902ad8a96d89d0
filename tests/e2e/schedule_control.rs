//! Changing, pausing, stopping and killing a schedule's runs.

use rustix::process::Signal;

use crate::needs;
use crate::schedules::{await_statuses, create, statuses};
use crate::support::{Sandbox, is_running, signal};

const TRIGGER: &str = "ctask schedule trigger job --trigger push --payload 7 --event-id";

#[test]
fn a_queued_run_follows_an_update() {
    let sandbox = Sandbox::in_repository();
    sandbox.program("agent", r#"echo "$1 $(cat "$CTASK_EVENT_FILE")" >>~/ran"#);
    create(&sandbox, "job", "false", &[]);
    let hold_and_update = |event: &str, flags: &str| {
        sandbox.out(&format!(
            "ctask schedule pause job; {TRIGGER} {event}; ctask schedule update job {flags}; ctask schedule resume job"
        ))
    };
    hold_and_update("1", "--prompt go --agent 'agent a' --agent 'agent b'");
    await_statuses(&sandbox, &["succeeded"; 2]);
    hold_and_update("2", "--command 'agent command'");
    await_statuses(
        &sandbox,
        &["succeeded", "succeeded", "succeeded", "skipped"],
    );
    assert_eq!(sandbox.out("sort ~/ran"), "a 7\nb 7\ncommand 7\n");
}

#[test]
fn a_waiting_run_does_not_begin_while_its_schedule_is_paused() {
    let sandbox = Sandbox::new();
    sandbox.workspace(&["busy"]);
    let (session, _) = sandbox.start_waiter("agent", &["resume", "busy"]);
    create(
        &sandbox,
        "job",
        "test -e ~/resumed",
        &["--workspace", "busy"],
    );
    sandbox.out(&format!("{TRIGGER} 1"));
    await_statuses(&sandbox, &["waiting"]);
    sandbox.out("ctask schedule pause job; touch agent.stop");
    session.finish().exits(0);
    crate::support::wait_until("it says why", || {
        sandbox.out("ctask schedule history").contains("is paused")
    });
    sandbox.out("touch resumed; ctask schedule resume job");
    await_statuses(&sandbox, &["succeeded"]);
}

#[test]
fn stopping_a_schedule_stops_each_of_its_agents() {
    let sandbox = Sandbox::in_repository();
    sandbox.install_waiter();
    sandbox.out("ctask schedule create --name job --trigger push --prompt go --agent 'waiter a' --agent 'waiter b'");
    sandbox.ok(&["schedule", "run", "job"]);
    let agents = ["a.pid", "b.pid"].map(|file| sandbox.await_line(file).parse().unwrap());
    sandbox.ok(&["schedule", "stop", "job"]);
    assert_eq!(
        (agents.map(is_running), statuses(&sandbox)),
        ([false; 2], vec!["interrupted".into(); 2])
    );
}

#[test]
fn a_killed_command_is_interrupted_and_leaves_only_a_tmux_server() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    create(
        &sandbox,
        "job",
        "tmux new-session -d; waiter child & exec waiter shell",
        &[],
    );
    sandbox.ok(&["schedule", "run", "job"]);
    let [shell, child] =
        ["shell.pid", "child.pid"].map(|file| sandbox.await_line(file).parse().unwrap());
    sandbox.out("tmux new-session -d waiter mine");
    let mine = sandbox.await_line("mine.pid").parse().unwrap();
    signal(shell, Signal::KILL);
    await_statuses(&sandbox, &["interrupted"]);
    assert_eq!([child, mine].map(is_running), [false, true]);
}

#[test]
fn doctor_names_a_schedule_whose_directory_is_gone() {
    let sandbox = Sandbox::new();
    sandbox.out(
        "mkdir place; cd place; ctask schedule create --name job --trigger push --command true; mv ../place ../moved",
    );
    sandbox
        .ctask(&["doctor"])
        .prints("[FAIL] Schedule job: its directory is gone");
}
