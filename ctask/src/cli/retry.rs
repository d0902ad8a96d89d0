//! The `ctask retry` command, which gives a task that was not completed another attempt.

use std::path::PathBuf;

use anyhow::Result;

use super::run::{TaskFlags, Venue};
use super::{App, task};
use crate::job::Place;
use crate::ops::enter::EnterOptions;
use crate::ops::retry;
use crate::run::Retry;
use crate::secrets;
use crate::workspace::AgentCommand;

const MESSAGE_LIMIT: usize = 1 << 20;

#[derive(clap::Args)]
pub struct RetryArgs {
    /// The task: an id such as t6, or a title in TODO.md
    #[arg(add = task::ids())]
    query: String,
    /// What to tell the agent, such as the answer to its question; `-` reads it from stdin
    #[arg(allow_hyphen_values = true, value_parser = super::text_argument)]
    message: Option<String>,
    /// Start over in a new conversation, and leave the old branch as it is
    #[arg(long)]
    fresh: bool,
    /// The project's directory
    #[arg(long, short = 'C', value_name = "PATH")]
    dir: Option<PathBuf>,
    /// Use this agent instead of the earlier one
    #[arg(long, short, value_name = "COMMAND")]
    agent: Option<String>,
    /// Make the commit that is being held
    #[arg(long)]
    accept_held: bool,
    #[command(flatten)]
    venue: Venue,
    #[command(flatten)]
    task: TaskFlags,
}

pub fn run(app: &App, args: RetryArgs) -> Result<i32> {
    let (place, _) = Place::find(&app.config, args.dir.as_deref())?;
    let app = &app.in_place(&place)?;
    let config = &app.config;
    let message = args
        .message
        .map(|message| super::text_or_stdin(&message, MESSAGE_LIMIT));
    let retry = Retry {
        todo: None,
        message: message
            .transpose()?
            .filter(|text| !text.trim().is_empty())
            .map(secrets::masked),
        is_fresh: args.fresh,
        overrides_agent: args.agent.is_some(),
    };
    let mut settings = retry::settings(&config.dirs, &place, &args.query, retry)?;
    if let Some(line) = &args.agent {
        let agent = EnterOptions::default().agent_spec(config, &AgentCommand::new(line))?;
        settings.job.agent.command = agent.command;
    }
    settings.job.accept_held = args.accept_held;
    args.task.apply(config, &mut settings.job)?;
    args.venue.start(app, &place, settings, "")
}
