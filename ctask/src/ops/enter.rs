//! Starts a session in a workspace, after the checks and questions that belong before one.

use anyhow::{Result, bail};

use crate::config::Config;
use crate::plugin::{Plugins, Selection};
use crate::session::{self, AgentSpec, Ending, Gate, LastSession, Mode, Site, Snapshot, Spec};
use crate::workspace::{AgentCommand, METADATA_FILE, Workspace};
use crate::{exit, process, text, ui};

const FILES_SHOWN: usize = 10;

/// How the user wants to enter.
#[derive(Clone, Default)]
pub struct Entry {
    pub shell: bool,
    /// A command line, instead of the workspace's agent.
    pub agent: Option<String>,
    pub args: Vec<String>,
    pub prompt: Option<String>,
    pub plugins: Selection,
    /// Skip the warnings of an active session and of changed files.
    pub force: bool,
}

/// Returns the session's exit code.
pub fn enter(config: &Config, mut workspace: Workspace, entry: &Entry) -> Result<i32> {
    let mut plugins = Plugins::discover(config, &entry.plugins, Some(&workspace.metadata.category))?;
    let agent =
        if entry.shell { None } else { Some(entry.agent_spec(&choose_agent(config, &plugins, &workspace, entry)?)?) };
    if let Some(agent) = &agent {
        session::require_agent(config, &plugins, &agent.command[0])?;
    }
    let mut spec = entry.spec(config, &workspace, agent)?;
    plugins.ask_for_grants(&spec.agent_name())?;

    let occupant = Gate::enter(config, &spec.site)?.occupant();
    if let Some(holder) = occupant.as_ref().filter(|_| !entry.force) {
        ui::warn(format_args!("{} has an active session ({holder})", workspace.label));
        if !ui::confirm("Start a second session there?") {
            bail!("not starting a second session; pass --force to start one anyway");
        }
        spec.force = true;
    }
    announce(&workspace);
    let last = LastSession::read(&workspace.path).unwrap_or_else(|error| {
        ui::warn(error);
        None
    });
    let mut start = None;
    if let Some(last) = last {
        ui::status(format_args!("Last session: {}", last.describe()));
        if !spec.force {
            start = warn_of_changes(&spec.site, &last)?;
        }
    }
    workspace.update(&config.dirs, None)?;
    Ok(report(session::run(config, &plugins, &spec, start, None)?))
}

impl Entry {
    pub fn agent_spec(&self, agent: &AgentCommand) -> Result<AgentSpec> {
        let command = [process::split_command(&anchor(&agent.line)?)?, self.args.clone()].concat();
        Ok(AgentSpec { command, env: agent.env.clone(), prompt: self.prompt.clone() })
    }

    pub fn spec(&self, config: &Config, workspace: &Workspace, agent: Option<AgentSpec>) -> Result<Spec> {
        workspace.check_launch_dir()?;
        let mut site = Site::of_workspace(config, workspace);
        if !site.launch_path().is_dir() {
            ui::warn(format_args!("{} does not exist; starting in the workspace itself", site.launch_path().display()));
            site.facts.launch_dir.clear();
        }
        Ok(Spec { site, agent, mode: Mode::Direct, plugins: self.plugins.clone(), force: self.force })
    }
}

/// Makes a program's relative path absolute, since the agent starts in another directory.
pub fn anchor(line: &str) -> Result<String> {
    let mut words = process::split_command(line)?;
    let program = std::path::Path::new(&words[0]);
    if program.is_absolute() || program.components().count() == 1 && !words[0].starts_with('.') {
        return Ok(line.into());
    }
    words[0] = std::path::absolute(program)?.to_string_lossy().into();
    Ok(text::command_line(&words))
}

fn choose_agent(config: &Config, plugins: &Plugins, workspace: &Workspace, entry: &Entry) -> Result<AgentCommand> {
    let stored = &workspace.metadata.agent;
    if let Some(line) = entry.agent.as_ref().or(stored.line.is_empty().then_some(&config.agent)) {
        return Ok(AgentCommand::new(line));
    }
    let is_known = stored.env.is_empty() && (stored.line == config.agent || plugins.is_agent(&stored.line));
    if !is_known && !workspace.agent_is_confirmed(&config.dirs)? {
        let file = workspace.path.join(METADATA_FILE);
        let command = text::one_line(&stored.to_string()).into_owned();
        ui::warn(format_args!("{} names an agent that you did not choose here: {command}", file.display()));
        if !ui::confirm("Run it?") {
            bail!("not running it; name the command that you want with --agent");
        }
        workspace.confirm_agent(&config.dirs)?;
    }
    Ok(stored.clone())
}

pub fn announce(workspace: &Workspace) {
    ui::status(text::one_line(&format!("{} :: {}", workspace.metadata.mode, workspace.metadata.slug)));
    ui::status(text::one_line(&text::short_path(&workspace.path)));
}

/// Returns the snapshot that it took, unless a question has given that time to go out of date.
fn warn_of_changes(site: &Site, last: &LastSession) -> Result<Option<Snapshot>> {
    let snapshot = Snapshot::take(site);
    let changes = last.changes_since(site.dir(), &snapshot);
    if changes.is_empty() {
        return Ok(Some(snapshot));
    }
    ui::warn(format_args!(
        "files have changed since the last session\n  {}",
        changes.describe(FILES_SHOWN).join("\n  ")
    ));
    if !ui::is_interactive() {
        return Ok(Some(snapshot));
    }
    if ui::ask("Continue?", true) != Some(true) {
        bail!("cancelled");
    }
    Ok(None)
}

/// Tells the user how the session went, and returns its exit code.
pub fn report(ending: Ending) -> i32 {
    let (record, changes) = match ending {
        Ending::Untouched { exit_code } => return exit_code,
        Ending::Recorded { record, changes } => (record, changes),
    };
    let lines: String = changes.describe(FILES_SHOWN).iter().map(|line| format!("\n  {line}")).collect();
    let changed = if lines.is_empty() { "; no files changed" } else { &lines };
    ui::status(format_args!("session {} ended after {}{changed}", record.id, text::duration(record.seconds())));
    record.notes.iter().for_each(ui::status);
    record.exit_code.unwrap_or(exit::FAILURE)
}
