//! `send`, `peek` and `wait`, and sessions that outlive their ctask or the machine.

use std::time::Instant;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::clients::{CLAUDE, Client, gemini_hooks};
use crate::support::{
    Model, Sandbox, Terminal, assert_has, assert_lacks, is_running, signal, wait_until,
};
use crate::{for_each_client, needs};

for_each_client!(
    a_conversation_is_held_from_outside,
    only_the_shown_request_is_answered
);

fn peek(sandbox: &Sandbox) -> Value {
    sandbox.json(&["peek", "w"])
}

fn owner_of(sandbox: &Sandbox) -> u32 {
    sandbox.json(&["info", "w"])["session"]["pid"]
        .as_u64()
        .unwrap()
        .try_into()
        .unwrap()
}

/// Gemini CLI gets the hooks that the manual has its users add.
fn with_client(client: &Client) -> (Sandbox, Model) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    if client.name == "gemini" {
        sandbox.set_in_json(client.settings_file, "hooks", gemini_hooks());
    }
    (sandbox, model)
}

fn a_conversation_is_held_from_outside(client: &Client) {
    let (sandbox, model) = with_client(client);
    for name in ["first", "queued", "reopened"] {
        model.script(name, &json!([{"text": format!("Answer {name}.")}]));
    }
    model.script("slow", &json!([{"text": "Answer slow.", "after": "go"}]));
    sandbox.ok(&["new", "w", "--repo", ".", "-d"]);
    sandbox
        .ok(&["send", "w", "SCRIPT:first", "--wait"])
        .prints("Answer first.");
    sandbox.await_notice("has finished: Answer first.");

    sandbox
        .ok(&["send", "w", "!touch ran SCRIPT:slow ends in \\"])
        .prints("has taken");
    let long = format!(
        "SCRIPT:queued\n{}last \x1b[201~line @README.md",
        "a line; `x` #{y} é\n".repeat(5000)
    );
    sandbox.write("long", long);
    sandbox
        .sh("ctask send w - <~/long")
        .exits(0)
        .prints("queued");
    sandbox
        .ctask(&["wait", "w", "--timeout", "0.2s"])
        .exits(124)
        .prints("working");
    assert!(model.requests_with("SCRIPT:queued").is_empty());
    model.release("go");
    sandbox.ok(&["wait", "w", "--until", "idle"]);
    assert_eq!(peek(&sandbox)["last_message"], "Answer queued.");
    let request = model.request_with("SCRIPT:queued");
    assert_eq!(request.matches("a line; `x` #{y}").count(), 5000);
    assert_has(&request, "[201~line");
    assert_eq!(
        sandbox.out("git -C $(ctask path w)/repo status --short"),
        ""
    );

    sandbox.ok(&["session", "stop", "w"]);
    sandbox
        .ctask(&["wait", "w", "--until", "idle"])
        .exits(1)
        .prints("ended");
    sandbox
        .ok(&["send", "w", "SCRIPT:reopened", "--wait"])
        .prints("Answer reopened.");
    assert_has(
        &model.requests_with("SCRIPT:reopened").concat(),
        "Answer first.",
    );
}

fn only_the_shown_request_is_answered(client: &Client) {
    let (sandbox, model) = with_client(client);
    if client.name == "opencode" {
        sandbox.set_in_json(client.settings_file, "permission", json!({"bash": "ask"}));
    }
    let make = |name: &str| {
        (client.run)(&format!(
            "python3 -c 'open(\"{}/{name}\", \"w\")'",
            sandbox.home.display()
        ))
    };
    model.script("ask", &json!([make("one"), make("two"), {"text": "Done."}]));
    let mode: &[_] = if client.name == "claude" {
        &["--mode", "edit"]
    } else {
        &[]
    };
    sandbox.ok(&[
        &["new", "w", "--repo", ".", "-d", "--prompt", "SCRIPT:ask"],
        mode,
    ]
    .concat());
    sandbox
        .ok(&["wait", "w", "--until", "waiting"])
        .prints("/one");
    sandbox.await_notice("/one");
    sandbox.fails(&["send", "w", "yes"], "nothing was typed");
    assert!(!sandbox.exists("one"));

    sandbox.ok(&["send", "w", "--approve"]).says("/one");
    sandbox.await_notice("/two");
    assert!(sandbox.exists("one"));
    sandbox
        .fails(&["send", "w", "--approve"], "that request is gone")
        .says("/two");
    sandbox.ok(&["send", "w", "--deny", "--wait"]);
    assert!(!sandbox.exists("two"));
    assert_eq!(peek(&sandbox)["state"], "idle");
    sandbox.fails(&["send", "w", "--approve"], "not asking");
}

