//! Searching, importing and forgetting.

use serde_json::{Value, json};

use crate::cost::{line, total};
use crate::runner::with_shell_agent;
use crate::support::{McpClient, Model, Sandbox, assert_has, assert_lacks, wait_until};
use crate::{dashboard, needs};

const TIME: &str = "2027-01-01T10:00:00Z";
const MODEL: Option<&str> = Some("claude-haiku-4-5");

fn keep(sandbox: &Sandbox, conversation: &str, lines: &[String]) {
    sandbox.write(
        format!(".claude/projects/p/{conversation}.jsonl"),
        lines.concat(),
    );
}

fn found(sandbox: &Sandbox, args: &[&str]) -> Vec<String> {
    let hits = sandbox.ok(&[&["search", "--json"], args].concat()).json();
    let id = |hit: &Value| hit["id"].as_str().unwrap().to_string();
    hits.as_array().unwrap().iter().map(id).collect()
}

fn is_stored(sandbox: &Sandbox, text: &str) -> bool {
    sandbox
        .sh(&format!("grep -rqi -- '{text}' ~/.local/share/ctask"))
        .code
        == Some(0)
}

#[test]
fn no_input_is_syntax_and_the_best_hit_comes_first() {
    let sandbox = Sandbox::new();
    let said = [
        ("metrics", "Add prom-client to a::b, then say \"NOT this\"."),
        (
            "dance",
            "The prom had a client, a b and a red fox. This is not it.",
        ),
        ("japanese", "ユーザー認証のバグを直して \u{1b}[2J"),
        ("animals", "The fox is red."),
    ];
    for (conversation, text) in said {
        keep(
            &sandbox,
            conversation,
            &[line(conversation, conversation, TIME, None, text)],
        );
    }
    sandbox.ok(&["session", "import"]);
    sandbox.out("rm -r ~/.claude");
    let cases: [(&[&str], &[&str]); 12] = [
        (&["prom-client"], &["metrics"]),
        (&["a::b"], &["metrics"]),
        (&["::"], &["metrics"]),
        (&["\"NOT this\""], &["metrics"]),
        (&["認証"], &["japanese"]),
        (&["red", "fox"], &["dance", "animals"]),
        (&["red fox"], &["dance"]),
        (&["fox red"], &["animals", "dance"]),
        (&["fox", "--repo", "animals-project"], &["animals"]),
        (&["fox", "--agent", "codex"], &[]),
        (&["fox", "--since", "1h"], &[]),
        (&["--", "-fox", "OR", "text:*", "(", "'"], &[]),
    ];
    for (args, expected) in cases {
        assert_eq!(found(&sandbox, args), expected, "{args:?}");
    }
    assert_lacks(&sandbox.ok(&["search", "バグ"]).stdout, "\u{1b}");
    assert_has(
        &sandbox.out("CLICOLOR_FORCE=1 ctask search バグ"),
        "mバグ\u{1b}[0m",
    );
}

#[test]
fn an_import_reads_only_what_is_new_and_a_fork_counts_once() {
    let sandbox = Sandbox::new();
    let first = line("parent", "1", TIME, MODEL, "A pelican.");
    let second = line("parent", "2", TIME, MODEL, "A heron.");
    let (half, _) = second.split_at(50);
    keep(
        &sandbox,
        "parent",
        &[
            first.clone(),
            first.clone(),
            "not JSON\n".into(),
            half.into(),
        ],
    );
    let import = || {
        let imported = sandbox.json(&["session", "import"]);
        [imported["files"].clone(), imported["requests"].clone()]
    };
    assert_eq!(import(), [1, 1]);
    assert_eq!(import(), [0, 0]);
    keep(
        &sandbox,
        "parent",
        &[first.clone(), first, "not JSON\n".into(), second],
    );
    keep(
        &sandbox,
        "fork",
        &[
            line("fork", "1", TIME, MODEL, "A pelican."),
            line("fork", "3", TIME, MODEL, "An ibis."),
        ],
    );
    assert_eq!(import(), [2, 2]);
    assert_eq!(total(&sandbox, "cost_usd", &[]), 3.0);
    assert_eq!(found(&sandbox, &["pelican"]), ["parent"]);

    sandbox.ok(&["session", "forget", "parent"]);
    sandbox.out("cd ~/.claude/projects; cp -r p moved");
    import();
    assert_eq!(total(&sandbox, "cost_usd", &[]), 1.0);
    assert!(!is_stored(&sandbox, "pelican") && is_stored(&sandbox, "ibis"));
}

