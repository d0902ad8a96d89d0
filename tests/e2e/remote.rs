//! Other machines, played by a real sshd on loopback with its own keys and home.

use serde_json::json;

use crate::needs;
use crate::support::hosts::{Pair, SSHD};
use crate::support::{Terminal, assert_has, is_running};

#[test]
fn schedules_and_memory_live_on_the_host_and_arguments_arrive_whole() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &Pair::with_ctask();
    let text = format!(
        "it's \"$HOME\" `id` ; \\ ! * --host x 日本語\n\t{}\n",
        "'".repeat(100_000)
    );
    near.ok(&["memory", "append", "--host", "far", &text]);
    assert_eq!(far.ok(&["memory", "read"]).stdout, text);
    assert_eq!(near.ok(&["memory", "--host=far", "read"]).stdout, text);

    let command = r#"cat "$CTASK_EVENT_FILE"; exit 9"#;
    near.ok(&[
        "schedule",
        "create",
        "--host",
        "far",
        "--name",
        "a b",
        "--trigger",
        "push",
        "--command",
        command,
    ]);
    let trigger = "echo '[1]' | ctask schedule --host far trigger 'a b' --trigger push --event-id 1 --payload - --wait";
    assert_eq!(near.sh(trigger).exits(9).stdout, "[1]\n");
    assert_eq!(
        (
            near.json(&["schedule", "list"]),
            far.json(&["schedule", "list"])[0]["name"].clone()
        ),
        (json!([]), json!("a b"))
    );
    near.fails(&["list", "--host=-oProxyCommand=x"], "as ssh knows it");
}

#[test]
fn all_hosts_are_merged_and_a_silent_one_is_marked() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &Pair::with_ctask();
    crate::schedules::create(near, "here", "true", &[]);
    crate::schedules::create(far, "there", "true", &[]);
    near.ok(&["remote", "add", "far"]);
    near.ok(&["remote", "add", "mute"])
        .says("mute is unreachable");
    let listed = near.json(&["schedule", "list", "--all-hosts"]);
    let found: Vec<_> = (0..3)
        .map(|index| {
            json!([
                listed[index]["host"],
                listed[index]["name"],
                listed[index]["status"]
            ])
        })
        .collect();
    assert_eq!(
        json!(found),
        json!([
            ["local", "here", null],
            ["far", "there", null],
            ["mute", null, "unreachable"]
        ])
    );
    near.ok(&["remote", "remove", "mute"]);
    near.ok(&["schedule", "list", "--all-hosts"])
        .prints("there");
}

#[test]
fn a_missing_or_older_ctask_is_named_and_an_upgrade_spares_sessions() {
    needs!("ssh", SSHD, "tmux");
    let Pair { near, far, .. } = &Pair::new();
    near.fails(&["list", "--host", "far"], "ctask is missing on far");
    far.program("ctask", "echo ctask 0.0.1");
    near.ok(&["remote", "add", "far"])
        .says("has ctask 0.0.1, which is older");
    near.fails(&["list", "--host", "far"], "ctask remote upgrade far");
    far.program("uname", "echo Darwin arm64");
    near.fails(&["remote", "upgrade", "far"], "far is macos aarch64");
    far.out("rm bin/uname");
    near.ok(&["remote", "upgrade", "far"]).prints("/bin/ctask");

    far.install_waiter();
    far.program("agent", "echo at work; exec waiter a");
    far.ok(&["new", "far away", "-d", "--agent", "agent"]);
    let agent = far.await_line("a.pid").parse().unwrap();
    near.ok(&["remote", "upgrade", "far"]);
    assert!(is_running(agent));
    assert_has(&near.ok(&["list", "--host", "far"]).stdout, "persistent");
    let terminal = Terminal::open(near);
    terminal
        .run("ctask attach --host far 'far away'")
        .sees("at work");
    far.write("a.stop", "");
    terminal.sees("exit=0.");
}

#[test]
fn input_that_a_dropped_connection_cut_short_changes_nothing() {
    needs!("ssh", SSHD);
    let Pair { near, far, .. } = &Pair::with_ctask();
    far.ok(&["memory", "append", "whole"]);
    near.out(r"mv bin/ssh bin/real-ssh; head -c 9000 /dev/zero | tr '\0' x >text");
    near.program("ssh", r#"head -c 5000 | real-ssh "$@""#);
    near.sh("ctask memory replace --host far - <text")
        .exits(1)
        .says("cut short");
    assert_eq!(far.ok(&["memory", "read"]).stdout, "whole\n");
}
