//! The plugins built into the binary. `plugins/build` makes the files.

use super::manifest::Hook::{self, *};

pub struct Bundled {
    pub name: &'static str,
    /// Known in advance, so that a command compiles only the plugins that it calls.
    pub hooks: &'static [Hook],
    pub wasm: &'static [u8],
}

macro_rules! bundled {
    ($($name:literal: $hooks:expr),+ $(,)?) => {
        &[$(Bundled {
            name: $name,
            hooks: &$hooks,
            wasm: include_bytes!(concat!("../../../plugins/bundled/", $name, ".wasm")),
        }),+]
    };
}

pub static ALL: &[Bundled] = bundled! {
    "claude": [Check, Agent],
    "codex": [Agent],
    "env": [PreLaunch, Check],
    "gemini": [Check, Agent],
    "opencode": [Agent],
    "require-tools": [Check],
    "secret-scan": [Finalize],
    "starter": [Seed],
};

impl Bundled {
    /// Recorded at build time, to keep hashing off the start-up path.
    pub fn sha256(&self) -> &'static str {
        let lines = include_str!("../../../plugins/bundled/SHA256SUMS").lines();
        let mut sums = lines.filter_map(|line| line.split_once("  "));
        sums.find(|(_, file)| file.strip_suffix(".wasm") == Some(self.name)).expect("a test checks every sum").0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plugin::{compile, sandbox};

    #[test]
    fn the_table_matches_the_files() {
        for plugin in ALL {
            assert_eq!(plugin.sha256(), crate::storage::sha256(plugin.wasm), "{}", plugin.name);
            let manifest = sandbox::describe(&compile::compile(plugin.wasm).unwrap()).unwrap();
            assert_eq!(manifest.name, plugin.name);
            assert_eq!(Vec::from_iter(manifest.hooks), plugin.hooks, "{}", plugin.name);
        }
    }
}
