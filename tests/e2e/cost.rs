//! What sessions used and cost, with the real clients.

use serde_json::{Value, json};

use crate::conformance::spawn_subagent;
use crate::support::clients::Client;
use crate::support::{Model, Sandbox, assert_has, assert_lacks, wait_until};
use crate::{for_each_client, needs};

for_each_client!(
    each_request_counts_once,
    a_terminal_session_is_counted_as_it_runs
);

/// The mock's other answers, such as titles, have no cached tokens. So those tell which requests
/// have been counted.
pub fn with_cached(mut turn: Value, tokens: u64) -> Value {
    turn["usage"] = json!([100, 20, tokens, 0]);
    turn
}

pub fn total(sandbox: &Sandbox, field: &str, flags: &[&str]) -> f64 {
    let rows = sandbox.json(&[&["cost"], flags].concat());
    let rows = rows.as_array().unwrap().iter();
    rows.filter_map(|row| row[field].as_f64()).sum()
}

fn cached(sandbox: &Sandbox) -> f64 {
    total(sandbox, "cache_read_tokens", &[])
}

fn each_request_counts_once(client: &Client) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    let mut spawn = with_cached(spawn_subagent(client.name, true), 1);
    spawn["text"] = "Asking the quokka.".into();
    let last = json!({"text": "Done.", "after": "child-is-done"});
    model.script("parent", &json!([spawn, with_cached(last, 10)]));
    model.script(
        "child",
        &json!([with_cached(json!({"text": "The wombat says hello."}), 100)]),
    );
    model.script(
        "later",
        &json!([with_cached((client.write)("made.txt"), 1000), {"text": "Made."}]),
    );
    sandbox.workspace(&["w", "--repo", "."]);
    let allow = ["--allowed-tools=invoke_agent"];
    let allow = &allow[..usize::from(client.name == "gemini")];
    let session = ["resume", "w", "--headless", "--mode", "edit", "--prompt"];
    let first = sandbox.start(&[&session[..], &["SCRIPT:parent", "--"], allow].concat());
    wait_until("the subagent is counted while the session runs", || {
        cached(&sandbox) == 101.0
    });
    model.release("child-is-done");
    first.finish().exits(0);
    sandbox.ok(&[&session[..], &["SCRIPT:later", "--continue"]].concat());

    let sessions = sandbox.json(&["session", "list"]);
    let cached_by = |session: &Value| -> u64 {
        let models = session["tokens"].as_object().unwrap().values();
        models
            .map(|tokens| tokens["cache_read"].as_u64().unwrap())
            .sum()
    };
    assert_eq!(
        [cached_by(&sessions[1]), cached_by(&sessions[0])],
        [111, 1000]
    );
    for by in [
        "day",
        "task",
        "run",
        "schedule",
        "workspace",
        "agent",
        "model",
    ] {
        assert_eq!(
            total(
                &sandbox,
                "cache_read_tokens",
                &["--by", by, "--since", "1h"]
            ),
            1111.0
        );
    }
    let row = &sandbox.json(&["cost", "--by", "agent"])[0];
    assert_eq!(row["key"], client.name);
    // The mock's name for Codex's model is in no table.
    assert_eq!(row["cost_usd"].is_null(), client.name == "codex");
    assert_eq!(row["is_estimate"], client.name == "gemini");
    let hit = |word| sandbox.json(&["search", word])[0]["session"].clone();
    assert_eq!(
        [hit("quokka"), hit("wombat")],
        [sessions[1]["id"].clone(), sessions[1]["id"].clone()]
    );
    assert_eq!(hit("made.txt"), sessions[0]["id"]);

    // An import finds the same conversation, and adds nothing.
    let imported = sandbox.json(&["session", "import"]);
    assert_eq!(
        [
            &imported["requests"],
            &imported["passages"],
            &imported["conversations"]
        ],
        [0, 0, 0]
    );
    // Without ctask's own records, it finds it all.
    sandbox.out("cd ~/.local/share/ctask; rm -r index.db sessions");
    assert_eq!(sandbox.json(&["session", "import"])["conversations"], 1);
    assert_eq!(cached(&sandbox), 1111.0);
    let conversation = sessions[0]["conversations"][0]["id"].as_str().unwrap();
    assert_eq!(
        sandbox.json(&["search", "wombat", "--repo", "."])[0]["session"],
        conversation
    );
    sandbox.ok(&[
        "resume",
        "--session",
        conversation,
        "--headless",
        "--prompt",
        "Reopened now",
    ]);
    assert_has(&model.request_with("Reopened now"), "Asking the quokka");
}

