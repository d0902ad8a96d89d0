//! Keys and signals during a session.

use rustix::process::Signal;

use crate::needs;
use crate::support::{Sandbox, Terminal, assert_lacks, signal, wait_until};

const LINGER: &str = "echo started; while [ -e ~/bin ] && [ ! -e ~/stop ]; do sleep 0.02; done";

#[test]
fn ctrl_c_belongs_to_the_agent() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.program(
        "agent",
        &format!("trap 'echo caught' INT; {LINGER}; exit 3"),
    );
    sandbox.workspace(&["keys", "-a", "agent"]);
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask resume keys")
        .sees("started")
        .press("C-c")
        .sees("caught");
    sandbox.write("stop", "");
    terminal.sees("exit=3.");
}

#[test]
fn ctrl_z_suspends_only_if_the_agent_does() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.program("stoppable", r#"echo started; read line; echo "got $line""#);
    sandbox.program("unstoppable", r#"trap '' TSTP; exec stoppable"#);
    sandbox.workspace(&["keys"]);
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask resume keys -a unstoppable")
        .sees("started")
        .press("C-z")
        .enter("one")
        .sees("got one")
        .sees("exit=0.");
    assert_lacks(&terminal.screen(), "Stopped");
    terminal
        .run("ctask resume keys -a stoppable")
        .sees("started")
        .press("C-z")
        .sees("Stopped");
    terminal
        .run("fg")
        .sees("stoppable")
        .enter("two")
        .sees("got two")
        .sees("exit=0.");
}

#[test]
fn sigterm_reaches_the_agent_and_the_session_is_finalized() {
    let sandbox = Sandbox::new();
    let (session, _) = sandbox.start_waiter("agent", &["new", "ended"]);
    signal(session.child.id(), Signal::TERM);
    session.finish().exits(143);
    let summary = sandbox.summary(sandbox.ok(&["path", "ended"]).stdout.trim().as_ref());
    assert_eq!(
        (&summary["end_reason"], &summary["exit_code"]),
        (&"terminated".into(), &143.into())
    );
}

#[test]
fn a_closed_terminal_reaches_the_agent_and_the_session_is_finalized() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.program(
        "agent",
        &format!("trap 'touch goodbye; exit 5' HUP; {LINGER}"),
    );
    let dir = sandbox.workspace(&["closed", "-a", "agent"]);
    let terminal = Terminal::open(&sandbox);
    terminal.run("ctask resume closed").sees("started");
    terminal.close();
    wait_until("the lease is released", || {
        !dir.join(".ctask/session.json").exists()
    });
    assert_eq!(sandbox.summary(&dir)["files_added"][0], "goodbye");
}

#[test]
fn sigterm_ends_an_interactive_shell() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["shell"]);
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("SHELL=bash ctask open shell")
        .sees("local :: shell")
        .enter("echo $PPID >~/owner");
    signal(sandbox.await_line("owner").parse().unwrap(), Signal::TERM);
    terminal.sees("exit=129.");
    assert_eq!(sandbox.summary(&dir)["agent"], "shell");
}
