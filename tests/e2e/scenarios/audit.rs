//! What must hold after any scenario.

use std::collections::BTreeSet;

use super::generate::{Scenario, TASKS, Way};
use super::play::Played;
use crate::support::Sandbox;

pub fn audit(
    scenario: &Scenario,
    Played {
        sandbox,
        transcript,
    }: &Played,
) {
    let mut problems = Vec::new();
    problems.extend(
        lost_tokens(sandbox)
            .iter()
            .map(|token| format!("{token} is lost")),
    );
    problems.extend(
        returned_tokens(sandbox)
            .iter()
            .map(|token| format!("{token} is back")),
    );
    if scenario.has_submodule {
        problems.extend(
            missing_pointers(sandbox)
                .iter()
                .map(|commit| format!("the submodule lacks {commit}")),
        );
    }
    if !matches!(scenario.way, Way::Schedule | Way::Workspace) {
        problems.extend(
            (0..TASKS)
                .filter_map(|number| task_problem(scenario, sandbox, &format!("Task{number}"))),
        );
    }
    let history = || {
        sandbox
            .sh("git log --graph --oneline --all --decorate; git status --short")
            .stdout
    };
    assert!(
        problems.is_empty(),
        "{problems:#?}\n{transcript}\n{}\n{}",
        sandbox.read("ledger/log"),
        history()
    );
}

fn ledger(sandbox: &Sandbox, name: &str) -> BTreeSet<String> {
    sandbox
        .read(format!("ledger/{name}"))
        .lines()
        .filter(|line| !line.is_empty())
        .map(String::from)
        .collect()
}

fn tokens_printed_by(sandbox: &Sandbox, script: &str) -> BTreeSet<String> {
    let found = sandbox.out(&format!(
        r"(set +e; {script}) 2>/dev/null | grep -aoE 'TOKEN-[a-z0-9-]+\.' || true"
    ));
    found.lines().map(String::from).collect()
}

/// A token must be in a reachable commit, in the user's checkout, or in a place that `ctask clean`
/// names.
fn lost_tokens(sandbox: &Sandbox) -> Vec<String> {
    let leftovers = sandbox.json(&["clean"]);
    let has_files = |leftover: &&serde_json::Value| {
        ["files", "edits", "worktree", "workspace"].contains(&leftover["kind"].as_str().unwrap())
    };
    let places: Vec<_> = leftovers
        .as_array()
        .unwrap()
        .iter()
        .filter(has_files)
        .map(|leftover| leftover["path"].as_str().unwrap())
        .collect();
    let script = format!(
        "history() {{ git log -p --format= --diff-merges=first-parent --all $(git stash list --format=%H); }}
        grep -rah --exclude-dir='.git*' TOKEN- . {}; history; git diff --cached; [ -e lib/.git ] && cd lib && history",
        places.join(" ")
    );
    let mut expected = &ledger(sandbox, "written") - &ledger(sandbox, "destroyed");
    expected = &expected - &tokens_printed_by(sandbox, &script);
    expected.into_iter().collect()
}

fn returned_tokens(sandbox: &Sandbox) -> Vec<String> {
    let in_view = tokens_printed_by(
        sandbox,
        "grep -rah --exclude-dir='.git*' TOKEN- .; git log -p --format= main",
    );
    let mut removed = ledger(sandbox, "removed");
    // Merging a workspace again is the user's own way of asking for its work back.
    removed.retain(|token| !(token.starts_with("TOKEN-agent") && sandbox.exists("ai-workspaces")));
    // An edit that was saved before a task in the checkout is put back, whoever discards it
    // meanwhile.
    removed = &removed
        - &tokens_printed_by(
            sandbox,
            "grep -rah TOKEN- ~/.local/share/ctask/kept/edits-*/",
        );
    removed.intersection(&in_view).cloned().collect()
}

fn missing_pointers(sandbox: &Sandbox) -> Vec<String> {
    let script = r#"for commit in $(git log --format= --raw --no-abbrev main -- lib | grep '^:[0-9]* 160000' | cut -d ' ' -f 4); do
        git -C lib cat-file -e "$commit" || echo "$commit"; done"#;
    sandbox.out(script).lines().map(String::from).collect()
}

/// A task is either queued or done. One that is done has its commit on the branch, once, unless
/// somebody has dropped that.
fn task_problem(scenario: &Scenario, sandbox: &Sandbox, title: &str) -> Option<String> {
    let done = if sandbox.exists(sandbox.cwd.join("DONE.md")) {
        sandbox.read(sandbox.cwd.join("DONE.md"))
    } else {
        String::new()
    };
    let times_done = done
        .matches(&format!("## {title}\n\n- **Status:** completed"))
        .count();
    let list = if scenario.way == Way::Todo {
        "ctask todo list"
    } else {
        "ctask task list -s open,progress"
    };
    let is_queued = sandbox.out(list).contains(title);
    let branches = sandbox.out("git branch --format='%(refname:short)' --list main 'side-*'");
    let commits_on = |branch| {
        sandbox
            .out(&format!("git log --format=%s {branch} --"))
            .lines()
            .filter(|subject| *subject == title)
            .count()
    };
    let commits = branches.lines().map(commits_on).max().unwrap();
    // A task whose commit held the queue is rewound with it, if the user is the one who drops that.
    let was_dropped = ledger(sandbox, "dropped").contains(title);
    let user_rewinds = [
        &scenario.meanwhile,
        &scenario.while_landing,
        &scenario.between,
    ]
    .into_iter()
    .flatten()
    .any(|action| ["drop", "amend", "reset", "revert", "clean", "stash"].contains(action));
    let is_sound = match (times_done, is_queued) {
        _ if commits > 1 => false,
        (0, true) => true,
        (1, false) => commits == 1 || was_dropped,
        _ => user_rewinds && (was_dropped || scenario.way == Way::Jobs),
    };
    (!is_sound).then(|| {
        format!("{title} is done {times_done} times, with {commits} commits; queued: {is_queued}")
    })
}