fn a_terminal_session_is_counted_as_it_runs(client: &Client) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    if client.name == "gemini" {
        sandbox.set_in_json(
            client.settings_file,
            "hooks",
            crate::support::clients::gemini_hooks(),
        );
    }
    model.script(
        "talk",
        &json!([with_cached(json!({"text": "A numbat."}), 7000)]),
    );
    sandbox.ok(&[
        "new",
        "w",
        "--repo",
        ".",
        "--detach",
        "--prompt",
        "SCRIPT:talk",
    ]);
    wait_until("it is counted", || cached(&sandbox) == 7000.0);
    let id = sandbox.json(&["session", "list"])[0]["id"]
        .as_str()
        .unwrap()
        .to_string();
    let line = || sandbox.out(&format!("CTASK_TASK=w CTASK_SESSION={id} ctask statusline"));
    let shown = if client.name == "codex" {
        "| unpriced"
    } else {
        "$0.0"
    };
    wait_until("the status line has it", || line().contains(shown));
    sandbox.fails(&["session", "forget", &id], "has not ended");
    sandbox.ok(&["session", "stop", "w"]);
    assert_eq!(cached(&sandbox), 7000.0);
    assert_eq!(sandbox.json(&["search", "numbat"])[0]["kind"], "answer");
}

#[test]
fn claudes_own_dollars_count_through_a_fork_and_a_compaction() {
    needs!("claude", "python3");
    let (mut sandbox, model) = Model::in_trusted_repository("claude");
    model.script(
        "big",
        &json!([{"text": "Hello.", "usage": [50_000, 1000, 0, 0]}]),
    );
    sandbox.workspace(&["w", "--repo", "."]);
    let say = |sandbox: &Sandbox, flags: &[&str]| {
        sandbox.ctask(&[&["resume", "w", "--headless", "--prompt"], flags].concat());
        sandbox.json(&["session", "list"])[0].clone()
    };
    let first = say(&sandbox, &["SCRIPT:big"]);
    let fork = say(&sandbox, &["again", "--continue", "--", "--fork-session"]);
    let compaction = say(&sandbox, &["/compact", "--continue"]);
    let dollars = |session: &Value| session["cost_usd"].as_f64().unwrap();
    assert!(dollars(&fork) * 100.0 < dollars(&first), "{fork}");
    assert!(
        dollars(&compaction) > 0.0 && dollars(&compaction) * 100.0 < dollars(&first),
        "{compaction}"
    );

    let transcript = sandbox.read(fork["conversations"][0]["transcript"].as_str().unwrap());
    let own = transcript
        .lines()
        .rfind(|line| line.contains("totalCostUSD"))
        .unwrap();
    let own = serde_json::from_str::<Value>(own).unwrap()["totalCostUSD"]
        .as_f64()
        .unwrap();
    assert!((total(&sandbox, "cost_usd", &[]) - own).abs() < 1e-6);
    assert_lacks(&sandbox.ok(&["cost"]).stdout, "~");

    sandbox.set("ANTHROPIC_API_KEY", "");
    sandbox.set("CLAUDE_CODE_OAUTH_TOKEN", "dummy-login");
    assert_eq!(say(&sandbox, &["on a subscription"])["is_estimate"], true);
}