#[test]
fn nothing_is_typed_into_a_start_up_dialog() {
    needs!("claude", "codex", "python3", "tmux");
    let mut sandbox = Sandbox::in_repository();
    let model = Model::start(&sandbox);
    for agent in ["claude", "codex"] {
        model.connect(&mut sandbox, agent);
        sandbox.ok(&["new", agent, "--repo", ".", "-d", "-a", agent]);
    }
    for agent in ["claude", "codex"] {
        sandbox.fails(&["send", agent, "hello"], "nothing was typed");
        sandbox
            .ok(&["peek", agent])
            .prints("waiting")
            .prints("rust");
    }
}

#[test]
fn an_agent_outlives_its_ctask_and_comes_back_after_a_reboot() {
    needs!(CLAUDE.name, "python3", "tmux");
    let (sandbox, model) = Model::in_trusted_repository("claude");
    for name in ["before", "adopted", "after"] {
        model.script(name, &json!([{"text": format!("Answer {name}.")}]));
    }
    let flags = [
        "--mode",
        "plan",
        "--",
        "--append-system-prompt",
        "MARMALADE",
    ];
    sandbox.ok(&[
        &["new", "w", "--repo", ".", "-d", "--prompt", "SCRIPT:before"],
        &flags[..],
    ]
    .concat());
    sandbox.ok(&["new", "stopped", "--repo", ".", "-d"]);
    sandbox.ok(&["session", "stop", "stopped"]);
    sandbox.ok(&["wait", "w"]).prints("idle");
    let session = peek(&sandbox)["session"].clone();
    let owner = owner_of(&sandbox);
    signal(owner, Signal::KILL);
    wait_until("its ctask has gone", || !is_running(owner));
    sandbox
        .ok(&["send", "w", "SCRIPT:adopted", "--wait"])
        .says("adopting")
        .prints("Answer adopted.");
    assert_eq!(peek(&sandbox)["session"], session);

    signal(owner_of(&sandbox), Signal::KILL);
    sandbox.sh("tmux kill-server").exits(0);
    wait_until("the agent has gone", || {
        sandbox.json(&["info", "w"])["session"]["state"] == "stale"
    });
    Terminal::open(&sandbox)
        .run("ctask list")
        .sees("interrupted  w")
        .sees("resume --interrupted");
    assert_eq!(
        sandbox
            .json(&["resume", "--interrupted"])
            .as_array()
            .unwrap()
            .len(),
        1
    );
    sandbox
        .ok(&["send", "w", "SCRIPT:after", "--wait"])
        .prints("Answer after.");
    let request = model.requests_with("SCRIPT:after").concat();
    for kept in ["Answer adopted.", "MARMALADE"] {
        assert_has(&request, kept);
    }
    assert_has(&sandbox.out("ctask peek w --screen"), "plan mode");
    sandbox
        .ok(&["resume", "--interrupted"])
        .says("no session was interrupted");

    // A session that was stopped comes back in its mode, too.
    model.script("again", &json!([{"text": "Answer again."}]));
    sandbox.ok(&["session", "stop", "w"]);
    sandbox.ok(&["send", "w", "SCRIPT:again", "--wait"]);
    assert_has(&sandbox.out("ctask peek w --screen"), "plan mode");

    // An adopted session that goes down with tmux is interrupted like any other.
    let owner = owner_of(&sandbox);
    signal(owner, Signal::KILL);
    wait_until("its ctask has gone", || !is_running(owner));
    sandbox.ok(&["peek", "w"]).says("adopting");
    sandbox.sh("tmux kill-server").exits(0);
    sandbox.ok(&["wait", "w", "--until", "ended"]);
    let reopened = sandbox.json(&["resume", "--interrupted"]);
    assert_eq!(reopened.as_array().unwrap().len(), 1);
}

