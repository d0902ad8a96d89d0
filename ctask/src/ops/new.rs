//! Creates a workspace and, usually, starts its first session.

use std::path::PathBuf;

use anyhow::Result;

use super::assignment::{self, Assignment, Brief};
use super::enter::{self, EnterOptions, Visit};
use crate::config::{self, Config};
use crate::event::{self, Event};
use crate::git::Checkout;
use crate::isolation::{Policy, Zone};
use crate::plugin::{Facts, Ledger, Plugins};
use crate::prompter::Prompter;
use crate::session::{self, AgentSpec, Ending, Fingerprint, Launcher, Mode, Options, Site};
use crate::task::Id;
use crate::workspace::{
    AgentCommand, Draft, Kind, NOTES_FILE, NewWorkspace, Planned, Workspace, WorktreeRequest,
};
use crate::{process, storage};

#[derive(Clone, Default)]
pub struct NewOptions {
    pub title: Option<String>,
    pub project: bool,
    pub category: Option<String>,
    pub worktrees: WorktreeRequest,
    /// The task that the workspace is for.
    pub assignment: Option<Assignment>,
    pub entering: EnterOptions,
    /// Text to add to its notes.
    pub notes: String,
    /// The agent's name, if this is one of several workspaces that try the same work.
    pub rival: Option<String>,
    pub is_dry_run: bool,
}

/// A request for a workspace that has passed every check and question that can come before creating
/// anything.
pub struct Prepared<'a> {
    config: Config,
    entering: EnterOptions,
    notes: &'a str,
    assignment: Option<&'a Assignment>,
    user: &'a dyn Prompter,
    draft: Draft,
    plugins: Plugins,
    agent: Option<AgentSpec>,
}

/// A description of what `ctask new` would do.
pub struct Preview {
    pub path: PathBuf,
    pub files: Ledger,
    pub launch: Option<PreviewLaunch>,
}

pub struct PreviewLaunch {
    pub command: Vec<String>,
    pub directory: PathBuf,
    /// The names of the environment variables. The values are left out because they may be secret.
    pub variables: Vec<String>,
}

impl NewOptions {
    /// Makes the workspace one for a task of the project here. The task gives the title and the
    /// prompt, and its repository gets a worktree.
    pub fn assign(&mut self, config: &Config, id: Id) -> Result<()> {
        let repositories = &mut self.worktrees.repositories;
        let here = std::env::current_dir()?;
        let brief = Brief::of(&config.dirs, repositories.first().unwrap_or(&here), id)?;
        if repositories.is_empty() && Checkout::containing(&here).is_some() {
            repositories.push(here);
        }
        self.title.get_or_insert(brief.title);
        let parts = [brief.prompt]
            .into_iter()
            .chain(self.entering.prompt.take());
        self.entering.prompt = Some(Vec::from_iter(parts).join("\n\n"));
        self.assignment = Some(brief.assignment);
        Ok(())
    }

    /// Returns the request for one of several workspaces that try the same work.
    pub fn for_rival(&self, agent: &str) -> Result<Self> {
        let mut options = self.clone();
        options.rival = Some(process::program_name(&process::split_command(agent)?[0]));
        options.entering.agent = Some(agent.into());
        if options.entering.mode.is_none() {
            options.entering.mode = Some(Mode::Persistent);
            options.entering.detach = true;
        }
        Ok(options)
    }

    /// Returns the request as the plugins would have it.
    fn steered(&self, plugins: &mut Plugins, facts: Facts, user: &dyn Prompter) -> Result<Self> {
        let mut steered = self.clone();
        if plugins.may_steer() {
            if !self.is_dry_run {
                plugins.ask_for_grants("", user)?;
            }
            let repository = self
                .worktrees
                .repositories
                .first()
                .map(std::path::absolute)
                .transpose()?;
            let chosen = plugins.steer(&facts, repository.as_deref())?;
            steered.title = chosen.title.or(steered.title);
            steered.worktrees.branch = steered.worktrees.branch.or(chosen.branch);
            let prompts = Vec::from_iter(
                chosen
                    .prompt
                    .into_iter()
                    .chain(self.entering.prompt.clone()),
            );
            steered.entering.prompt = (!prompts.is_empty()).then(|| prompts.join("\n\n"));
        }
        if let Some(name) = &self.rival {
            steered.title = Some(format!(
                "{} ({name})",
                steered.title.as_deref().unwrap_or("task")
            ));
            steered.worktrees.branch = steered
                .worktrees
                .branch
                .map(|branch| format!("{branch}-{name}"));
        }
        Ok(steered)
    }

