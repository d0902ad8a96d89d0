//! What becomes of a task in each awkward situation, with each real client, in a terminal and
//! headless. The table in docs/agents.md is made from this one.

use serde_json::{Value, json};

use crate::runner::commits;
use crate::support::clients::{CLAUDE, CODEX, Client, GEMINI, OPENCODE, call};
use crate::support::{Model, Sandbox, assert_has, project_file, signal, wait_until};

#[derive(Clone, Copy, PartialEq)]
enum Situation {
    Error,
    Limit,
    Billing,
    Subagent,
    Background,
    BlockingHook,
    Denial,
    Interruption,
}

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    /// The task fails, with these words in its reason.
    Fails(&'static str),
    WaitsOut,
    /// The task is completed, with the work that came after the agent first stopped.
    GoesOn,
    AsksYou,
    /// The client has no such thing.
    Impossible,
}

use Outcome::{AsksYou, Fails, GoesOn, Impossible, WaitsOut};
use Situation::*;

const CLIENTS: [&Client; 4] = [&CLAUDE, &CODEX, &GEMINI, &OPENCODE];
const ERROR: Outcome = Fails("scripted failure");
const DENIED: Outcome = Fails("denied the use of");
const INTERRUPTED: Outcome = Fails("interrupted");
/// Longer than the time after which ctask ends an agent that it believes to be done.
const SLOW_SECONDS: u32 = 5;

/// Each row has the outcomes for each client, in a terminal and headless.
const TABLE: [(Situation, &str, [[Outcome; 2]; 4]); 8] = [
    (Error, "An API error", [[ERROR; 2]; 4]),
    (Limit, "A usage or rate limit", [[WaitsOut; 2]; 4]),
    (
        Billing,
        "An unpaid bill",
        [
            [Fails("Credit balance"); 2],
            [Fails("billing"); 2],
            [Fails("billing"); 2],
            [Fails("billing"); 2],
        ],
    ),
    (Subagent, "A subagent is at work", [[GoesOn; 2]; 4]),
    (
        Background,
        "A command is in the background",
        [
            [GoesOn; 2],
            [GoesOn, Fails("still running")],
            [DENIED; 2],
            [Impossible; 2],
        ],
    ),
    (
        BlockingHook,
        "Your hook sends it back",
        [[GoesOn; 2], [GoesOn; 2], [GoesOn; 2], [Impossible; 2]],
    ),
    (
        Denial,
        "A command needs permission",
        [
            [AsksYou, DENIED],
            [AsksYou, DENIED],
            [DENIED; 2],
            [AsksYou, DENIED],
        ],
    ),
    (
        Interruption,
        "It is interrupted",
        [
            [INTERRUPTED; 2],
            [INTERRUPTED; 2],
            [INTERRUPTED; 2],
            [INTERRUPTED, Fails("without a result")],
        ],
    ),
];

macro_rules! cells {
    ($($row:ident $situation:ident),+) => {
        $(mod $row {
            cells!($situation: claude 0, codex 1, gemini 2, opencode 3);
        })+
    };
    ($situation:ident: $($name:ident $column:literal),+) => {
        $(mod $name {
            #[test]
            fn in_a_terminal() {
                crate::conformance::check(crate::conformance::$situation, $column, false);
            }

            #[test]
            fn headless() {
                crate::conformance::check(crate::conformance::$situation, $column, true);
            }
        })+
    };
}

cells!(
    error Error, limit Limit, billing Billing, subagent Subagent, background Background,
    blocking_hook BlockingHook, denial Denial, interruption Interruption
);

