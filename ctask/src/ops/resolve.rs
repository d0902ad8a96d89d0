//! `ctask merge --resolve`: has an agent resolve the conflicts that stand in the way of a merge.

use anyhow::{Context, Result, bail, ensure};

use super::enter::EnterOptions;
use super::source::Source;
use crate::config::Config;
use crate::git::{Checkout, RepoPath};
use crate::job::{self, Place, prompt};
use crate::prompter::Prompter;
use crate::run::{self, Settings};
use crate::todo::Todo;
use crate::worktree::Worktree;
use crate::{event, session, workspace};

/// Merges the base branch into the worktree, and gives the agent one job to resolve what conflicts.
/// If any conflict is left, the branch is put back as it was.
pub fn resolve(
    config: &Config,
    source: &Source,
    worktree: &Worktree,
    entering: &EnterOptions,
    user: &dyn Prompter,
) -> Result<()> {
    let config = &workspace::config_for(config, Some(&worktree.repository), user)?;
    let dirs = &config.dirs;
    ensure!(
        worktree.is_linked(),
        "{} has no worktree to resolve its conflicts in; for a task, use `ctask retry`",
        worktree.branch
    );
    let start = source
        .workspace
        .as_ref()
        .map_or(&worktree.repository, |workspace| &workspace.path);
    let (place, _) = Place::find(config, Some(start))?;
    if let Some(holder) =
        session::others_at(dirs, &place.site, None).filter(|_| source.workspace.is_some())
    {
        bail!(
            "{} has an active session ({holder}); end that first",
            place.site.name
        );
    }
    let is_busy = Checkout::at(&worktree.path).is_some_and(|own| own.is_mid_operation());
    ensure!(
        !is_busy,
        "{} is in the middle of a merge or rebase; finish or abort that",
        worktree.path.display()
    );
    let agent = super::run::agent_for(config, source.workspace.as_ref(), entering, user)?;
    let mut settings = Settings {
        job: job::Settings {
            agent: entering.agent_spec(config, &agent)?,
            headless: true,
            ..job::Settings::default()
        },
        ..Settings::default()
    };
    settings.job.fill_from(config);
    let with_prompt = |conflicts: &[RepoPath]| run::Source::Prompt {
        todo: Todo::new(
            "Resolve the conflicts",
            &format!(
                "The work here is for: {}\n\n{}",
                source.title,
                prompt::of_conflicts(conflicts)
            ),
        ),
        worktree: Some(worktree.clone().into()),
    };
    settings.source = with_prompt(&[]);
    let own_place = Place {
        repository: Some(worktree.path.clone()),
        ..place
    };
    super::run::ask_for_grants(config, &own_place, &settings, user)?;
    run::check_agent(config, &own_place, &settings, false)?;

    settings.source = with_prompt(&worktree.catch_up(dirs)?.conflicts);
    let summary = run::run(config, &own_place, &settings, None, &|_| ())?;
    if let Some(reason) = summary.stopped_by {
        ensure!(
            !job::Job::is_held_in(dirs, worktree),
            "{reason}; once {} is as you want it, pass --accept-held --commit MESSAGE in place of --resolve",
            worktree.path.display()
        );
        bail!("{reason}; to go on, pass --resolve again");
    }
    let resolution = worktree.conclude_catch_up(dirs)?;
    resolution.note.iter().for_each(event::note);
    let error = summary
        .tasks
        .last()
        .context("the agent did not run")?
        .error
        .as_ref();
    if let Some(error) = error {
        bail!("nothing was merged, because the agent did not finish: {error}");
    }
    ensure!(
        resolution.unresolved.is_empty(),
        "nothing was merged, because the agent left conflicts in {}",
        RepoPath::listing(&resolution.unresolved)
    );
    Ok(())
}
