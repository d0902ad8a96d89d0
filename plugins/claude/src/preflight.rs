//! Finds what would stall a run that nobody is watching.

use std::collections::BTreeMap;
use std::path::Path;

use ctask_plugin::{Actions, Context, Request};
use serde::Deserialize;
use serde_json::Value;

use crate::settings;

#[derive(Default, Deserialize)]
#[serde(default)]
struct GlobalState {
    projects: BTreeMap<String, Project>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Project {
    has_trust_dialog_accepted: bool,
}

pub fn check(context: &Context, request: &Request, actions: &Actions) {
    if request.headless() {
        return;
    }
    let silence = || {
        let is_silent = settings::hooks_are_off(context, &Value::Null, &request.command());
        is_silent.then(|| adapter_kit::silence("Claude Code", "its hooks are turned off"))
    };
    if let Some(obstacle) = trust_dialog(context).or_else(silence) {
        actions.unsupported(&obstacle);
    }
}

fn trust_dialog(context: &Context) -> Option<String> {
    let file = if settings::config_dir(context).starts_with('$') {
        "$CLAUDE_CONFIG_DIR/.claude.json"
    } else {
        "~/.claude.json"
    };
    let state: GlobalState = context
        .read_file(file)
        .ok()
        .and_then(|json| serde_json::from_slice(&json).ok())
        .unwrap_or_default();
    let root = context.path();
    let dir = Path::new(&context.path()).join(context.launch_dir());
    let has_repository = |dir: &Path| {
        let below = dir
            .strip_prefix(&root)
            .map(|below| format!("./{}/.git", below.display()));
        below.is_ok_and(|path| context.exists(&path) == Ok(true))
    };
    let is_trusted = |dir: &Path| {
        state
            .projects
            .iter()
            .any(|(path, project)| project.has_trust_dialog_accepted && dir == Path::new(path))
    };
    // A parent's trust covers plain directories, and stops at a repository.
    let would_ask = !dir
        .ancestors()
        .find(|dir| is_trusted(dir) || has_repository(dir))
        .is_some_and(is_trusted);
    let dir = dir.components().as_path().display();
    would_ask
        .then(|| format!("Claude Code would stop to ask whether you trust {dir}; start claude there once and say yes"))
}
