//! Sessions in real tmux.

use rustix::process::Signal;
use serde_json::Value;

use crate::needs;
use crate::support::{Background, Sandbox, Terminal, assert_has, is_running, signal, wait_until};

fn tmux_sessions(sandbox: &Sandbox) -> Vec<String> {
    sandbox
        .sh("tmux list-sessions -F '#S'")
        .stdout
        .lines()
        .map(String::from)
        .collect()
}

fn session(sandbox: &Sandbox, query: &str) -> Value {
    sandbox.json(&["info", query])["session"].take()
}

/// Starts the waiter detached in a new workspace `w`, and returns its process id.
fn start_detached(sandbox: &Sandbox) -> u32 {
    sandbox.install_waiter();
    sandbox
        .ok(&["new", "w", "-d", "-a", "waiter agent"])
        .says("ctask attach w");
    sandbox.await_line("agent.pid").parse().unwrap()
}

#[test]
fn a_detached_session_is_finalized_with_nobody_attached() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.configure(r#"notify_command = 'echo "$1 / $CTASK_NOTIFY_MESSAGE" >~/notified; false'"#);
    sandbox.write(
        ".tmux.conf",
        "set -g destroy-unattached on\nset -g remain-on-exit on\nset -s exit-unattached on\n",
    );
    sandbox.install_waiter();
    sandbox.program(
        "agent",
        "waiter agent; sleep 2; touch made; echo last words; exit 9",
    );
    sandbox.ok(&["new", "Fix #1; now", "-c", "my.work", "-d", "-a", "agent"]);
    sandbox
        .ok(&["info", "fix"])
        .prints("  Mode:       persistent\n")
        .prints("  Attach:     ctask attach fix-1-now\n");
    sandbox.ok(&["list"]).prints("active  persistent  task");
    assert!(
        matches!(&tmux_sessions(&sandbox)[..], [name] if name.len() == 30 && name.starts_with("ctask-my_work-fix-1-now-"))
    );

    sandbox.write("agent.stop", "");
    assert_has(
        &sandbox.await_line("notified"),
        "_fix-1-now / the session ended: it exited with code 9",
    );
    wait_until("the tmux session ends", || {
        tmux_sessions(&sandbox).is_empty()
    });
    let record = sandbox.json(&["session", "list", "fix"])[0].take();
    assert_eq!(
        (&record["exit_code"], &record["files_added"][0]),
        (&9.into(), &"made".into())
    );
    sandbox
        .ok(&["session", "show", &record["id"].as_str().unwrap()[16..]])
        .prints("exit 9")
        .prints("last words");
}

#[test]
fn the_agent_gets_the_callers_environment_and_the_exact_prompt() {
    needs!("tmux");
    let mut sandbox = Sandbox::new();
    sandbox
        .sh("STALE=server tmux new-session -d -s other")
        .exits(0);
    sandbox.set("FRESH", "caller's $ecret");
    sandbox.set("CTASK_ROOT", sandbox.home.join("a #{b} c;"));
    sandbox.program(
        "agent",
        r#"printf %s "$1" >~/prompt; echo "$STALE|$FRESH|${TMUX:+tmux}|$PWD" >~/seen; read line"#,
    );
    let prompt = "- 'a' \"b\" #{c} $(d) \\ é;\n".repeat(2600) + ";";
    sandbox.ok(&["new", "w", "-d", "-a", "agent", "--prompt", &prompt]);
    assert_eq!(
        sandbox.await_line("seen"),
        format!(
            "|caller's $ecret|tmux|{}",
            sandbox.ok(&["path", "w"]).stdout.trim()
        )
    );
    assert!(prompt.len() > 65_536 && sandbox.read("prompt") == prompt);
    sandbox.sh("grep -r ecret .local/share/ctask/run").exits(1);
    sandbox.sh("ps -eo args | grep \"caller's [$]\"").exits(1);
    sandbox.fails(
        &["resume", "w", "-d", "--prompt", "more"],
        "would not get the prompt",
    );
}