fn check(situation: Situation, column: usize, is_headless: bool) {
    let client = CLIENTS[column];
    crate::needs!(client.name, "python3", "tmux");
    let (_, _, outcomes) = TABLE.iter().find(|row| row.0 == situation).unwrap();
    let expected = outcomes[column][usize::from(is_headless)];
    if expected == Impossible {
        return;
    }
    let (mut sandbox, model) = Model::in_trusted_repository(client.name);
    // This is the only way to have opencode run a subagent in the background.
    sandbox.set("OPENCODE_EXPERIMENTAL_BACKGROUND_SUBAGENTS", "true");
    let (turns, agent_args) = stage(situation, client, is_headless, &sandbox, &model);
    model.script("main", &turns);
    sandbox.write("repo/TODO.md", "## Work\nSCRIPT:main\n");
    let venue: &[_] = if is_headless {
        &["-d", "--headless"]
    } else {
        &["-d"]
    };
    sandbox.ok(&[&["run"], venue, &["--"], agent_args].concat());
    if situation == Interruption {
        interrupt(&sandbox, &model, client);
    }

    match expected {
        Fails(reason) => {
            sandbox.await_notice(" done");
            assert_has(&sandbox.read("notified"), "\"Work\" failed");
            assert_has(&sandbox.read("notified"), reason);
            assert_has(&sandbox.read("repo/TODO.md"), "## Work");
        }
        GoesOn => {
            sandbox.await_notice(" done");
            assert_eq!(sandbox.read("notified"), "1 task done\n");
            assert_eq!(commits(&sandbox), ["Work first late"]);
        }
        WaitsOut => sandbox.await_notice("trying again at"),
        AsksYou => sandbox.await_notice("is waiting for you"),
        Impossible => unreachable!(),
    }
    sandbox.ctask(&["run", "--stop"]);
}