#[test]
fn secrets_are_masked_and_indexing_can_be_turned_off() {
    let mut sandbox = Sandbox::new();
    sandbox.set("DEPLOY_TOKEN", "correct-horse-battery");
    let key = ["ghp_", &"Zq7x".repeat(9)].concat();
    let text =
        format!("Deploy with {key} and correct-horse-battery and DB_PASSWORD=tigerlily today");
    keep(&sandbox, "first", &[line("first", "1", TIME, MODEL, &text)]);
    sandbox.ok(&["session", "import"]);
    assert_eq!(found(&sandbox, &["deploy", "today"]), ["first"]);
    for secret in ["Zq7x", "horse", "tigerlily"] {
        assert!(!is_stored(&sandbox, secret), "{secret}");
    }

    sandbox.configure("index = false");
    keep(
        &sandbox,
        "second",
        &[line("second", "2", TIME, MODEL, "A cassowary.")],
    );
    sandbox.ok(&["session", "import"]);
    assert!(!is_stored(&sandbox, "cassowary"));
    assert_eq!(total(&sandbox, "cost_usd", &[]), 2.0);

    sandbox.configure("");
    sandbox.ok(&["session", "import"]);
    assert_eq!(found(&sandbox, &["cassowary"]), ["second"]);
    assert_eq!(total(&sandbox, "cost_usd", &[]), 2.0);
}

#[test]
fn an_agent_finds_what_its_own_project_has_and_no_more() {
    let sandbox = Sandbox::in_repository();
    let own = sandbox.workspace(&["own", "--repo", "."]);
    let other = sandbox.workspace(&["other"]);
    sandbox.write(own.join("notes.md"), "The kiwi is ours.");
    sandbox.write(other.join("notes.md"), "The kiwi is private.");
    sandbox.out("ctask task add 'Feed the kiwi'; ctask memory append 'A kiwi cannot fly.'");
    sandbox.ok(&[
        "resume",
        "other",
        "-a",
        "echo",
        "--headless",
        "--prompt",
        "A private kiwi",
    ]);
    sandbox.ok(&[
        "resume",
        "own",
        "-a",
        "echo",
        "--headless",
        "--prompt",
        "Paint the kiwi",
    ]);
    assert_eq!(found(&sandbox, &["kiwi"]).len(), 6);

    let reply = McpClient::connect(&sandbox)
        .call("search", json!({"query": "kiwi"}))
        .unwrap();
    assert_lacks(&reply, "private");
    for text in ["is ours", "Feed the", "cannot fly", "Paint the"] {
        assert_has(&reply, text);
    }
}

#[test]
fn a_forgotten_session_leaves_no_trace() {
    let sandbox = Sandbox::new();
    let dir = sandbox.workspace(&["w"]);
    for prompt in ["A platypus", "A possum"] {
        sandbox.ok(&[
            "resume",
            "w",
            "-a",
            "echo",
            "--headless",
            "--prompt",
            prompt,
        ]);
    }
    let id = &found(&sandbox, &["platypus"])[0];
    sandbox.ok(&["session", "forget", &id[id.len() - 6..]]);
    sandbox.ok(&["session", "import"]);
    assert!(!is_stored(&sandbox, "platypus"));
    assert_lacks(&sandbox.read(dir.join("logs/sessions.log")), id);
    assert_lacks(&sandbox.ok(&["events"]).stdout, id);
    assert_eq!(
        sandbox
            .read(dir.join("logs/sessions.log"))
            .matches("== Session")
            .count(),
        1
    );
    assert_eq!(found(&sandbox, &["possum"]).len(), 1);
    sandbox.fails(&["session", "forget", id], "no session");
}

