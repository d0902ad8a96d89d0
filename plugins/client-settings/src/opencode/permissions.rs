//! Writes the permission rules for one run. opencode takes the last rule that matches, and ours come
//! last, so each of them is followed by the user's denials again.
//!
//! Our keys end in wildcards to keep them apart from the user's. Under the same key, our table of
//! patterns would replace a plain `"bash": "ask"`, and so allow every command.

use adapter_kit::{Step, workspace};
use serde_json::{Map, Value, json};

/// The `plan` agent alone would edit through the shell, or if one of the user's rules allows it.
pub fn plan_agent() -> Value {
    let denied = ["edit**", "bash**", "task**", "plan_exit**"];
    let rules: Map<_, _> = denied
        .into_iter()
        .map(|key| (key.into(), "deny".into()))
        .collect();
    json!({"disable": false, "permission": rules})
}

/// Returns what ctask allows. `users` are the rules from all of the user's files.
pub fn allowances(step: &Step, users: &Value) -> Map<String, Value> {
    let rules = flatten(users);
    let mut ours = Map::new();
    let mut allow = |tool: &str, patterns: Vec<String>| {
        let mut table: Map<_, _> = patterns
            .into_iter()
            .map(|pattern| (pattern, "allow".into()))
            .collect();
        // An exception that the user made to a denial comes after it.
        let theirs = rules.iter().filter(|rule| matches(rule.tools, tool));
        for rule in theirs.skip_while(|rule| rule.action != "deny") {
            table.shift_remove(rule.pattern);
            table.insert(rule.pattern.into(), rule.action.clone());
        }
        ours.insert(format!("{tool}**"), table.into());
    };
    let commands = step.request.allowed_commands();
    if !commands.is_empty() {
        allow(
            "bash",
            commands
                .iter()
                .map(|command| format!("{command} *"))
                .collect(),
        );
    }
    if let Some(workspace) = workspace::above_launch_dir(step.context) {
        allow("external_directory", vec![format!("{workspace}/*")]);
    }
    // If the user denies any of ctask's tools, their rules are left to decide about them all.
    let may_deny_ours = |rule: &Rule| {
        rule.action == "deny"
            && (rule.tools.starts_with("ctask")
                || rule.tools.starts_with('*')
                || matches(rule.tools, "ctask_"))
    };
    if step.request.mcp_command().is_some() && !rules.iter().any(may_deny_ours) {
        ours.insert("ctask_**".into(), "allow".into());
    }
    ours
}

struct Rule<'a> {
    tools: &'a str,
    pattern: &'a str,
    action: &'a Value,
}

fn flatten(permission: &Value) -> Vec<Rule<'_>> {
    fn entries(value: &Value) -> Vec<(&str, &Value)> {
        match value {
            Value::Object(table) => table
                .iter()
                .map(|(key, value)| (key.as_str(), value))
                .collect(),
            Value::String(_) => vec![("*", value)],
            _ => Vec::new(),
        }
    }
    let of_tools = |(tools, value)| {
        entries(value)
            .into_iter()
            .map(move |(pattern, action)| Rule {
                tools,
                pattern,
                action,
            })
    };
    entries(permission).into_iter().flat_map(of_tools).collect()
}

/// Matches a name against a pattern with `*` and `?` in it.
fn matches(pattern: &str, name: &str) -> bool {
    let mut chars = pattern.chars();
    match chars.next() {
        None => name.is_empty(),
        Some('*') => {
            (0..=name.len()).any(|at| matches(chars.as_str().trim_start_matches('*'), &name[at..]))
        }
        Some(c) => {
            !name.is_empty()
                && (c == '?' || name.starts_with(c))
                && matches(chars.as_str(), &name[1..])
        }
    }
}
