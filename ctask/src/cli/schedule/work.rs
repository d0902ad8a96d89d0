//! The flags that say what a schedule runs.

use anyhow::{Result, ensure};

use crate::cli::run::TaskFlags;
use crate::config::with_adapter;
use crate::isolation::Choice;
use crate::ops::enter::with_absolute_program;
use crate::schedule::{AgentWork, Schedule, Work};
use crate::session::AgentMode;

#[derive(clap::Args)]
#[command(next_help_heading = "What")]
pub struct WorkFlags {
    /// A shell command, such as "ctask run"
    #[arg(long)]
    command: Option<String>,
    /// Ask an agent this, in a fresh worktree
    #[arg(
        long,
        value_name = "TEXT",
        conflicts_with = "command",
        allow_hyphen_values = true
    )]
    prompt: Option<String>,
    /// The agent's command line; each that is given gets a worktree of its own
    #[arg(long = "agent", short, value_name = "COMMAND")]
    agents: Vec<String>,
    /// Drive the agents through this adapter plugin, such as acp
    #[arg(long, value_name = "NAME", requires = "agents")]
    adapter: Option<String>,
    /// Let the agent edit, only plan, plan and then edit, or in isolation do anything [default: edit]
    #[arg(long)]
    mode: Option<AgentMode>,
    /// Run the agent in a tmux session, which `schedule open` joins
    #[arg(long)]
    tmux: bool,
    /// Give the agent no terminal, as it is by default
    #[arg(long, visible_alias = "no-tmux", conflicts_with = "tmux")]
    headless: bool,
    /// Try this many more times after a failure, in the same worktree
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=100))]
    retries: Option<u32>,
    #[command(flatten)]
    task: TaskFlags,
}

impl WorkFlags {
    pub fn is_given(&self) -> bool {
        self.command.is_some() || self.prompt.is_some()
    }

    /// Applies the flags to the schedule. A list that is given replaces the old list. No default
    /// agent is filled in here.
    pub fn apply(self, schedule: &mut Schedule) -> Result<()> {
        let TaskFlags {
            verify,
            allow,
            review,
            fallback,
            stall,
            timeout,
            on,
            budget,
            task_budget,
            no_commit,
            isolation,
            plugins,
            args,
        } = self.task;
        let plugins = plugins.into_selection();
        schedule.retries = self.retries.unwrap_or(schedule.retries);
        schedule.timeout_seconds = timeout
            .map(|timeout| timeout.as_secs_f64())
            .or(schedule.timeout_seconds);
        match (self.command, self.prompt, &mut schedule.work) {
            (Some(command), _, work) => *work = Work::Command { command },
            (_, Some(prompt), Work::Agent(work)) => work.prompt = prompt,
            (_, Some(prompt), work) => {
                *work = Work::Agent(AgentWork {
                    prompt,
                    ..AgentWork::default()
                })
            }
            (None, None, _) => {}
        }
        let has_plugin_flags = plugins.bundled_only || !plugins.overrides.is_empty();
        let Work::Agent(work) = &mut schedule.work else {
            let has_lists = [&self.agents, &allow, &args, &on]
                .iter()
                .any(|list| !list.is_empty());
            ensure!(
                !(has_lists
                    || isolation.or(Choice::AsBefore) != Choice::AsBefore
                    || has_plugin_flags
                    || self.mode.is_some()
                    || self.tmux
                    || [&verify, &review, &fallback]
                        .iter()
                        .any(|flag| flag.is_some())
                    || stall.is_some()
                    || budget.or(task_budget).is_some()
                    || no_commit),
                "the agent's and the runner's options go with --prompt; with --command, put them in the command"
            );
            return Ok(());
        };
        let agents = self
            .agents
            .iter()
            .map(|agent| with_absolute_program(&with_adapter(agent, self.adapter.as_deref())))
            .collect::<Result<_>>()?;
        for (old, new) in [
            (&mut work.agents, agents),
            (&mut work.allow, allow),
            (&mut work.on, on),
            (&mut work.agent_args, args),
        ] {
            if !new.is_empty() {
                *old = new;
            }
        }
        work.mode = self.mode.unwrap_or(work.mode);
        work.tmux = self.tmux || work.tmux && !self.headless;
        work.verify = verify.or(work.verify.take());
        for (old, new) in [(&mut work.reviewer, review), (&mut work.fallback, fallback)] {
            match new.as_deref().map(str::trim) {
                Some("") => *old = None,
                Some(line) => *old = Some(with_absolute_program(line)?),
                None => {}
            }
        }
        work.stall_seconds = stall
            .map(|stall| stall.as_secs_f64())
            .or(work.stall_seconds);
        // A scheduled prompt is one task, so both flags mean the same.
        work.budget = budget
            .into_iter()
            .chain(task_budget)
            .reduce(f64::min)
            .or(work.budget);
        work.no_commit |= no_commit;
        work.isolation = isolation.or(work.isolation.clone());
        if has_plugin_flags {
            work.plugins = plugins;
        }
        Ok(())
    }
}
