//! Brings the plans and the TODO.md edits that an agent wrote in a worktree to the checkout, where
//! the live ones are. Whatever cannot be delivered stays, and is kept when the worktree is retired.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;

use crate::git::{Git, RepoPath};
use crate::job::{Context, Job, Stage};
use crate::logging::OrLog;
use crate::storage::{self, Kind};
use crate::worktree::Worktree;
use crate::{text, todo};

pub fn deliver_queue_files(run: Context, job: &mut Job) -> Result<()> {
    let is_due = matches!(job.stage, Stage::Land { .. } | Stage::Retire { .. });
    let Some(worktree) = job
        .worktree()
        .filter(|worktree| is_due && worktree.is_linked())
    else {
        return Ok(());
    };
    let live_todo = run.home.todo_path();
    let todo = RepoPath::new(
        live_todo
            .strip_prefix(&worktree.repository)
            .or_log()
            .unwrap_or(todo::FILE.as_ref()),
    );
    let store = run.store_in_checkout();
    let list = [
        "ls-files",
        "-z",
        "--others",
        "--modified",
        "--deduplicate",
        "--",
    ]
    .map(OsStr::new);
    let places = [todo.as_path(), store.as_path()];
    let git = worktree.git().with_env("GIT_LITERAL_PATHSPECS", "1");
    let mut edited = git.paths(
        list.into_iter()
            .chain(places.iter().map(|place| place.as_os_str())),
    )?;
    edited.retain(|path| {
        path.under(&worktree.path)
            .symlink_metadata()
            .is_ok_and(|found| found.is_file())
    });

    let mut delivered = Vec::new();
    for path in edited {
        let target = match path.inside(&store) {
            Some(inner) if inner.to_string() == "tasks.json" => continue,
            Some(inner) => inner.under(&run.store_dir()),
            None => live_todo.clone(),
        };
        if deliver(run, worktree, &path, &target).or_log() == Some(true) {
            delivered.push(text::slash_path(&path.as_path()));
        }
    }
    if !delivered.is_empty() {
        let listing = text::first_few(&delivered, 10);
        job.tally.add_notes([format!(
            "the task's changes to {listing} are in your checkout, uncommitted"
        )]);
    }
    Ok(())
}

/// Returns whether the checkout now has the change. Doing it again after a crash changes nothing.
fn deliver(run: Context, worktree: &Worktree, path: &RepoPath, target: &Path) -> Result<bool> {
    let git = worktree.git();
    let file = path.under(&worktree.path);
    let committed = git.file_at("HEAD", path);
    let base = storage::decode(committed.clone().unwrap_or_default(), &file)?;
    let edited = storage::read_text(&file, todo::FILE_LIMIT)?.unwrap_or_default();
    let can_append = *target == run.home.todo_path();
    let mut is_delivered = false;
    fs_err::create_dir_all(target.parent().unwrap_or(target))?;
    run.config
        .dirs
        .locks()
        .rewrite(target, Kind::Document, todo::FILE_LIMIT, |live| {
            let live = live.unwrap_or_default();
            let merged = merge(&git, &base, &live, &edited, can_append)?;
            is_delivered = merged.is_some();
            Ok(merged.unwrap_or(live))
        })?;
    if is_delivered {
        match committed {
            Some(contents) => storage::replace(&file, Kind::Document, contents)?,
            None => storage::remove_file(&file)?,
        }
    }
    Ok(is_delivered)
}

/// Makes the change from `base` to `edited` in `live`. Returns `None` if it conflicts.
fn merge(
    git: &Git,
    base: &str,
    live: &str,
    edited: &str,
    can_append: bool,
) -> Result<Option<String>> {
    if live == base || live == edited {
        return Ok(Some(edited.into()));
    }
    // Parallel tasks all add their follow-ups at the end, which git would call a conflict.
    if let Some(added) = edited.strip_prefix(base).filter(|_| can_append) {
        let is_there =
            format!("\n{live}").contains(&format!("\n{}", added.trim_start_matches(['\r', '\n'])));
        return Ok(Some(if is_there {
            live.into()
        } else {
            todo::with_appended(live, added)
        }));
    }
    let scratch = tempfile::tempdir()?;
    let mut args = vec!["merge-file".into(), "--stdout".into()];
    for (name, contents) in [("live", live), ("base", base), ("edited", edited)] {
        fs_err::write(scratch.path().join(name), contents)?;
        args.push(scratch.path().join(name).into_os_string());
    }
    Ok(git
        .pipe(args, b"")
        .or_log()
        .map(String::from_utf8)
        .transpose()?)
}
