//! Opens a workspace's last conversation again, in tmux, with nobody attached.

use anyhow::{Context, Result};

use super::{EnterOptions, Visit, agent, enter, start_in_tmux};
use crate::config::Config;
use crate::logging::OrLog;
use crate::process;
use crate::prompter::Prompter;
use crate::session::{self, Handoff, Mode, Presence, Record, Spec, Unfinished};
use crate::workspace::{Catalog, Scope, Workspace};

fn detached() -> EnterOptions {
    EnterOptions {
        mode: Some(Mode::Persistent),
        detach: true,
        handoff: Handoff::everything(),
        ..EnterOptions::default()
    }
}

/// Returns the workspaces whose agent's session was cut off, as by a reboot.
pub fn interrupted(config: &Config) -> Result<Vec<Workspace>> {
    let is_interrupted = |workspace: &&Workspace| {
        Unfinished::of(&config.dirs, &workspace.key()).exists()
            && Presence::at(&config.dirs, &workspace.path)
                .active()
                .is_none()
    };
    let catalog = Catalog::load(config)?;
    Ok(catalog
        .iter(Scope::Active)
        .filter(is_interrupted)
        .cloned()
        .collect())
}

/// Starts the agent as it was started before, with its mode and arguments.
pub fn reopen_interrupted(
    config: &Config,
    workspace: &Workspace,
    prompt: Option<&str>,
) -> Result<Visit> {
    let earlier = Unfinished::of(&config.dirs, &workspace.key()).spec();
    let earlier = earlier.with_context(|| {
        format!(
            "how {} was started is lost; use `ctask resume --continue`",
            workspace.basename()
        )
    })?;

    let entering = detached();
    entering.isolate(config, &mut workspace.clone(), false)?;
    let site = entering.spec(config, workspace, None)?.site;
    // This records a session that was cut off, and with that its conversation.
    drop(session::enter_gate(config, &site)?);
    let mut agent = earlier.agent.unwrap_or_default();
    agent.prompt = prompt.map(String::from);
    let last = session::Standing::at(&config.dirs, &site).record;
    // If nothing was said in that session, an older conversation is not the one to reopen.
    if last.is_some_and(|last| !last.account.conversations.is_empty()) {
        agent::continue_conversation(config, &site, &mut agent).or_log();
    }
    let spec = Spec {
        site,
        agent: Some(agent),
        mode: Mode::Persistent,
        plugins: earlier.plugins,
        force: false,
    };
    start_in_tmux(config, &entering, &spec)
}

/// Starts the agent of the `last` session on its conversation, if that had one.
pub fn reopen(
    config: &Config,
    workspace: &Workspace,
    last: Option<&Record>,
    prompt: Option<&str>,
    user: &dyn Prompter,
) -> Result<Visit> {
    if Unfinished::of(&config.dirs, &workspace.key()).exists() {
        return reopen_interrupted(config, workspace, prompt);
    }

    let own = process::split_command(&config.agent_line(&workspace.metadata.agent.line)).or_log();
    let own = own.map(|words| process::program_name(&words[0]));
    let is_other = |last: &&Record| {
        !last.account.conversations.is_empty() && Some(&last.agent) != own.as_ref()
    };
    let mut entering = EnterOptions {
        agent: last.filter(is_other).map(|last| last.agent.clone()),
        prompt: prompt.map(String::from),
        // An agent that was only to plan must not come back able to edit.
        agent_mode: last.and_then(|last| last.agent_mode),
        continued_if_any: true,
        force: true,
        ..detached()
    };
    let own = entering
        .agent_spec(config, &workspace.metadata.agent)
        .or_log();
    if let Some(agent) = own.filter(|_| entering.agent.is_none()) {
        entering.suit(&agent);
    }
    enter(config, workspace.clone(), &entering, user)
}
