//! The `ctask run` command, which has an agent work through a queue of tasks.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};

use super::session_flags::{IsolationFlags, PluginFlags};
use super::{App, run_report, task};
use crate::config::{self, Config};
use crate::isolation::Choice;
use crate::job::{self, Away, Place};
use crate::ops::enter::EnterOptions;
use crate::ops::run::{self, RunOptions};
use crate::run::{Control, Settings, Source, Summary};
use crate::task::Id;
use crate::ui;
use crate::workspace::AgentCommand;
use crate::{dates, exit, secrets, text};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("graph").multiple(true))]
pub struct Args {
    /// The directory that holds TODO.md [default: the nearest that has one, or the project's root]
    #[arg(long, short = 'C', value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Work through the task graph instead of TODO.md: these tasks, or all
    #[arg(long, num_args = 0.., value_name = "ID", value_delimiter = ',', value_parser = task::id, add = task::ids(), group = "graph")]
    tasks: Option<Vec<Id>>,
    /// Work through the graph's tasks that have these tags
    #[arg(
        long = "tag",
        short,
        value_name = "TAG",
        value_delimiter = ',',
        group = "graph"
    )]
    tags: Vec<String>,
    /// Run this many tasks at once, headless, each in a git worktree
    #[arg(
        long,
        short,
        value_name = "N",
        requires = "graph",
        conflicts_with = "no_commit"
    )]
    jobs: Option<NonZeroUsize>,
    /// Put the commits on this branch, working in a worktree, and leave the checkout alone
    #[arg(long, short, value_name = "NAME", conflicts_with = "no_commit")]
    branch: Option<String>,
    /// The agent's command line
    #[arg(long, short, value_name = "COMMAND")]
    agent: Option<String>,
    /// Drive the agent through this adapter plugin, such as acp
    #[arg(long, value_name = "NAME")]
    adapter: Option<String>,

    #[command(flatten)]
    venue: Venue,
    /// Show the order of the tasks and their agents, try the check once, and start nothing
    #[arg(long, conflicts_with_all = ["stop", "attach"])]
    dry_run: bool,
    /// Wait for more tasks when the queue is empty
    #[arg(long, short)]
    watch: bool,
    /// Go on to the other tasks after one fails
    #[arg(long)]
    keep_going: bool,
    /// Stop after this many tasks
    #[arg(long, value_name = "N")]
    max_tasks: Option<usize>,
    /// Make the commit that is being held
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

// These flags say where a run happens, and how freely. `retry` takes them too.
#[derive(clap::Args)]
pub struct Venue {
    /// Start in tmux, and return at once
    #[arg(long, short, alias = "detach")]
    detached: bool,
    /// Run in this terminal
    #[arg(long, conflicts_with = "detached")]
    no_tmux: bool,
    /// Give the agent no terminal; implied where there is none
    #[arg(long)]
    headless: bool,
    /// With `auto`, the agent may use every tool without asking; it needs isolation
    #[arg(long, value_parser = ["edit", "auto"], ignore_case = true)]
    mode: Option<String>,
    /// Give the agents on other machines the variables in this file
    #[arg(long, value_name = "FILE")]
    env_file: Option<PathBuf>,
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
    /// Have this agent, read-only, judge the work once the check passes
    #[arg(long, value_name = "AGENT")]
    pub review: Option<String>,
    /// Hand the task to this agent at a usage limit
    #[arg(long, value_name = "AGENT")]
    pub fallback: Option<String>,
    /// End a try when the agent has been silent this long
    #[arg(long, value_name = "DURATION", value_parser = dates::parse_duration)]
    pub stall: Option<Duration>,
    /// End the work and all that it started after this long, such as 90s, 20m or 2h
    #[arg(long, value_name = "DURATION", value_parser = dates::parse_duration)]
    pub timeout: Option<Duration>,
    /// Run the tasks on ssh:HOST or k8s:NAMESPACE; =N after it gives its slots
    #[arg(long, value_name = "PLACE")]
    pub on: Vec<String>,
    /// Stop the run once its agents have spent this much
    #[arg(long, value_name = "DOLLARS", value_parser = config::parse_dollars)]
    pub budget: Option<f64>,
    /// Stop a task once it has cost this much, over all its attempts
    #[arg(long, value_name = "DOLLARS", value_parser = config::parse_dollars)]
    pub task_budget: Option<f64>,
    /// Leave the work uncommitted
    #[arg(long)]
    pub no_commit: bool,
    #[command(flatten)]
    pub isolation: IsolationFlags,
    #[command(flatten)]
    pub plugins: PluginFlags,
    /// Further arguments for the agent
    #[arg(last = true, value_name = "AGENT-ARGS")]
    pub args: Vec<String>,
}

