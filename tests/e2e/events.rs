//! `ctask events`, and the debug log.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::runner::{queue, with_shell_agent};
use crate::support::{Sandbox, assert_has, project_file, wait_until};

fn events(sandbox: &Sandbox, flags: &[&str]) -> Vec<Value> {
    let output = sandbox.ok(&[&["events"], flags].concat());
    output
        .stdout
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect()
}

fn kinds(events: &[Value]) -> Vec<&str> {
    events
        .iter()
        .map(|event| event["kind"].as_str().unwrap())
        .collect()
}

#[test]
fn a_run_logs_its_sessions_its_tasks_and_its_end() {
    let sandbox = with_shell_agent();
    assert_eq!(sandbox.ok(&["events"]).stdout, "");
    queue(&sandbox, &[("Good", "touch good"), ("Bad", "exit 3")]);
    sandbox.ctask(&["run"]).exits(1);
    let logged = events(&sandbox, &["--since", "1h"]);
    let task = |ending| ["task.started", "session.started", "session.ended", ending];
    assert_eq!(
        kinds(&logged),
        [
            &["run.started"][..],
            &task("task.completed"),
            &task("task.failed"),
            &["run.ended"]
        ]
        .concat()
    );
    assert_eq!(logged[8]["error"], "it exited with code 3");
    assert_eq!(
        logged
            .iter()
            .map(|event| event["id"].as_str().unwrap())
            .collect::<BTreeSet<_>>()
            .len(),
        10
    );
    assert!(logged.iter().all(|event| {
        event["time"]
            .as_str()
            .unwrap()
            .parse::<chrono::DateTime<chrono::Utc>>()
            .is_ok()
    }));
    assert_eq!(sandbox.json(&["events"]), Value::from(logged));
    wait_until("the events are old", || {
        events(&sandbox, &["--since", "0.05s"]).is_empty()
    });
}

#[test]
fn following_shows_new_events_and_ends_with_its_reader() {
    let sandbox = with_shell_agent();
    sandbox.workspace(&["early"]);
    let mut command = sandbox.command("sh", &["-c", "ctask events --follow | sed -u 2q >~/seen"]);
    let follower = crate::support::Background::start(&mut command);
    assert_has(&sandbox.await_line("seen"), "workspace.created");
    sandbox.ok(&["archive", "early"]);
    follower.finish().exits(0);
    assert_has(&sandbox.read("seen"), "workspace.archived");
}

#[test]
fn every_logged_kind_is_documented() {
    let source = fs_err::read_to_string(project_file("ctask/src/event/kinds.rs")).unwrap();
    let names = source
        .split("rename = \"")
        .skip(1)
        .map(|rest| rest.split('"').next().unwrap());
    let logged: Vec<_> = names.filter(|name| name.contains('.')).collect();
    assert!(logged.len() > 10);
    for kind in logged {
        assert_has(include_str!("../../docs/events.md"), &format!("`{kind}`"));
    }
}

#[test]
fn the_debug_log_shows_commands_and_errors_that_are_passed_over() {
    let mut sandbox = with_shell_agent();
    sandbox.set("CTASK_LOG", "debug");
    sandbox.set("CTASK_NOTIFY_COMMAND", "exit 1");
    queue(&sandbox, &[("Work", "touch work")]);
    sandbox
        .ok(&["run"])
        .says(" commit ")
        .says("running: /bin/sh -c 'exit 1'")
        .says("/bin/agent 'touch work'");
    sandbox
        .ctask(&["new", "x", "--repo", ".", "--base", "nonsense"])
        .says("passed over: git rev-parse failed");
}