/// Sets the situation up. Returns the model's turns, and any arguments for the agent.
fn stage(
    situation: Situation,
    client: &Client,
    is_headless: bool,
    sandbox: &Sandbox,
    model: &Model,
) -> (Value, &'static [&'static str]) {
    let mut first = (client.write)("first");
    first["text"] = "I will start now.".into();
    let mut late = (client.write)("late");
    late["sleep"] = SLOW_SECONDS.into();
    let done = json!({"text": "Done."});
    let slow_command = format!("sleep {SLOW_SECONDS}; touch late");
    let refusal = |status: u32, error: Value| json!({"status": status, "body": {"type": "error", "error": error}, "headers": {"retry-after-ms": "1"}});
    let mut args: &[_] = &[];
    let rest = match (situation, client.name) {
        (Error, _) => vec![json!({"status": 400})],
        (Limit, "codex") => vec![refusal(
            429,
            json!({"type": "usage_limit_reached", "resets_at": 4_000_000_000_u64}),
        )],
        (Limit, "gemini") => {
            let quota = json!({"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "PerDay"}]});
            vec![refusal(
                429,
                json!({"code": 429, "message": "No more today.", "details": [quota]}),
            )]
        }
        (Limit, _) => vec![refusal(
            429,
            json!({"type": "rate_limit_error", "message": "Slow down."}),
        )],
        (Billing, "claude") => vec![refusal(
            400,
            json!({"type": "invalid_request_error", "message": "Your credit balance is too low."}),
        )],
        (Billing, "gemini") => vec![refusal(
            429,
            json!({"code": 429, "message": "Quota exceeded; see your billing account."}),
        )],
        (Billing, _) => vec![refusal(
            429,
            json!({"type": "insufficient_quota", "message": "Quota exceeded; see your billing account."}),
        )],
        (Subagent, name) => {
            let finish = call("complete_task", json!({"result": {"response": "Done."}}));
            model.script(
                "child",
                &json!([
                    late,
                    if name == "gemini" {
                        finish
                    } else {
                        done.clone()
                    }
                ]),
            );
            let mut turns = vec![spawn_subagent(name, is_headless), done.clone()];
            // A headless Codex is sent back, and must then wait by itself.
            turns.extend(
                (name == "codex").then(|| json!({"text": "Waited.", "sleep": 2 * SLOW_SECONDS})),
            );
            turns
        }
        (Background, "claude") => {
            args = &["--allowedTools=Bash"];
            vec![
                call(
                    "Bash",
                    json!({"command": slow_command, "run_in_background": true}),
                ),
                done,
            ]
        }
        (Background, "codex") => vec![
            call(
                "exec_command",
                json!({"cmd": slow_command, "yield_time_ms": 250}),
            ),
            done,
        ],
        (Background, _) => {
            args = &["--yolo"];
            vec![
                call(
                    "run_shell_command",
                    json!({"command": slow_command, "is_background": true}),
                ),
                done,
            ]
        }
        (BlockingHook, name) => {
            sandbox.program(
                "gate",
                "cat >/dev/null; [ -e late ] && exit; echo SCRIPT:mend >&2; exit 2",
            );
            model.script("mend", &json!([late, done]));
            let hook = json!([{"hooks": [{"type": "command", "command": "gate"}]}]);
            match name {
                "claude" => {
                    sandbox.set_in_json(client.settings_file, "hooks", json!({"Stop": hook}))
                }
                "codex" => sandbox.set_in_json(".codex/hooks.json", "hooks", json!({"Stop": hook})),
                _ => {
                    sandbox.set_in_json(client.settings_file, "hooks", json!({"AfterAgent": hook}))
                }
            }
            if name == "codex" {
                args = &["--dangerously-bypass-hook-trust"];
            }
            vec![done]
        }
        (Denial, _) => vec![(client.run)("git init other"), done],
        (Interruption, _) => vec![json!({"text": "Done.", "after": "never"})],
    };
    ([vec![first], rest].concat().into(), args)
}

pub fn spawn_subagent(client: &str, is_headless: bool) -> Value {
    let prompt = "SCRIPT:child";
    match client {
        "claude" => call(
            "Agent",
            json!({"description": "x", "prompt": prompt, "subagent_type": "general-purpose"}),
        ),
        "codex" => {
            json!({"namespace": "multi_agent_v1", "tool": "spawn_agent", "input": {"message": prompt}})
        }
        "gemini" => call(
            "invoke_agent",
            json!({"agent_name": "generalist", "prompt": prompt}),
        ),
        _ => call(
            "task",
            json!({"description": "x", "prompt": prompt, "subagent_type": "general", "background": !is_headless}),
        ),
    }
}

/// Presses Escape in the agent's terminal, or else sends what Ctrl-C would.
fn interrupt(sandbox: &Sandbox, model: &Model, client: &Client) {
    wait_until("the agent waits for its second answer", || {
        !model.requests_with("I will start now.").is_empty()
    });
    let session = sandbox.json(&["session", "list"])[0].take();
    if session["mode"] == "headless" {
        let agent = sandbox.out("cat ~/.local/share/ctask/run/sessions/*/*/agent.json");
        let pid = serde_json::from_str::<Value>(&agent).unwrap()["pid"]
            .as_u64()
            .unwrap();
        // Gemini CLI does its work in a child, and ignores the signal itself.
        let children = sandbox.out(&format!("ps -o pid= --ppid {pid} || true"));
        let worker = children
            .split_whitespace()
            .next()
            .filter(|_| client.name == "gemini");
        signal(
            worker.map_or(pid.try_into().unwrap(), |pid| pid.parse().unwrap()),
            rustix::process::Signal::INT,
        );
    } else {
        sandbox.out("tmux send-keys Escape");
        if client.name == "opencode" {
            wait_until("it asks again", || {
                sandbox
                    .out("tmux capture-pane -p")
                    .contains("again to interrupt")
            });
            sandbox.out("tmux send-keys Escape");
        }
    }
}

#[test]
fn the_manual_has_this_table() {
    let describe = |outcome| match outcome {
        Fails(_) => "fails",
        WaitsOut => "is waited out",
        GoesOn => "goes on",
        AsksYou => "waits for you",
        Impossible => "—",
    };
    let names = CLIENTS.map(|client| format!("`{}`", client.name));
    let mut table = format!("| If | {} |\n|---|---|---|---|---|\n", names.join(" | "));
    for (_, words, outcomes) in TABLE {
        let cells = outcomes.map(|modes| match modes.map(describe) {
            [terminal, headless] if terminal == headless => terminal.into(),
            [terminal, headless] => format!("{terminal}; headless, {headless}"),
        });
        table += &format!("| {words} | {} |\n", cells.join(" | "));
    }
    let path = project_file("docs/agents.md");
    let manual = std::fs::read_to_string(&path).unwrap();
    let start = manual.find("| If |").unwrap();
    let end = start + manual[start..].find("\n\n").unwrap() + 1;
    if std::env::var_os("CTASK_TEST_UPDATE").is_some() {
        std::fs::write(path, [&manual[..start], &table, &manual[end..]].concat()).unwrap();
    } else {
        assert_eq!(
            manual[start..end],
            table,
            "run this test with CTASK_TEST_UPDATE=1"
        );
    }
}
