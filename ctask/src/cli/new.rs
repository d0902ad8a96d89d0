//! The `ctask new` command, which creates a workspace.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;

use super::json::path_text;
use super::session_flags::AgentFlags;
use super::session_report::report;
use super::{App, view};
use crate::git::Checkout;
use crate::ops::new::{NewOptions, Preview};
use crate::ui::{self, Table};
use crate::workspace::Workspace;
use crate::{exit, text};

#[derive(clap::Args)]
pub struct Args {
    /// What the work is [default: task-HHMMSS]
    #[arg(allow_hyphen_values = true, value_parser = super::text_argument)]
    title: Option<String>,
    /// The directory to group it under [default: general, or projects]
    #[arg(long, short)]
    category: Option<String>,
    /// Make a project: a git repository with a subdirectory for the source
    #[arg(long)]
    project: bool,
    /// Work on this repository, in a git worktree on a new branch; repeat it for several
    #[arg(long, short, value_name = "PATH", conflicts_with = "project", value_hint = clap::ValueHint::DirPath)]
    repo: Vec<PathBuf>,
    /// Start that branch here [default: HEAD]
    #[arg(long, value_name = "REF", requires = "repo")]
    base: Option<String>,
    /// Only create the workspace
    #[arg(long, conflicts_with_all = ["prompt", "args", "detach"])]
    no_launch: bool,
    /// Show the files, who supplies each, and the launch command, and create nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    agent: AgentFlags,
}

#[derive(Serialize)]
struct PreviewJson<'a> {
    path: String,
    files: Vec<FileJson<'a>>,
    launch: Option<LaunchJson<'a>>,
}

#[derive(Serialize)]
struct FileJson<'a> {
    path: &'a str,
    suppliers: &'a [String],
}

#[derive(Serialize)]
struct LaunchJson<'a> {
    command: &'a [String],
    directory: String,
    variables: &'a [String],
}

pub fn run(app: &App, args: Args) -> Result<i32> {
    let Args {
        title,
        project,
        category,
        repo: repositories,
        base,
        ..
    } = args;
    let options = NewOptions {
        title,
        project,
        category,
        repositories,
        base,
        entering: args.agent.into_options()?,
    };
    let prepared = options.prepare(&app.config, &ui::Terminal)?;
    let is_in_repository =
        || std::env::current_dir().is_ok_and(|here| Checkout::containing(&here).is_some());
    if options.repositories.is_empty() && !project && is_in_repository() {
        ui::status(
            "note: this workspace starts empty; to work on the repository that you are in, pass --repo .",
        );
    }
    if args.dry_run {
        show_preview(app, &prepared.preview(!args.no_launch)?)?;
    } else if args.no_launch {
        let workspace = prepared.create_only()?;
        view::confirm(app, &workspace, &format!("created {}", workspace.label))?;
    } else {
        let confirm = |workspace: &Workspace| ui::done(format_args!("created {}", workspace.label));
        return prepared.create_and_enter(confirm).map(report);
    }
    Ok(exit::SUCCESS)
}

fn show_preview(
    app: &App,
    Preview {
        path,
        files,
        launch,
    }: &Preview,
) -> Result<()> {
    if app.json {
        let files = files
            .entries()
            .map(|(path, suppliers)| FileJson { path, suppliers })
            .collect();
        let launch = launch.as_ref().map(|launch| LaunchJson {
            command: &launch.command,
            directory: path_text(&launch.directory),
            variables: &launch.variables,
        });
        return ui::print_json(&PreviewJson {
            path: path_text(path),
            files,
            launch,
        });
    }
    let mut table = Table::default();
    files
        .entries()
        .for_each(|(path, suppliers)| table.row([format!("  {path}"), suppliers.join(", then ")]));
    let mut output = format!("Would create {}\n{}", path.display(), table.render());
    if let Some(launch) = launch {
        output += &format!("Would run in {}\n", launch.directory.display());
        output += &format!(
            "  {}\nWith {}\n",
            text::command_line(&launch.command),
            launch.variables.join(", ")
        );
    }
    ui::print(text::lines(&output))
}
