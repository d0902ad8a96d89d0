use anyhow::Result;
use serde_json::{Value, json};

use super::choose::AnyWorkspace;
use super::{App, view};
use crate::session::{Holder, Presence};
use crate::workspace::{Scope, Workspace};
use crate::worktree::Worktree;
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: AnyWorkspace,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let workspace = app.choose(args.which.query.as_deref(), Scope::All)?;
    let presence = Presence::at(&app.config.dirs, &workspace.path);
    let worktrees = workspace.worktrees(&app.config.dirs)?;
    if app.json {
        let mut json = view::workspace(&workspace, &presence);
        json["worktrees"] = worktrees.iter().map(worktree_json).collect();
        return ui::print_json(&json);
    }
    let mut blocks = vec![details(&workspace), session(&workspace, &presence)];
    blocks.extend(worktrees.iter().map(worktree));
    blocks.extend([launch_dir(&workspace), contents(&workspace)?]);
    let render = |lines: &Vec<String>| lines.iter().map(|line| text::one_line(line) + "\n").collect::<String>();
    ui::print(blocks.iter().filter(|lines| !lines.is_empty()).map(render).collect::<Vec<_>>().join("\n"))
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
    // A lease that cannot be read has no details.
    if lease.pid != 0 {
        let host = if lease.is_local() { String::new() } else { format!(" on {}", lease.hostname) };
        lines.extend([format!("  Mode:       {}", lease.mode), format!("  Owner:      pid {}{host}", lease.pid)]);
    }
    if let Presence::Active(_) = presence {
        lines.extend(holder.activity().map(|activity| format!("  State:      {}", activity.describe())));
        lines.extend(holder.is_persistent().then(|| format!("  Attach:     ctask attach {}", workspace.metadata.slug)));
    }
    lines
}

/// The branch that is checked out, how many commits it is ahead, and how many files are uncommitted.
fn state_of(worktree: &Worktree) -> Result<(Option<String>, usize, usize)> {
    let work = worktree.work()?;
    let branch = work.status.as_ref().map_or(Some(worktree.branch.clone()), |status| status.branch.clone());
    Ok((branch, work.commits_ahead()?, work.uncommitted().count()))
}

fn worktree(worktree: &Worktree) -> Vec<String> {
    let base = worktree.base_branch.clone().unwrap_or_else(|| format!("{:.7}", worktree.base));
    let mut lines = vec![
        format!("Worktree:     {}/{}", worktree.name(), if worktree.path.exists() { "" } else { " (gone)" }),
        format!("  Repository: {}", worktree.repository.display()),
    ];
    match state_of(worktree) {
        Ok((branch, ahead, dirty)) => lines.extend([
            format!("  Branch:     {}", branch.as_deref().unwrap_or("none (detached)")),
            format!("  Ahead:      {} ahead of {base}", text::count(ahead, "commit")),
            format!(
                "  State:      {}",
                if dirty == 0 { "clean".into() } else { format!("dirty, {}", text::count(dirty, "uncommitted file")) }
            ),
        ]),
        Err(error) => lines.extend([format!("  Branch:     {}", worktree.branch), format!("  State:      {error:#}")]),
    }
    lines
}

fn worktree_json(worktree: &Worktree) -> Value {
    let state = state_of(worktree);
    let known = state.as_ref().ok();
    json!({
        "path": worktree.path.to_string_lossy(),
        "repository": worktree.repository.to_string_lossy(),
        "branch": known.map_or(Some(&worktree.branch), |(branch, ..)| branch.as_ref()),
        "base": worktree.base,
        "base_branch": worktree.base_branch,
        "commits_ahead": known.map(|(_, ahead, _)| ahead),
        "uncommitted_files": known.map(|(.., dirty)| dirty),
        "error": state.as_ref().err().map(|error| format!("{error:#}")),
    })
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
        lines.push(format!("  {}{}", entry.file_name().display(), if entry.path().is_dir() { "/" } else { "" }));
    }
    lines.sort();
    lines.insert(0, "Contents:".into());
    Ok(lines)
}
