//! The runner with real agent clients.

use serde_json::json;

use crate::needs;
use crate::runner::commits;
use crate::support::clients::{CLAUDE, CODEX, GEMINI};
use crate::support::{Model, Sandbox, Terminal, assert_has, assert_lacks, wait_until};

fn in_trusted_repository() -> (Sandbox, Model) {
    let (sandbox, model) = Model::in_trusted_repository("claude");
    model.script(
        "hello",
        &json!([write("hello.txt", "hi"), {"text": "All done."}]),
    );
    (sandbox, model)
}

fn write(path: &str, content: &str) -> serde_json::Value {
    json!({"tool": "Write", "input": {"file_path": path, "content": content}})
}

/// Headless, there is no ExitPlanMode: the plan's turn ends, and a second launch carries it out.
fn four_tasks(headless: bool) {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = in_trusted_repository();
    let end_plan = if headless {
        json!({"text": "Planned."})
    } else {
        json!({"tool": "ExitPlanMode", "input": {}})
    };
    model.script(
        "plan",
        &json!([write("{plan_file}", "# Step by step"), end_plan]),
    );
    model.script("auto", &json!([write("{plan_file}", "# Plan"), end_plan, write("auto.txt", ""), {"text": "Built."}]));
    model.script(
        "last",
        &json!([write("last.txt", ""), {"text": "Finished."}]),
    );
    sandbox.write("repo/TODO.md", "## [plan] Think\nSCRIPT:plan\n## Greet\nSCRIPT:hello\n## [plan-auto] Build\nSCRIPT:auto\n## Last\nSCRIPT:last\n");
    sandbox.ok(&["run", if headless { "--headless" } else { "-d" }]);
    sandbox.await_notice("done");

    assert_eq!(sandbox.read("notified"), "4 tasks done\n");
    assert_eq!(
        commits(&sandbox),
        ["Greet hello.txt", "Build auto.txt", "Last last.txt"]
    );
    assert_eq!(
        sandbox.read("repo/.tasks/plans/think.md"),
        "# Step by step\n"
    );
    assert_has(&model.request_with("SCRIPT:hello"), ".tasks/plans/think.md");
    assert_lacks(&model.request_with("SCRIPT:last"), "Built.");
    assert_has(
        &sandbox.read("repo/DONE.md"),
        "<summary>Report</summary>\n\nBuilt.\n",
    );
}

#[test]
fn claude_code_detached_with_no_keypress() {
    four_tasks(false);
}

#[test]
fn claude_code_headless() {
    four_tasks(true);
}

#[test]
fn codex_detached_with_no_keypress() {
    needs!("codex", "python3");
    let (sandbox, model) = Model::in_trusted_repository("codex");
    let touch =
        |file: &str| json!({"tool": "exec_command", "input": {"cmd": format!("touch {file}")}});
    model.script("one", &json!([touch("one"), {"text": "Made one."}]));
    model.script(
        "auto",
        &json!([touch("early"), {"text": "A plan."}, touch("late"), {"text": "Built."}]),
    );
    model.script("last", &json!([touch("last"), {"text": "Finished."}]));
    sandbox.write(
        "repo/TODO.md",
        "## One\nSCRIPT:one\n## [plan-auto] Build\nSCRIPT:auto\n## Last\nSCRIPT:last\n",
    );
    // Only `[plan-auto]` needs to be headless.
    sandbox.ok(&["run", "-d"]);
    sandbox.await_notice("3 tasks done");

    assert_eq!(commits(&sandbox), ["One one", "Build late", "Last last"]);
    assert_eq!(sandbox.read("repo/TODO.md"), "");
    assert_lacks(&model.request_with("SCRIPT:last"), "Built.");
    assert_has(
        &sandbox.read("repo/DONE.md"),
        "<summary>Report</summary>\n\nBuilt.\n",
    );
}

#[test]
fn an_agent_that_cannot_be_followed_in_a_terminal_runs_headless_and_is_shown() {
    needs!("gemini", "python3", "tmux");
    let (sandbox, model) = Model::in_trusted_repository("gemini");
    let mut first = (GEMINI.write)("a.txt");
    first["text"] = "I will write it.".into();
    let add = json!({"tool": "mcp_ctask_task_add", "input": {"text": "Later", "wait_for_previous": true}});
    model.script(
        "work",
        &json!([first, add, {"text": "Done.", "after": "seen"}]),
    );
    sandbox.ok(&["task", "add", "Work", "-d", "SCRIPT:work"]);
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask run --tasks t1")
        .sees("gemini runs headless, because");
    terminal
        .sees("t1 │ I will write it.")
        .sees("t1 │ ▸ write_file a.txt");
    model.release("seen");
    terminal.sees("exit=0.");
    assert_has(&sandbox.out("ctask task list"), "t2 - Later");
}

