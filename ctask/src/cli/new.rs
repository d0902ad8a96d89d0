//! The `ctask new` command, which creates a workspace.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use serde::Serialize;

use super::json::path_text;
use super::session_flags::AgentFlags;
use super::session_report::{report, report_several};
use super::{App, task, view};
use crate::git::Checkout;
use crate::ops::new::{NewOptions, Prepared, Preview};
use crate::session::Mode;
use crate::task::Id;
use crate::ui::{self, Table};
use crate::workspace::{Workspace, WorktreeRequest};
use crate::{exit, text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("work").multiple(true))]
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
    #[arg(long, short, value_name = "PATH", conflicts_with = "project", value_hint = clap::ValueHint::DirPath, group = "work")]
    repo: Vec<PathBuf>,
    /// Start that branch here [default: HEAD]
    #[arg(long, value_name = "REF", requires = "work")]
    base: Option<String>,
    /// Give that branch this name, or work on it if it exists
    #[arg(long, short, value_name = "NAME", requires = "work")]
    branch: Option<String>,
    /// Claim this task, and start the agent on it; merging the workspace completes it
    #[arg(long, value_name = "ID", conflicts_with = "project", value_parser = task::id, add = task::ids(), group = "work")]
    task: Option<Id>,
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

pub fn run(app: &App, mut args: Args) -> Result<i32> {
    let rivals = args.agent.take_several_agents();
    let mut options = NewOptions {
        title: args.title,
        project: args.project,
        category: args.category,
        worktrees: WorktreeRequest {
            repositories: args.repo,
            base: args.base,
            branch: args.branch,
        },
        entering: args.agent.into_options(app)?,
        is_dry_run: args.dry_run,
        ..NewOptions::default()
    };
    if let Some(id) = args.task {
        options.assign(&app.config, id)?;
    }
    let is_in_repository =
        || std::env::current_dir().is_ok_and(|here| Checkout::containing(&here).is_some());
    if options.worktrees.repositories.is_empty() && !args.project && is_in_repository() {
        ui::status(
            "note: this workspace starts empty; to work on the repository that you are in, pass --repo .",
        );
    }
    if !rivals.is_empty() {
        ensure!(!args.dry_run, "--dry-run takes one agent");
        return create_several(app, &options, &rivals, !args.no_launch);
    }
    let prepared = options.prepare(&app.config, &ui::Terminal)?;
    if args.dry_run {
        show_preview(app, &prepared.preview(!args.no_launch)?)?;
    } else if args.no_launch {
        let workspace = prepared.create_only()?;
        view::confirm(app, &workspace, &format!("created {}", workspace.label))?;
    } else {
        return report(
            app,
            prepared.create_and_enter(|workspace| confirm(app, workspace))?,
        );
    }
    Ok(exit::SUCCESS)
}

fn confirm(app: &App, created: &Workspace) {
    let message = format!("created {}", created.label);
    if app.json {
        ui::status(message)
    } else {
        ui::done(message)
    }
}

/// Creates a workspace for each agent. All are checked before any is created.
fn create_several(
    app: &App,
    options: &NewOptions,
    agents: &[String],
    launching: bool,
) -> Result<i32> {
    ensure!(
        options.entering.mode != Some(Mode::Direct),
        "several agents cannot share this terminal; leave out --direct"
    );
    let requests = agents
        .iter()
        .map(|agent| options.for_rival(agent))
        .collect::<Result<Vec<_>>>()?;
    let prepare = |request| NewOptions::prepare(request, &app.config, &ui::Terminal);
    let prepared = requests.iter().map(prepare).collect::<Result<Vec<_>>>()?;
    if !launching {
        let created = prepared
            .into_iter()
            .map(Prepared::create_only)
            .collect::<Result<Vec<_>>>()?;
        created.iter().for_each(|workspace| confirm(app, workspace));
        return view::print_if_json(app, &created).map(|()| exit::SUCCESS);
    }
    prepared.iter().try_for_each(Prepared::check_launch)?;
    let start = |prepared: Prepared| prepared.create_and_enter(|workspace| confirm(app, workspace));
    report_several(app, prepared.into_iter().map(start))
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
