//! Observers, the webhook, and event sources.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use serde_json::Value;

use crate::plugin_commands::with_extender;
use crate::support::{Reply, Sandbox, Server, assert_has, assert_lacks, wait_until};

fn body(request: &str) -> Value {
    serde_json::from_str(request.split_once("\r\n\r\n").unwrap().1).unwrap()
}

#[test]
fn a_failing_webhook_holds_nothing_and_catches_up_in_order() {
    let status = Arc::new(AtomicU16::new(500));
    let shared = status.clone();
    let server = Server::start(move |_| Reply::status(shared.load(Ordering::SeqCst), ""));
    let mut sandbox = Sandbox::new();
    sandbox.workspace(&["before"]);
    sandbox.set("CTASK_WEBHOOK_TOKEN", "a-token");
    sandbox.configure(&format!(
        "[plugins.webhook]\nurl = '{}/private-path'\nevents = ['workspace.*', 'session.ended']",
        server.url
    ));
    sandbox.workspace(&["one"]);
    sandbox.ok(&["resume", "one", "-a", "true"]);
    sandbox.ok(&["archive", "one"]);
    let doctor = || sandbox.ctask(&["doctor"]).stdout;
    wait_until("doctor shows it", || {
        doctor()
            .contains("plugin webhook is behind with events: the server answered with status 500")
    });
    assert_lacks(&doctor(), "private-path");

    status.store(204, Ordering::SeqCst);
    sandbox.ok(&["schedule", "tick"]);
    wait_until("it has caught up", || {
        server.requests().concat().contains("workspace.archived")
    });
    let mut events: Vec<_> = server
        .requests()
        .iter()
        .map(|request| body(request))
        .collect();
    assert_has(events[0]["workspace"].as_str().unwrap(), "_one");
    events.dedup_by_key(|event| event["id"].clone());
    assert_eq!(
        Vec::from_iter(events.iter().map(|event| &event["kind"])),
        ["workspace.created", "session.ended", "workspace.archived"]
    );
    assert_has(&server.requests()[0], "authorization: Bearer a-token");
    wait_until("doctor is content", || !doctor().contains("behind"));
}

#[test]
fn a_hanging_observer_delays_neither_commands_nor_other_observers() {
    let server = Server::start(|_| Reply::ok(""));
    let sandbox = with_extender();
    let script = "while [ -e ~/.gitconfig ] && [ ! -e ~/go ]; do sleep 0.02; done; cat >>~/seen; echo >>~/seen";
    sandbox.configure(&format!(
        "[plugins.extender]\non_event = '{script}'\n[plugins.webhook]\nurl = '{}'",
        server.url
    ));
    // The pipe would stay open if the deliverer had it.
    sandbox.out("for n in 1 2 3 4 5 6; do ctask new w$n --no-launch 2>&1 | cat & done; wait; ctask resume w1 -a true");
    wait_until("the other has them all", || server.requests().len() == 8);
    assert!(!sandbox.exists("seen"));
    assert_eq!(
        sandbox.json(&["session", "list"])[0]["left_running"],
        Value::Array(Vec::new())
    );

    sandbox.write("go", "");
    wait_until("it has them too", || {
        sandbox.exists("seen") && sandbox.read("seen").matches('\n').count() == 6
    });
    assert_eq!(
        sandbox.read("seen"),
        sandbox.out("ctask events | grep workspace.created")
    );
}

#[test]
fn an_observer_that_comes_back_is_not_flooded() {
    let server = Server::start(|_| Reply::ok(""));
    let sandbox = Sandbox::new();
    sandbox.configure(&format!("[plugins.webhook]\nurl = '{}'", server.url));
    sandbox.workspace(&["first"]);
    wait_until("it is posted", || server.requests().len() == 1);
    sandbox.out(
        "ctask plugin disable webhook; ctask new missed --no-launch; ctask plugin enable webhook",
    );
    sandbox.workspace(&["last"]);
    wait_until("it is posted", || {
        server.requests().concat().contains("_last")
    });
    assert_lacks(&server.requests().concat(), "missed");
}

#[test]
fn a_source_starts_each_event_once_and_its_failure_is_told_once() {
    let mut sandbox = with_extender();
    sandbox.set("CTASK_NOTIFY_COMMAND", r#"echo "$2" >>~/notified"#);
    let create = [
        "schedule",
        "create",
        "--name",
        "feed",
        "--command",
        "cat $CTASK_EVENT_FILE >>~/ran",
        "--source",
    ];
    sandbox.fails(&[&create[..], &["guard"]].concat(), "not an event source");
    sandbox.fails(
        &[&create[..], &["extender", "--trigger", "three"]].concat(),
        "it has one, two",
    );
    sandbox
        .ok(&[&create[..], &["extender", "--trigger", "One"]].concat())
        .prints("on one from extender");

    let tick = || sandbox.ok(&["schedule", "tick", "--wait"]);
    tick().says("there is no feed");
    tick();
    sandbox
        .ok(&["schedule", "show", "feed"])
        .prints("there is no feed");
    assert_eq!(sandbox.read("notified").lines().count(), 1);

    sandbox.write("feed", "one a\ntwo b\none a\n");
    tick();
    sandbox.write("feed", "one a\none c\n");
    sandbox.ok(&["schedule", "pause", "feed"]);
    tick();
    assert_eq!(sandbox.read("ran"), r#"{"id": "a"}"#);
    sandbox.ok(&["schedule", "resume", "feed"]);
    tick();
    assert_eq!(sandbox.read("ran"), r#"{"id": "a"}{"id": "c"}"#);
    assert_lacks(&sandbox.ok(&["schedule", "show", "feed"]).stdout, "Problem");

    sandbox.write("feed", "one d\nundeclared e\n");
    tick().says("needs the `trigger undeclared` permission");
    sandbox.write("feed", "one d\n");
    let _daemon = sandbox.start(&["schedule", "daemon"]);
    wait_until("the daemon has polled", || {
        sandbox.read("ran").contains("\"d\"")
    });
}