#[test]
fn a_denial_fails_plan_auto_only_after_the_plan() {
    needs!("claude", "python3");
    let (sandbox, model) = in_trusted_repository();
    let (refused, end) = (
        json!({"tool": "Bash", "input": {"command": "git init refused"}}),
        json!({"text": "Over."}),
    );
    model.script(
        "early",
        &json!([write("early", ""), end, write("file", ""), end]),
    );
    model.script("late", &json!([end, refused, end]));
    sandbox.write(
        "repo/TODO.md",
        "## [plan-auto] Early\nSCRIPT:early\n## [plan-auto] Late\nSCRIPT:late\n",
    );
    sandbox.fails(
        &["run"],
        "1 task done; \"Late\" failed: it was denied the use of Bash",
    );
    assert_eq!(commits(&sandbox), ["Early file"]);
    assert_has(&sandbox.read("repo/DONE.md"), "**Denied tools:** Write\n");
}

#[test]
fn exit_code_zero_is_not_success() {
    needs!("claude", "python3");
    let (sandbox, model) = in_trusted_repository();
    model.script(
        "shell",
        &json!([{"tool": "Bash", "input": {"command": "python3 -c 'open(\"ran\", \"w\")'"}}, {"text": "Done."}]),
    );
    model.script("broken", &json!([{"status": 400}]));
    sandbox.write(
        "repo/TODO.md",
        "## Shell\nSCRIPT:shell\n## Broken\nSCRIPT:broken\n",
    );
    sandbox
        .fails(&["run", "--keep-going"], "denied the use of Bash")
        .says("API Error: 400");
    sandbox
        .ok(&["run", "--max-tasks", "1", "--allow", "python3"])
        .prints("$0.0");
    assert_eq!(commits(&sandbox), ["Shell ran"]);
}

#[test]
fn a_usage_limit_is_waited_out() {
    needs!("claude", "python3");
    let (sandbox, model) = in_trusted_repository();
    model.script("limited", &json!([{"status": 429}]));
    sandbox.write("repo/TODO.md", "## Patient\nSCRIPT:limited\n");
    let run = sandbox.start(&["run"]);
    sandbox.await_notice("trying again at");
    model.script("limited", &json!([write("file", ""), {"text": "Done."}]));
    run.finish().exits(0);
    assert_eq!(
        (
            commits(&sandbox),
            sandbox.read("repo/DONE.md").matches("**Status").count()
        ),
        (vec!["Patient file".into()], 1)
    );
}

#[test]
fn a_question_ends_the_task_and_a_retry_answers_it_in_the_same_conversation() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = in_trusted_repository();
    model.script("unsure", &json!([{"text": "Which file?"}]));
    sandbox.write("repo/TODO.md", "## Vague\nSCRIPT:unsure\n");
    model.trust(&[]);
    sandbox.fails(&["run", "-d"], "whether you trust");
    model.trust(&[&sandbox.home.join("repo")]);
    sandbox.ok(&["run", "-d"]);
    sandbox.await_notice("Vague: needs input: Which file?");
    sandbox.await_notice("0 tasks done");
    wait_until("the run has ended", || {
        sandbox
            .ctask(&["run", "--attach"])
            .stdout
            .contains("needs input")
    });

    sandbox.ok(&["retry", "vague", "SCRIPT:hello"]);
    assert_eq!(commits(&sandbox), ["Vague hello.txt"]);
    let sessions = sandbox.json(&["session", "list"]);
    assert_eq!(
        sessions[0]["conversations"][0]["id"],
        sessions[1]["conversations"][0]["id"]
    );
}

#[test]
fn an_agent_in_a_terminal_stays_while_the_user_types_and_is_then_theirs() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = in_trusted_repository();
    model.script("unsure", &json!([{"text": "Which file?"}]));
    sandbox.write("repo/TODO.md", "## Vague\nSCRIPT:unsure\n");
    let terminal = Terminal::open(&sandbox);
    terminal.run("ctask run").sees("Which file?");
    type_slowly(&terminal, "SCRIPT:hello");
    terminal.press("Enter").sees("All done.");
    terminal
        .type_text("/exit")
        .sees("/exit")
        .press("Enter")
        .sees("exit=0.");
    assert_eq!(commits(&sandbox), ["Vague hello.txt"]);
}

