//! Checks the set-up, changing nothing but ctask's own caches.

use std::path::Path;

use crate::config::repository;
use crate::config::{Backend, Config, Source};
use crate::git::Checkout;
use crate::git::Git;
use crate::isolation::{Choice, Policy};
use crate::logging::OrLog;
use crate::plugin::{Check, Plugins, Selection};
use crate::prompter::Nobody;
use crate::workspace;
use crate::workspace::{Catalog, Scope};
use crate::{process, text, tmux};

/// Doctor speaks up once ctask keeps more than this.
const KEPT_BYTES_LIMIT: u64 = 5_000_000_000;
/// Merging without a checkout needs 2.38, and comparing patches exactly needs 2.39.
const OLDEST_GIT: [u32; 2] = [2, 39];

pub fn examine() -> Vec<Check> {
    let config = match Config::load() {
        Ok(config) => config,
        Err(error) => {
            return vec![Check::fail(
                format!("{error:#}"),
                "correct the setting, then run doctor again",
            )];
        }
    };
    let here = std::env::current_dir()
        .or_log()
        .and_then(|dir| Checkout::containing(&dir));
    let with_repository =
        workspace::config_for(&config, here.as_ref().map(|here| &*here.root), &Nobody);
    let mut rows = Vec::new();
    let config = with_repository.unwrap_or_else(|error| {
        rows.push(Check::fail(
            format!("{error:#}"),
            "run `ctask trust` in the repository",
        ));
        config
    });
    rows.extend([root(&config), agent(&config)]);
    rows.extend(workspaces(&config));
    rows.push(seed(&config, "General", "seed_dir", &config.seed_dir));
    rows.push(seed(
        &config,
        "Project",
        "seed_project_dir",
        &config.seed_project_dir,
    ));
    rows.push(project_root(&config));
    rows.extend(session_mode(&config));
    rows.extend(super::schedule::examine(&config));
    rows.push(git());
    rows.extend(isolation(&config, here.as_ref().map(|here| &*here.root)));
    rows.extend(leftovers(&config));
    rows.extend(index(&config));
    rows.extend(settings(&config));
    match Plugins::discover(&config, &Selection::default(), None) {
        Ok(plugins) => rows.extend(
            plugins
                .check()
                .into_iter()
                .chain(orphan_settings(&config, &plugins)),
        ),
        Err(error) => rows.push(Check::fail(
            format!("{error:#}"),
            "correct or remove that file",
        )),
    }
    rows
}

fn root(config: &Config) -> Check {
    let root = config.root.display();
    if config.root.is_dir() {
        Check::pass(format!("Workspace root exists: {root}"))
    } else if config
        .root
        .ancestors()
        .find(|path| path.exists())
        .is_some_and(Path::is_dir)
    {
        Check::info(format!(
            "Workspace root does not exist yet: {root} (`ctask new` creates it)"
        ))
    } else {
        Check::fail(
            format!("Workspace root is not a directory: {root}"),
            "set CTASK_ROOT, or root in config.toml",
        )
    }
}

fn agent(config: &Config) -> Check {
    let fix = "install it, or set CTASK_AGENT, or agent in config.toml";
    match process::split_command(&config.agent_line(&config.agent)) {
        Ok(words) if process::find_program(&words[0]).is_some() => {
            Check::pass(format!("Default agent found: {}", words[0]))
        }
        Ok(words) => Check::fail(format!("Default agent not found: {}", words[0]), fix),
        Err(error) => Check::fail(format!("Default agent: {error}"), fix),
    }
}

fn workspaces(config: &Config) -> Vec<Check> {
    let catalog = match Catalog::load_quietly(config) {
        Ok(catalog) => catalog,
        Err(error) => {
            return vec![Check::fail(
                format!("{error:#}"),
                "make the workspace root readable",
            )];
        }
    };
    let all = catalog.iter(Scope::All).count();
    let archived = catalog.iter(Scope::Archived).count();
    let found = Check::pass(format!(
        "Workspaces found: {} ({archived} archived)",
        text::count(all, "task")
    ));
    let damaged = |why| {
        Check::fail(
            format!("Damaged workspace: {why}"),
            "correct that file; ctask has not changed it",
        )
    };
    [found]
        .into_iter()
        .chain(catalog.damaged.iter().map(damaged))
        .collect()
}

fn seed(config: &Config, kind: &str, key: &str, dir: &Path) -> Check {
    if dir.is_dir() {
        Check::pass(format!("{kind} seed directory: {}", dir.display()))
    } else if config.source(key) == Source::Default && !dir.exists() {
        Check::info(format!(
            "{kind} seed directory: not configured (using built-in defaults)"
        ))
    } else {
        Check::fail(
            format!("{kind} seed directory not found: {}", dir.display()),
            format!("create it, or unset {key}"),
        )
    }
}

