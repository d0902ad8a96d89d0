//! Decides which agent a session runs and what it starts with.

use anyhow::{Context, Result, bail};

use super::EnterOptions;
use crate::config::{Config, with_adapter};
use crate::plugin::{PROTOCOL_ADAPTER, Plugins};
use crate::prompter::Prompter;
use crate::session::{AgentSpec, History, Mode, Site, Spec, lookup};
use crate::workspace::{AgentCommand, METADATA_FILE, Workspace};
use crate::{event, process, session, text};

impl EnterOptions {
    /// An agent that speaks a protocol has no terminal, so with a prompt it runs headless.
    pub fn suit(&mut self, agent: &AgentSpec) {
        if agent.chosen_adapter() == Some(PROTOCOL_ADAPTER) && self.prompt.is_some() {
            self.mode = Some(Mode::Headless);
            self.detach = false;
        }
    }

    pub fn agent_spec(&self, config: &Config, agent: &AgentCommand) -> Result<AgentSpec> {
        let line = with_adapter(&config.agent_line(&agent.line), self.adapter.as_deref());
        Ok(AgentSpec {
            command: [
                process::split_command(&with_absolute_program(&line)?)?,
                self.args.clone(),
            ]
            .concat(),
            env: agent.env.clone(),
            prompt: self.prompt.clone(),
            mode: self.agent_mode,
            allowed_commands: self.allowed_commands.clone(),
            handoff: self.handoff.clone(),
            resume: self.conversation.clone(),
            ..AgentSpec::default()
        })
    }
}

/// Makes a program's relative path absolute, since the agent starts in another directory.
pub fn with_absolute_program(line: &str) -> Result<String> {
    let mut words = process::split_command(line)?;
    let program = std::path::Path::new(&words[0]);
    if program.is_absolute() || program.components().count() == 1 && !words[0].starts_with('.') {
        return Ok(line.into());
    }
    words[0] = std::path::absolute(program)?.to_string_lossy().into();
    Ok(text::command_line(&words))
}

pub fn choose(
    config: &Config,
    plugins: &Plugins,
    workspace: &Workspace,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<AgentCommand> {
    let stored = &workspace.metadata.agent;
    if let Some(line) = entering
        .agent
        .as_ref()
        .or(stored.line.is_empty().then_some(&config.agent))
    {
        return Ok(AgentCommand::new(line));
    }
    let is_named = || config.agents.contains_key(&stored.line) || plugins.is_agent(&stored.line);
    let is_known = stored.env.is_empty() && (stored.line == config.agent || is_named());
    if !is_known && !workspace.agent_is_confirmed(&config.dirs)? {
        let file = workspace.path.join(METADATA_FILE);
        let command = text::one_line(&stored.to_string()).into_owned();
        event::warn(format_args!(
            "{} names an agent that you did not choose here: {command}",
            file.display()
        ));
        if !user.confirm("Run it?") {
            bail!("not running it; name the command that you want with --agent");
        }
        workspace.confirm_agent(&config.dirs)?;
    }
    Ok(stored.clone())
}

/// Makes the agent resume its latest recorded conversation. The conversation is named by id,
/// because the agent's own latest one may have been held outside ctask.
pub fn continue_conversation(config: &Config, site: &Site, agent: &mut AgentSpec) -> Result<()> {
    let history = History::of(&config.dirs, &site.history);
    let name = agent.name();
    let mut own = history.records().filter(|record| record.agent == name);
    let found =
        own.find_map(|mut record| Some((record.account.conversations.pop()?.id, record.id)));
    let (conversation, session) = found.with_context(|| {
        format!(
            "{} has no conversation of {name} to continue; leave out --continue",
            site.name
        )
    })?;
    agent.resume = Some(conversation);
    // Skip the last-session handoff, because the resumed conversation is that session.
    if history
        .latest_conversation()?
        .is_some_and(|latest| latest.id == session)
    {
        agent.handoff.last_session = false;
    }
    Ok(())
}

/// Applies `--tasks-from`. It finds the session, and copies that session's unfinished tasks here if
/// they belong to another project.
pub fn carry_tasks(config: &Config, spec: &mut Spec) -> Result<()> {
    let Some(wanted) = spec
        .agent
        .as_mut()
        .and_then(|agent| agent.handoff.tasks_from.as_mut())
    else {
        return Ok(());
    };
    let record = lookup::find(&config.dirs, wanted)?.record();
    let [theirs, ours] = [
        record.path.join(&record.launch_dir),
        spec.site.launch_path(),
    ]
    .map(|dir| session::project_at(&config.dirs, &dir, None));
    if theirs.root != ours.root {
        let source = theirs.read()?;
        let (copied, _) = ours.change(|board| Ok(board.copy_from(&source, &record.id)))?;
        event::note(format_args!(
            "copied {} from {}",
            text::count(copied.len(), "task"),
            record.workspace
        ));
    }
    *wanted = record.id;
    Ok(())
}
