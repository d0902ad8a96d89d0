//! The `resume`, `last`, `open` and `attach` commands, which differ only in how they pick the
//! workspace and what they start.

use anyhow::{Context, Result, ensure};

use super::App;
use super::choose::ActiveWorkspace;
use super::session_flags::{AgentFlags, PluginFlags, SessionFlags};
use super::session_report::{report, report_several};
use crate::ops::enter::{self, EnterOptions, enter};
use crate::ops::recall;
use crate::ops::task_work::TaskWork;
use crate::session::{Handoff, Mode};
use crate::text;
use crate::ui;
use crate::workspace::{Catalog, Scope};

#[derive(clap::Args)]
pub struct ResumeArgs {
    #[command(flatten)]
    which: ActiveWorkspace,
    /// Reopen in tmux every conversation that a reboot or a crash cut off
    #[arg(long, conflicts_with_all = ["query", "agent", "prompt", "shell", "mode", "allow", "headless", "direct", "args"])]
    interrupted: bool,
    /// Reopen this session's conversation, such as one that `ctask search` found
    #[arg(long, value_name = "ID", add = super::session::ids(), conflicts_with_all = ["query", "interrupted", "continued", "shell"])]
    session: Option<String>,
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
    /// If a session has to be started, reopen the last conversation, if there is one
    #[arg(long = "continue")]
    continued: bool,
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
    fn into_options(self, app: &App) -> Result<EnterOptions> {
        Ok(EnterOptions {
            force: self.force.force,
            continued: self.continued,
            ..self.agent.into_options(app)?
        })
    }
}

pub fn resume(app: &App, args: ResumeArgs) -> Result<i32> {
    if args.interrupted {
        let workspaces = enter::interrupted(&app.config)?;
        if workspaces.is_empty() {
            ui::status("no session was interrupted");
        }
        let reopen = |workspace| enter::reopen_interrupted(&app.config, workspace, None);
        return report_several(app, workspaces.iter().map(reopen));
    }
    let entering = args.flags.into_options(app)?;
    if let Some(id) = &args.session {
        let visit = recall::reopen::reopen(&app.config, id, entering, &ui::Terminal)?;
        return report(app, visit);
    }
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
    enter(&app.config, workspace, &entering, &ui::Terminal).and_then(|visit| report(app, visit))
}

pub fn last(app: &App, args: LastArgs) -> Result<i32> {
    let entering = args.into_options(app)?;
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
    .and_then(|visit| report(app, visit))
}

pub fn open(app: &App, args: OpenArgs) -> Result<i32> {
    if let Some(query) = &args.which.query
        && let Some(task) = TaskWork::find(&app.config, query)?
    {
        return task.open(&app.config).and_then(|visit| report(app, visit));
    }
    let workspace = app.choose(args.which.query.as_deref(), Scope::with_archived(args.all))?;
    enter(
        &app.config,
        workspace,
        &EnterOptions {
            shell: true,
            force: args.force.force,
            ..args.session.into_options(app)
        },
        &ui::Terminal,
    )
    .and_then(|visit| report(app, visit))
}

pub fn attach(app: &App, args: AttachArgs) -> Result<i32> {
    let agent = args.agent;
    let force = args.force.force;
    let plugins = args.plugins.into_selection();
    let entering = EnterOptions {
        agent,
        force,
        plugins,
        continued_if_any: args.continued,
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
    .and_then(|visit| report(app, visit))
}
