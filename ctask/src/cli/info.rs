//! The `ctask info` command, which shows the details of one workspace.

use anyhow::Result;
use serde::Serialize;

use super::App;
use super::choose::AnyWorkspace;
use super::json::path_text;
use super::json::workspace::WorkspaceJson;
use crate::ops::usage::{self, User};
use crate::session::{Holder, Presence};
use crate::stray::{Stray, Strays};
use crate::workspace::{Scope, Workspace};
use crate::worktree::Worktree;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: AnyWorkspace,
}

#[derive(Serialize)]
struct InfoJson<'a> {
    #[serde(flatten)]
    workspace: WorkspaceJson<'a>,
    worktrees: Vec<WorktreeJson<'a>>,
    in_use_by: Vec<&'a str>,
    left_running: Vec<ProcessJson<'a>>,
}

#[derive(Serialize)]
struct WorktreeJson<'a> {
    path: String,
    repository: String,
    branch: Option<String>,
    base: &'a str,
    base_branch: Option<&'a str>,
    commits_ahead: Option<usize>,
    uncommitted_files: Option<usize>,
    error: Option<String>,
}

#[derive(Serialize)]
struct ProcessJson<'a> {
    pid: u32,
    name: &'a str,
}

struct WorktreeState {
    /// The branch that is checked out, which may not be the worktree's own.
    branch: Option<String>,
    commits_ahead: usize,
    uncommitted_files: usize,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let workspace = app.choose(args.which.query.as_deref(), Scope::All)?;
    let presence = Presence::at(&app.config.dirs, &workspace.path);
    let worktrees = workspace.worktrees(&app.config.dirs)?;
    let users = usage::other_users_of(&app.config.dirs, &workspace)?;
    let strays: Vec<_> = Strays::under(&app.config.dirs, &workspace.path)
        .iter()
        .flat_map(Strays::processes)
        .collect();
    if app.json {
        return ui::print_json(&InfoJson {
            workspace: WorkspaceJson::new(&workspace, &presence),
            worktrees: worktrees.iter().map(worktree_json).collect(),
            in_use_by: users.iter().map(|user| user.description.as_str()).collect(),
            left_running: strays
                .iter()
                .map(|stray| ProcessJson {
                    pid: stray.identity.pid,
                    name: &stray.name,
                })
                .collect(),
        });
    }
    let mut blocks = vec![
        details(&workspace),
        session(&workspace, &presence),
        activity(&users, &strays),
    ];
    blocks.extend(worktrees.iter().map(worktree));
    blocks.extend([launch_dir(&workspace), contents(&workspace)?]);
    let render = |lines: &Vec<String>| {
        lines
            .iter()
            .map(|line| text::one_line(line) + "\n")
            .collect::<String>()
    };
    ui::print(
        blocks
            .iter()
            .filter(|lines| !lines.is_empty())
            .map(render)
            .collect::<Vec<_>>()
            .join("\n"),
    )
}

fn details(Workspace { path, metadata, .. }: &Workspace) -> Vec<String> {
    vec![
        format!("Task:      {}", metadata.slug),
        format!("Title:     {}", metadata.title),
        format!("Category:  {}", metadata.category),
        format!("Status:    {}", metadata.status.name()),
        format!("Mode:      {}", metadata.mode),
        format!("Agent:     {}", metadata.agent.line),
        format!("Created:   {}", text::local_time(metadata.created_at)),
        format!("Updated:   {}", text::local_time(metadata.updated_at)),
        format!("Path:      {}", path.display()),
    ]
}

