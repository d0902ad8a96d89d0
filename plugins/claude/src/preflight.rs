//! Finds what would stall a run that nobody is watching.

use std::collections::BTreeMap;
use std::path::Path;

use adapter_kit::workspace;
use ctask_plugin::Context;
use serde::Deserialize;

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

pub fn trust_dialog(context: &Context) -> Option<String> {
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
    let dir = workspace::launch_path(context);
    let repository = workspace::repository(context);
    let is_trusted = |dir: &Path| {
        state
            .projects
            .iter()
            .any(|(path, project)| project.has_trust_dialog_accepted && dir == Path::new(path))
    };
    // A parent's trust covers plain directories, and stops at a repository.
    let nearest = dir
        .ancestors()
        .find(|dir| is_trusted(dir) || repository.as_deref() == Some(dir));
    // A worktree's trust is kept under its main checkout.
    let main = context.main_checkout();
    let would_ask = !nearest
        .into_iter()
        .chain(main.as_deref().map(Path::new))
        .any(is_trusted);
    let dir = main.clone().unwrap_or(dir.display().to_string());
    would_ask
        .then(|| format!("Claude Code would stop to ask whether you trust {dir}; start claude there once and say yes"))
}
