//! Writes a new workspace's first files: the built-in ones, then the general seed, the project seed
//! and those from plugins.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, Result};

use super::worktrees::Planned;
use super::{INSTRUCTIONS_FILE, Kind, LOG_FILE, METADATA_FILE, NOTES_FILE, STATE_DIR, Workspace};
use crate::config::{Config, Source};
use crate::git::Git;
use crate::logging::OrLog;
use crate::plugin::{Facts, Ledger, Plugins};
use crate::{event, process, storage, text};

pub const BUILT_IN: &str = "built-in";
const IGNORED: &str = ".ctask/\nlogs/sessions.log\n";

pub fn write_files(
    workspace: &Workspace,
    config: &Config,
    worktrees: &[Planned],
    ledger: &mut Ledger,
) -> Result<()> {
    let dir = &workspace.path;
    let metadata = &workspace.metadata;
    let is_project = metadata.kind == Kind::Project;
    let title = text::one_line(&metadata.title);
    let mut files = vec![(
        NOTES_FILE,
        format!("# {title}\n\n## Purpose\n\n## Constraints\n\n## Actions\n\n## Results\n"),
    )];
    if is_project {
        files.push((
            INSTRUCTIONS_FILE,
            include_str!("templates/project.md").replace("{launch_dir}", &metadata.launch_dir),
        ));
        files.push((".gitignore", IGNORED.into()));
    } else if worktrees.is_empty() {
        files.push((INSTRUCTIONS_FILE, include_str!("templates/task.md").into()));
    } else {
        let list: Vec<_> = worktrees
            .iter()
            .map(|worktree| format!("- `{}/`", worktree.name))
            .collect();
        files.push((
            INSTRUCTIONS_FILE,
            include_str!("templates/repository.md").replace("{worktrees}", &list.join("\n")),
        ));
    }
    for Planned { name, origin, .. } in worktrees {
        let supplier = format!(
            "worktree of {} at {:.7}",
            text::short_path(&origin.repository),
            origin.commit
        );
        ledger.record(format!("{name}/"), &supplier, false);
    }
    for (name, contents) in files {
        fs_err::write(dir.join(name), contents)?;
        ledger.record(name.into(), BUILT_IN, true);
    }
    fs_err::create_dir(dir.join("logs"))?;
    fs_err::create_dir_all(dir.join(&metadata.launch_dir))?;

    let seeds = [
        ("seed_dir", &config.seed_dir, "general seed"),
        ("seed_project_dir", &config.seed_project_dir, "project seed"),
    ];
    for (key, source, supplier) in seeds.into_iter().take(1 + usize::from(is_project)) {
        if source.exists() {
            overlay(source, dir, supplier, ledger)
                .with_context(|| format!("cannot copy the {supplier}"))?;
        } else if config.source(key) != Source::Default {
            event::warn(format_args!(
                "the {supplier} directory {} does not exist",
                source.display()
            ));
        }
    }
    if is_project {
        init_repository(dir)?;
    }
    Ok(())
}

pub fn call_plugins(
    config: &Config,
    workspace: &Workspace,
    plugins: &Plugins,
    ledger: &mut Ledger,
) -> Result<()> {
    let agent = process::split_command(&config.agent_line(&workspace.metadata.agent.line))
        .map(|words| process::program_name(&words[0]))?;
    plugins.seed(
        &Facts {
            agent,
            ..workspace.facts()
        },
        ledger,
    );
    Ok(())
}

/// Copies a seed directory into the workspace. Links are followed, because dotfile managers build
/// seeds out of them.
fn overlay(source: &Path, workspace: &Path, supplier: &str, ledger: &mut Ledger) -> Result<()> {
    let is_copied = |entry: &walkdir::DirEntry| {
        let relative = entry
            .path()
            .strip_prefix(source)
            .or_log()
            .unwrap_or(entry.path());
        let is_reserved = [METADATA_FILE, STATE_DIR, LOG_FILE, ".git"]
            .iter()
            .any(|reserved| relative == Path::new(reserved));
        // A seed that holds the workspace root would be copied into itself without end.
        !is_reserved
            && !dunce::canonicalize(entry.path()).is_ok_and(|real| workspace.starts_with(real))
    };
    anyhow::ensure!(source.is_dir(), "{} is not a directory", source.display());
    for entry in walkdir::WalkDir::new(source)
        .min_depth(1)
        .follow_links(true)
        .into_iter()
        .filter_entry(is_copied)
    {
        let entry = entry?;
        let relative = entry.path().strip_prefix(source)?;
        let target = workspace.join(relative);
        if entry.file_type().is_dir() {
            fs_err::create_dir_all(target)?;
        } else if entry.file_type().is_file() {
            storage::copy_writable(entry.path(), &target)?;
            ledger.record(text::slash_path(relative), supplier, true);
        }
    }
    Ok(())
}

fn init_repository(dir: &Path) -> Result<()> {
    if process::find_program("git").is_none() {
        event::warn("git is not installed, so the project has no repository");
        return Ok(());
    }
    Git::at(dir).run(["init", "--quiet"])?;
    // A seed's own .gitignore is left as it is and may not cover ctask's files, so exclude them
    // here.
    fs_err::create_dir_all(dir.join(".git/info"))?;
    let mut excludes = fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(dir.join(".git/info/exclude"))?;
    Ok(write!(excludes, "\n{IGNORED}")?)
}
