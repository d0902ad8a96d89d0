//! Reads the user's own Codex configuration.

use std::path::PathBuf;

use adapter_kit::json::{items, merge, text};
use adapter_kit::{Step, args, workspace};
use ctask_plugin::Context;
use serde_json::Value;

/// The layers of configuration, from the `--config` flags down to the system's file. The first layer
/// that has a key decides its value.
pub struct Config {
    layers: Vec<Value>,
}

impl Config {
    pub fn read(step: &Step) -> Self {
        let context = step.context;
        let home = match workspace::variable(context, "CODEX_HOME") {
            Some(_) => "$CODEX_HOME",
            None => "~/.codex",
        };
        let mut command = step.request.command();
        args::take_operands(&mut command);
        let disabled = args::take_flag(&mut command, &["--disable"]);
        let disabled = disabled
            .iter()
            .map(|feature| format!("features.{feature}=false"));
        let flags = args::take_flag(&mut command, &["-c", "--config"]);
        let mut layers = parse(disabled.chain(flags.into_iter().rev().map(with_quotes)));
        let project_at = layers.len();

        let profile = args::take_flag(&mut command, &["-p", "--profile"]).pop();
        let profile = profile.map(|name| format!("{home}/{name}.config.toml"));
        let files = profile.into_iter().chain([
            format!("{home}/config.toml"),
            "/etc/codex/config.toml".into(),
        ]);
        layers.extend(parse(
            files.filter_map(|file| workspace::read_text(context, &file)),
        ));
        let mut config = Self { layers };

        if config.trust_level(context) == Some("trusted") {
            let dir = workspace::launch_path(context);
            let root = workspace::repository(context).unwrap_or(dir.clone());
            let dirs = dir.ancestors().take_while(|dir| dir.starts_with(&root));
            let files =
                dirs.filter_map(|dir| workspace::read_below(context, dir, ".codex/config.toml"));
            config.layers.splice(project_at..project_at, parse(files));
        }
        config
    }

    /// Returns the name of the permission profile that is in force, unless a plain sandbox mode is.
    pub fn profile_name(&self) -> Option<&str> {
        let decides = |layer: &&Value| {
            !layer["default_permissions"].is_null() || !layer["sandbox_mode"].is_null()
        };
        self.layers.iter().find(decides)?["default_permissions"].as_str()
    }

    pub fn profile(&self, name: &str) -> Value {
        let mut profile = Value::Null;
        for part in self
            .layers
            .iter()
            .rev()
            .filter_map(|layer| layer["permissions"].get(name))
        {
            merge(&mut profile, part.clone());
        }
        profile
    }

    fn trust_level(&self, context: &Context) -> Option<&str> {
        // A worktree's trust is kept under its main checkout.
        let main = context
            .main_checkout()
            .map(|main| PathBuf::from(main.trim_end_matches("/.bare")));
        let keys = [
            Some(workspace::launch_path(context)),
            workspace::repository(context),
            main,
        ];
        let level = |dir: PathBuf| {
            self.get(&["projects", &dir.to_string_lossy(), "trust_level"])
                .as_str()
        };
        keys.into_iter().flatten().find_map(level)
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

    pub fn model(&self) -> Option<&str> {
        self.get(&["model"]).as_str()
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
        let has_settings = || workspace::has_entry(context, &dir, ".codex").then_some(dir.clone());
        let project = workspace::repository(context).or_else(has_settings)?;
        self.trust_level(context).is_none().then(|| {
            format!(
                "Codex would stop to ask whether you trust {}; start codex there once and answer",
                project.display()
            )
        })
    }
}

/// A broken file is skipped, because Codex reports it better than we could.
fn parse(sources: impl Iterator<Item = String>) -> Vec<Value> {
    let table = |source: String| toml::from_str(source.trim_start_matches('\u{feff}')).ok();
    sources.filter_map(table).collect()
}

/// Codex takes a flag's value for text if it is not valid TOML.
fn with_quotes(flag: String) -> String {
    match flag.split_once('=') {
        Some((key, value)) if flag.parse::<toml::Table>().is_err() => {
            format!("{key}={}", toml::Value::from(value))
        }
        _ => flag,
    }
}

/// Returns the flag that sets `key` for one run.
pub fn flag(key: &str, value: &Value) -> String {
    let toml = toml::Value::try_from(value).expect("the adapter's settings have no null in them");
    format!("--config={key}={toml}")
}
