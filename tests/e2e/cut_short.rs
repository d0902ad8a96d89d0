//! Headless turns that a client calls a success, although the work was not done.

use serde_json::{Value, json};

use crate::support::clients::{CLAUDE, CODEX, Client, GEMINI, call};
use crate::support::{Model, Sandbox};
use crate::{for_each_client, needs};

for_each_client!(a_question_is_not_carried_out_as_a_plan);

fn with_task(client: &Client, turns: &Value) -> (Sandbox, Model) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    model.script("main", turns);
    sandbox.write("repo/TODO.md", "## Work\nSCRIPT:main\n");
    (sandbox, model)
}

fn add_hook(sandbox: &Sandbox, client: &Client, event: &str, command: &str) {
    if client.name == "codex" {
        let hook =
            format!("[[hooks.{event}]]\nhooks = [{{type = 'command', command = '{command}'}}]\n");
        sandbox.write(
            client.settings_file,
            sandbox.read(client.settings_file) + &hook,
        );
    } else {
        let hooks = json!({event: [{"hooks": [{"type": "command", "command": command}]}]});
        sandbox.set_in_json(client.settings_file, "hooks", hooks);
    }
}

fn a_question_is_not_carried_out_as_a_plan(client: &Client) {
    let (sandbox, model) = with_task(client, &json!([{"text": "NEEDS INPUT: Redis or Mongo?"}]));
    sandbox.write("repo/TODO.md", "## [plan-auto] Work\nSCRIPT:main\n");
    sandbox
        .ctask(&["run"])
        .exits(1)
        .says("needs input")
        .says("Redis or Mongo?");
    assert!(
        model
            .requests_with("The plan is approved. Carry")
            .is_empty()
    );
}

#[test]
fn a_prompt_that_a_hook_refuses_fails_the_task() {
    needs!("claude", "codex", "gemini", "python3");
    for (client, event, flags) in [
        (&CLAUDE, "UserPromptSubmit", &[][..]),
        (
            &CODEX,
            "UserPromptSubmit",
            &["--", "--dangerously-bypass-hook-trust"],
        ),
        (&GEMINI, "BeforeAgent", &[]),
    ] {
        let (sandbox, _model) = with_task(client, &json!([{"text": "Done."}]));
        add_hook(&sandbox, client, event, "echo no way >&2; exit 2");
        sandbox.fails(&[&["run"], flags].concat(), "hook");
    }
}

#[test]
fn a_hook_that_stops_the_agent_fails_the_task() {
    needs!("claude", "gemini", "python3", "tmux");
    for (client, event, flags) in [
        (&CLAUDE, "PostToolUse", &[][..]),
        (&CLAUDE, "PostToolUse", &["--detached"]),
        (&GEMINI, "AfterTool", &[]),
    ] {
        let (sandbox, _model) = with_task(
            client,
            &json!([(client.write)("1"), (client.write)("2"), {"text": "Done."}]),
        );
        add_hook(
            &sandbox,
            client,
            event,
            r#"echo '{"continue":false,"stopReason":"Budget spent"}'"#,
        );
        sandbox.ctask(&[&["run"], flags].concat());
        sandbox.await_notice("failed");
        sandbox.await_notice("hook");
    }
}

#[test]
fn a_loop_that_gemini_breaks_off_fails_the_task() {
    needs!("gemini", "python3");
    let mut turns = vec![(GEMINI.write)("1"); 8];
    turns.push(json!({"text": "Done."}));
    let (sandbox, _model) = with_task(&GEMINI, &turns.into());
    sandbox.fails(&["run"], "Loop detected");
}

#[test]
fn claude_cannot_take_its_work_to_a_worktree_of_its_own() {
    needs!("claude", "python3");
    let turns = json!([call("EnterWorktree", json!({"name": "x"})), (CLAUDE.write)("1"), {"text": "Done."}]);
    let (sandbox, _model) = with_task(&CLAUDE, &turns);
    sandbox.ctask(&["run"]);
    assert!(sandbox.exists("repo/1") && !sandbox.exists("repo/.claude/worktrees"));
}