#[test]
fn a_start_that_fails_tells_the_caller() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox
        .ctask(&["new", "w", "-d", "-a", "nope"])
        .exits(127)
        .says("not found: nope");
    sandbox.drop_in("plain", "guard");
    sandbox.ok(&["plugin", "grant", "guard", "--yes"]);
    sandbox.fails(
        &[
            "new",
            "w",
            "-d",
            "-a",
            "true",
            "--set",
            "guard.refuse=not today",
        ],
        "not today",
    );
    assert!(!sandbox.exists("ai-workspaces"));
    sandbox.program("agent", "echo $(echo bad flag) >&2; exit 3");
    sandbox
        .ctask(&["new", "w", "-d", "-a", "agent"])
        .exits(3)
        .says("bad flag");
    Terminal::open(&sandbox)
        .run("ctask attach w")
        .sees("bad flag")
        .sees("exit=3.");
}

#[test]
fn five_simultaneous_attaches_give_one_agent() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.program(
        "agent",
        "echo $$ >>~/agents; echo agent is here; read code; exit $code",
    );
    sandbox.workspace(&["w", "-a", "agent"]);
    let terminals: Vec<_> = (0..5).map(|_| Terminal::open(&sandbox)).collect();
    for terminal in &terminals {
        terminal.run("until [ -e go ]; do sleep 0.01; done; ctask attach w");
    }
    sandbox.write("go", "");
    for terminal in &terminals {
        terminal.sees("agent is here");
    }
    terminals[0]
        .press("C-b")
        .press("d")
        .sees("is running in tmux")
        .sees("exit=0.");
    terminals[1].enter("4").sees("exit=4.");
    terminals[2].sees("exit=4.");
    assert_eq!(
        (
            sandbox.read("agents").lines().count(),
            sandbox.json(&["session", "list"]).as_array().unwrap().len()
        ),
        (1, 1)
    );
}

#[test]
fn the_configured_mode_needs_a_terminal_and_can_be_bypassed() {
    needs!("tmux");
    let mut sandbox = Sandbox::new();
    sandbox.set("CTASK_SESSION_MODE", "Persistent");
    sandbox.fails(&["new", "w", "--shell"], "ssh -t");
    sandbox
        .ctask(&["doctor"])
        .prints("[INFO] Session mode: persistent\n  [INFO] tmux found: tmux ");
    sandbox
        .ok(&["new", "quick", "--direct", "-a", "true"])
        .says("nothing was done");

    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask new untouched --shell")
        .sees("[untouched]")
        .enter("exit")
        .sees("exit=0.");
    assert_eq!(
        sandbox.names(&[]).len(),
        1,
        "persistent mode removes no workspace"
    );
    start_detached(&sandbox);
    terminal
        .run("ctask resume w --direct")
        .sees("ctask attach w")
        .sees("[y/N]")
        .enter("n")
        .sees("exit=1.");
}

#[test]
fn inside_tmux_the_client_is_switched() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    start_detached(&sandbox);
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("tmux new-session -s mine sh")
        .sees("[mine]")
        .enter("ctask attach w");
    wait_until("the client has switched", || {
        sandbox
            .sh("tmux list-clients -F '#S'")
            .stdout
            .starts_with("ctask-general-w-")
    });
}

#[test]
fn a_session_with_a_longer_name_is_not_mistaken_for_ours() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    start_detached(&sandbox);
    let longer = format!("{}-mine", tmux_sessions(&sandbox)[0]);
    sandbox
        .sh(&format!("tmux new-session -d -s {longer}"))
        .exits(0);
    sandbox.ok(&["session", "stop", "w"]);
    sandbox.fails(&["session", "stop", "w"], "no active session");
    assert_eq!(tmux_sessions(&sandbox), [longer]);
    sandbox.ok(&["resume", "w", "-d"]);
    assert_eq!(session(&sandbox, "w")["agent"], "waiter");
}

#[test]
fn stopping_ends_every_descendant() {
    needs!("tmux", "setsid");
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    sandbox.program(
        "agent",
        "(setsid waiter daemon &); env -u CTASK_SESSION waiter child & (trap '' TERM HUP; waiter deaf) & waiter agent",
    );
    sandbox.ok(&["new", "w", "-d", "-a", "agent"]);
    let pids = ["daemon", "child", "deaf", "agent"]
        .map(|name| sandbox.await_line(format!("{name}.pid")).parse().unwrap());
    sandbox
        .ok(&["session", "stop", "w"])
        .prints("stopped session");
    assert!(!pids.into_iter().any(is_running) && tmux_sessions(&sandbox).is_empty());
    assert_eq!(
        sandbox.json(&["session", "list"])[0]["end_reason"],
        "terminated"
    );
}

