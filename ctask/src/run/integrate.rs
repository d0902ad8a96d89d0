//! Brings a task's branch into the user's checkout. All the risk is taken in the worktree: the checkout is only ever
//! fast-forwarded.

use std::time::Instant;

use anyhow::{Context as _, Result, bail};

use super::attempt::Attempt;
use super::queue::Queue;
use super::worker::Context;
use super::{ID_VARIABLE, commit, verify};
use crate::git::{Git, RepoPath};
use crate::process::signals;
use crate::text;
use crate::worktree::Worktree;

/// Sets the verdict to failed if the work cannot be brought in, and then keeps its branch.
pub fn integrate(run: Context, queue: &Queue, attempt: &mut Attempt, worktree: &Worktree) -> Result<()> {
    let checkout = Git::at(&worktree.repository).with_env(ID_VARIABLE, run.run_id);
    if checkout.branch() != worktree.base_branch {
        bail!(
            "the branch was switched; go back to {} and run again",
            worktree.base_branch.as_deref().unwrap_or("the detached HEAD")
        );
    }
    // The worktree is gone if an earlier run was killed just after this.
    if worktree.path.exists() {
        if attempt.outcome.verdict.is_success() {
            let landed = land(run, queue, attempt, worktree, &checkout);
            signals::check()?;
            landed.unwrap_or_else(|error| attempt.outcome.fail(error));
        }
        queue.update_graph(attempt)?;
        attempt.save()?;
    }
    let is_clean = worktree.git().status().is_ok_and(|status| status.branch.as_ref() == Some(&worktree.branch));
    if is_clean || !worktree.path.exists() {
        worktree.remove()?;
    } else {
        attempt.outcome.notes.push(format!("its worktree is kept at {}", worktree.path.display()));
    }
    attempt.outcome.branch = checkout.commit_of(&worktree.branch).map(|_| worktree.branch.clone());
    Ok(())
}

fn land(run: Context, queue: &Queue, attempt: &mut Attempt, worktree: &Worktree, checkout: &Git) -> Result<()> {
    let git = worktree.git().with_env(ID_VARIABLE, run.run_id).sheltered();
    let head = checkout.commit_of("HEAD").context("the checkout has no commit")?;
    if head != worktree.base {
        // Left by an earlier run that was killed, if there is one at all.
        let _ = git.run(["rebase", "--abort"]);
        if let Err(error) = git.run(["rebase", "--quiet", "--autostash", "--no-autosquash", &head]) {
            let conflicts = git.paths(["diff", "-z", "--name-only", "--diff-filter=U"])?;
            let _ = git.run(["rebase", "--abort"]);
            let conflicts: Vec<_> = conflicts.iter().map(ToString::to_string).collect();
            return Err(if conflicts.is_empty() {
                error
            } else {
                anyhow::anyhow!("it conflicts with other work in {}", text::first_few(&conflicts, 10))
            });
        }
        if let Some(script) = &run.settings.verify {
            let deadline = run.settings.timeout.map(|timeout| Instant::now() + timeout);
            attempt.outcome.verify_output =
                verify::verify(script, &run.home.in_worktree(worktree), run.run_id, deadline)?;
            anyhow::ensure!(
                attempt.outcome.verify_output.is_none(),
                "`{script}` fails once it is combined with other work"
            );
        }
    }

    queue.update_graph(attempt)?;
    let _store_stays_still = queue.project.lock()?;
    carry_store(queue, attempt, worktree, (&git, checkout), &head)?;
    let commits = git.run(["rev-list", "--reverse", "--abbrev-commit", &format!("{head}..HEAD"), "--"])?;
    if !commits.is_empty() {
        attempt.outcome.commits = commits.lines().map(String::from).collect();
        attempt.save()?;
        checkout.sheltered().run([
            "merge",
            "--quiet",
            "--ff-only",
            "--no-overwrite-ignore",
            "--no-autostash",
            &worktree.branch,
        ])?;
    }
    Ok(())
}

/// The live store is the checkout's. If git tracks it, it goes into the task's commit, and is staged in the checkout so
/// that the fast-forward finds it as it should be.
fn carry_store(
    queue: &Queue,
    attempt: &Attempt,
    worktree: &Worktree,
    (git, checkout): (&Git, &Git),
    head: &str,
) -> Result<()> {
    let store = queue.project.path();
    let Ok(relative) = store.strip_prefix(&worktree.repository) else { return Ok(()) };
    let copy = worktree.path.join(relative);
    if !copy.is_file() || fs_err::read(&copy)? == fs_err::read(&store)? {
        return Ok(());
    }
    let path = [RepoPath::new(relative)];
    fs_err::copy(&store, copy)?;
    git.stage(&path)?;
    let is_ours_on_top =
        git.commit_of("HEAD").as_deref() != Some(head) && commit::is_made(git, "HEAD^!", &attempt.key)?;
    let message = commit::message(&attempt.outcome.title, None, &attempt.key);
    let args = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"]
        .into_iter()
        .chain(is_ours_on_top.then_some("--amend"));
    git.pipe(args, message.as_bytes())?;
    checkout.sheltered().stage(&path)
}
