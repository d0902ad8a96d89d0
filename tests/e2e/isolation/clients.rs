//! The real agents in isolation, with an API that refuses anything but the real key.

use serde_json::{Value, json};

use crate::needs;
use crate::support::clients::{CLAUDE, CODEX, Client, GEMINI, OPENCODE, call};
use crate::support::machine::{Isolation, Machine};
use crate::support::{Model, Sandbox, assert_has, assert_lacks};

const KEY: &str = "dummy-key";

super::on_both!(claude, codex);

fn claude(isolation: Isolation) {
    finishes_a_task(&CLAUDE, isolation, &[]);
}

fn codex(isolation: Isolation) {
    finishes_a_task(&CODEX, isolation, &[]);
}

#[test]
fn gemini() {
    finishes_a_task(&GEMINI, Isolation::Sandbox, &[]);
}

#[test]
fn opencode() {
    finishes_a_task(&OPENCODE, Isolation::Sandbox, &[]);
}

#[test]
fn over_acp() {
    finishes_a_task(
        &GEMINI,
        Isolation::Sandbox,
        &["--agent", "gemini --acp", "--adapter", "acp"],
    );
}

/// Codex's usual call asks to leave its own sandbox, which is off here.
fn run(client: &Client, command: &str) -> Value {
    match client.name {
        "codex" => call("exec_command", json!({"cmd": command})),
        _ => (client.run)(command),
    }
}

fn with_client(client: &Client, isolation: Isolation) -> Option<(Machine, Sandbox, Model)> {
    let mut sandbox = Sandbox::in_repository();
    let machine = Machine::start(&mut sandbox, isolation)?;
    sandbox.set("MOCK_KEY", KEY);
    let model = Model::start(&sandbox);
    model.connect(&mut sandbox, client.name);
    if client.name == "codex" {
        sandbox.out("echo \"env_key = 'OPENAI_API_KEY'\" >>~/.codex/config.toml");
        sandbox.set("OPENAI_API_KEY", KEY);
    }
    sandbox.set("CTASK_AGENT", client.name);
    sandbox.configure(&Machine::table(
        &sandbox,
        isolation,
        "variables = ['npm_config_offline']",
    ));
    Some((machine, sandbox, model))
}

fn finishes_a_task(client: &Client, isolation: Isolation, flags: &[&str]) {
    needs!(client.name, "python3");
    let Some((_machine, sandbox, model)) = with_client(client, isolation) else {
        return;
    };
    let work =
        "echo $CTASK_MODE >made; env >>made; ctask task add Later; git add made; git commit -m Own";
    model.script("work", &json!([run(client, work), {"text": "Worked."}]));
    sandbox.ok(&["task", "add", "Work SCRIPT:work"]);
    let run = [
        "run",
        "--tasks",
        "t1",
        "--jobs",
        "1",
        "--mode",
        "auto",
        "--verify",
        "test -s made",
        "--set",
        "secret-scan.enabled=false",
    ];
    sandbox.fails(&[&run, flags].concat(), "only in isolation");
    sandbox
        .ok(&[&run, flags, &[isolation.flag()]].concat())
        .says("completed");
    let made = sandbox.read("repo/made");
    assert!(made.starts_with(&isolation.flag()[2..]), "{made}");
    assert_lacks(&made, KEY);
    sandbox.ok(&["task", "list"]).prints("Later");
    sandbox.out(&format!(
        "not grep -rqF {KEY} ~/.local/share/ctask/isolation"
    ));
}

mod in_tmux {
    use super::*;

    #[test]
    fn claude() {
        holds_a_conversation(&CLAUDE, Isolation::Container);
    }

    #[test]
    fn codex() {
        holds_a_conversation(&CODEX, Isolation::Sandbox);
    }

    #[test]
    fn gemini() {
        holds_a_conversation(&GEMINI, Isolation::Sandbox);
    }

    #[test]
    fn opencode() {
        holds_a_conversation(&OPENCODE, Isolation::Sandbox);
    }
}

fn holds_a_conversation(client: &Client, isolation: Isolation) {
    needs!(client.name, "python3", "tmux");
    let Some((_machine, sandbox, model)) = with_client(client, isolation) else {
        return;
    };
    if client.name == "gemini" {
        sandbox.set_in_json(
            client.settings_file,
            "hooks",
            crate::support::clients::gemini_hooks(),
        );
    }
    model.script(
        "first",
        &json!([run(client, "python3 -c 'open(\"made\", \"w\")'"), {"text": "Answer first."}]),
    );
    model.script("second", &json!([{"text": "Answer second."}]));
    model.script("third", &json!([{"text": "Answer third."}]));
    sandbox.ok(&[
        "new",
        "w",
        "--repo",
        ".",
        "-d",
        isolation.flag(),
        "--mode",
        "auto",
        "--prompt",
        "SCRIPT:first",
    ]);
    sandbox.ok(&["wait", "w"]).prints("idle");
    sandbox.out("test -e $(ctask path w)/repo/made");
    sandbox
        .ok(&["send", "w", "SCRIPT:second", "--wait"])
        .prints("Answer second.");
    sandbox.ok(&["session", "stop", "w"]);
    sandbox
        .ok(&["send", "w", "SCRIPT:third", "--wait"])
        .prints("Answer third.");
    assert_has(
        &model.requests_with("SCRIPT:third").concat(),
        "Answer first.",
    );
}

#[test]
fn a_conversation_whose_private_home_is_gone_is_handed_off() {
    needs!("claude");
    let Some((_machine, sandbox, model)) = with_client(&CLAUDE, Isolation::Sandbox) else {
        return;
    };
    model.script(
        "write",
        &json!([(CLAUDE.write)("a.txt"), {"text": "Done."}]),
    );
    sandbox.out("ctask task add SCRIPT:write; ctask run --tasks --sandbox --mode auto");
    model.script("write", &json!([{"text": "Done."}]));
    let session = &sandbox.json(&["search", "--line", "a.txt:1:5"])["sessions"][0]["id"];
    let id = session.as_str().unwrap();
    sandbox
        .ok(&["resume", "--session", id, "--headless", "--prompt", "Again"])
        .says("gets its handoff");
}
