//! Budgets, with the real clients.

use serde_json::{Value, json};

use crate::cost::total;
use crate::runner::with_shell_agent;
use crate::support::clients::{CLAUDE, Client};
use crate::support::{Model, Sandbox, assert_has};
use crate::{for_each_client, needs};

for_each_client!(a_budget_stops_a_session_and_keeps_its_work);

/// Codex's model has no price in the table.
const PRICES: &str = "[prices.mock]\ninput = 1\noutput = 20";

/// The turns each write a file. The model never answers after `count` of them, so only a budget can
/// end the session.
fn spend(client: &Client, name: &str, count: usize, output_tokens: u64) -> Value {
    let turn = |number| {
        let mut turn = (client.write)(&format!("{name}{number}.txt"));
        turn["usage"] = json!([10, output_tokens, 0, 0]);
        turn
    };
    (0..count)
        .map(turn)
        .chain([json!({"text": "Done.", "after": "never"})])
        .collect()
}

fn a_budget_stops_a_session_and_keeps_its_work(client: &Client) {
    let (sandbox, model) = Model::in_trusted_repository(client.name);
    sandbox.out("ctask task add SCRIPT:dear; ctask task add Second");
    if client.name == "codex" {
        sandbox.fails(
            &["run", "--tasks", "--budget", "1"],
            "\"mock\" has no price",
        );
    }
    sandbox.configure(PRICES);
    let mut turns = spend(client, "part", 2, 10);
    turns[1]["usage"][1] = 1_000_000.into();
    model.script("dear", &turns);
    sandbox.fails(
        &["run", "--tasks", "--keep-going", "--budget", "1"],
        "the run's budget of $1.00 is spent",
    );

    sandbox.await_notice("the run's budget");
    assert_eq!(sandbox.out("git show HEAD:part0.txt").trim(), "hi");
    let tasks = sandbox.json(&["task", "list"]);
    assert_eq!([&tasks[0]["status"], &tasks[1]["status"]], ["open", "open"]);
    assert_eq!(
        sandbox.json(&["session", "list"]).as_array().unwrap().len(),
        1
    );
    assert_has(&sandbox.ok(&["task", "show", "t1"]).stdout, "Cost:");
    assert_has(
        sandbox.json(&["cost", "--by", "task"])[0]["key"]
            .as_str()
            .unwrap(),
        "t1",
    );
    assert!(sandbox.json(&["report"])["totals"]["cost_usd"].as_f64() > Some(1.0));
}

/// Each of its requests costs a dollar.
fn with_claude() -> (Sandbox, Model) {
    let (mut sandbox, model) = Model::in_trusted_repository("claude");
    sandbox.set("ANTHROPIC_MODEL", "claude-haiku-4-5");
    for name in ["a", "b"] {
        model.script(name, &spend(&CLAUDE, name, 2, 200_000));
    }
    (sandbox, model)
}

#[test]
fn parallel_jobs_share_a_budget_and_runs_share_a_day() {
    needs!("claude", "python3");
    let (sandbox, _model) = with_claude();
    sandbox.out("ctask task add SCRIPT:a; ctask task add SCRIPT:b");
    sandbox.fails(
        &["run", "--tasks", "--jobs", "2", "--budget", "3.5"],
        "the run's budget",
    );
    assert_eq!(total(&sandbox, "cost_usd", &["--by", "run"]).round(), 4.0);
    let notices = sandbox.read("notified");
    assert_eq!(
        notices
            .lines()
            .filter(|line| line.starts_with("the run's budget"))
            .count(),
        1
    );
    sandbox.out("for task in 1 2; do git branch --list \"ctask/*t$task*\" | grep .; done");

    sandbox.configure("daily_budget = 4");
    sandbox.fails(&["run", "--tasks"], "today's budget of $4.00 is spent");
    assert_eq!(
        sandbox.json(&["session", "list"]).as_array().unwrap().len(),
        2
    );
}

#[test]
fn a_tasks_budget_holds_over_its_attempts() {
    needs!("claude", "python3");
    let (sandbox, model) = with_claude();
    sandbox.out("ctask task add SCRIPT:a");
    sandbox.fails(
        &["run", "--tasks", "--task-budget", "1.5"],
        "the task's budget",
    );
    sandbox.fails(&["retry", "t1"], "the task's budget");
    assert_eq!(
        sandbox.json(&["session", "list"]).as_array().unwrap().len(),
        1
    );

    // The request that ends the turn goes over, and the work lands all the same.
    model.script("a", &json!([{"text": "Done."}]));
    sandbox.ok(&["retry", "t1", "--task-budget", "3"]);
}

#[test]
fn a_schedules_retries_share_its_budget() {
    needs!("claude", "python3");
    let (sandbox, _model) = with_claude();
    sandbox.out(
        "env | grep -E '^(ANTHROPIC|CLAUDE|[A-Z]*_PROXY)' >~/keys
        ctask schedule create --name dear --hour 3 --prompt SCRIPT:a --budget 1.5 --retries 1 --env-file ~/keys",
    );
    sandbox.ok(&["schedule", "show", "dear"]).prints("$1.50");
    sandbox.ctask(&["schedule", "run", "dear", "--wait"]);
    assert_has(&sandbox.ok(&["schedule", "history"]).stdout, "budget");
    let row = &sandbox.json(&["cost", "--by", "schedule"])[0];
    assert_eq!(
        (
            row["key"].as_str(),
            row["cost_usd"].as_f64().map(f64::round)
        ),
        (Some("dear"), Some(2.0))
    );
}

#[test]
fn a_model_with_no_price_stops_the_run() {
    needs!("claude", "python3");
    let (mut sandbox, _model) = with_claude();
    sandbox.set("ANTHROPIC_MODEL", "unheard-of");
    sandbox.out("ctask task add SCRIPT:a; ctask task add SCRIPT:b");
    sandbox.fails(
        &["run", "--tasks", "--keep-going", "--budget", "100"],
        "\"unheard-of\" has no price",
    );
    assert_eq!(
        sandbox.json(&["session", "list"]).as_array().unwrap().len(),
        1
    );
}

#[test]
fn a_budget_that_cannot_be_kept_is_refused() {
    let sandbox = with_shell_agent();
    sandbox.out("ctask todo add 'touch ran'");
    sandbox.fails(
        &["run", "--budget", "5"],
        "does not report each request's cost",
    );
    sandbox.fails(&["run", "--budget", "NaN"], "not an amount above zero");
    sandbox.configure("daily_budget = '$5'");
    sandbox.fails(&["run"], "does not report each request's cost");
    assert_eq!(sandbox.json(&["session", "list"]), json!([]));
}
