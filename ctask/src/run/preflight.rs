//! Finds what would stop a run, before it starts.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::{Control, Settings};
use crate::config::{Backend, Config};
use crate::event;
use crate::git::{Checkout, Git};
use crate::job::{Place, far};
use crate::logging::OrLog;
use crate::plugin::Plugins;
use crate::session::{self, AgentMode, AgentSpec};
use crate::workspace::Workspace;
use crate::worktree::Worktree;

/// Fails on whatever would stop the run, or stall it when nobody is watching.
pub fn preflight(
    config: &Config,
    place: &Place,
    settings: &Settings,
    is_watched: bool,
) -> Result<()> {
    let control = Control::of(&config.dirs, place);
    ensure!(control.running().is_none(), control.refusal());
    if let Some(branch) = &settings.job.branch {
        let root = place
            .repository
            .as_ref()
            .context("--branch needs a git repository")?;
        Git::at(root).ensure_branch_is_usable(branch)?;
        return check_agent(config, place, settings, is_watched);
    }
    let is_mid_operation = |root: &PathBuf| {
        Checkout::containing(root).is_some_and(|checkout| checkout.is_mid_operation())
    };
    ensure!(
        settings.job.no_commit || !place.repository.iter().any(is_mid_operation),
        "git is in the middle of a merge or rebase; finish or abort that"
    );
    check_agent(config, place, settings, is_watched)
}

/// Returns a worktree with settings of its own, if the run is beside it and has no check.
fn unchecked_worktree(config: &Config, place: &Place, settings: &Settings) -> Option<PathBuf> {
    let workspace = Workspace::containing(place.site.dir()).or_log()??;
    let has_check = |worktree: &Worktree| {
        Config::as_last_trusted(&config.dirs, &worktree.repository)
            .is_ok_and(|own| own.has_repository_check)
    };
    let worktree = workspace
        .worktrees(&config.dirs)
        .or_log()?
        .into_iter()
        .find(has_check)?;
    settings.job.verify.is_none().then_some(worktree.path)
}

/// Checks that the agent can start unattended and that git can commit.
pub fn check_agent(
    config: &Config,
    place: &Place,
    settings: &Settings,
    is_watched: bool,
) -> Result<()> {
    let plugins = Plugins::discover(
        config,
        &settings.job.plugins,
        Some(&place.site.facts.category),
    )?;
    let launches = launches_ahead(config, &plugins, place, settings)?;
    let isolation = settings.job.isolation.as_ref();
    let programs = launches.iter().map(|agent| agent.command[0].clone());
    far::preflight(
        config,
        place,
        &settings.job,
        &plugins,
        BTreeSet::from_iter(programs).into_iter().collect(),
    )?;
    let local = launches.iter().filter(|_| settings.job.away.is_none());
    for agent in local.clone() {
        session::require_agent(config, &plugins, &agent.command[0], isolation)?;
    }
    // Trying a container would take as long as starting the job's own.
    if let Some(policy) = isolation.filter(|policy| policy.backend == Backend::Sandbox) {
        policy.try_out()?;
    }

    let mut problems = Vec::new();
    match &place.repository {
        _ if settings.job.no_commit => {}

        Some(root) if knows_identity(root) => {}
        Some(_) => problems.push(
            "git does not know who you are; set user.name and user.email with `git config`, or pass --no-commit".into(),
        ),
        None if let Some(worktree) = unchecked_worktree(config, place, settings) => problems.push(format!(
            "this run is in none of the workspace's repositories, so their checks would be skipped; pass -C {}, or --verify",
            crate::text::short_path(&worktree)
        )),
        None if place.site.is_workspace && settings.jobs.is_none() => {
            event::note("this workspace has no git repository, so nothing will be committed")
        }
        None => problems.push(format!(
            "{} is not in a git repository; to run there anyway, pass --no-commit",
            place.queue_dir.display()
        )),
    }
    let has_budget = [
        config.daily_budget,
        settings.job.budget,
        settings.job.task_budget,
    ]
    .iter()
    .any(Option::is_some);
    for agent in launches.iter().filter(|_| has_budget) {
        let found = session::preflight(&plugins, &place.site, agent, true, isolation.is_some())?;
        let problem = found
            .allow_budget(config, agent)
            .err()
            .map(|problem| problem.0);
        problems.extend(problem.filter(|problem| !problems.contains(problem)));
    }
    let mut warnings = Vec::new();
    for agent in local {
        let obstacle = |headless| {
            Ok::<_, anyhow::Error>(
                session::preflight(&plugins, &place.site, agent, headless, isolation.is_some())?
                    .obstacle,
            )
        };
        let is_reviewer = agent.mode.is_none();
        let Some(found) = obstacle(settings.job.headless || is_reviewer)? else {
            continue;
        };
        // Someone who is watching can answer a dialog, which a headless agent would not show.
        let is_dialog = is_watched && obstacle(true)?.is_none();
        let list = if is_dialog {
            &mut warnings
        } else {
            &mut problems
        };
        if !list.contains(&found) {
            list.push(found);
        }
    }
    warnings.iter().for_each(event::warn);
    ensure!(
        problems.is_empty(),
        "cannot start the run:\n  {}",
        problems.join("\n  ")
    );
    Ok(())
}

fn knows_identity(root: &Path) -> bool {
    ["GIT_AUTHOR_IDENT", "GIT_COMMITTER_IDENT"]
        .iter()
        .all(|role| Git::at(root).run(["var", role]).is_ok())
}

/// Returns each agent that the run would start, once for each of its modes. The reviewer has none.
pub fn launches_ahead(
    config: &Config,
    plugins: &Plugins,
    place: &Place,
    settings: &Settings,
) -> Result<Vec<AgentSpec>> {
    let job = &settings.job;
    let overrides_agent = settings
        .retry
        .as_ref()
        .is_some_and(|retry| retry.overrides_agent);
    let mut wanted = Vec::new();
    for task in super::upcoming(&config.dirs, place, settings)? {
        let launch = (task.agent.filter(|_| !overrides_agent), task.mode);
        if !wanted.contains(&launch) {
            wanted.push(launch);
        }
    }
    if wanted.is_empty() {
        wanted.push((None, AgentMode::Edit));
    }
    let mut launches = Vec::new();
    for (name, mode) in wanted {
        // A task that names an unknown agent fails alone, when its turn comes.
        let own = job.agent_named(config, plugins, name.as_deref()).or_log();
        let fallback = job.fallback.as_ref().map(|command| job.agent_with(command));
        launches.extend(own.into_iter().chain(fallback).map(|agent| AgentSpec {
            mode: Some(job.mode_for(mode)),
            ..agent
        }));
    }
    launches.extend(job.reviewer.as_ref().map(|command| job.agent_with(command)));
    Ok(launches)
}