    /// If any of the repositories asks for isolation, the workspace has it.
    fn isolation(&self, config: &Config, worktrees: &[Planned]) -> Result<Option<Policy>> {
        let asks = |plan: &&Planned| plan.config.isolation.is_some();
        let Some(first) = worktrees.iter().find(asks).or(worktrees.first()) else {
            return self.entering.policy(config, None, None);
        };
        let mut config = first.config.clone();
        worktrees
            .iter()
            .for_each(|plan| config.sandbox.extend(&plan.config.sandbox));
        self.entering
            .policy(&config, None, Some(&first.origin.repository))
    }

    fn draft(&self, config: &Config, agent: &str) -> Result<Draft> {
        let kind = if self.project {
            Kind::Project
        } else {
            Kind::Task
        };
        Draft::new(
            config,
            self.title.as_deref(),
            kind,
            self.category.as_deref(),
            agent,
        )
    }

    pub fn prepare<'a>(&'a self, config: &Config, user: &'a dyn Prompter) -> Result<Prepared<'a>> {
        let first_draft = self.draft(config, "")?;
        let mut plugins =
            Plugins::discover(config, &self.entering.plugins, Some(&first_draft.category))?;
        plugins.is_dry_run = self.is_dry_run;
        let request = self.steered(&mut plugins, first_draft.facts(), user)?;

        let worktrees = request.worktrees.plan(config, user)?;
        let isolation = request.isolation(config, &worktrees)?;
        // With several repositories, no one of them chooses the agent.
        let config = &match &worktrees[..] {
            [only] => only.config.clone(),
            _ => config.clone(),
        };
        let mut entering = request.entering.clone();
        let line = enter::with_absolute_program(entering.agent.as_ref().unwrap_or(&config.agent))?;
        let line = config::with_adapter(&line, entering.adapter.as_deref());
        let mut draft = request.draft(config, &line)?.with_worktrees(worktrees);
        draft.isolation = isolation;
        let agent = if entering.shell {
            None
        } else {
            Some(entering.agent_spec(config, &AgentCommand::new(&line))?)
        };
        agent.iter().for_each(|agent| entering.suit(agent));
        Ok(Prepared {
            config: config.clone(),
            entering,
            notes: &self.notes,
            assignment: self.assignment.as_ref(),
            user,
            draft,
            plugins,
            agent,
        })
    }
}

