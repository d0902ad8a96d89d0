//! Reads the user's own Codex configuration.

use std::path::Path;

use adapter_kit::json::{items, text};
use adapter_kit::{Step, args, workspace};
use ctask_plugin::Context;
use serde_json::Value;

/// The layers of configuration: the `--config` flags from last to first, then `config.toml`. The
/// first layer that has a key decides its value.
pub struct Config {
    layers: Vec<Value>,
}

impl Config {
    pub fn read(step: &Step) -> Self {
        let file = match workspace::variable(step.context, "CODEX_HOME") {
            Some(_) => "$CODEX_HOME/config.toml",
            None => "~/.codex/config.toml",
        };
        let mut command = step.request.command();
        let disabled = args::take_flag(&mut command, &["--disable"]);
        let flags = args::take_flag(&mut command, &["-c", "--config"]);
        let sources = (disabled
            .iter()
            .map(|feature| format!("features.{feature}=false")))
        .chain(flags.into_iter().rev())
        .chain(workspace::read_text(step.context, file));
        // A broken file is skipped, because Codex reports it better than we could.
        Self {
            layers: sources
                .filter_map(|source| toml::from_str(&source).ok())
                .collect(),
        }
    }

    fn get(&self, keys: &[&str]) -> &Value {
        let mut values = self
            .layers
            .iter()
            .map(|layer| keys.iter().fold(layer, |table, key| &table[key]));
        values
            .find(|value| !value.is_null())
            .unwrap_or(&Value::Null)
    }

    pub fn has_hooks(&self) -> bool {
        *self.get(&["features", "hooks"]) != false
    }

    pub fn developer_instructions(&self) -> &str {
        text(self.get(&["developer_instructions"]))
    }

    pub fn writable_roots(&self) -> Vec<&str> {
        items(self.get(&["sandbox_workspace_write", "writable_roots"]))
            .iter()
            .map(text)
            .collect()
    }

    /// Returns advice if Codex would stop to ask about trust. It asks once about each repository,
    /// and about a plain directory only if that has Codex settings.
    pub fn trust_dialog(&self, context: &Context) -> Option<String> {
        let dir = workspace::launch_path(context);
        let repository = dir
            .ancestors()
            .find(|dir| workspace::has_entry(context, dir, ".git"));
        let project =
            repository.or_else(|| workspace::has_entry(context, &dir, ".codex").then_some(&dir))?;
        let is_decided = |dir: &Path| {
            !self
                .get(&["projects", &dir.to_string_lossy(), "trust_level"])
                .is_null()
        };
        (!is_decided(&dir) && !is_decided(project)).then(|| {
            format!(
                "Codex would stop to ask whether you trust {}; start codex there once and answer",
                project.display()
            )
        })
    }
}

/// Returns the flag that sets `key` for one run.
pub fn flag(key: &str, value: &Value) -> String {
    let toml = toml::Value::try_from(value).expect("the adapter's settings have no null in them");
    format!("--config={key}={toml}")
}