fn project_root(config: &Config) -> Check {
    match &config.project_root {
        Some(root) if root.is_dir() => {
            Check::pass(format!("CTASK_PROJECT_ROOT: {}", root.display()))
        }
        Some(root) => Check::fail(
            format!("CTASK_PROJECT_ROOT not found: {}", root.display()),
            "create it, or unset it",
        ),
        None => {
            let default = config.root.join("projects");
            Check::info(format!(
                "CTASK_PROJECT_ROOT: not set (projects discovered under {})",
                default.display()
            ))
        }
    }
}

fn session_mode(config: &Config) -> Vec<Check> {
    if !config.persistent {
        return vec![Check::info("Session mode: direct (tmux not required)")];
    }
    let tmux = match tmux::find().and_then(|path| Ok((tmux::version()?, path))) {
        Ok((version, path)) => Check::info(format!("tmux found: {version} ({})", path.display())),
        Err(error) => Check::fail(
            format!("{error:#}"),
            "install tmux 3.0 or later, or set session_mode to direct",
        ),
    };
    vec![Check::info("Session mode: persistent"), tmux]
}

/// Tries the sandbox, and a container if that is what the user has chosen.
fn isolation(config: &Config, checkout: Option<&Path>) -> Vec<Check> {
    let check = |backend: Backend, choice: Choice| {
        let name = backend.name();
        let tried = choice
            .resolve(config, None, checkout)
            .and_then(|policy| policy.iter().try_for_each(Policy::try_out));
        match tried {
            Ok(()) => Check::pass(format!("Isolation: a program ran in a {name}")),
            Err(error) if config.isolation == Some(backend) => Check::fail(
                format!("Isolation: {error:#}"),
                "mend that, or change the isolation setting",
            ),
            Err(error) => Check::info(format!("Isolation: --{name} would not work: {error:#}")),
        }
    };
    let container = (config.isolation == Some(Backend::Container))
        .then(|| check(Backend::Container, Choice::AsBefore));
    [check(Backend::Sandbox, Choice::Sandbox)]
        .into_iter()
        .chain(container)
        .collect()
}

fn git() -> Check {
    let [major, minor] = OLDEST_GIT;
    let Some(output) = Git::at(&std::env::temp_dir()).run(["version"]).or_log() else {
        return Check::info(format!(
            "git: not found; worktrees and commits need git {major}.{minor} or later"
        ));
    };
    let version = output.split(' ').nth(2).unwrap_or_default();
    let numbers: Vec<u32> = version
        .split('.')
        .map_while(|number| number.parse().or_log())
        .collect();
    if numbers.as_slice() >= OLDEST_GIT.as_slice() {
        Check::info(format!("git found: {version}"))
    } else {
        Check::fail(
            format!("git {version} is too old"),
            format!("install git {major}.{minor} or later"),
        )
    }
}

fn index(config: &Config) -> Option<Check> {
    let error = crate::index::Index::examine(&config.dirs).err()?;
    let fix = "restore that file from a backup, or move it away and run `ctask session import`";
    Some(Check::fail(format!("{error:#}"), fix))
}

fn leftovers(config: &Config) -> Option<Check> {
    let bytes = super::clean::stored_bytes(&config.dirs);
    let message = format!("Kept work and worktrees take {}", text::size(bytes));
    match bytes {
        0 => None,
        1..=KEPT_BYTES_LIMIT => Some(Check::info(format!("{message}; see `ctask clean`"))),
        _ => Some(Check::fail(
            message,
            "look through them with `ctask clean`, and remove what you do not need",
        )),
    }
}

fn settings(config: &Config) -> Vec<Check> {
    let known = config.origins.iter().map(|origin| {
        let source = match origin.source {
            Source::Default => "default".into(),
            Source::File => format!("from {}", config.dirs.config_file().display()),
            Source::Repository => format!("from {}", repository::FILE),
            Source::Environment => format!("from {}", origin.variable()),
        };
        Check::info(format!(
            "Setting {}: {} ({source})",
            origin.key,
            origin.value.as_deref().unwrap_or("not set")
        ))
    });
    known
        .chain(
            config
                .unknown_keys
                .iter()
                .map(|message| Check::fail(message, "correct or remove that key")),
        )
        .collect()
}

/// A misspelt name leaves the plugin without its settings.
fn orphan_settings(config: &Config, plugins: &Plugins) -> Vec<Check> {
    let orphans = config.plugins.keys().filter(|name| !plugins.has(name));
    let describe = |name: &String| {
        let hint = text::did_you_mean(name, plugins.names());
        Check::info(format!(
            "[plugins.{name}] in config.toml is for no installed plugin{hint}"
        ))
    };
    orphans.map(describe).collect()
}
