//! Runs a plugin's own command, and applies its plan.

mod push;
mod scene;
mod tasks;

use std::sync::Arc;

use anyhow::{Context, Result};
use scene::Scene;

use super::enter::{EnterOptions, Visit};
use super::new::NewOptions;
use super::talk::Addressee;
use crate::config::Config;
use crate::event;
use crate::git::Checkout;
use crate::plugin::{CommandCall, CommandPlan, Invocation, NewWorkspace, Plugins, Selection};
use crate::prompter::Prompter;
use crate::session::{Delivery, Handoff, Mode};
use crate::workspace::{Catalog, Workspace, WorktreeRequest};

pub struct Request {
    pub plugin: String,
    pub invocation: Invocation,
    pub plugins: Selection,
    pub is_dry_run: bool,
    /// Whether an agent that the plan starts may have this terminal.
    pub has_terminal: bool,
}

/// Calls `show` once the plan has been applied, which is before any agent that it starts.
pub fn run(
    config: &Config,
    request: &Request,
    user: &dyn Prompter,
    show: impl FnOnce(&CommandPlan, Option<&Workspace>),
) -> Result<Option<Visit>> {
    let mut plugins = Plugins::discover(config, &request.plugins, None)?;
    plugins.is_dry_run = request.is_dry_run;
    let scene = Arc::new(Scene::find(config, request)?);
    let call = CommandCall {
        invocation: request.invocation.clone(),
        facts: scene.site.facts.clone(),
        work_dir: scene.work_dir.clone(),
        branch: scene
            .worktree
            .as_ref()
            .map(|worktree| worktree.branch.clone()),
        services: scene.clone(),
    };
    let (plan, state) = plugins.run_command(&request.plugin, call)?;
    if request.is_dry_run {
        plan.describe()
            .iter()
            .for_each(|line| event::note(format_args!("would {line}")));
        show(&plan, None);
        return Ok(None);
    }

    // Everything that can be checked is, before anything is done.
    let addressees = find_addressees(config, &scene, &plan)?;
    let options = plan
        .workspace
        .as_ref()
        .map(|wanted| new_options(request, &scene, wanted));
    let prepared = options
        .as_ref()
        .map(|options| options.prepare(config, user))
        .transpose()?;
    let starts_agent = plan
        .workspace
        .as_ref()
        .is_some_and(|wanted| wanted.prompt.is_some());
    prepared
        .iter()
        .filter(|_| starts_agent)
        .try_for_each(|prepared| prepared.check_launch())?;

    tasks::apply(config, &scene, &plan.tasks).with_context(|| request.plugin.clone())?;
    for (addressee, (_, text)) in addressees.iter().zip(&plan.messages) {
        if let Delivery::Queued = addressee.send(config, text, user)? {
            event::note("queued the message, for when the agent is ready");
        }
    }
    let finish =
        |created: Option<&Workspace>| plugins.save_pending(&state).map(|()| show(&plan, created));
    match prepared {
        Some(prepared) if starts_agent => {
            let on_created =
                |created: &Workspace| finish(Some(created)).unwrap_or_else(event::warn);
            prepared.create_and_enter(on_created).map(Some)
        }
        Some(prepared) => finish(Some(&prepared.create_only()?)).map(|()| None),
        None => finish(None).map(|()| None),
    }
}

fn find_addressees(config: &Config, scene: &Scene, plan: &CommandPlan) -> Result<Vec<Addressee>> {
    let find = |(query, _): &(Option<String>, String)| match (query, &scene.workspace) {
        (Some(query), _) => Addressee::find(config, &Catalog::load(config)?, query),
        (None, Some(workspace)) => {
            Addressee::find(config, &Catalog::load(config)?, &workspace.label)
        }
        (None, None) => anyhow::bail!(
            "this is in no workspace, so there is no agent to send the message to; `ctask new --repo . --branch NAME` makes one"
        ),
    };
    plan.messages.iter().map(find).collect()
}

fn new_options(request: &Request, scene: &Scene, wanted: &NewWorkspace) -> NewOptions {
    let is_detached = !request.has_terminal;
    let repository = match &scene.worktree {
        Some(worktree) => Some(worktree.repository.clone()),
        None => scene
            .work_dir
            .clone()
            .filter(|dir| Checkout::containing(dir).is_some()),
    };
    NewOptions {
        title: Some(wanted.title.clone()),
        worktrees: WorktreeRequest {
            repositories: Vec::from_iter(repository),
            base: None,
            branch: wanted.branch.clone(),
        },
        notes: wanted.notes.clone(),
        entering: EnterOptions {
            prompt: wanted.prompt.clone(),
            handoff: Handoff::everything(),
            mode: is_detached.then_some(Mode::Persistent),
            detach: is_detached,
            plugins: request.plugins.clone(),
            ..EnterOptions::default()
        },
        ..NewOptions::default()
    }
}
