//! Handles Gemini CLI's folder trust. Gemini CLI loads the settings of a folder that it trusts, so the
//! adapter grants trust to no launch directory but a worktree of a trusted repository.

use std::path::Path;

use adapter_kit::{Step, args, workspace};
use ctask_plugin::Context;
use serde_json::{Map, Value};

use super::home::{Home, read_json};

const RULES_VARIABLE: &str = "GEMINI_CLI_TRUSTED_FOLDERS_PATH";
const RULES_FILE: &str = "trustedFolders.json";

pub fn obstacle(step: &Step) -> Option<String> {
    match launch_dir_trust(step, &Home::new(step.context)) {
        Some(true) => None,
        Some(false) if !step.request.headless() => None,
        _ => Some(advice(step.context)),
    }
}

pub fn advice(context: &Context) -> String {
    let dir = context
        .main_checkout()
        .map_or(workspace::launch_path(context), Into::into);
    format!(
        "Gemini CLI does not trust {}; start gemini there, or in a parent, once and trust it",
        dir.display()
    )
}

/// Gives Gemini CLI a copy of the user's trust rules that also covers the directories that ctask
/// includes, so that it does not ask about them at every start. Until the launch directory is
/// trusted, Gemini CLI keeps the real file, so that it can save the user's answer.
pub fn cover_included(step: &Step, home: &Home, included: &[String]) {
    if !is_trusted(step, home) {
        return;
    }
    let mut rules = read_rules(home);
    let launch_dir = workspace::launch_path(step.context)
        .to_string_lossy()
        .into();
    let inherits = inherited_trust(step.context, &rules) == Some(true);
    for dir in inherits.then_some(&launch_dir).into_iter().chain(included) {
        if decide(&rules, Path::new(dir)).is_none() {
            rules.insert(dir.clone(), "TRUST_FOLDER".into());
        }
    }
    step.actions
        .write_private(RULES_FILE, &Value::Object(rules).to_string());
    step.actions
        .set_env(RULES_VARIABLE, &step.request.private_path(RULES_FILE));
}

/// Tells whether the launch directory is trusted, or returns `None` if the user has not decided.
fn launch_dir_trust(step: &Step, home: &Home) -> Option<bool> {
    let rules = read_rules(home);
    let forced = workspace::variable(step.context, "GEMINI_CLI_TRUST_WORKSPACE")
        .and_then(|value| value.parse().ok());
    let is_waived = args::has_flag(&step.request.command(), &["--skip-trust"])
        || home.settings["security"]["folderTrust"]["enabled"] == false;
    forced
        .or(is_waived.then_some(true))
        .or_else(|| decide(&rules, &workspace::launch_path(step.context)))
        .or_else(|| inherited_trust(step.context, &rules))
}

pub fn is_trusted(step: &Step, home: &Home) -> bool {
    launch_dir_trust(step, home) == Some(true)
}

fn inherited_trust(context: &Context, rules: &Map<String, Value>) -> Option<bool> {
    decide(rules, Path::new(&context.main_checkout()?)).filter(|&is_trusted| is_trusted)
}

fn read_rules(home: &Home) -> Map<String, Value> {
    let file = workspace::variable(home.context, RULES_VARIABLE)
        .unwrap_or(format!("{}/{RULES_FILE}", home.dir));
    read_json(home.context, &file)
        .as_object()
        .cloned()
        .unwrap_or_default()
}

/// Tells whether the rules trust a directory. Of the rules that cover it, the one with the longest
/// path wins.
fn decide(rules: &Map<String, Value>, dir: &Path) -> Option<bool> {
    let covers = |(path, level): &(&String, &Value)| {
        let root = if *level == "TRUST_PARENT" {
            Path::new(path).parent()
        } else {
            Some(Path::new(path))
        };
        root.is_some_and(|root| dir.starts_with(root))
    };
    rules
        .iter()
        .filter(covers)
        .max_by_key(|(path, _)| path.len())
        .map(|(_, level)| level != "DO_NOT_TRUST")
}