fn session(workspace: &Workspace, presence: &Presence) -> Vec<String> {
    let (state, holder @ Holder { lease, .. }) = match presence {
        Presence::None => return vec!["Session:      none".into()],
        Presence::Active(holder) => ("active", holder),
        Presence::Stale(holder) => ("stale", holder),
    };
    let mut lines = vec![format!("Session:      {state}")];
    // The pid is 0 if the lease could not be read, and then there are no details to show.
    if lease.pid != 0 {
        let host = if lease.is_local() {
            String::new()
        } else {
            format!(" on {}", lease.hostname)
        };
        lines.extend([
            format!("  Mode:       {}", lease.mode),
            format!("  Owner:      pid {}{host}", lease.pid),
        ]);
    }
    if let Presence::Active(_) = presence {
        lines.extend(
            holder
                .activity()
                .map(|activity| format!("  State:      {}", activity.describe())),
        );
        lines.extend(
            holder
                .is_persistent()
                .then(|| format!("  Attach:     ctask attach {}", workspace.metadata.slug)),
        );
    }
    lines
}

fn activity(users: &[User], strays: &[Stray]) -> Vec<String> {
    let users = users
        .iter()
        .map(|user| format!("In use by:    {}", user.description));
    users
        .chain(strays.iter().map(|stray| format!("Left running: {stray}")))
        .collect()
}

fn state_of(worktree: &Worktree) -> Result<WorktreeState> {
    let work = worktree.work()?;
    Ok(WorktreeState {
        branch: work
            .status
            .as_ref()
            .map_or(Some(worktree.branch.clone()), |status| {
                status.branch.clone()
            }),
        commits_ahead: work.commits_ahead()?,
        uncommitted_files: work.uncommitted().count(),
    })
}

fn worktree(worktree: &Worktree) -> Vec<String> {
    let base = worktree
        .base_branch
        .clone()
        .unwrap_or_else(|| format!("{:.7}", worktree.base));
    let mut lines = vec![
        format!(
            "Worktree:     {}/{}",
            worktree.name(),
            if worktree.path.exists() {
                ""
            } else {
                " (gone)"
            }
        ),
        format!("  Repository: {}", worktree.repository.display()),
    ];
    match state_of(worktree) {
        Ok(WorktreeState {
            branch,
            commits_ahead: ahead,
            uncommitted_files: dirty,
        }) => lines.extend([
            format!(
                "  Branch:     {}",
                branch.as_deref().unwrap_or("none (detached)")
            ),
            format!(
                "  Ahead:      {} ahead of {base}",
                text::count(ahead, "commit")
            ),
            format!(
                "  State:      {}",
                if dirty == 0 {
                    "clean".into()
                } else {
                    format!("dirty, {}", text::count(dirty, "uncommitted file"))
                }
            ),
        ]),
        Err(error) => lines.extend([
            format!("  Branch:     {}", worktree.branch),
            format!("  State:      {error:#}"),
        ]),
    }
    lines
}

fn worktree_json(worktree: &Worktree) -> WorktreeJson<'_> {
    let (state, error) = match state_of(worktree) {
        Ok(state) => (Some(state), None),
        Err(error) => (None, Some(format!("{error:#}"))),
    };
    WorktreeJson {
        path: path_text(&worktree.path),
        repository: path_text(&worktree.repository),
        branch: state
            .as_ref()
            .map_or(Some(worktree.branch.clone()), |state| state.branch.clone()),
        base: &worktree.base,
        base_branch: worktree.base_branch.as_deref(),
        commits_ahead: state.as_ref().map(|state| state.commits_ahead),
        uncommitted_files: state.as_ref().map(|state| state.uncommitted_files),
        error,
    }
}

fn launch_dir(Workspace { path, metadata, .. }: &Workspace) -> Vec<String> {
    if metadata.launch_dir.is_empty() {
        return Vec::new();
    }
    let path = path.join(&metadata.launch_dir);
    vec![
        format!("Launch dir: {}/", metadata.launch_dir),
        format!("Launch path: {}", path.display()),
        format!("Dir exists: {}", if path.is_dir() { "yes" } else { "no" }),
    ]
}

fn contents(workspace: &Workspace) -> Result<Vec<String>> {
    let mut lines = Vec::new();
    for entry in fs_err::read_dir(&workspace.path)? {
        let entry = entry?;
        lines.push(format!(
            "  {}{}",
            entry.file_name().display(),
            if entry.path().is_dir() { "/" } else { "" }
        ));
    }
    lines.sort();
    lines.insert(0, "Contents:".into());
    Ok(lines)
}