#[test]
fn a_forgotten_question_leaves_the_records_of_its_run() {
    needs!("claude");
    let (sandbox, model) = Model::in_trusted_repository("claude");
    model.script("ask", &json!([{"text": "Which platypus do you mean?"}]));
    sandbox.ok(&["task", "add", "SCRIPT:ask"]);
    sandbox.fails(&["run", "--tasks"], "needs input");
    sandbox.ok(&["session", "forget", &found(&sandbox, &["platypus"])[0]]);
    // The task's own text is the user's to change.
    assert_eq!(
        sandbox
            .sh("grep -rl --exclude-dir=tasks platypus ~/.local/share/ctask")
            .stdout,
        ""
    );
}

#[test]
fn an_imported_conversation_can_be_forgotten_or_be_gone() {
    needs!("claude");
    let (sandbox, model) = Model::in_trusted_repository("claude");
    model.script("talk", &json!([{"text": "One."}, {"text": "Two."}]));
    sandbox.out("claude -p 'SCRIPT:talk platypus'; ctask session import");
    let id = &found(&sandbox, &["platypus"])[0];
    let resume = ["resume", "--session", id, "--headless", "--prompt", "Again"];
    sandbox.ok(&resume);
    sandbox.out("rm -r ~/.claude/projects");
    sandbox.fails(&resume, "claude no longer has that conversation");
    sandbox.ok(&["session", "forget", id]);
    assert_eq!(
        sandbox.sh("grep -r platypus ~/.local/share/ctask").stdout,
        ""
    );
}

#[test]
fn a_crashed_session_is_found() {
    let sandbox = with_shell_agent();
    sandbox.ok(&["todo", "add", "Slow", "waiter slow # platypus"]);
    let run = sandbox.start(&["run"]);
    let agent = sandbox.await_line("slow.pid").parse().unwrap();
    drop(run);
    sandbox.write("slow.stop", "");
    wait_until("the agent has gone", || !crate::support::is_running(agent));
    wait_until("it is found", || found(&sandbox, &["platypus"]).len() == 1);
}

#[test]
fn doctor_finds_a_damaged_index() {
    let sandbox = Sandbox::new();
    sandbox.out("ctask session import; cd ~/.local/share/ctask; head -c 9000 index.db >part; mv part index.db");
    sandbox
        .ctask(&["doctor"])
        .prints("move it away and run `ctask session import`");
}

#[test]
fn a_line_leads_to_its_task_and_conversation() {
    let sandbox = with_shell_agent();
    sandbox.out(
        "ctask task add One -d 'echo one >auth.rs'; ctask task add Two -d 'echo two >>auth.rs' --blocked-by t1
        ctask run --tasks --jobs 2
        git mv auth.rs 'log in.rs'; git commit -qm Rename
        echo three >>'log in.rs'; git commit -qam 'By hand'; echo four >>'log in.rs'",
    );
    let origin = |line: u32| sandbox.json(&["search", "--line", &format!("log in.rs:{line}")]);
    for (line, task, prompt) in [(1, "t1", "echo one"), (2, "t2", "echo two")] {
        let origin = origin(line);
        assert_eq!(origin["task"], task);
        assert_has(
            origin["sessions"][0]["essence"]["asked"][0]
                .as_str()
                .unwrap(),
            prompt,
        );
    }
    assert_eq!(
        (&origin(3)["subject"], &origin(3)["sessions"]),
        (&json!("By hand"), &json!([]))
    );
    assert_eq!(origin(4)["commit"], Value::Null);
    sandbox.fails(&["search", "--line", "log in.rs:99"], "only 4 lines");
}

#[test]
fn the_dashboard_finds_a_workspace_by_what_was_said_there() {
    needs!("tmux");
    let sandbox = Sandbox::new();
    sandbox.workspace(&["quiet"]);
    sandbox.workspace(&["chatty"]);
    sandbox.ok(&[
        "resume",
        "chatty",
        "-a",
        "echo",
        "--headless",
        "--prompt",
        "A bandicoot",
    ]);
    let terminal = dashboard::open(&sandbox);
    terminal.sees("quiet").type_text("/bandic");
    wait_until("only that one is left", || {
        let screen = terminal.screen();
        screen.contains("/ bandic") && screen.contains("1 of 1") && screen.contains("chatty")
    });
}
