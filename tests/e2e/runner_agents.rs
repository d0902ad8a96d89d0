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

fn write(path: &str, content: &str) -> serde_json::Value {
    json!({"tool": "Write", "input": {"file_path": path, "content": content}})
}

fn await_notice(sandbox: &Sandbox, notice: &str) {
    wait_until(notice, || sandbox.exists("notified") && sandbox.read("notified").contains(notice));
}

/// Headless, there is no ExitPlanMode: the plan's turn ends, and a second launch carries it out.
fn four_tasks(headless: bool) {
    needs!("claude", "python3", "tmux");
    let (sandbox, model) = in_trusted_repository();
    let end_plan = if headless { json!({"text": "Planned."}) } else { json!({"tool": "ExitPlanMode", "input": {}}) };
    model.script("plan", &json!([write("{plan_file}", "# Step by step"), end_plan]));
    model.script("auto", &json!([write("{plan_file}", "# Plan"), end_plan, write("auto.txt", ""), {"text": "Built."}]));
    model.script("last", &json!([write("last.txt", ""), {"text": "Finished."}]));
    sandbox.write("repo/TODO.md", "## [plan] Think\nSCRIPT:plan\n## Greet\nSCRIPT:hello\n## [plan-auto] Build\nSCRIPT:auto\n## Last\nSCRIPT:last\n");
    sandbox.ok(&["run", if headless { "--headless" } else { "-d" }]);
    await_notice(&sandbox, "done");

    assert_eq!(sandbox.read("notified"), "4 tasks done\n");
    assert_eq!(commits(&sandbox), ["Greet hello.txt", "Build auto.txt", "Last last.txt"]);
    assert_eq!(sandbox.read("repo/.tasks/plans/think.md"), "# Step by step\n");
    assert_has(&model.request_with("SCRIPT:hello"), ".tasks/plans/think.md");
    assert_lacks(&model.request_with("SCRIPT:last"), "Built.");
    assert_has(&sandbox.read("repo/DONE.md"), "<summary>Report</summary>\n\nBuilt.\n");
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
fn exit_code_zero_is_not_success() {
    needs!("claude", "python3");
    let (sandbox, model) = in_trusted_repository();
    model.script(
        "shell",
        &json!([{"tool": "Bash", "input": {"command": "python3 -c 'open(\"ran\", \"w\")'"}}, {"text": "Done."}]),
    );
    model.script("broken", &json!([{"status": 400}]));
    sandbox.write("repo/TODO.md", "## Shell\nSCRIPT:shell\n## Broken\nSCRIPT:broken\n");
    sandbox.fails(&["run", "--keep-going"], "denied the use of Bash").says("API Error: 400");
    sandbox.ok(&["run", "--max-tasks", "1", "--allow", "python3"]).prints("$0.0");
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
        (commits(&sandbox), sandbox.read("repo/DONE.md").matches("**Status").count()),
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
    terminal.type_text("/exit").sees("/exit").press("Enter").sees("exit=0.");
    assert_eq!(commits(&sandbox), ["Vague hello.txt"]);
}