/// This takes longer than any time that ctask gives the user to step in.
fn type_slowly(terminal: &Terminal, words: &str) {
    for letter in words.chars() {
        terminal.type_text(&letter.to_string());
        std::thread::sleep(std::time::Duration::from_secs(7) / words.len().try_into().unwrap());
    }
    terminal.sees(words);
}

#[test]
fn plan_auto_does_not_accept_while_the_user_types() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = in_trusted_repository();
    let turns = json!([write("{plan_file}", "# Drop it"), {"tool": "ExitPlanMode", "input": {}}, write("dropped", "")]);
    model.script("plan", &turns);
    sandbox.write("repo/TODO.md", "## [plan-auto] Work\nSCRIPT:plan\n");
    let terminal = Terminal::open(&sandbox);
    terminal.run("ctask run").sees("Tell Claude");
    let screen = terminal.screen();
    let choice = screen
        .lines()
        .find(|line| line.contains("Tell Claude"))
        .unwrap();
    terminal.press(&choice.trim()[..1]);
    type_slowly(&terminal, "keep-that-table");
    assert!(!sandbox.exists("repo/dropped"));
    sandbox.ok(&["run", "--stop"]);
}

#[test]
fn a_scheduled_agent_at_a_dialog_shows_as_waiting() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = in_trusted_repository();
    model.script("ask", &json!([(CLAUDE.run)("git init other")]));
    sandbox.out("env | grep '^ANTHROPIC\\|^CLAUDE' >~/keys
        ctask schedule create --name s --trigger t --prompt SCRIPT:ask --tmux --env-file ~/keys; ctask schedule run s");
    let run = || sandbox.json(&["schedule", "history"])[0].take();
    wait_until("it waits", || run()["status"] == "waiting");
    assert_has(
        run()["reason"].as_str().unwrap(),
        "its agent is waiting for you",
    );
    sandbox.ok(&["report"]).prints("claude is waiting for you");
    sandbox.ok(&["schedule", "stop", "s"]);
}

#[test]
fn a_limit_hands_the_task_to_the_fallback_and_a_real_reviewer_cannot_edit() {
    needs!("claude", "codex", "python3");
    let (mut sandbox, model) = in_trusted_repository();
    model.connect(&mut sandbox, "codex");
    let limited = json!({"status": 429, "body": {"error": {"type": "usage_limit_reached", "resets_at": 4_000_000_000_u64}}});
    model.script("work", &json!([(CODEX.write)("half"), limited]));
    // The reviewer's prompt ends with the diff, and so with this file's marker.
    sandbox.program(
        "second",
        r#"cp "$CTASK_BRIEFING_FILE" ~/handoff; echo SCRIPT:review >whole"#,
    );
    model.script(
        "review",
        &json!([write("meddled", ""), (CLAUDE.run)("git diff"), {"text": "Good.\nAPPROVE"}]),
    );
    sandbox.write("repo/TODO.md", "## Work\nSCRIPT:work\n");
    let run = [
        "run",
        "--agent",
        "codex",
        "--fallback",
        "second",
        "--review",
        "claude",
    ];
    sandbox
        .ok(&run)
        .says("handing the task to second")
        .says("claude has approved");
    assert_eq!(commits(&sandbox), ["Work half whole"]);
    assert_has(&sandbox.read("handoff"), "half");
}

#[test]
fn the_agent_can_say_through_its_tool_that_it_needs_input() {
    needs!("claude", "python3");
    let (sandbox, model) = in_trusted_repository();
    let ask = json!({"tool": "mcp__ctask__needs_input", "input": {"question": "Name the port."}});
    model.script(
        "ask",
        &json!([write("half", ""), ask, {"text": "I have stopped."}]),
    );
    sandbox.ok(&["task", "add", "Serve", "-d", "SCRIPT:ask"]);
    sandbox.fails(
        &["run", "--tasks", "--jobs", "1"],
        "t1 Serve: needs input: Name the port.",
    );
    assert_has(&model.request_with("SCRIPT:ask"), "NEEDS INPUT:");

    sandbox.ok(&["retry", "t1", "SCRIPT:hello"]);
    assert_eq!(commits(&sandbox), ["Serve half hello.txt"]);
    assert_has(
        &model.request_with("SCRIPT:hello"),
        "The user will be asked.",
    );
}