/// Returns a line of a Claude Code transcript. An answer uses a million input tokens.
pub fn line(conversation: &str, id: &str, time: &str, model: Option<&str>, text: &str) -> String {
    let message = match model {
        Some(model) => {
            json!({"id": id, "model": model, "content": [{"type": "text", "text": text}], "usage": {"input_tokens": 1_000_000}})
        }
        None => json!({"content": text}),
    };
    let kind = if model.is_some() { "assistant" } else { "user" };
    let cwd = format!("/gone/{conversation}-project");
    json!({"type": kind, "uuid": id, "sessionId": conversation, "cwd": cwd, "timestamp": time, "message": message}).to_string() + "\n"
}

#[test]
fn prices_are_the_tables_or_the_users_and_never_zero_by_default() {
    let mut sandbox = Sandbox::new();
    sandbox.set("TZ", "Asia/Kathmandu");
    let lines = [
        line(
            "talk",
            "1",
            "2027-01-01T18:14:00Z",
            Some("claude-sonnet-4-5-20250929"),
            "a",
        ),
        line("talk", "2", "2027-01-01T18:16:00Z", Some("local-2.5"), "b"),
    ];
    sandbox.write(".claude/projects/p/talk.jsonl", lines.concat());
    sandbox.ok(&["session", "import"]);
    let table = sandbox
        .ok(&["cost"])
        .says("1.0M tokens are unpriced")
        .stdout;
    assert_eq!(
        Vec::from_iter(
            table
                .lines()
                .map(|line| Vec::from_iter(line.split_whitespace()).join(" "))
        ),
        [
            "Day Input Output Cache read Cache write Cost",
            "2027-01-01 1.0M 0 0 0 ~$3.00 ████████████████████",
            "2027-01-02 1.0M 0 0 0 unpriced",
            "Total 2.0M 0 0 0 ~$3.00 + unpriced",
        ]
    );
    assert_eq!(
        total(
            &sandbox,
            "input_tokens",
            &["--since", "2027-01-01T18:13:00Z"]
        ),
        2e6
    );
    assert_eq!(
        total(
            &sandbox,
            "input_tokens",
            &["--since", "2027-01-01T18:14:30Z"]
        ),
        1e6
    );
    sandbox.configure("[prices.local-2.5]\ninput = 0.5\noutput = 1\n[prices.Claude-Sonnet-4-5]\ninput = 1\noutput = 1");
    assert_eq!(total(&sandbox, "cost_usd", &[]), 1.5);
    sandbox.configure("[prices.x]\ninput = 1");
    sandbox.fails(&["cost"], "output must be a number");
}

#[test]
fn an_old_records_total_is_corrected_from_its_transcript() {
    let sandbox = Sandbox::new();
    let model = Some("claude-sonnet-4-5");
    let lines = [1, 2].map(|hour| {
        line(
            "talk",
            &hour.to_string(),
            &format!("2027-01-01T0{hour}:30:00Z"),
            model,
            "An echidna.",
        )
    });
    let transcript = sandbox.write("kept.jsonl", lines.concat());
    // The second has the conversation's running total, and the third's transcript is gone.
    for (hour, dollars, conversation) in [(1, 3, "talk"), (2, 6, "talk"), (3, 10, "lost")] {
        let record = json!({
            "version": 1, "id": format!("old-{hour}"), "agent": "claude", "cost_usd": dollars,
            "started_at": format!("2027-01-01T0{hour}:00:00Z"), "ended_at": format!("2027-01-01T0{hour}:59:00Z"),
            "conversations": [{"id": conversation, "transcript": (conversation == "talk").then_some(&transcript)}],
        });
        sandbox.write(
            format!(".local/share/ctask/sessions/key/old-{hour}.json"),
            record.to_string(),
        );
    }
    assert_eq!(total(&sandbox, "cost_usd", &[]), 16.0);
    assert_eq!(sandbox.json(&["session", "show", "old-2"])["cost_usd"], 3.0);
    assert_eq!(
        sandbox
            .json(&["search", "echidna"])
            .as_array()
            .unwrap()
            .len(),
        2
    );
}
