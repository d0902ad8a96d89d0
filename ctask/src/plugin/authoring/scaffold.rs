//! Writes a new plugin's files. They include the SDK and the WIT, so nothing of ctask's has to be
//! fetched.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::plugin::manifest::API_VERSION;
use crate::storage::{self, Kind};

/// Pairs each path, below a directory of the repository, with that file's text.
macro_rules! embed {
    ($dir:literal: $($path:literal),+ $(,)?) => {
        &[$(($path, include_str!(shared!($dir, "/", $path)))),+]
    };
}

type Files = &'static [(&'static str, &'static str)];

const WIT: Files = embed!("wit": "plugin.wit", "host.wit", "plans.wit", "agents.wit", "commands.wit", "events.wit", "policies.wit");
const SDK: Files = embed!("plugin-sdk":
    "src/lib.rs",
    "src/bindings.rs",
    "src/export.rs",
    "src/memory.rs",
    "src/memory/agents.rs",
    "src/memory/commands.rs",
    "src/memory/context.rs",
    "src/memory/events.rs",
    "src/memory/plans.rs",
    "src/memory/policies.rs",
    "src/memory/session.rs",
    "src/printing.rs",
);
const SDK_MANIFEST: Files = &[(
    "Cargo.toml",
    include_str!(shared!("plugin-sdk/", env!("CTASK_SDK_MANIFEST"))),
)];
const RUST_MANIFEST: Files = embed!("plugins/templates/rust": "Cargo.toml.in");
const WORLD: Files = embed!("plugins/templates": "world.wit.in");
const WORLD_LIMIT: u64 = 1 << 20;
const IGNORES: Files = &[(".gitignore", "/*.wasm\n/target\n__pycache__\n")];

/// The hook that a new plugin starts with.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Template {
    Seed,
    Command,
    #[value(alias = "observer")]
    Observe,
    Source,
    Policy,
}

/// Expands to a template's source in each of [`Language::ALL`].
macro_rules! sources {
    ($name:literal) => {
        [
            include_str!(shared!("plugins/templates/rust/", $name, ".rs")),
            include_str!(shared!("plugins/templates/python/", $name, ".py")),
            include_str!(shared!("plugins/templates/javascript/", $name, ".js")),
        ]
    };
}

impl Template {
    fn source(self, language: Language) -> &'static str {
        let sources = match self {
            Self::Seed => sources!("seed"),
            Self::Command => sources!("command"),
            Self::Observe => sources!("observe"),
            Self::Source => sources!("source"),
            Self::Policy => sources!("policy"),
        };
        sources[language as usize]
    }

    fn description(self) -> &'static str {
        match self {
            Self::Seed => "Says hello in each new workspace",
            Self::Command => "Says hello when asked",
            Self::Observe => "Remembers the last task that was completed",
            Self::Source => "Starts a schedule once a day",
            Self::Policy => "Keeps agents from publishing",
        }
    }

    /// Returns the lines of `world.wit` that name its hooks.
    fn includes(self) -> String {
        let worlds: &[&str] = match self {
            Self::Seed => &["seeds", "checks"],
            Self::Command => &["adds-commands"],
            Self::Observe => &["observes"],
            Self::Source => &["sources-events"],
            Self::Policy => &["sets-policy"],
        };
        let line = |world: &&str| format!("    include ctask:plugin/{world}@{};\n", full_version());
        worlds.iter().map(line).collect()
    }
}

pub(super) fn full_version() -> String {
    format!("{}.{}.0", API_VERSION.0, API_VERSION.1)
}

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

    fn source_path(self) -> &'static str {
        match self {
            Self::Rust => "src/lib.rs",
            Self::Python | Self::Javascript => self.marker(),
        }
    }

    /// Returns the directories that hold copies of ctask's own files, with those files.
    fn copies(self) -> Vec<(&'static str, Files)> {
        match self {
            Self::Rust => vec![
                ("sdk/plugin-sdk", SDK_MANIFEST),
                ("sdk/plugin-sdk", SDK),
                ("sdk/wit", WIT),
            ],
            Self::Python | Self::Javascript => vec![("wit/deps/ctask", WIT)],
        }
    }
}

/// Makes a plugin's copy of the SDK or the WIT this ctask's. Returns false if it has no copy.
pub(super) fn refresh_copies(dir: &Path, language: Language) -> Result<bool> {
    let copies = language.copies();
    if !copies.iter().all(|(folder, _)| dir.join(folder).is_dir()) {
        return Ok(false);
    }
    for (folder, files) in copies {
        files
            .iter()
            .try_for_each(|(path, text)| write(&dir.join(folder).join(path), text))?;
    }
    let world = dir.join("wit/world.wit");
    if let Some(old) = storage::read_text(&world, WORLD_LIMIT)? {
        let renumber = |line: &str| match line
            .split_once("@1.")
            .filter(|(start, _)| start.contains("ctask:plugin/"))
        {
            Some((start, rest)) => format!(
                "{start}@{}{}",
                full_version(),
                rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.')
            ),
            None => line.into(),
        };
        write(
            &world,
            &old.split_inclusive('\n').map(renumber).collect::<String>(),
        )?;
    }
    Ok(true)
}

/// A file that is right already is left alone, so that nothing is rebuilt for it.
fn write(path: &Path, text: &str) -> Result<()> {
    if fs_err::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(());
    }
    path.parent().map(fs_err::create_dir_all).transpose()?;
    storage::replace(path, Kind::Document, text)
}

/// Writes a starter plugin in `dir`, which must be new or empty. The plugin is named after `dir`.
pub fn scaffold(dir: &Path, language: Language, template: Template) -> Result<()> {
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
    let filled = |text: &str| {
        text.replace("PLUGIN_NAME", &name)
            .replace("COMMAND_NAME", &name.replace('_', "-"))
            .replace("DESCRIPTION", template.description())
            .replace("    HOOKS\n", &template.includes())
    };
    let own = match language {
        Language::Rust => ("", RUST_MANIFEST),
        Language::Python | Language::Javascript => ("wit", WORLD),
    };
    for (folder, files) in [own, ("", IGNORES)] {
        for (path, text) in files {
            write(
                &dir.join(folder).join(path.trim_end_matches(".in")),
                &filled(text),
            )?;
        }
    }
    write(
        &dir.join(language.source_path()),
        &filled(template.source(language)),
    )?;
    for (folder, _) in language.copies() {
        fs_err::create_dir_all(dir.join(folder))?;
    }
    refresh_copies(dir, language).map(drop)
}
