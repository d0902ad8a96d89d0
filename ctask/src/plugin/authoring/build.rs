//! Builds a plugin's directory into one `.wasm` file in it, with the language's own tools.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::scaffold::{Language, full_version, refresh_copies};
use crate::logging::OrLog;
use crate::plugin::registry::wasm_files;
use crate::plugin::words::name_of;
use crate::process::Logged;
use crate::{event, process, storage};

const NOT_SOURCES: [&str; 4] = [".git", ".venv", "__pycache__", "target"];
const RUST_TARGET: &str = "wasm32-unknown-unknown";

pub fn build(dir: &Path) -> Result<PathBuf> {
    let dir =
        &dunce::canonicalize(dir).with_context(|| format!("cannot open {}", dir.display()))?;
    let language = language_of(dir);
    let markers = Language::ALL.map(Language::marker).join(", ");
    let language = language.with_context(|| {
        format!(
            "{} is not a plugin: it has none of {markers}",
            dir.display()
        )
    })?;
    let output = dir.join(format!(
        "{}.wasm",
        dir.file_name().unwrap_or_default().display()
    ));
    let has_own_sdk = refresh_copies(dir, language)?;
    // This file is deleted once the build is over.
    let mut entry;
    let mut command = match language {
        Language::Rust => return build_rust(dir, has_own_sdk),
        Language::Python => {
            let mut command = tool(
                "componentize-py",
                "pip install 'componentize-py>=0.26'",
                dir,
            )?;
            command.args([
                "--quiet",
                "--wit-path",
                "wit",
                "--world",
                "plugin",
                "componentize",
                "app",
                "--output",
            ]);
            command
        }
        Language::Javascript => {
            let mut command = tool("jco", "npm install --global @bytecodealliance/jco", dir)?;
            entry = tempfile::Builder::new().suffix(".js").tempfile_in(dir)?;
            entry.write_all(
                include_str!("entry.js")
                    .replace("API_VERSION", &full_version())
                    .as_bytes(),
            )?;
            // QuickJS makes a plugin a tenth the size of one with the default engine.
            command.arg("componentize").arg(entry.path()).args([
                "--wit",
                "wit",
                "--backend",
                "qjs",
                "--backend-qjs-disable-async",
                "--out",
            ]);
            command
        }
    };
    event::with_progress("building", || run(command.arg(&output)))?;
    Ok(output)
}

fn language_of(dir: &Path) -> Option<Language> {
    Language::ALL
        .into_iter()
        .find(|language| dir.join(language.marker()).is_file())
}

fn build_rust(dir: &Path, has_own_sdk: bool) -> Result<PathBuf> {
    #[derive(Deserialize)]
    struct Artifact {
        filenames: Vec<PathBuf>,
    }
    let install = "curl --proto '=https' -sSf https://sh.rustup.rs | sh";
    let libraries = run(tool("rustc", install, dir)?.args([
        "--print",
        "target-libdir",
        "--target",
        RUST_TARGET,
    ]))?;
    ensure!(
        Path::new(libraries.trim()).is_dir(),
        "Rust cannot build WebAssembly yet; run: rustup target add {RUST_TARGET}"
    );

    let arguments = [
        "build",
        "--release",
        "--target",
        RUST_TARGET,
        "--message-format=json-render-diagnostics",
    ];
    let mut cargo = tool("cargo", install, dir)?;
    cargo.args(arguments);
    if has_own_sdk {
        // This target has no standard output, and the only way to catch `println!` is one that
        // stable Rust keeps for its test runner. It is unlocked for the SDK alone.
        cargo
            .arg("--features=ctask-plugin/printing")
            .env("RUSTC_BOOTSTRAP", "ctask_plugin");
    }
    let messages = run(&mut cargo)?;
    let artifacts = messages
        .lines()
        .filter_map(|line| serde_json::from_str::<Artifact>(line).or_log());
    let built = artifacts
        .flat_map(|artifact| artifact.filenames)
        .rfind(|file| file.extension().is_some_and(|kind| kind == "wasm"));
    let built = built.context(
        "cargo made no .wasm file; Cargo.toml needs crate-type = [\"cdylib\"] under [lib]",
    )?;
    let output = dir.join(name_of(&built) + ".wasm");
    fs_err::copy(built, &output)?;
    Ok(output)
}

fn tool(name: &str, install: &str, dir: &Path) -> Result<Command> {
    let mut command = Command::new(
        process::find_program(name)
            .with_context(|| format!("{name} is not installed; run: {install}"))?,
    );
    command.current_dir(dir).stderr(Stdio::inherit());
    Ok(command)
}

fn run(command: &mut Command) -> Result<String> {
    let name = process::program_name(&command.get_program().to_string_lossy());
    let output = command
        .logged_output()
        .with_context(|| format!("cannot run {name}"))?;
    ensure!(
        output.status.success(),
        "the build failed; {name} says why above"
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}

/// Returns the plugin that `path` means: a file, or the build in a plugin's directory. That is built
/// first if its sources are newer.
pub fn fresh_build(path: &Path) -> Result<PathBuf> {
    let real =
        dunce::canonicalize(path).with_context(|| format!("cannot open {}", path.display()))?;
    if !real.is_dir() {
        let is_own_build =
            |dir: &&Path| language_of(dir).is_some() && name_of(dir) == name_of(&real);
        return match real.parent().filter(is_own_build) {
            Some(dir) if is_stale(&real, dir) => build(dir),
            _ => Ok(std::path::absolute(path)?),
        };
    }
    match (&wasm_files(&real)?[..], language_of(&real)) {
        ([only], None) => Ok(only.clone()),
        ([only], Some(_)) if !is_stale(only, &real) => Ok(only.clone()),
        ([], _) | (_, Some(_)) => build(&real),
        _ => bail!(
            "{} has several .wasm files; name one of them",
            path.display()
        ),
    }
}

/// Directories count too, since removing a file changes only its directory. The plugin's own does
/// not, because the build itself changes that.
fn is_stale(wasm: &Path, dir: &Path) -> bool {
    let changed_at = |path: &Path| path.metadata().or_log().as_ref().map(storage::changed_at);
    let is_source = |entry: &walkdir::DirEntry| {
        !NOT_SOURCES.iter().any(|name| entry.file_name() == *name) && entry.path() != wasm
    };
    let sources = walkdir::WalkDir::new(dir)
        .min_depth(1)
        .follow_links(true)
        .into_iter()
        .filter_entry(is_source);
    sources
        .flatten()
        .any(|entry| changed_at(entry.path()) > changed_at(wasm))
}
