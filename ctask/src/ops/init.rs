//! Proposes a repository's settings, from the files of its build tools.

use std::path::Path;

use crate::logging::OrLog;
use crate::storage;

const MANIFEST_LIMIT: u64 = 4 << 20;

/// What one build tool needs.
struct Tool {
    setup: Option<&'static str>,
    check: Option<&'static str>,
}

/// Returns the text of a `.ctask.toml` for the checkout at `root`.
pub fn propose_settings(root: &Path) -> String {
    let tools: Vec<_> = [cargo, node, uv, go]
        .iter()
        .filter_map(|find| find(root))
        .collect();
    let setups: Vec<_> = tools.iter().filter_map(|tool| tool.setup).collect();
    // A project that has written its own way to test means that to be used.
    let checks = make_check(root).map_or_else(
        || tools.iter().filter_map(|tool| tool.check).collect(),
        |check| vec![check],
    );
    format!(
        "# ctask's settings for this repository. After a change, run `ctask trust`.\n\n\
         # This prepares each new worktree.\n{}\n\n\
         # This must pass before a task is done or a workspace is merged.\n{}\n\n\
         # This keeps agents and the commands above from all else on the machine.\n# isolation = \"{}\"\n",
        setting("setup_command", &setups),
        setting("verify", &checks),
        if root.join(".devcontainer").exists() {
            "container"
        } else {
            "sandbox"
        }
    )
}

fn setting(key: &str, commands: &[&str]) -> String {
    if commands.is_empty() {
        format!("# {key} = \"\"")
    } else {
        format!("{key} = \"{}\"", commands.join(" && "))
    }
}

fn read(root: &Path, name: &str) -> Option<String> {
    storage::read_text(&root.join(name), MANIFEST_LIMIT).or_log()?
}

fn cargo(root: &Path) -> Option<Tool> {
    let manifest = read(root, "Cargo.toml")?;
    let is_workspace = manifest.lines().any(|line| line.trim() == "[workspace]");
    Some(Tool {
        setup: root.join("Cargo.lock").exists().then_some("cargo fetch"),
        check: Some(if is_workspace {
            "cargo test --workspace"
        } else {
            "cargo test"
        }),
    })
}

fn node(root: &Path) -> Option<Tool> {
    let manifest: serde_json::Value =
        serde_json::from_str(&read(root, "package.json")?).or_log()?;
    let has = |name| root.join(name).exists();
    let manager = manifest["packageManager"].as_str().unwrap_or_default();
    let (setup, check) = if has("pnpm-lock.yaml") {
        ("pnpm install --frozen-lockfile", "pnpm test")
    } else if manager.starts_with("pnpm") {
        ("pnpm install", "pnpm test")
    } else if has("bun.lock") || has("bun.lockb") {
        ("bun install --frozen-lockfile", "bun run test")
    } else if has("yarn.lock") {
        ("yarn install", "yarn test")
    } else if has("package-lock.json") {
        ("npm ci", "npm test")
    } else {
        ("npm install", "npm test")
    };
    // `npm init` writes a script that only fails.
    let script = manifest["scripts"]["test"].as_str();
    let has_tests = script.is_some_and(|script| !script.contains("no test specified"));
    Some(Tool {
        setup: Some(setup),
        check: has_tests.then_some(check),
    })
}

fn uv(root: &Path) -> Option<Tool> {
    let manifest = read(root, "pyproject.toml")?;
    if !root.join("uv.lock").exists() && !manifest.contains("[tool.uv") {
        return None;
    }
    let has_tests = manifest.contains("pytest") || root.join("tests").is_dir();
    Some(Tool {
        setup: Some("uv sync"),
        check: has_tests.then_some("uv run pytest"),
    })
}

fn go(root: &Path) -> Option<Tool> {
    root.join("go.mod").exists().then_some(Tool {
        setup: Some("go mod download"),
        check: Some("go test ./..."),
    })
}

fn make_check(root: &Path) -> Option<&'static str> {
    let makefile = ["GNUmakefile", "makefile", "Makefile"]
        .iter()
        .find_map(|name| read(root, name))?;
    let has_target = |wanted: &str| {
        let mut rules = makefile.lines().filter_map(|line| line.split_once(':'));
        rules.any(|(targets, rest)| {
            !targets.starts_with(['\t', '#'])
                && !rest.starts_with('=')
                && targets.split(' ').any(|target| target == wanted)
        })
    };
    [("test", "make test"), ("check", "make check")]
        .into_iter()
        .find_map(|(target, command)| has_target(target).then_some(command))
}
