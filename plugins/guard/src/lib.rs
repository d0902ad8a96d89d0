//! Denies agents the commands and paths that the user names. It reads what a call says, and so stops
//! mistakes, but not an agent that sets out to get round it.

mod commands;
mod paths;
mod shell;
#[cfg(test)]
mod tests;

use ctask_plugin::{Checks, Context, LaunchPlan, ToolCall};

use crate::paths::Places;

ctask_plugin::plugin!(policy, pre_launch, check; read_variable("HOME"), read_variable("USERPROFILE"));

const KEYS: [&str; 8] = [
    "deny_commands",
    "deny_paths",
    "enabled",
    "categories",
    "timeout_seconds",
    "memory_mb",
    "output_mb",
    "state_mb",
];

fn policy(context: &Context, call: &ToolCall) {
    let commands = shell::commands(&call.command().unwrap_or_default());
    for pattern in context.setting_list("deny_commands") {
        if commands
            .iter()
            .any(|words| commands::matches(&pattern, words))
        {
            return call.deny(&format!(
                "the user forbids the command `{pattern}`; do not look for another way to do it"
            ));
        }
    }
    let patterns = context.setting_list("deny_paths");
    if patterns.is_empty() {
        return;
    }
    let places = Places::of(context);
    let paths = [call.paths(), places.named_by(&commands, &call.directory())].concat();
    let is_touched = |pattern: &&String| {
        paths.iter().any(|path| places.matches(pattern, path))
            || commands
                .iter()
                .any(|words| places.takes_away(pattern, words, &call.directory()))
    };
    if let Some(pattern) = patterns.iter().find(is_touched) {
        call.deny(&format!(
            "the user forbids the path `{pattern}`; do not look for another way to reach it"
        ));
    }
}

/// A mistyped setting would guard nothing, while the user thought that it did.
fn mistake(context: &Context) -> Option<String> {
    let key = context
        .setting_keys()
        .into_iter()
        .find(|key| !KEYS.contains(&key.as_str()))?;
    Some(format!(
        "it has no setting called {key}; it has deny_commands and deny_paths"
    ))
}

fn pre_launch(context: &Context, plan: &LaunchPlan) {
    if let Some(mistake) = mistake(context).filter(|_| context.agent() != "shell") {
        plan.refuse(&mistake);
    }
}

fn check(context: &Context, checks: &Checks) {
    let count = |key| context.setting_list(key).len();
    match mistake(context) {
        Some(mistake) => checks.fail(&mistake, "mend [plugins.guard] in config.toml"),
        None => checks.ok(&format!(
            "commands denied: {}; paths denied: {}",
            count("deny_commands"),
            count("deny_paths")
        )),
    }
}
