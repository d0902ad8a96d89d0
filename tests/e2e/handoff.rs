//! The memory of sessions, and live state, proved with the real Claude Code from what the mock
//! model receives.

use std::io::Write;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::claude::with_claude;
use crate::needs;
use crate::support::{Sandbox, Terminal, assert_has, assert_lacks, signal, wait_until};

fn headless(sandbox: &Sandbox, prompt: &str, flags: &[&str]) {
    sandbox.ok(&[
        &[
            "resume",
            "w",
            "--headless",
            "--mode",
            "edit",
            "--prompt",
            prompt,
        ],
        flags,
    ]
    .concat());
}

fn latest(sandbox: &Sandbox) -> Value {
    sandbox.json(&["session", "list", "w"])[0].take()
}

fn await_activity(sandbox: &Sandbox, activity: &str) {
    wait_until(&format!("the agent is {activity}"), || {
        sandbox.json(&["list"])[0]["session"]["activity"] == activity
    });
}

fn say(terminal: &Terminal, message: &str) {
    terminal.type_text(message).sees(message).press("Enter");
}

#[test]
fn the_next_session_is_told_what_the_last_conversation_came_to() {
    needs!("claude", "python3", "git");
    let (mut sandbox, model) = with_claude();
    sandbox.set("CLAUDE_CODE_ENABLE_TODO_TOOLS", "1");
    let todo =
        |subject| json!({"tool": "TaskCreate", "input": {"subject": subject, "description": "x"}});
    model.script(
        "work",
        &json!([
            todo("Finished chore"),
            todo("Rotate the keys"),
            {"tool": "TaskUpdate", "input": {"taskId": "1", "status": "completed"}},
            {"tool": "Write", "input": {"file_path": "auth.rs", "content": "fixed"}},
            {"tool": "Write", "input": {"file_path": "../log.md", "content": "beside the notes"}},
            {"tool": "Bash", "input": {"command": "git commit --allow-empty -m Mend-the-login"}},
            {"text": "The token was stale."},
        ]),
    );
    sandbox.workspace(&["--project", "w"]);
    headless(
        &sandbox,
        "Why is login broken? SCRIPT:work",
        &["--allow", "git commit"],
    );
    let id = latest(&sandbox)["id"].as_str().unwrap().to_string();
    sandbox.sh("rm -r .claude/projects").exits(0);
    sandbox.ok(&["open", "w"]);

    headless(&sandbox, "second-visit SCRIPT:hello", &[]);
    let essence = sandbox.ok(&["session", "distill", &id]).stdout;
    for text in [essence, model.request_with("second-visit")] {
        for fact in [
            "Why is login broken?",
            "The token was stale.",
            "Rotate the keys",
            "Added: log.md, w/auth.rs",
            "Mend-the-login",
        ] {
            assert_has(&text, fact);
        }
        assert_lacks(&text, "Finished chore");
    }
    headless(&sandbox, "clean-visit", &["--no-handoff"]);
    assert_lacks(&model.request_with("clean-visit"), "second-visit");
}

#[test]
fn continuing_reopens_the_exact_conversation() {
    needs!("claude", "python3");
    let (sandbox, model) = with_claude();
    let dir = sandbox.workspace(&["w"]);
    sandbox.fails(&["resume", "w", "--continue"], "no conversation");
    headless(&sandbox, "first-words", &[]);
    let conversation = latest(&sandbox)["conversations"][0]["id"].clone();
    sandbox
        .sh(&format!(
            "cd {}; claude -p outside-ctask; rm -rf ~/tmp/*",
            dir.display()
        ))
        .exits(0);
    headless(&sandbox, "later-words", &["--continue"]);
    let request = model.request_with("later-words");
    assert!(
        request.contains("first-words")
            && !request.contains("outside-ctask")
            && !request.contains("Handoff from ctask")
    );
    assert_eq!(latest(&sandbox)["conversations"][0]["id"], conversation);
    assert_eq!(latest(&sandbox)["essence"]["asked"], json!(["later-words"]));

    headless(&sandbox, "fresh-start", &[]);
    let request = model.request_with("fresh-start");
    assert_has(&request, "- later-words");
    assert_has(
        &request,
        r"Asked earlier in the same conversation\n\n- first-words",
    );
}

