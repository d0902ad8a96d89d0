//! Reopens the conversation of any session, wherever that was held.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::config::Config;
use crate::event;
use crate::index::Source;
use crate::job::Place;
use crate::ops::enter::{self, EnterOptions, Visit};
use crate::plugin::Plugins;
use crate::prompter::Prompter;
use crate::session::{self, History, Mode, Options, Spec};
use crate::workspace::{AgentCommand, Workspace};
use crate::{process, text};

pub fn reopen(
    config: &Config,
    part: &str,
    mut entering: EnterOptions,
    user: &dyn Prompter,
) -> Result<Visit> {
    let source = super::find(&super::open(config)?, part)?;
    // A job's worktree is gone once its work has landed.
    let mut places = [&source.dir].into_iter().chain(&source.projects);
    let dir = places.find(|dir| dir.is_dir());
    let dir = dir.with_context(|| {
        format!(
            "it was held in {}, which is gone",
            text::short_path(&source.dir)
        )
    })?;
    let (place, workspace) = Place::find(config, Some(dir))?;
    // An isolated agent has a private home, which goes with its directory.
    let has_same_home = match place.isolation()? {
        Some(_) => source.is_isolated && *dir == source.dir,
        None => !source.is_isolated,
    };
    entering.conversation = conversation_of(config, &source)?;
    entering
        .conversation
        .take_if(|_| source.history.is_some() && !has_same_home);
    entering.handoff.last_session = false;
    if entering.conversation.is_none() {
        event::note("the agent no longer has that conversation, so a new one gets its handoff");
        entering.handoff.session = Some(source.name.clone());
    }
    let usual = workspace
        .as_ref()
        .map_or(&config.agent, |it| &it.metadata.agent.line);
    let usual = process::split_command(&config.agent_line(usual));
    if entering.agent.is_none()
        && !usual.is_ok_and(|words| process::program_name(&words[0]) == source.agent)
    {
        entering.agent = Some(text::command_line(&[&source.agent]));
    }
    match workspace {
        Some(workspace) => in_workspace(config, workspace, &entering, user),
        None => in_directory(config, place, &entering, user),
    }
}

/// Returns `None` if only ctask's own record of it is left.
fn conversation_of(config: &Config, source: &Source) -> Result<Option<String>> {
    let Some(history) = &source.history else {
        // The id is from the agent's log, and goes into a command line.
        ensure!(
            !source.name.starts_with('-'),
            "\"{}\" is not a conversation's id",
            text::one_line(&source.name)
        );
        ensure!(
            source.log.as_ref().is_none_or(|log| log.exists()),
            "{} no longer has that conversation; `ctask search` still shows what was said",
            source.agent
        );
        return Ok(Some(source.name.clone()));
    };
    let record = History::of(&config.dirs, history).read(&source.name)?;
    let last = record.and_then(|mut record| record.account.conversations.pop());
    let kept = last.filter(|it| {
        it.transcript
            .as_ref()
            .is_none_or(|path| Path::new(path).exists())
    });
    Ok(kept.map(|conversation| conversation.id))
}

fn in_workspace(
    config: &Config,
    workspace: Workspace,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<Visit> {
    let label = text::command_line(&[&workspace.label]);
    ensure!(
        !workspace.is_archived(),
        "{} is archived; to resume it, first run: ctask restore {label}",
        workspace.label
    );
    enter::enter(config, workspace, entering, user)
}

/// Only a workspace keeps a session in tmux, or an isolation of its own.
fn in_directory(
    config: &Config,
    place: Place,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<Visit> {
    let config = &place.config(config, user)?;
    let name = &place.site.name;
    ensure!(
        !entering.detach,
        "{name} is not a workspace, so its session cannot be detached"
    );
    let earlier = place.isolation()?;
    let wanted = entering.policy(config, earlier.as_ref(), place.repository.as_deref())?;
    ensure!(
        wanted.is_none() || earlier.is_some(),
        "{name} is not a workspace, so its session cannot be isolated; pass --no-isolation"
    );
    let mode = entering
        .mode
        .filter(|&mode| mode == Mode::Headless)
        .unwrap_or_default();
    EnterOptions {
        mode: Some(mode),
        ..entering.clone()
    }
    .check_mode(config, user)?;
    let plugins = Plugins::discover(config, &entering.plugins, Some(&place.site.facts.category))?;
    let agent = entering.agent_spec(
        config,
        &AgentCommand::new(entering.agent.as_ref().unwrap_or(&config.agent)),
    )?;
    session::require_agent(config, &plugins, &agent.command[0], earlier.as_ref())?;
    let spec = Spec {
        site: place.site,
        agent: Some(agent),
        mode,
        plugins: entering.plugins.clone(),
        force: entering.force,
    };
    let options = Options {
        keeps_off_stdout: entering.keeps_off_stdout,
        ..Options::default()
    };
    session::run(config, &plugins, &spec, options).map(Visit::Ended)
}