impl TaskFlags {
    /// Applies the flags that were given. An empty agent takes an earlier one away.
    pub fn apply(self, config: &Config, job: &mut job::Settings) -> Result<()> {
        for (command, line) in [
            (&mut job.reviewer, self.review),
            (&mut job.fallback, self.fallback),
        ] {
            match line.as_deref().map(str::trim) {
                Some("") => *command = None,
                Some(line) => {
                    let agent =
                        EnterOptions::default().agent_spec(config, &AgentCommand::new(line))?;
                    *command = Some(agent.command);
                }
                None => {}
            }
        }
        job.verify = self.verify.or(job.verify.take());
        job.stall = self.stall.or(job.stall);
        job.timeout = self.timeout.or(job.timeout);
        let env_file = job.away.as_ref().and_then(|away| away.env_file.clone());
        job.away = Away::to(config, &self.on, env_file)?.or(job.away.take());
        job.budget = self.budget.or(job.budget);
        job.task_budget = self.task_budget.or(job.task_budget);
        job.no_commit |= self.no_commit;
        job.isolation_flags = self.isolation.or(Choice::AsBefore);
        job.agent.allowed_commands.extend(self.allow);
        job.agent.command.extend(self.args);
        let plugins = self.plugins.into_selection();
        job.plugins.bundled_only |= plugins.bundled_only;
        job.plugins.overrides.extend(plugins.overrides);
        Ok(())
    }
}

impl Venue {
    fn apply(&self, job: &mut job::Settings) -> Result<()> {
        if let Some(mode) = &self.mode {
            job.is_auto = mode.eq_ignore_ascii_case("auto");
        }
        let given = self
            .env_file
            .as_ref()
            .map(std::path::absolute)
            .transpose()?;
        anyhow::ensure!(
            given.is_none() || job.away.is_some(),
            "--env-file is for other machines, and goes with --on"
        );
        if let Some(away) = &mut job.away {
            // A schedule's command has its env file.
            let inherited = secrets::KeyFile::of_this_run().map(|file| file.path().into());
            away.env_file = given.or(away.env_file.take()).or(inherited);
        }
        Ok(())
    }

    /// Starts the run and says how it went. `where_it_looked` explains an empty queue.
    pub fn start(
        self,
        app: &App,
        place: &Place,
        mut settings: Settings,
        where_it_looked: &str,
    ) -> Result<i32> {
        settings.job.headless |= self.headless;
        self.apply(&mut settings.job)?;
        let options = RunOptions {
            settings,
            detach: self.detached,
            no_tmux: self.no_tmux,
        };
        let summary = run::start(&app.config, place, options, &ui::Terminal)?;
        run_report::conclude(app, summary, where_it_looked)
    }
}

pub fn run(app: &App, args: Args) -> Result<i32> {
    let config = &app.config;
    let (place, workspace) = Place::find(config, args.dir.as_deref())?;
    if args.stop {
        run::stop(config, &place)?;
        ui::done("stopped the run");
        return Ok(exit::SUCCESS);
    } else if args.attach {
        return run_report::conclude(app, attach(config, &place)?, "");
    }
    let app = &app.in_place(&place)?;
    let config = &app.config;
    let tasks = args.tasks.or((!args.tags.is_empty()).then(Vec::new));
    let where_it_looked = match &tasks {
        Some(_) if !args.tags.is_empty() => format!(" with the tag {}", args.tags.join(", ")),
        Some(_) => " in the task graph; without --tasks, `run` works through TODO.md".into(),
        None => format!(
            " in {}, where a `##` heading starts one; for the task graph, pass --tasks",
            text::short_path(&place.todo_path())
        ),
    };
    let mut settings = Settings {
        source: tasks.map_or(Source::Todo, Source::Tasks),
        keep_going: args.keep_going,
        watch: args.watch,
        max_tasks: args.max_tasks,
        jobs: args.jobs.map(NonZeroUsize::get),
        tags: args.tags,
        ..Settings::default()
    };
    let entering = EnterOptions {
        agent: args.agent,
        adapter: args.adapter,
        plugins: args.task.plugins.clone().into_selection(),
        ..EnterOptions::default()
    };
    let agent = run::agent_for(config, workspace.as_ref(), &entering, &ui::Terminal)?;
    settings.job.agent = entering.agent_spec(config, &agent)?;
    settings.job.accept_held = args.accept_held;
    settings.job.branch = args.branch;
    args.task.apply(config, &mut settings.job)?;
    if args.dry_run {
        args.venue.apply(&mut settings.job)?;
        settings.job.headless =
            args.venue.headless || !args.venue.detached && !ui::is_interactive();
        return run_report::rehearsal(
            app,
            run::rehearse(config, &place, settings)?,
            &where_it_looked,
        );
    }
    args.venue.start(app, &place, settings, &where_it_looked)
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