#[test]
fn a_tmux_session_that_outlives_its_ctask_is_adopted() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    let agent = start_detached(&sandbox);
    sandbox.sh("tmux new-window -d 'waiter window'").exits(0);
    let first = session(&sandbox, "w");
    signal(first["pid"].as_u64().unwrap() as u32, Signal::KILL);
    signal(agent, Signal::KILL);
    wait_until("the agent has ended too", || !is_running(agent));

    sandbox
        .ok(&["resume", "w", "-d"])
        .says("did not end cleanly")
        .says("adopting");
    let adopted = session(&sandbox, "w");
    assert!(
        adopted["state"] == "active"
            && adopted["mode"] == "persistent"
            && adopted["id"] != first["id"],
        "{adopted}"
    );
    let dir = std::path::PathBuf::from(sandbox.ok(&["path", "w"]).stdout.trim());
    sandbox.write(dir.join("later.txt"), "");
    sandbox.write("window.stop", "");
    wait_until("it is finalized", || {
        session(&sandbox, "w")["state"] == "none"
    });
    assert_eq!(sandbox.summary(&dir)["files_added"][0], "later.txt");
}

#[test]
fn adoption_carries_on_the_session_of_an_agent_that_survived() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    sandbox.ok(&["new", "w", "-d", "-a", "nohup waiter agent"]);
    sandbox.await_line("agent.pid");
    sandbox.sh("tmux new-window -d 'waiter window'").exits(0);
    let first = session(&sandbox, "w");
    signal(first["pid"].as_u64().unwrap() as u32, Signal::KILL);
    wait_until("its ctask is gone", || {
        session(&sandbox, "w")["pid"] != first["pid"]
    });
    sandbox.ok(&["resume", "w", "-d"]).says("adopting");
    assert_eq!(sandbox.json(&["session", "stop", "w"])[0], first["id"]);
}

#[test]
fn a_stopped_session_is_not_shown_as_failed() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.ok(&["new", "w", "-d", "-a", "sleep 600"]);
    let id = sandbox.json(&["session", "stop", "w"])[0].take();
    let shown = sandbox
        .ok(&["session", "show", id.as_str().unwrap()])
        .prints("terminated")
        .stdout;
    assert!(
        !shown.contains("Failure:") && !shown.contains("Last screen:"),
        "{shown}"
    );
}

#[test]
#[cfg(target_os = "linux")]
fn a_failure_with_nobody_attached_is_sent_to_the_desktop() {
    needs!("tmux", "dbus-daemon", "dbus-monitor");
    let mut sandbox = Sandbox::new();
    let daemon = r#"exec dbus-daemon --config-file="$HOME/bus.conf" --print-address >~/address"#;
    let policy = r#"<policy context="default"><allow send_destination="*"/><allow receive_sender="*"/></policy>"#;
    let socket = sandbox.home.join("bus");
    sandbox.write(
        "bus.conf",
        format!(
            "<busconfig><listen>unix:path={}</listen>{policy}</busconfig>",
            socket.display()
        ),
    );
    let _bus = Background::start(&mut sandbox.command("sh", &["-c", daemon]));
    sandbox.set("DBUS_SESSION_BUS_ADDRESS", sandbox.await_line("address"));
    let _monitor =
        Background::start(&mut sandbox.command("sh", &["-c", "exec dbus-monitor >~/seen"]));
    sandbox.await_line("seen");

    // A failure at once is shown to the caller instead.
    sandbox.ok(&["new", "w", "-d", "-a", "sh -c 'sleep 3; exit 3'"]);
    wait_until("it is sent", || {
        sandbox
            .read("seen")
            .contains("the session ended: it exited with code 3")
    });
    assert!(
        sandbox
            .read("seen")
            .contains("org.freedesktop.Notifications; member=Notify")
    );
}
