//! The `resume`, `last`, `open` and `attach` commands, which differ only in how they pick the
//! workspace and what they start.

use anyhow::{Context, Result, ensure};

use super::App;
use super::choose::ActiveWorkspace;
use super::session_flags::{AgentFlags, PluginFlags, SessionFlags};
use super::session_report::report;
use crate::ops::enter::{EnterOptions, enter};
use crate::ops::task_work::TaskWork;
use crate::session::{Handoff, Mode};
use crate::text;
use crate::ui;
use crate::workspace::{Catalog, Scope};

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    which: ActiveWorkspace,
    #[command(flatten)]
    flags: LastArgs,
}

#[derive(clap::Args)]
pub struct LastArgs {
    /// Reopen the agent's last conversation here
    #[arg(long = "continue", conflicts_with = "shell")]
    continued: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    agent: AgentFlags,
}

#[derive(clap::Args)]
pub struct OpenArgs {
    #[command(flatten)]
    which: ActiveWorkspace,
    /// Look among archived workspaces too
    #[arg(long, short)]
    all: bool,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    session: SessionFlags,
}

#[derive(clap::Args)]
pub struct AttachArgs {
    #[command(flatten)]
    which: ActiveWorkspace,
    /// The agent's command line, if a session has to be started
    #[arg(long, short, value_name = "COMMAND")]
    agent: Option<String>,
    #[command(flatten)]
    force: Force,
    #[command(flatten)]
    plugins: PluginFlags,
    #[command(flatten)]
    pub host: super::remote::HostFlag,
}

#[derive(clap::Args)]
struct Force {
    /// Skip the warnings of an active session and of changed files
    #[arg(long)]
    force: bool,
}

impl LastArgs {
    fn into_options(self) -> Result<EnterOptions> {
        Ok(EnterOptions {
            force: self.force.force,
            continued: self.continued,
            ..self.agent.into_options()?
        })
    }
}

pub fn resume(app: &App, args: ResumeArgs) -> Result<i32> {
    let entering = args.flags.into_options()?;
    // A query also searches archived workspaces, so that naming one gives a more helpful error than
    // "no match".
    let workspace = app.choose(
        args.which.query.as_deref(),
        Scope::with_archived(args.which.query.is_some()),
    )?;
    let query = text::command_line(&[args.which.query.as_ref().unwrap_or(&workspace.label)]);
    ensure!(
        !workspace.is_archived(),
        "{} is archived; to resume it, first run: ctask restore {query}",
        workspace.label
    );
    enter(&app.config, workspace, &entering, &ui::Terminal).map(report)
}

pub fn last(app: &App, args: LastArgs) -> Result<i32> {
    let entering = args.into_options()?;
    let latest = Catalog::load(&app.config)?
        .iter(Scope::Active)
        .next()
        .cloned();
    enter(
        &app.config,
        latest.context("No active workspaces found.")?,
        &entering,
        &ui::Terminal,
    )
    .map(report)
}

pub fn open(app: &App, args: OpenArgs) -> Result<i32> {
    if let Some(query) = &args.which.query
        && let Some(task) = TaskWork::find(&app.config, query)?
    {
        return task.open(&app.config).map(report);
    }
    let workspace = app.choose(args.which.query.as_deref(), Scope::with_archived(args.all))?;
    enter(
        &app.config,
        workspace,
        &EnterOptions {
            shell: true,
            force: args.force.force,
            ..args.session.into_options()
        },
        &ui::Terminal,
    )
    .map(report)
}

pub fn attach(app: &App, args: AttachArgs) -> Result<i32> {
    let agent = args.agent;
    let force = args.force.force;
    let plugins = args.plugins.into_selection();
    let entering = EnterOptions {
        agent,
        force,
        plugins,
        handoff: Handoff::everything(),
        mode: Some(Mode::Persistent),
        ..EnterOptions::default()
    };
    enter(
        &app.config,
        app.choose(args.which.query.as_deref(), Scope::Active)?,
        &entering,
        &ui::Terminal,
    )
    .map(report)
}
