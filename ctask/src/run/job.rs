//! A task that runs in a worktree of its own, up to its commit there.

use std::path::Path;

use anyhow::{Context as _, Result};

use super::ID_VARIABLE;
use super::attempt::Attempt;
use super::worker::{Context, Worker};
use crate::git::Git;
use crate::process::{self, signals};
use crate::workspace;
use crate::worktree::{BRANCH_PREFIX, Worktree};

/// Makes the attempt's worktree, unless an earlier run did.
pub fn prepare(run: Context, mut attempt: Attempt) -> Result<(Attempt, Worktree)> {
    if let Some(worktree) = attempt.worktree.clone() {
        return Ok((attempt, worktree));
    }
    let repository = run.home.repository.as_ref().context("--jobs needs a git repository")?;
    let path = run.home.state_dir(&run.config.dirs).join("worktrees").join(&attempt.key);
    let name = format!("{}-{}", attempt.item.identity(), workspace::slug(&attempt.outcome.title));
    if attempt.is_saved() {
        discard_unused(repository, &path, &name)?;
    }
    // First, so that the next run knows where to look if this one is killed.
    attempt.save()?;
    let worktree = Worktree::create(&run.config.dirs, repository, &path, &name, None)?;
    attempt.worktree = Some(worktree.clone());
    attempt.save()?;
    Ok((attempt, worktree))
}

/// What a killed run had made of the worktree. No agent has been in it, and a branch with commits of its own stays.
fn discard_unused(repository: &Path, path: &Path, name: &str) -> Result<()> {
    let worktree = Worktree {
        repository: repository.into(),
        path: path.into(),
        branch: format!("{BRANCH_PREFIX}{name}"),
        base: Git::at(repository).commit_of("HEAD").unwrap_or_default(),
        base_branch: None,
        included: Default::default(),
    };
    worktree.remove().map(drop)
}

pub fn work(run: Context, attempt: &mut Attempt, worktree: &Worktree) -> Result<()> {
    if attempt.is_committed {
        return Ok(());
    }
    let as_job = |command: &mut std::process::Command| {
        process::run_job(command.env(ID_VARIABLE, run.run_id), run.settings.deadline())
    };
    // A baseline shows that it has been set up.
    if attempt.baseline.is_none()
        && let Err(error) = worktree.set_up_with(run.config, as_job)
    {
        signals::check()?;
        attempt.outcome.fail(error);
        attempt.is_committed = true;
        return Ok(());
    }
    let worker = Worker::new(run, run.home.in_worktree(worktree)?)?;
    let worked = worker.begin(attempt, None).and_then(|()| worker.carry_out(attempt, &|_| Ok(())));
    worked
        .map_err(|error| signals::check().err().unwrap_or(error.context(format!("in {}", worktree.path.display()))))?;
    attempt.save()
}
