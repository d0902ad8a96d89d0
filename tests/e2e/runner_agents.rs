//! The runner with real agent clients.

use serde_json::json;

use crate::claude::with_claude;
use crate::needs;
use crate::runner::commits;
use crate::support::{Model, Sandbox, Terminal, assert_has, assert_lacks, wait_until};

fn in_trusted_repository() -> (Sandbox, Model) {
    let (mut sandbox, model) = with_claude();
    sandbox.enter_new_repository();
    sandbox.set("CTASK_NOTIFY_COMMAND", r#"echo "$2" >>~/notified"#);
    model.trust(&[&sandbox.home.join("repo")]);
    (sandbox, model)
}

fn connected_to(agent: &str) -> (Sandbox, Model) {
    let mut sandbox = Sandbox::in_repository();
    let model = Model::start(&sandbox);
    model.connect(&mut sandbox, agent);
    sandbox.set("CTASK_AGENT", agent);
    (sandbox, model)
}

fn write(path: &str, content: &str) -> serde_json::Value {
    json!({"tool": "Write", "input": {"file_path": path, "content": content}})
}

fn await_notice(sandbox: &Sandbox, notice: &str) {
    wait_until(notice, || {
        sandbox.exists("notified") && sandbox.read("notified").contains(notice)
    });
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
    await_notice(&sandbox, "done");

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
fn codex_headless() {
    needs!("codex", "python3");
    let (sandbox, model) = connected_to("codex");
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
    sandbox.fails(&["run", "-d"], "can accept its own plan only when headless");
    sandbox.ok(&["run", "--headless"]).says("3 tasks done");

    assert_eq!(commits(&sandbox), ["One one", "Build late", "Last last"]);
    assert_eq!(sandbox.read("repo/TODO.md"), "");
    assert_lacks(&model.request_with("SCRIPT:last"), "Built.");
    assert_has(
        &sandbox.read("repo/DONE.md"),
        "<summary>Report</summary>\n\nBuilt.\n",
    );
}

#[test]
fn gemini_is_not_left_in_a_terminal_without_hooks() {
    needs!("gemini", "python3");
    let (sandbox, _model) = connected_to("gemini");
    sandbox.write("repo/TODO.md", "## Work\n");
    sandbox
        .fails(
            &["run", "-d", "--", "--skip-trust"],
            "would not say when it has finished",
        )
        .says("--headless");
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
    await_notice(&sandbox, "trying again at");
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
fn a_question_is_notified_and_waited_on() {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = in_trusted_repository();
    model.script("unsure", &json!([{"text": "Which file?"}]));
    sandbox.write("repo/TODO.md", "## Vague\nSCRIPT:unsure\n");
    model.trust(&[]);
    sandbox.fails(&["run", "-d"], "whether you trust");
    model.trust(&[&sandbox.home.join("repo")]);
    sandbox.ok(&["run", "-d"]);
    await_notice(&sandbox, "may have a question");
    let terminal = Terminal::open(&sandbox);
    terminal
        .run("ctask run --attach")
        .sees("Which file?")
        .type_text("SCRIPT:hello")
        .sees("SCRIPT:hello")
        .press("Enter")
        .sees("All done.");
    terminal
        .type_text("/exit")
        .sees("/exit")
        .press("Enter")
        .sees("exit=0.");
    assert_eq!(commits(&sandbox), ["Vague hello.txt"]);
}