#[test]
fn the_handoff_outlives_clear_and_compaction() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = with_claude();
    sandbox.write(
        ".claude/settings.json",
        r#"{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "echo >~/own-hook"}]}]}}"#,
    );
    model.script("look", &json!([{"text": "It is the cache."}]));
    sandbox.ok(&["new", "w", "-d", "--prompt", "Find the leak SCRIPT:look"]);
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask attach w")
        .sees("It is the cache.")
        .sees("ctask: general/w");
    sandbox.await_line("own-hook");

    let is_cleared = || !terminal.screen().contains("It is the cache.");
    let is_compacted = || terminal.screen().contains("Compacted");
    let steps: [(_, &dyn Fn() -> bool, _); 2] = [
        ("/clear", &is_cleared, "after-clear"),
        ("/compact", &is_compacted, "after-compact"),
    ];
    for (command, is_done, marker) in steps {
        await_activity(&sandbox, "idle");
        say(&terminal, command);
        wait_until(&format!("{command} is done"), is_done);
        say(&terminal, marker);
        let request = model.request_with(marker);
        assert!(
            request.contains("Handoff from ctask") && request.contains("Find the leak"),
            "{command}"
        );
    }
    sandbox.ok(&["session", "stop", "w"]);
    assert_eq!(
        latest(&sandbox)["essence"]["asked"],
        json!(["Find the leak SCRIPT:look", "after-clear", "after-compact"])
    );
}

#[test]
fn live_state_follows_the_agent_and_waiting_is_notified() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = with_claude();
    sandbox.configure("notify_command = 'echo \"$2\" >>~/notified'");
    model.script(
        "ask",
        &json!([{"sleep": 2, "tool": "Bash", "input": {"command": "python3 -c 1"}}, {"text": "Ran it."}]),
    );
    sandbox.ok(&["new", "w", "-d", "--mode", "edit", "--prompt", "SCRIPT:ask"]);
    await_activity(&sandbox, "working");
    await_activity(&sandbox, "waiting");
    wait_until("it is notified", || {
        sandbox.exists("notified")
            && sandbox
                .read("notified")
                .ends_with("claude is waiting for you: Bash python3 -c 1\n")
    });
    sandbox
        .ok(&["info", "w"])
        .prints("  State:      waiting for you\n");
    Terminal::open(&sandbox)
        .run("ctask attach w")
        .sees("Do you want to proceed?")
        .press("Enter")
        .sees("Ran it.");
    await_activity(&sandbox, "idle");

    // A crash loses none of it.
    let session = sandbox.json(&["info", "w"])["session"].take();
    signal(session["pid"].as_u64().unwrap() as u32, Signal::KILL);
    sandbox.sh("tmux kill-server").exits(0);
    wait_until("it has crashed", || {
        latest(&sandbox)["end_reason"] == "crashed"
    });
    sandbox
        .ok(&["session", "distill", session["id"].as_str().unwrap()])
        .prints("> Ran it.");
}

#[test]
fn a_session_stuck_at_the_trust_dialog_is_notified() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = with_claude();
    model.trust(&[]);
    sandbox.configure("notify_command = 'echo \"$2\" >~/notified'");
    sandbox.ok(&["new", "w", "-d"]);
    assert_has(&sandbox.await_line("notified"), "trust the folder");
    await_activity(&sandbox, "starting");
    sandbox.ok(&["session", "stop", "w"]);
}

#[test]
fn a_large_transcript_gives_a_bounded_handoff() {
    let sandbox = Sandbox::new();
    let mut transcript =
        std::io::BufWriter::new(std::fs::File::create(sandbox.home.join("big.jsonl")).unwrap());
    let result =
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "content": "x".repeat(20_000)}]}})
            .to_string();
    for turn in 0..1000 {
        let asked = json!({"type": "user", "message": {"content": format!("request {turn} {}", "y".repeat(3000))}});
        let answer = json!({"type": "assistant", "message": {"content": [{"type": "text", "text": format!("answer {turn}\n").repeat(900)}]}});
        writeln!(transcript, "{asked}\n{result}\n{answer}").unwrap();
    }
    drop(transcript);
    // Stands in for the client only in naming the transcript.
    sandbox.write("event", json!({"hook_event_name": "UserPromptSubmit", "session_id": "1", "transcript_path": sandbox.home.join("big.jsonl")}).to_string());
    sandbox.program(
        "claude",
        r#"ctask __hook "$(dirname "$(dirname "${1#*=}")")" <~/event"#,
    );
    sandbox.ok(&["new", "w"]);
    let handoff = sandbox
        .ok(&["resume", "w", "-a", r#"sh -c 'cat "$CTASK_BRIEFING_FILE"'"#])
        .stdout;
    assert!(
        (7000..=8000).contains(&handoff.chars().count()),
        "{handoff}"
    );
    for fact in ["(latest) request 999", "(first) request 0", "> answer 999"] {
        assert_has(&handoff, fact);
    }
}

#[test]
fn a_hook_or_status_line_never_fails() {
    let sandbox = Sandbox::new();
    sandbox.configure("not toml");
    assert_eq!(
        sandbox
            .sh("echo junk | ctask __hook /nonexistent; ctask statusline")
            .exits(0)
            .stdout,
        ""
    );
}
