//! The `ctask run` command, which has an agent work through a queue of tasks.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anstyle::Style;
use anyhow::{Context, Result};

use super::json::run::RunJson;
use super::session_flags::PluginFlags;
use super::{App, task};
use crate::config::Config;
use crate::job::{self, Place};
use crate::ops::enter::EnterOptions;
use crate::ops::run::{self, RunOptions};
use crate::run::{Control, Settings, Source, Summary};
use crate::task::Id;
use crate::ui::{self, Table};
use crate::{dates, exit, text};

#[derive(clap::Args)]
pub struct Args {
    /// The directory that holds TODO.md [default: the nearest that has one, or the project's root]
    #[arg(long, short = 'C', value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Work through the task graph instead of TODO.md: these tasks, or all
    #[arg(long, num_args = 0.., value_name = "ID", value_delimiter = ',', value_parser = task::id, add = task::ids())]
    tasks: Option<Vec<Id>>,
    /// Run this many tasks at once, headless, each in a git worktree
    #[arg(
        long,
        short,
        value_name = "N",
        requires = "tasks",
        conflicts_with = "no_commit"
    )]
    jobs: Option<NonZeroUsize>,
    /// The agent's command line
    #[arg(long, short, value_name = "COMMAND")]
    agent: Option<String>,
    /// Start in tmux, and return at once
    #[arg(long, short, alias = "detach")]
    detached: bool,
    /// Run in this terminal
    #[arg(long, conflicts_with = "detached")]
    no_tmux: bool,
    /// Give the agent no terminal; implied where there is none
    #[arg(long)]
    headless: bool,
    /// Wait for more tasks when the queue is empty
    #[arg(long, short)]
    watch: bool,
    /// Go on to the other tasks after one fails
    #[arg(long)]
    keep_going: bool,
    /// Stop after this many tasks
    #[arg(long, value_name = "N")]
    max_tasks: Option<usize>,
    /// Make the commit that a plugin is holding
    #[arg(long)]
    accept_held: bool,
    /// Return to the run that is going, or show how the last one went
    #[arg(long, conflicts_with_all = ["stop", "detached"])]
    attach: bool,
    /// End the run that is going; the next one takes up its task
    #[arg(long)]
    stop: bool,
    #[command(flatten)]
    task: TaskFlags,
}

// These flags say how each task is done. Schedules take them too.
#[derive(clap::Args)]
pub struct TaskFlags {
    /// A shell command that must pass; its output goes back to the agent, for up to 3 tries
    #[arg(long, value_name = "COMMAND")]
    pub verify: Option<String>,
    /// Let the agent run this command without asking
    #[arg(long, value_name = "COMMAND")]
    pub allow: Vec<String>,
    /// End the work and all that it started after this long, such as 90s, 20m or 2h
    #[arg(long, value_name = "DURATION", value_parser = dates::parse_duration)]
    pub timeout: Option<Duration>,
    /// Leave the work uncommitted
    #[arg(long)]
    pub no_commit: bool,
    #[command(flatten)]
    pub plugins: PluginFlags,
    /// Further arguments for the agent
    #[arg(last = true, value_name = "AGENT-ARGS")]
    pub args: Vec<String>,
}

pub fn run(app: &App, args: Args) -> Result<i32> {
    let config = &app.config;
    let (place, workspace) = Place::find(config, args.dir.as_deref())?;
    let where_it_looked = match &args.tasks {
        _ if args.attach => String::new(),
        Some(_) => " in the task graph; without --tasks, `run` works through TODO.md".into(),
        None => format!(
            " in {}, where a `##` heading starts one; for the task graph, pass --tasks",
            text::short_path(&place.todo_path())
        ),
    };
    let summary = if args.stop {
        Control::of(&config.dirs, &place).stop()?;
        ui::done("stopped the run");
        return Ok(exit::SUCCESS);
    } else if args.attach {
        attach(config, &place)?
    } else {
        let TaskFlags {
            verify,
            allow,
            timeout,
            no_commit,
            plugins,
            args: agent_args,
        } = args.task;
        let Args {
            headless,
            watch,
            keep_going,
            max_tasks,
            accept_held,
            ..
        } = args;
        let source = args.tasks.map_or(Source::Todo, Source::Tasks);
        let jobs = args.jobs.map(NonZeroUsize::get);
        let job = job::Settings {
            headless,
            verify,
            timeout,
            no_commit,
            accept_held,
            ..job::Settings::default()
        };
        let settings = Settings {
            source,
            job,
            keep_going,
            watch,
            max_tasks,
            jobs,
        };
        let entering = EnterOptions {
            agent: args.agent,
            args: agent_args,
            allowed_commands: allow,
            plugins: plugins.into_selection(),
            ..EnterOptions::default()
        };
        run::start(
            config,
            &place,
            workspace.as_ref(),
            RunOptions {
                settings,
                entering,
                detach: args.detached,
                no_tmux: args.no_tmux,
            },
            &ui::Terminal,
        )?
    };
    match summary {
        Some(summary) => report(app, &summary, &where_it_looked).map(|()| summary.exit_code),
        None => {
            ui::status("the run is going on in tmux; return to it with: ctask run --attach");
            Ok(exit::SUCCESS)
        }
    }
}

fn attach(config: &Config, place: &Place) -> Result<Option<Summary>> {
    let control = Control::of(&config.dirs, place);
    let Some(running) = control.running() else {
        return control
            .summary()
            .map(Some)
            .with_context(|| format!("no run is going in {}", place.site.name));
    };
    anyhow::ensure!(
        ui::is_interactive(),
        "the run is still going; attaching to it needs a terminal"
    );
    run::watch(
        &control,
        &running.id,
        &running
            .tmux
            .context("the run is going in another terminal, not in tmux")?,
    )
}

fn report(app: &App, summary: &Summary, where_it_looked: &str) -> Result<()> {
    if app.json {
        ui::print_json(&RunJson::new(summary))?;
    } else if !summary.tasks.is_empty() {
        let mut table = Table::default();
        let plain = Style::new();
        table.styled_row(
            ["Task", "Result", "Commit", "Time", "Cost"].map(|heading| (plain.bold(), heading)),
        );
        for task in &summary.tasks {
            let commits = task.tally.branch.as_ref().map_or_else(
                || text::first_few(&task.tally.commits, 2),
                |branch| format!("on {branch}"),
            );
            table.styled_row([
                (plain, &*text::shorten(&task.title, 60)),
                (
                    if task.verdict.is_success() {
                        ui::GOOD
                    } else {
                        ui::BAD
                    },
                    task.verdict.name(),
                ),
                (plain, if commits.is_empty() { "—" } else { &commits }),
                (plain, &text::duration(task.tally.seconds)),
                (
                    plain,
                    &task
                        .tally
                        .cost_usd
                        .map_or("—".into(), |cost| format!("${cost:.2}")),
                ),
            ]);
        }
        ui::print(table.render())?;
    }
    ui::status(
        if summary.tasks.is_empty() && summary.stopped_by.is_none() {
            format!("no task is ready to run{where_it_looked}")
        } else {
            summary.headline()
        },
    );
    Ok(())
}
