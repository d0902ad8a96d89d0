//! The plugins built into the binary. `plugins/build` makes the files.

use std::collections::BTreeSet;

use super::manifest::Hook::{self, *};
use super::settings::Settings;

pub struct Bundled {
    pub name: &'static str,
    /// The plugin's hooks, listed here so that a command compiles only the plugins that it calls.
    pub hooks: &'static [Hook],
    pub wasm: &'static [u8],
}

/// The variables that the adapters name, listed here for the same reason.
const VARIABLES: [(&str, &str); 4] = [
    (
        "claude",
        "CLAUDE_CONFIG_DIR CLAUDE_CODE_USE_BEDROCK CLAUDE_CODE_USE_VERTEX \
         AWS_PROFILE AWS_REGION CLOUD_ML_REGION \
         ANTHROPIC_VERTEX_PROJECT_ID",
    ),
    ("codex", "CODEX_HOME"),
    (
        "gemini",
        "GEMINI_CLI_HOME GOOGLE_CLOUD_PROJECT GOOGLE_CLOUD_LOCATION \
         GOOGLE_GENAI_USE_VERTEXAI GOOGLE_APPLICATION_CREDENTIALS",
    ),
    ("opencode", "OPENCODE_CONFIG OPENCODE_CONFIG_DIR"),
];

/// The paths of the agents' settings in a repository, likewise.
const PROJECT_FILES: [(&str, &str); 4] = [
    ("claude", ".claude/settings.json"),
    ("codex", ".codex/config.toml .codex/rules"),
    (
        "gemini",
        ".gemini/settings.json .gemini/policies .geminiignore",
    ),
    (
        "opencode",
        "opencode.json opencode.jsonc .opencode/opencode.json .opencode/opencode.jsonc .opencode/agent .opencode/agents",
    ),
];

/// The plugins that have nothing to do until they have settings. Skipping them saves time, since a
/// command that calls no plugin never starts the engine.
const IDLE_WITHOUT_SETTINGS: [&str; 5] = ["env", "guard", "require-tools", "starter", "webhook"];

/// The usage line and summary of each of `forge`'s commands, so that help loads no plugin.
const FORGE_COMMANDS: [(&str, &str); 6] = [
    (
        "pr [QUERY] [--draft] [--base=BRANCH]",
        "Push the branch, and open or update its pull request",
    ),
    (
        "pr status [QUERY]",
        "Show the pull request's checks and reviews",
    ),
    (
        "pr fix [QUERY] [--again]",
        "Send failed checks and unresolved comments to the agent",
    ),
    (
        "issue",
        "Start work on an issue, or keep issues and tasks in step",
    ),
    (
        "issue start NUMBER [--no-launch]",
        "Make a workspace from an issue, and start the agent on it",
    ),
    (
        "issue sync --label=NAME",
        "Keep the issues that have this label, and their tasks, in step",
    ),
];

macro_rules! bundled {
    ($($name:literal: $hooks:expr),+ $(,)?) => {
        &[$(Bundled {
            name: $name,
            hooks: &$hooks,
            wasm: include_bytes!(shared!("plugins/bundled/", $name, ".wasm")),
        }),+]
    };
}

pub static ALL: &[Bundled] = bundled! {
    "acp": [Agent],
    "claude": [Check, Agent],
    "codex": [Agent],
    "env": [PreLaunch, Check],
    "forge": [Command, Source],
    "gemini": [Check, Agent],
    "guard": [PreLaunch, Check, Policy],
    "opencode": [Agent],
    "require-tools": [Check],
    "secret-scan": [Finalize],
    "starter": [Seed],
    "webhook": [Check, Observe],
};

impl Bundled {
    pub fn variables(&self) -> BTreeSet<String> {
        self.words_in(&VARIABLES)
    }

    pub fn project_files(&self) -> BTreeSet<String> {
        self.words_in(&PROJECT_FILES)
    }

    pub fn commands(&self) -> Vec<(String, String)> {
        let own = FORGE_COMMANDS
            .iter()
            .filter(|_| self.hooks.contains(&Command));
        own.map(|&(usage, summary)| (usage.into(), summary.into()))
            .collect()
    }

    pub fn subscriptions(&self) -> Vec<String> {
        Vec::from_iter(self.hooks.contains(&Observe).then(|| "*".into()))
    }

    fn words_in(&self, table: &[(&str, &str)]) -> BTreeSet<String> {
        let own = table.iter().filter(|(name, _)| *name == self.name);
        own.flat_map(|(_, names)| names.split_whitespace())
            .map(String::from)
            .collect()
    }

    pub fn is_idle(&self, settings: &Settings) -> bool {
        IDLE_WITHOUT_SETTINGS.contains(&self.name) && !settings.has_any_for_plugin()
    }

    /// Returns the plugin's hash, which is recorded at build time to keep start-up fast.
    pub fn sha256(&self) -> &'static str {
        let lines = include_str!(shared!("plugins/bundled/SHA256SUMS")).lines();
        let mut sums = lines.filter_map(|line| line.split_once("  "));
        sums.find(|(_, file)| file.strip_suffix(".wasm") == Some(self.name))
            .expect("a test checks every sum")
            .0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::{compile, sandbox};

    #[test]
    fn the_table_matches_the_files() {
        for plugin in ALL {
            assert_eq!(
                plugin.sha256(),
                crate::storage::sha256(plugin.wasm),
                "{}",
                plugin.name
            );
            let manifest = sandbox::describe(&compile::compile(plugin.wasm).unwrap()).unwrap();
            assert_eq!(manifest.name, plugin.name);
            assert_eq!(manifest.variables, plugin.variables());
            assert_eq!(manifest.commands, plugin.commands());
            assert_eq!(manifest.subscriptions(), plugin.subscriptions());
            assert_eq!(manifest.project_files, plugin.project_files());
            assert_eq!(
                Vec::from_iter(manifest.hooks),
                plugin.hooks,
                "{}",
                plugin.name
            );
        }
    }
}
