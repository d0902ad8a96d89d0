use anyhow::Result;

use super::{App, completion, view};
use crate::session::{Holder, Presence};
use crate::workspace::{Scope, Workspace};
use crate::{text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// A workspace's name, or part of it
    #[arg(add = completion::workspaces(Scope::All))]
    query: String,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let workspace = app.find(&args.query, Scope::All)?;
    let presence = Presence::at(&app.config.dirs, &workspace.path);
    if app.json {
        return ui::print_json(&view::workspace(&workspace, &presence));
    }
    let blocks = [details(&workspace), session(&workspace, &presence), launch_dir(&workspace), contents(&workspace)?];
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
