//! The `forge` plugin, against a mock that follows GitHub's description of its API.

use serde_json::{Value, json};

use crate::forge_gitea::with_committing_agent;
use crate::needs;
use crate::support::forges::GitHub;
use crate::support::{Sandbox, assert_lacks, wait_until};

const LATER: &str = "2099-01-01T00:00:00Z";

fn by(login: &str, mut item: Value) -> Value {
    item["user"] = json!({"login": login});
    item
}

fn with_github(mut state: Value) -> (Sandbox, GitHub) {
    let mut sandbox = with_committing_agent();
    state["repo"] = json!({"default_branch": "main"});
    state["permissions"] = json!({"maintainer": "write", "stranger": "read"});
    let github = GitHub::start(&mut sandbox, &state);
    (sandbox, github)
}

#[test]
fn a_pull_request_is_opened_and_fixed() {
    needs!("python3", "tmux");
    let from_fork = json!({"number": 1, "state": "open", "head": {"ref": "ctask/w", "sha": "f", "repo": {"full_name": "stranger/fork"}}});
    let (sandbox, github) =
        with_github(json!({"pulls": [from_fork], "branches": {"ctask/w": "abc"}}));
    sandbox.ok(&[
        "new",
        "w",
        "--repo",
        ".",
        "--headless",
        "--prompt",
        "Add it",
    ]);
    sandbox
        .sh("FORGE_TOKEN= ctask pr w")
        .exits(1)
        .says("there is no token; put one in FORGE_TOKEN");
    sandbox
        .sh("FORGE_TOKEN=wrong ctask pr w")
        .exits(1)
        .says("check the token");
    assert_eq!(sandbox.json(&["pr", "w", "--draft"])["number"], 2);
    assert_eq!(github.state()["pulls"][1]["draft"], true);
    sandbox.out("cd $(ctask path w)/repo; git commit --quiet --allow-empty -m Second; ctask pr");
    assert!(
        github.state()["pulls"][1]["body"]
            .to_string()
            .contains("Second")
    );

    let thread = |is_resolved, login, body| json!({"isResolved": is_resolved, "path": "work", "line": 1, "comments": [{"author": {"login": login}, "body": body}]});
    let run = |name, conclusion| json!({"name": name, "status": "completed", "conclusion": conclusion, "completed_at": LATER, "output": {"title": format!("{name} output")}});
    github.change(|state| {
        state["threads"]["2"] = json!([
            thread(true, "maintainer", "Settled."),
            thread(false, "stranger", "Keys."),
            thread(false, "maintainer", "Rename.")
        ]);
        state["check_runs"]["abc"] = json!([
            run("lint", "success"),
            run("docs", "skipped"),
            run("test", "timed_out")
        ]);
        state["statuses"]["abc"] = json!([{"context": "deploy", "state": "success"}]);
        let review = |login, state, body| {
            by(
                login,
                json!({"state": state, "body": body, "submitted_at": LATER}),
            )
        };
        state["reviews"]["2"] = json!([
            review("maintainer", "CHANGES_REQUESTED", "Outdated."),
            review("stranger", "APPROVED", ""),
            review("maintainer", "CHANGES_REQUESTED", "Split it.")
        ]);
        state["pulls"][1]["user"] = json!({"login": "maintainer"});
        state["pulls"][1]["updated_at"] = LATER.into();
    });
    sandbox
        .ok(&["pr", "status", "w"])
        .prints("failed   test")
        .prints("passed   deploy")
        .prints("maintainer: changes requested");
    sandbox.ok(&["pr", "fix", "w"]).prints("3 points");
    wait_until("the agent has it", || {
        sandbox.read("prompts").contains("Rename.")
    });
    for left_out in ["Settled.", "Keys.", "Outdated."] {
        assert_lacks(&sandbox.read("prompts"), left_out);
    }

    sandbox.out("echo FORGE_TOKEN=$FORGE_TOKEN >~/keys; ctask schedule create --name s --source forge --env-file ~/keys --command 'echo $CTASK_EVENT_TRIGGER >>~/ran'");
    sandbox.out("ctask schedule tick --wait; ctask schedule tick --wait");
    assert_eq!(sandbox.read("ran"), "review\ncheck-failed\n");
}

#[test]
fn no_secret_is_pushed() {
    needs!("python3");
    let (sandbox, github) = with_github(json!({}));
    let key = format!("ghp_{}", "aB3dE6gH9jK2mN5pQ8sT1vW4yZ7cF0hJ3kL6");
    let on = |name: &str, script: &str| {
        sandbox.workspace(&[name, "--repo", "."]);
        sandbox.sh(&format!("cd $(ctask path {name})/repo; {script}; ctask pr"))
    };
    on(
        "history",
        &format!("echo {key} >f; git add f; git commit -qm In; git rm -q f; git commit -qm Out"),
    )
    .exits(1)
    .says("credential at f:1");
    on(
        "message",
        &format!("git commit -q --allow-empty -m 'Use' -m {key}"),
    )
    .exits(1)
    .says("nothing was pushed");
    on(
        "prompt",
        &format!("ctask resume prompt --headless --prompt 'Use {key}'"),
    )
    .exits(1)
    .says("the text that goes with");
    assert_eq!(
        sandbox.out("git -C ~/remote for-each-ref --format='%(refname)'"),
        "refs/heads/main\n"
    );
    assert_eq!(github.state()["pulls"], Value::Null);
}

#[test]
fn issues_are_paged_and_a_rate_limit_changes_nothing() {
    needs!("python3");
    let issue = |number, login| {
        by(
            login,
            json!({"number": number, "state": "open", "title": format!("Issue {number}"), "labels": [{"name": "agent"}]}),
        )
    };
    let labelled_by = |login| json!([{"event": "labeled", "actor": {"login": login}, "label": {"name": "agent"}}]);
    let (sandbox, github) = with_github(json!({
        "issues": [issue(1, "maintainer"), issue(2, "stranger"), issue(3, "stranger"), issue(4, "maintainer"), issue(5, "maintainer")],
        "pulls": [issue(6, "maintainer")],
        "events": {"2": labelled_by("maintainer"), "3": labelled_by("stranger")},
        "rate_limit": 100,
    }));
    let sync = ["issue", "sync", "--label", "agent"];
    sandbox.fails(&sync, "rate limit is used up; try again in");
    assert!(!sandbox.exists("repo/.tasks"));
    github.change(|state| state["rate_limit"] = 0.into());
    let summary = sandbox.json(&sync);
    assert_eq!(
        [&summary["added"], &summary["left_out"]],
        [&json!([1, 2, 4, 5]), &json!([3])]
    );

    github.change(|state| state["issues"][3]["labels"] = json!([]));
    sandbox.ok(&["task", "complete", "t1"]);
    sandbox.ok(&[&sync[..], &["--dry-run"]].concat());
    assert_eq!(github.state()["issues"][0]["state"], "open");
    let summary = sandbox.json(&sync);
    assert_eq!(
        [&summary["added"], &summary["archived"], &summary["closed"]],
        [&json!([]), &json!([4]), &json!([1])]
    );
    sandbox.fails(&["issue", "start", "3"], "no collaborator");
    sandbox
        .ok(&["issue", "start", "2", "--no-launch"])
        .prints("_issue-2");
}
