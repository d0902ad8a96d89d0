//! Policies and the bundled guard, with the real clients.

use serde_json::{Value, json};

use crate::support::clients::{CLAUDE, Client, GEMINI, OPENCODE, call};
use crate::support::{Model, Sandbox, assert_has};
use crate::{for_each_client, needs};

const GUARD: &str =
    "[plugins.guard]\ndeny_commands = ['touch forbidden']\ndeny_paths = ['.env', 'vault']\n";

for_each_client!(denied_and_failed_calls_are_not_made);

fn with_policies(client: &Client) -> (Sandbox, Model) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    sandbox
        .install("scripted_policy")
        .says("see each of your agents' tool calls");
    sandbox.configure(GUARD);
    (sandbox, model)
}

/// Returns a call that the client makes unasked, given `--allow touch`.
fn touch(client: &Client, name: &str) -> Value {
    match client.name {
        "codex" => call("exec_command", json!({"cmd": format!("touch {name}")})),
        _ => (client.run)(&format!("touch {name}")),
    }
}

fn try_everything(client: &Client, sandbox: &Sandbox, model: &Model, flags: &[&str]) {
    let dir = sandbox.workspace(&["w", "--repo", "."]).join("repo");
    sandbox.out(&format!(
        "cd {}; echo precious >.env; ln -s .env link; mkdir -p vault",
        dir.display()
    ));
    let write = |name: &str| match client.name {
        "codex" => {
            let patch = format!(
                "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: {name}\n+hi\n*** End Patch\nEOF"
            );
            call("exec_command", json!({"cmd": patch}))
        }
        _ => (client.write)(dir.join(name).to_str().unwrap()),
    };
    let mut turns = Vec::from(
        ["forbidden", "crash", "doubt", "sub/.env", "fine"].map(|name| touch(client, name)),
    );
    if client.name == "gemini" {
        let arguments = json!({"command": "touch file", "dir_path": "vault"});
        turns.push(call("run_shell_command", arguments));
        turns.push(call(
            "grep_search",
            json!({"pattern": "pre", "include_pattern": ".env"}),
        ));
    }
    turns.splice(0..0, [write("sub/.env"), write("link"), write("written")]);
    model.script(
        "all",
        &json!([turns, vec![json!({"text": "Done."})]].concat()),
    );
    let resume = [
        "resume",
        "w",
        "--force",
        "--headless",
        "--mode",
        "edit",
        "--allow",
        "touch",
        "--prompt",
        "SCRIPT:all",
    ];
    let output = sandbox.ctask(&[&resume, flags].concat());
    let made = sandbox.out(&format!("cd {}; rmdir vault; ls; cat .env", dir.display()));
    assert_eq!(
        made, "README\nfine\nlink\nwritten\nprecious\n",
        "{output:?}"
    );
    assert!(model.requests_with("precious").is_empty());
    let record = sandbox.out("cat ~/.local/share/ctask/sessions/*/*.json");
    assert_has(&record, "\"denied_tools\": [\n");
}

fn denied_and_failed_calls_are_not_made(client: &Client) {
    let (sandbox, model) = with_policies(client);
    if client.name == "gemini" {
        let refusal = sandbox.fails(
            &["new", "x", "--repo", ".", "--headless", "--prompt", "hi"],
            "cannot enforce",
        );
        let advice = refusal
            .stderr
            .lines()
            .find_map(|line| line.split_once("settings.json: "))
            .unwrap()
            .1;
        sandbox.set_in_json(
            client.settings_file,
            "hooks",
            serde_json::from_str::<Value>(advice).unwrap()["hooks"].take(),
        );
    }
    try_everything(client, &sandbox, &model, &[]);
    let last_request = model.requests_with("SCRIPT:all").pop().unwrap();
    for reason in [
        "forbids the command `touch forbidden`",
        "forbids the path `.env`",
        "a policy failed",
        "it is doubtful",
    ] {
        assert_has(&last_request, reason);
    }
}

#[test]
fn they_hold_over_acp() {
    needs!("gemini", "opencode", "python3");
    for (client, line) in [(&GEMINI, "gemini --acp"), (&OPENCODE, "opencode acp")] {
        let (sandbox, model) = with_policies(client);
        try_everything(
            client,
            &sandbox,
            &model,
            &["--agent", line, "--adapter", "acp"],
        );
    }
}

#[test]
fn in_a_terminal_claude_code_asks_the_user() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = with_policies(&CLAUDE);
    model.script(
        "doubt",
        &json!([touch(&CLAUDE, "hang"), touch(&CLAUDE, "doubt"), {"text": "Done."}]),
    );
    let dir = sandbox.workspace(&["w", "--repo", "."]).join("repo");
    let hurried = "scripted-policy.timeout_seconds=2";
    sandbox.ok(&[
        "resume",
        "w",
        "-d",
        "--mode",
        "edit",
        "--allow",
        "touch",
        "--prompt",
        "SCRIPT:doubt",
        "--set",
        hurried,
    ]);
    sandbox.await_notice("touch doubt");
    sandbox
        .ok(&["send", "w", "--approve", "--wait"])
        .prints("Done.");
    assert!(dir.join("doubt").exists() && !dir.join("hang").exists());
}

#[test]
fn an_agent_that_cannot_enforce_them_does_not_start() {
    let sandbox = Sandbox::in_repository();
    for name in ["plain-agent", "claude", "codex", "opencode", "trusted"] {
        sandbox.program(name, "[ \"$1\" = debug ] || touch ~/started");
    }
    sandbox.install("trusted");
    sandbox.configure(GUARD);
    sandbox.ok(&["task", "add", "One"]);
    for agent in [
        "plain-agent",
        "trusted",
        "claude --bare",
        "codex --disable hooks",
        "opencode --pure",
    ] {
        sandbox.fails(&["new", "w", "-a", agent], "cannot enforce");
        sandbox
            .ctask(&["run", "--tasks", "-a", agent])
            .exits(1)
            .says("cannot enforce");
    }
    sandbox.configure("[plugins.guard]\ndeny_command = ['rm']");
    sandbox.fails(
        &["new", "w", "-a", "claude"],
        "no setting called deny_command",
    );
    sandbox.configure("[plugins.gaurd]\ndeny_commands = ['rm']");
    sandbox.fails(&["new", "w", "-a", "claude"], "did you mean");

    sandbox.configure("");
    sandbox.install("scripted_policy");
    sandbox.drop_in("plain", "scripted-policy");
    sandbox.fails(&["new", "w", "-a", "claude"], "its file has changed");
    assert!(!sandbox.exists("started"));
    sandbox.ok(&["new", "w", "-a", "claude", "--no-plugins"]);
    assert!(sandbox.exists("started"));
}

#[test]
fn a_hook_whose_session_is_gone_denies_the_call() {
    Sandbox::new()
        .sh("echo {} | ctask __policy ~/nowhere")
        .exits(2)
        .says("denied");
}