impl Prepared<'_> {
    /// Fails if the session could not be started.
    pub fn check_launch(&self) -> Result<()> {
        self.entering.check_mode(&self.config, self.user)?;
        self.agent.iter().try_for_each(|agent| {
            session::require_agent(
                &self.config,
                &self.plugins,
                &agent.command[0],
                self.draft.isolation.as_ref(),
            )
        })
    }

    fn create(&mut self, launching: bool) -> Result<NewWorkspace> {
        let agent = self.agent.as_ref().filter(|_| launching);
        self.plugins.ask_for_grants(
            &agent.map(AgentSpec::adapter_name).unwrap_or_default(),
            self.user,
        )?;
        let new = self.draft.create(&self.config, &self.plugins)?;
        if !self.notes.is_empty() {
            let noted = storage::append(
                &new.workspace.path.join(NOTES_FILE),
                &format!("\n{}\n", self.notes.trim_end()),
            );
            noted.or_else(|error| new.discard(&self.config).and(Err(error)))?;
        }
        if let Some(assignment) = self.assignment {
            let given = assignment.give_to(&self.config.dirs, &new.workspace);
            given.or_else(|error| new.discard(&self.config).and(Err(error)))?;
        }
        event::emit(Event::WorkspaceCreated(new.workspace.event_ref()));
        Ok(new)
    }

    pub fn create_only(mut self) -> Result<Workspace> {
        Ok(self.create(false)?.workspace)
    }

    /// Creates the workspace and starts its first session, calling `on_created` in between.
    pub fn create_and_enter(mut self, on_created: impl FnOnce(&Workspace)) -> Result<Visit> {
        self.check_launch()?;
        let new = self.create(true)?;
        let config = &self.config;
        let workspace = &new.workspace;
        let fingerprint = Fingerprint::take(&workspace.path);
        on_created(workspace);
        enter::announce(workspace);
        let mut was_recorded = false;
        let entering = &self.entering;
        let outcome = entering
            .spec(config, workspace, self.agent)
            .and_then(|mut spec| {
                enter::carry_tasks(config, &mut spec)?;
                if spec.mode == Mode::Persistent {
                    return enter::start_in_tmux(config, entering, &spec)
                        .inspect(|_| was_recorded = true);
                }
                let ending = session::run(
                    config,
                    &self.plugins,
                    &spec,
                    Options {
                        new: Some(&fingerprint),
                        keeps_off_stdout: entering.keeps_off_stdout,
                        ..Options::default()
                    },
                )?;
                was_recorded = matches!(ending, Ending::Recorded { .. });
                Ok(Visit::Ended(ending))
            });
        if !was_recorded {
            discard_if_untouched(config, &new, &fingerprint).unwrap_or_else(event::warn);
        }
        outcome
    }

    /// Builds the workspace and prepares its launch in a throwaway directory, without starting the
    /// agent. It asks no questions and grants no permissions.
    pub fn preview(self, launching: bool) -> Result<Preview> {
        let scratch = tempfile::tempdir()?;
        let (new, path) = self.draft.check_uncommitted_work(
            &self.config,
            &self.plugins,
            &dunce::canonicalize(scratch.path())?,
        )?;
        let mut launch = None;
        if launching {
            let spec = self
                .entering
                .spec(&self.config, &new.workspace, self.agent)?;
            Zone::set(&new.workspace.path, self.draft.isolation.as_ref())?;
            let launcher = Launcher::prepare(
                &self.config,
                &self.plugins,
                &spec,
                "SESSION",
                scratch.path(),
            );
            Zone::around(&new.workspace.path)?
                .iter()
                .try_for_each(Zone::erase)?;
            let launcher = launcher?;
            let stand_in = new.workspace.path.to_string_lossy();
            let runtime = scratch.path().to_string_lossy();
            let real = |word: &String| {
                word.replace(&*stand_in, &path.to_string_lossy())
                    .replace(&*runtime, "RUNTIME")
            };
            launch = Some(PreviewLaunch {
                command: launcher.command_line().iter().map(real).collect(),
                directory: path
                    .join(&spec.site.facts.launch_dir)
                    .components()
                    .collect(),
                variables: launcher.env.into_keys().collect(),
            });
        }
        Ok(Preview {
            path,
            files: new.files,
            launch,
        })
    }
}

fn discard_if_untouched(
    config: &Config,
    new: &NewWorkspace,
    fingerprint: &Fingerprint,
) -> Result<()> {
    let site = Site::of_workspace(config, &new.workspace);
    // If another session was here, finalizing it writes to the log. The fingerprint then no longer
    // matches, so the workspace is kept.
    let gate = session::enter_gate(config, &site)?;
    if gate.occupant().is_none() && fingerprint.still_holds() {
        new.discard(config)?;
        assignment::withdraw(&config.dirs, &new.workspace)?;
        event::emit(Event::WorkspaceDeleted(new.workspace.event_ref()));
        event::note(format_args!(
            "removed {}: nothing was done in it",
            new.workspace.label
        ));
    }
    Ok(())
}
