//! Writes a new plugin's files. They include the SDK and the WIT, so nothing of ctask's has to be
//! fetched.

use std::path::Path;

use anyhow::{Context, Result, ensure};

/// Pairs each path, below a directory of the repository, with that file's text.
macro_rules! embed {
    ($dir:literal: $($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(shared!($dir, "/", $path)))),+]
    };
}

type Files = &'static [(&'static str, &'static str)];

const WIT: Files = embed!("wit": "plugin.wit", "host.wit", "plans.wit", "agents.wit");
const SDK: Files = embed!("plugin-sdk":
    "src/lib.rs",
    "src/bindings.rs",
    "src/export.rs",
    "src/memory.rs",
    "src/memory/agents.rs",
    "src/memory/context.rs",
    "src/memory/plans.rs",
);
const SDK_MANIFEST: Files = &[(
    "Cargo.toml",
    include_str!(shared!("plugin-sdk/", env!("CTASK_SDK_MANIFEST"))),
)];
const RUST_MANIFEST: Files = embed!("plugins/templates/rust": "Cargo.toml.in");
const RUST: Files = embed!("plugins/templates/rust": "lib.rs");
const PYTHON: Files = embed!("plugins/templates/python": "app.py");
const JAVASCRIPT: Files = embed!("plugins/templates/javascript": "plugin.js");
const WORLD: Files = embed!("plugins/templates": "world.wit");
const IGNORES: Files = &[(".gitignore", "/*.wasm\n/target\n__pycache__\n")];

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Language {
    Rust,
    Python,
    #[value(alias = "js")]
    Javascript,
}

impl Language {
    pub(super) const ALL: [Self; 3] = [Self::Rust, Self::Python, Self::Javascript];

    /// Returns the name of the file that marks a directory as a plugin in this language.
    pub(super) fn marker(self) -> &'static str {
        match self {
            Self::Rust => "Cargo.toml",
            Self::Python => "app.py",
            Self::Javascript => "plugin.js",
        }
    }

    fn layout(self) -> Vec<(&'static str, Files)> {
        match self {
            Self::Rust => vec![
                ("", RUST_MANIFEST),
                ("src", RUST),
                ("sdk/plugin-sdk", SDK_MANIFEST),
                ("sdk/plugin-sdk", SDK),
                ("sdk/wit", WIT),
            ],
            Self::Python => vec![("", PYTHON), ("wit", WORLD), ("wit/deps/ctask", WIT)],
            Self::Javascript => vec![("", JAVASCRIPT), ("wit", WORLD), ("wit/deps/ctask", WIT)],
        }
    }
}

/// Writes a starter plugin in `dir`, which must be new or empty. The plugin is named after `dir`.
pub fn scaffold(dir: &Path, language: Language) -> Result<()> {
    let absolute = std::path::absolute(dir)?;
    let name = absolute
        .file_name()
        .context("give the plugin a name")?
        .to_string_lossy();
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-' || c == '_';
    ensure!(
        name.starts_with(|c: char| c.is_ascii_lowercase()) && name.chars().all(is_allowed),
        "\"{name}\" cannot be a plugin's name: use lower-case letters, digits and hyphens, starting with a letter"
    );
    ensure!(
        !dir.exists() || fs_err::read_dir(dir)?.next().is_none(),
        "{} already exists and is not empty",
        dir.display()
    );
    for (folder, files) in language.layout().into_iter().chain([("", IGNORES)]) {
        for (path, text) in files {
            let path = dir.join(folder).join(path.trim_end_matches(".in"));
            fs_err::create_dir_all(path.parent().unwrap_or(dir))?;
            fs_err::write(path, text.replace("PLUGIN_NAME", &name))?;
        }
    }
    Ok(())
}