#[test]
fn nothing_is_typed_into_the_dialog_that_offers_to_carry_out_a_plan() {
    needs!("codex", "python3", "tmux");
    let (sandbox, model) = Model::in_trusted_repository("codex");
    model.script("hello", &json!([{"text": "Hello."}]));
    model.script(
        "plan",
        &json!([{"text": "<proposed_plan>\nAdd a file.\n</proposed_plan>"}]),
    );
    sandbox.ok(&["new", "w", "--repo", ".", "-d", "--prompt", "SCRIPT:hello"]);
    sandbox.ok(&["wait", "w"]);
    let shows = |text: &str| sandbox.out("ctask peek w --screen").contains(text);
    // Codex drops the key until it has drawn the end of its turn.
    let mut pressed: Option<Instant> = None;
    wait_until("it is in plan mode", || {
        let is_planning = shows("Plan mode");
        if !is_planning && pressed.is_none_or(|time| time.elapsed().as_secs() >= 10) {
            sandbox.sh("tmux send-keys BTab").exits(0);
            pressed = Some(Instant::now());
        }
        is_planning
    });
    sandbox.ok(&["send", "w", "SCRIPT:plan"]);
    wait_until("it offers the plan", || shows("Implement this plan?"));
    sandbox.ok(&["wait", "w", "--until", "waiting"]);
    sandbox.fails(&["send", "w", "one more thing"], "nothing was typed");
}

#[test]
fn a_message_that_is_never_taken_is_kept() {
    needs!(CLAUDE.name, "python3", "tmux");
    let (sandbox, model) = Model::in_trusted_repository("claude");
    sandbox.configure("notify_on = ['waiting']");
    model.script("quick", &json!([{"text": "Quick."}]));
    model.script("slow", &json!([{"text": "Slow.", "after": "go"}]));
    sandbox.ok(&["new", "w", "--repo", ".", "-d", "--prompt", "SCRIPT:quick"]);
    sandbox.ok(&["wait", "w"]);
    sandbox.ok(&["send", "w", "SCRIPT:slow"]);
    sandbox
        .ok(&["send", "w", "precious words"])
        .prints("queued");
    sandbox.ok(&["session", "stop", "w"]);
    assert_eq!(
        sandbox.out("cat ~/.local/share/ctask/kept/w-messages-*/1.txt"),
        "precious words"
    );
    assert_lacks(&sandbox.out("cat ~/notified || true"), "has finished");
}

#[test]
fn a_program_with_no_adapter_is_typed_to_in_its_own_pane() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.install_waiter();
    sandbox.program(
        "echoer",
        r#"echo listening; while read -r line; do echo "$line" >>~/heard; done"#,
    );
    sandbox.ok(&["new", "w", "-d", "-a", "echoer"]);
    sandbox
        .sh("tmux copy-mode; tmux split-window 'sleep 600'")
        .exits(0);
    sandbox
        .ok(&["send", "w", "a; #{pane_id} $(x)"])
        .prints("typed");
    assert_eq!(sandbox.await_line("heard").trim(), "a; #{pane_id} $(x)");
    sandbox
        .ok(&["peek", "w"])
        .prints("running")
        .prints("listening");
    sandbox.fails(&["send", "w", "x", "--wait"], "has no adapter");
    assert_lacks(&sandbox.read("heard"), "x\n");

    sandbox.workspace(&["direct"]);
    let (direct, _) = sandbox.start_waiter("direct", &["resume", "direct"]);
    sandbox.fails(&["send", "direct", "x"], "not in tmux");
    let waiting = sandbox.start(&["wait", "direct", "--until", "ended"]);
    sandbox.write("direct.stop", "");
    direct.finish();
    waiting.finish().exits(0).prints("ended");
}
