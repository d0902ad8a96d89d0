//! Schedules that run commands: time, slots, events and the environment.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::needs;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, is_running, signal, wait_until};

/// One that the clock will not start during the test, unless `flags` say when.
pub fn create(sandbox: &Sandbox, name: &str, command: &str, flags: &[&str]) -> Value {
    sandbox.json(
        &[
            &[
                "schedule",
                "create",
                "--name",
                name,
                "--command",
                command,
                "--trigger",
                "push",
            ],
            flags,
        ]
        .concat(),
    )
}

/// Oldest first.
pub fn history(sandbox: &Sandbox) -> Vec<Value> {
    sandbox
        .json(&["schedule", "history", "-n", "0"])
        .as_array()
        .unwrap()
        .iter()
        .rev()
        .cloned()
        .collect()
}

pub fn statuses(sandbox: &Sandbox) -> Vec<String> {
    history(sandbox)
        .iter()
        .map(|run| run["status"].as_str().unwrap().into())
        .collect()
}

#[track_caller]
pub fn await_statuses(sandbox: &Sandbox, expected: &[&str]) {
    crate::support::eventually(|| statuses(sandbox) == expected);
    assert_eq!(statuses(sandbox), expected, "{:#}", json!(history(sandbox)));
}

/// As if the machine had been off.
fn make_overdue(sandbox: &Sandbox) {
    let database =
        rusqlite::Connection::open(sandbox.home.join(".local/share/ctask/schedules.db")).unwrap();
    let sql = "UPDATE schedules SET due_at = 0, record = json_set(record, '$.next_run_at', '2001-01-01T00:00:00Z')";
    database
        .execute(&format!("{sql} WHERE due_at IS NOT NULL"), [])
        .unwrap();
}

