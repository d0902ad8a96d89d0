//! Finds what would stop a run, before it starts.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::{Control, Settings, Source};
use crate::config::Config;
use crate::git::{Checkout, Git};
use crate::job::Place;
use crate::plugin::Plugins;
use crate::session::{self, AgentMode, AgentSpec};
use crate::{event, todo};

/// Fails on whatever would stop the run, or stall it when nobody is watching.
pub fn preflight(
    config: &Config,
    place: &Place,
    settings: &Settings,
    is_watched: bool,
) -> Result<()> {
    let control = Control::of(&config.dirs, place);
    ensure!(control.running().is_none(), control.refusal());
    let is_mid_operation = |root: &PathBuf| {
        Checkout::containing(root).is_some_and(|checkout| checkout.is_mid_operation())
    };
    ensure!(
        settings.job.no_commit || !place.repository.iter().any(is_mid_operation),
        "git is in the middle of a merge or rebase; finish or abort that"
    );
    check_agent(config, place, settings, is_watched)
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
    session::require_agent(config, &plugins, &settings.job.agent.command[0])?;

    let mut problems = Vec::new();
    match &place.repository {
        _ if settings.job.no_commit => {}

        Some(root) if knows_identity(root) => {}
        Some(_) => problems.push(
            "git does not know who you are; set user.name and user.email with `git config`, or pass --no-commit".into(),
        ),
        None if place.site.is_workspace && settings.jobs.is_none() => {
            event::note("this workspace has no git repository, so nothing will be committed")
        }
        None => problems.push(format!(
            "{} is not in a git repository; to run there anyway, pass --no-commit",
            place.queue_dir.display()
        )),
    }
    let obstacle = |mode: AgentMode| {
        let agent = AgentSpec {
            mode: Some(mode),
            ..settings.job.agent.clone()
        };
        session::reason_it_would_stall(&plugins, &place.site, &agent, settings.job.headless)
    };
    let dialog = obstacle(AgentMode::Edit)?;
    // A mode that the agent lacks stops the run, whoever is watching.
    for mode in plan_modes_ahead(place, settings)? {
        problems.extend(obstacle(mode)?.filter(|obstacle| Some(obstacle) != dialog.as_ref()));
    }
    match dialog {
        Some(dialog) if is_watched && !settings.job.headless => event::warn(dialog),
        dialog => problems.extend(dialog),
    }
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

fn plan_modes_ahead(place: &Place, settings: &Settings) -> Result<Vec<AgentMode>> {
    let Source::Todo = settings.source else {
        return Ok(Vec::new());
    };
    let mut ahead = todo::list(&place.todo_path())?;
    ahead.truncate(settings.max_tasks.unwrap_or(usize::MAX));
    Ok([AgentMode::Plan, AgentMode::PlanAuto]
        .into_iter()
        .filter(|&mode| ahead.iter().any(|todo| todo.mode == mode))
        .collect())
}
