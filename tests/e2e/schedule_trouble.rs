//! Schedules under backlogs, wrong clocks, changing machines and shared homes.

use crate::needs;
use crate::runner::with_shell_agent;
use crate::schedules::{create, history};
use crate::support::{PATIENCE, Sandbox, assert_has, assert_lacks, wait_until};

fn statuses(sandbox: &Sandbox) -> Vec<String> {
    let status = |run: &serde_json::Value| run["status"].as_str().unwrap().into();
    history(sandbox).iter().map(status).collect()
}

#[test]
fn a_backlog_prunes_no_run_that_a_caller_is_waiting_for() {
    let sandbox = with_shell_agent();
    create(
        &sandbox,
        "s",
        "[ -e ~/first.pid ] || waiter first; echo answer",
        &[],
    );
    let caller = sandbox.start(&["schedule", "run", "s", "--wait"]);
    sandbox.await_line("first.pid");
    // The caller must not be stopped in the middle of a read, which would keep every writer out.
    let database = sandbox.home.join(".local/share/ctask/schedules.db");
    let lock = rusqlite::Connection::open(database).unwrap();
    lock.busy_timeout(PATIENCE).unwrap();
    lock.execute_batch("BEGIN EXCLUSIVE").unwrap();
    let pid = caller.child.id();
    sandbox.out(&format!("kill -STOP {pid}"));
    wait_until("the caller has stopped", || {
        sandbox.out(&format!("ps -o stat= -p {pid}")).contains('T')
    });
    drop(lock);
    for _ in 0..105 {
        sandbox.ok(&["schedule", "run", "s"]);
    }
    sandbox.write("first.stop", "");
    wait_until("all have run", || {
        statuses(&sandbox)
            .iter()
            .all(|status| status == "succeeded")
    });
    assert_eq!(history(&sandbox).len(), 101);
    sandbox.out(&format!("kill -CONT {}", caller.child.id()));
    caller.finish().exits(0).prints("answer");
}

#[test]
fn a_tick_with_a_wrong_clock_does_not_stop_a_schedule() {
    needs!("faketime");
    for wrong in ["+365d", "-365d"] {
        let sandbox = Sandbox::new();
        create(&sandbox, "s", "true", &["--interval-seconds", "3600"]);
        sandbox.out(&format!(
            "faketime -f {wrong} ctask schedule tick --wait; ctask schedule tick --wait"
        ));
        let before = history(&sandbox).len();
        sandbox.out("faketime -f +2h ctask schedule tick --wait");
        assert_eq!(history(&sandbox).len(), before + 1, "{wrong}");
    }
}

#[test]
fn skips_behind_a_hung_run_send_one_notification() {
    needs!("faketime");
    let sandbox = with_shell_agent();
    create(
        &sandbox,
        "s",
        "waiter hung",
        &["--interval-seconds", "3600"],
    );
    sandbox.out("ctask schedule run s; for hour in 1 2 3 4; do faketime -f +${hour}h ctask schedule tick; done");
    assert_eq!(
        statuses(&sandbox),
        ["running", "queued", "skipped", "skipped", "skipped"]
    );
    assert_eq!(sandbox.read("notified").matches("being skipped").count(), 1);
    sandbox.out("ctask schedule delete s; ctask schedule stop r1");
}

#[test]
fn deleting_a_schedule_ends_a_run_that_waits_for_its_workspace() {
    let sandbox = with_shell_agent();
    sandbox.workspace(&["w"]);
    let (_session, _) = sandbox.start_waiter("a", &["resume", "w"]);
    create(
        &sandbox,
        "s",
        "touch ~/ran",
        &["--workspace-url", "w", "--retries", "2"],
    );
    sandbox.ok(&["schedule", "run", "s"]);
    wait_until("it waits", || statuses(&sandbox) == ["waiting"]);
    sandbox.ok(&["schedule", "delete", "s"]);
    wait_until("it is skipped", || statuses(&sandbox) == ["skipped"]);
    assert!(!sandbox.exists("ran"));
}

#[test]
fn a_run_keeps_what_the_agents_login_and_network_need_but_no_secret() {
    let sandbox = Sandbox::new();
    let created = sandbox.sh(
        "CLAUDE_CONFIG_DIR=/claude CODEX_HOME=/codex no_proxy=lan SSL_CERT_FILE=/roots OTHER=x \
         HTTPS_PROXY=http://me:tiger-lily@proxy ctask schedule create --name s --trigger t --command env",
    );
    created.says("HTTPS_PROXY holds a secret");
    let variables = sandbox.out("ctask schedule run s --wait");
    for kept in [
        "CLAUDE_CONFIG_DIR=/claude",
        "CODEX_HOME=/codex",
        "no_proxy=lan",
        "SSL_CERT_FILE=/roots",
    ] {
        assert_has(&variables, kept);
    }
    assert_lacks(&variables, "OTHER=");
    sandbox.out("not grep -ra tiger-lily ~/.local");
}

#[test]
fn a_path_entry_for_one_shell_is_resolved_and_doctor_finds_a_program_that_has_gone() {
    let sandbox = Sandbox::new();
    sandbox.program("mine", "true");
    sandbox.out(
        "mkdir tools fnm_multishells; mv bin/mine tools; ln -s ~/tools fnm_multishells/1
        PATH=~/fnm_multishells/1:$PATH ctask schedule create --name s --trigger t --command 'mine now'
        ctask schedule create --name other --trigger t --command 'cd /; true'
        rm -r fnm_multishells; ctask schedule run s --wait",
    );
    assert_lacks(&sandbox.ctask(&["doctor"]).stdout, "cannot find");
    sandbox.out("rm tools/mine");
    sandbox
        .ctask(&["doctor"])
        .prints("Schedule s: its runs cannot find mine");
}

#[test]
fn another_host_with_the_same_home_leaves_a_live_run_alone() {
    let sandbox = with_shell_agent();
    if !sandbox.has_namespaces() {
        return;
    }
    create(&sandbox, "s", "waiter work", &[]);
    sandbox.ok(&["schedule", "run", "s"]);
    sandbox.await_line("work.pid");
    let elsewhere = "unshare --map-root-user --uts --pid --fork --mount-proc sh -c";
    sandbox
        .sh(&format!(
            "{elsewhere} 'hostname other; ctask schedule tick; ctask schedule stop r1'"
        ))
        .says("stop it there");
    assert_eq!(statuses(&sandbox), ["running"]);
    sandbox.write("work.stop", "");
    wait_until("it ends", || statuses(&sandbox) == ["succeeded"]);
}