fn trigger<'a>(event: &'a str, more: &[&'a str]) -> Vec<&'a str> {
    [
        &[
            "schedule",
            "trigger",
            "job",
            "--trigger",
            "push",
            "--event-id",
            event,
        ],
        more,
    ]
    .concat()
}

const HOURLY: &[&str] = &["--schedule", "interval", "--interval-seconds", "3600"];

#[test]
fn preview_prints_each_kind_in_its_zone() {
    let sandbox = Sandbox::new();
    let preview = |flags: &str| {
        sandbox.out(&format!(
            "ctask schedule preview --from 2027-03-13T12:00:00Z --count 2 {flags}"
        ))
    };
    let cases = [
        (
            "--schedule once --run-at '2027-03-16 18:00' --timezone asia/tokyo",
            "2027-03-16T18:00:00+09:00\n",
        ),
        (
            "--schedule interval --interval-seconds 900",
            "2027-03-13T12:15:00Z\n2027-03-13T12:30:00Z\n",
        ),
        (
            "--hour 2 --minute 30 --timezone America/New_York",
            "2027-03-14T03:00:00-04:00\n2027-03-15T02:30:00-04:00\n",
        ),
        (
            "--schedule weekly --weekday 1,sun --hour 8",
            "2027-03-14T08:00:00Z\n2027-03-15T08:00:00Z\n",
        ),
        (
            "--schedule monthly --day 31 --hour 7",
            "2027-03-31T07:00:00Z\n2027-04-30T07:00:00Z\n",
        ),
        (
            "--schedule cron --cron '0 10 * * 1,2,3,4,5'",
            "2027-03-15T10:00:00Z\n2027-03-16T10:00:00Z\n",
        ),
    ];
    for (flags, expected) in cases {
        assert_eq!(preview(flags), expected, "{flags}");
    }
    assert_has(
        &sandbox.out("TZ=Asia/Kolkata ctask schedule preview --hour 9"),
        "T09:00:00+05:30",
    );
}

#[test]
fn what_could_never_work_is_refused() {
    let sandbox = Sandbox::new();
    let cases = [
        ("--cron '0 0 30 2 *'", 1, "would never run"),
        ("--run-at 2001-01-01", 1, "has passed"),
        ("--schedule event", 1, "name a --trigger"),
        ("--cron '* * * *'", 1, "five fields"),
        ("--schedule daily", 2, "needs --hour"),
        (
            "--schedule daily --hour 9 --weekday 1",
            1,
            "--weekday means nothing",
        ),
        ("--hour 24", 1, "24"),
        ("--hour 9 --timezone Europe/Berlim", 1, "did you mean"),
        (
            "--hour 9 --working-directory ../out",
            1,
            "relative path inside",
        ),
        ("--hour 9 --repo-url ~", 1, "not in a git repository"),
        (
            "--hour 9 --workspace-url https://example.com/x",
            1,
            "not a file URL",
        ),
        ("--hour 9 --env-file absent", 1, "does not exist"),
        ("--hour 9 --verify true", 1, "go with --prompt"),
    ];
    for (flags, code, message) in cases {
        sandbox
            .sh(&format!(
                "ctask schedule create --name job --command true {flags}"
            ))
            .exits(code)
            .says(message);
    }
    assert_eq!(sandbox.json(&["schedule", "list"]), json!([]));
}

#[test]
fn a_schedule_is_made_changed_and_deleted_by_id_or_name() {
    let sandbox = Sandbox::new();
    sandbox.write("my place/sub/file", "");
    let url = format!("file://{}/my%20place", sandbox.home.display());
    let words = [
        "schedule",
        "create",
        "--name",
        "Job",
        "--command",
        "pwd",
        "--weekday",
        "fri",
        "--hour",
        "9",
        "--minute",
        "5",
    ];
    sandbox
        .ok(&[
            &words[..],
            &["--workspace-url", &url, "--working-directory", "sub"],
        ]
        .concat())
        .prints("  next: ")
        .says("nothing is keeping time");
    sandbox.fails(&words, "already a schedule");
    sandbox.ctask(&["doctor"]).prints("ctask schedule install");
    let id = sandbox.json(&["schedule", "list"])[0]["id"]
        .as_str()
        .unwrap()
        .to_string();
    sandbox
        .ok(&[
            "schedule",
            "update",
            "--task-id",
            &id,
            "--hour",
            "10",
            "--name",
            "chore",
        ])
        .prints("Fri at 10:05 UTC");
    sandbox
        .ok(&["schedule", "run", "CHORE", "--wait"])
        .prints("/my place/sub\n");
    sandbox.ok(&["schedule", "list"]).prints("r1 succeeded");
    sandbox
        .ok(&["schedule", "show", "chore"])
        .prints("~/my place/sub");
    sandbox.fails(&["schedule", "pause", "chores"], "did you mean \"chore\"");
    sandbox.ok(&["schedule", "delete", &id]);
    sandbox.fails(&["schedule", "run", "chore"], "has been deleted");
    create(&sandbox, "chore", "true", &[]);
}

#[test]
fn racing_ticks_after_downtime_start_one_run() {
    let sandbox = Sandbox::new();
    create(
        &sandbox,
        "job",
        "echo ran >>~/log",
        &[HOURLY, &["--max-concurrency", "8"]].concat(),
    );
    assert_eq!(sandbox.json(&["schedule", "tick"]), json!([]));
    make_overdue(&sandbox);
    let ticks: Vec<_> = (0..8)
        .map(|_| sandbox.start(&["schedule", "tick", "--wait"]))
        .collect();
    ticks
        .into_iter()
        .for_each(|tick| drop(tick.finish().exits(0)));
    assert_eq!(
        (statuses(&sandbox), sandbox.read("log")),
        (vec!["succeeded".into()], "ran\n".into())
    );
    assert_eq!(history(&sandbox)[0]["trigger"], "schedule");
}

#[test]
fn one_occurrence_queues_for_a_slot_and_a_pause_holds_it() {
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    create(&sandbox, "job", "waiter a", HOURLY);
    for _ in 0..3 {
        make_overdue(&sandbox);
        sandbox.ok(&["schedule", "tick"]);
    }
    assert_eq!(statuses(&sandbox), ["running", "queued", "skipped"]);
    sandbox.ok(&["schedule", "pause", "job"]);
    sandbox.write("a.stop", "");
    sandbox.ok(&["schedule", "run", "job", "--wait"]);
    sandbox.ok(&["schedule", "tick"]);
    assert_eq!(
        statuses(&sandbox),
        ["succeeded", "queued", "skipped", "succeeded"]
    );
    sandbox.ok(&["schedule", "resume", "job"]);
    await_statuses(
        &sandbox,
        &["succeeded", "succeeded", "skipped", "succeeded"],
    );
}

#[test]
fn a_killed_run_is_interrupted_and_frees_its_slot() {
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    create(&sandbox, "job", "waiter $CTASK_SCHEDULE_RUN", &[]);
    let supervisor = sandbox.json(&["schedule", "run", "job"])["pid"]
        .as_u64()
        .unwrap() as u32;
    let first: u32 = sandbox.await_line("r1.pid").parse().unwrap();
    sandbox
        .ok(&["schedule", "run", "job"])
        .prints("queued behind");
    signal(supervisor, Signal::KILL);
    wait_until("it is dead", || !is_running(supervisor));
    sandbox.ok(&["schedule", "tick"]);
    assert!(!is_running(first));
    let second: u32 = sandbox.await_line("r2.pid").parse().unwrap();
    sandbox.ok(&["schedule", "stop", "r2"]);
    assert!(!is_running(second));
    assert_eq!(statuses(&sandbox), ["interrupted", "interrupted"]);
}

#[test]
fn a_failure_is_retried_notified_and_mentioned_until_seen() {
    needs!("tmux");
    let mut sandbox = Sandbox::new();
    sandbox.set("CTASK_NOTIFY_COMMAND", r#"echo "$1 $2" >>~/notified"#);
    create(
        &sandbox,
        "job",
        "echo out; echo err >&2; exit 7",
        &[HOURLY, &["--retries", "1"]].concat(),
    );
    make_overdue(&sandbox);
    sandbox.ok(&["schedule", "tick", "--wait"]);
    assert_eq!(
        sandbox.read("notified"),
        "ctask: job run r1 failed: it exited with code 7\n"
    );
    assert_lacks(&sandbox.ok(&["list"]).stderr, "failed");
    let terminal = Terminal::open(&sandbox);
    terminal.run("ctask list").sees("1 scheduled run failed");
    assert_eq!(
        sandbox.ok(&["schedule", "logs", "job"]).stdout,
        "out\nerr\n[ctask] try 2 of 2\nout\nerr\n"
    );
    assert_lacks(
        &terminal.run("ctask list").sees("exit=0.").screen(),
        "failed",
    );
    sandbox.ok(&["schedule", "update", "job", "--retries", "0"]);
    sandbox
        .ctask(&["schedule", "run", "job", "--wait"])
        .exits(7);
}

#[test]
fn a_timeout_ends_the_whole_tree() {
    let sandbox = Sandbox::new();
    create(
        &sandbox,
        "job",
        "(setsid sleep 500 & echo $! >~/daemon); sleep 500",
        &["--timeout", "1s"],
    );
    sandbox
        .ctask(&["schedule", "run", "job", "--wait"])
        .exits(124)
        .says("timed out");
    assert!(!is_running(sandbox.await_line("daemon").parse().unwrap()));
}

#[test]
fn output_keeps_its_start_and_its_end() {
    let sandbox = Sandbox::new();
    create(
        &sandbox,
        "job",
        "echo first; yes | head -c 20000000; echo last",
        &[],
    );
    sandbox.json(&["schedule", "run", "job", "--wait"]);
    let output = sandbox.ok(&["schedule", "logs", "r1"]).stdout;
    assert!(
        output.starts_with("first\n") && output.ends_with("y\nlast\n") && output.len() < 1 << 20
    );
    assert_has(&output, "output was left out");
}

#[test]
fn a_run_gets_the_env_file_and_not_the_shell() {
    let mut sandbox = Sandbox::new();
    sandbox.set("SHELL_KEY", "from-the-shell");
    sandbox.write("keys", "API_KEY=old-secret-value\n");
    create(
        &sandbox,
        "job",
        r#"echo "[$SHELL_KEY] $API_KEY"; test "$API_KEY" = 'new-$ecret-value'"#,
        &["--env-file", "keys"],
    );
    sandbox.write("keys", "\u{feff}export API_KEY='new-$ecret-value'\r\n");
    assert_eq!(
        sandbox.ok(&["schedule", "run", "job", "--wait"]).stdout,
        "[] ****************\n"
    );
    sandbox
        .sh("grep -r -e old-secret -e from-the-shell ~/.local")
        .exits(1);
    sandbox.out("rm keys");
    sandbox.fails(&["schedule", "run", "job", "--wait"], "keys does not exist");
}

#[test]
fn an_event_starts_one_run_however_often_it_comes() {
    let sandbox = Sandbox::new();
    create(
        &sandbox,
        "job",
        r#"cat "$CTASK_EVENT_FILE" >>~/payloads"#,
        &["--schedule", "event", "--max-concurrency", "4"],
    );
    let payload = r#"{"title": "$(touch ~/pwned) `id` '"}"#;
    sandbox.fails(&trigger("1", &["--payload", "{oops"]), "not valid JSON");
    sandbox.fails(
        &[
            "schedule",
            "trigger",
            "job",
            "--trigger",
            "pull",
            "--event-id",
            "1",
        ],
        "it has push",
    );
    let senders: Vec<_> = (0..8)
        .map(|_| sandbox.start(&trigger("1", &["--payload", payload, "--wait"])))
        .collect();
    senders
        .into_iter()
        .for_each(|sender| drop(sender.finish().exits(0)));
    assert_eq!(
        (sandbox.read("payloads"), history(&sandbox).len()),
        (payload.into(), 1)
    );

    sandbox.out("i=0; while [ $((i += 1)) -le 101 ]; do ctask schedule run job; done");
    wait_until("all have run", || {
        statuses(&sandbox)
            .iter()
            .all(|status| status == "succeeded" || status == "failed")
    });
    sandbox.ctask(&["schedule", "run", "job", "--wait"]);
    assert_eq!(history(&sandbox).len(), 100);
    assert!(!sandbox.exists(".local/share/ctask/scheduled/r1"));
    assert_eq!(sandbox.json(&trigger("1", &[]))["duplicate"], true);
}

#[test]
fn a_run_waits_for_its_workspace() {
    let sandbox = Sandbox::new();
    sandbox.workspace(&["busy"]);
    let (session, _) = sandbox.start_waiter("agent", &["resume", "busy"]);
    create(&sandbox, "job", "true", &["--workspace", "busy"]);
    sandbox.ok(&["schedule", "run", "job"]);
    await_statuses(&sandbox, &["waiting"]);
    sandbox
        .ok(&["schedule", "history"])
        .prints("is in use by a session (waiter");
    sandbox.write("agent.stop", "");
    session.finish().exits(0);
    await_statuses(&sandbox, &["succeeded"]);
}

#[test]
fn two_scheduled_queues_in_one_repository_take_turns() {
    let sandbox = Sandbox::in_repository();
    sandbox.install_waiter();
    sandbox.write("repo/TODO.md", "## Wait\na\n");
    for name in ["one", "two"] {
        create(&sandbox, name, "ctask run --agent waiter", HOURLY);
    }
    make_overdue(&sandbox);
    sandbox.ok(&["schedule", "tick"]);
    wait_until("one waits", || {
        statuses(&sandbox).contains(&"waiting".into())
    });
    sandbox.write("a.stop", "");
    await_statuses(&sandbox, &["succeeded", "succeeded"]);
}

#[test]
fn the_daemon_notices_a_new_schedule_and_its_runs_outlive_it() {
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    let daemon = sandbox.start(&["schedule", "daemon"]);
    wait_until("it keeps time", || {
        sandbox.exists(".local/share/ctask/schedules.db")
    });
    sandbox.fails(&["schedule", "daemon"], "already keeping time");
    let created = sandbox.ok(&[
        "schedule",
        "create",
        "--name",
        "job",
        "--command",
        "waiter a",
        "--interval-seconds",
        "1",
    ]);
    assert_eq!(created.warnings(), [""; 0]);
    let run: u32 = sandbox.await_line("a.pid").parse().unwrap();
    signal(daemon.child.id(), Signal::TERM);
    daemon.finish().exits(0).says("started r1 of job");
    assert!(is_running(run));
    sandbox
        .ok(&["schedule", "delete", "job"])
        .says("r1 goes on");
    sandbox.write("a.stop", "");
    wait_until("it ends", || statuses(&sandbox)[0] == "succeeded");
}
