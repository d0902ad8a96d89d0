//! Brings a task's branch into the user's checkout. All the risk is taken in the worktree: the checkout is only ever
//! fast-forwarded.

use anyhow::{Context as _, Result, anyhow, ensure};

use super::attempt::{Attempt, Integration, Verdict};
use super::queue::Queue;
use super::worker::Context;
use super::{ID_VARIABLE, commit, verify};
use crate::git::{Git, RepoPath, Status};
use crate::process::signals;
use crate::text;
use crate::worktree::Worktree;

/// Sets the verdict to failed if the work cannot be brought in, and then keeps its branch. After a crash at any point it
/// can be called again.
pub fn integrate(run: Context, queue: &Queue, attempt: &mut Attempt, worktree: &Worktree) -> Result<()> {
    let checkout = Git::at(&worktree.repository).with_env(ID_VARIABLE, run.run_id).sheltered();
    if !matches!(attempt.integration, Integration::Over { .. }) {
        let base_branch = worktree.base_branch.as_deref().unwrap_or("the detached HEAD");
        ensure!(
            checkout.branch() == worktree.base_branch,
            "the branch was switched; go back to {base_branch} and run again"
        );
        if attempt.outcome.verdict.is_success() {
            let git = worktree.git().with_env(ID_VARIABLE, run.run_id).sheltered();
            let landed = Landing { run, queue, worktree, git, checkout: &checkout }.land(attempt);
            landed.or_else(|error| signals::check().map(|()| attempt.outcome.fail(error)))?;
        }
        queue.update_graph(attempt)?;
        // A task that committed nothing may have left its whole result in ignored files.
        let has_output = attempt.outcome.verdict == Verdict::NoChanges
            && worktree.path.exists()
            && worktree.has_ignored_files_newer_than(&worktree.path.join(".git"));
        let keeps_worktree = has_output || holds_more_than_its_branch(worktree);
        attempt
            .outcome
            .notes
            .extend(keeps_worktree.then(|| format!("its worktree is kept at {}", worktree.path.display())));
        attempt.integration = Integration::Over { keeps_worktree };
        attempt.save()?;
    }
    if let Integration::Over { keeps_worktree: false } = attempt.integration {
        worktree.remove()?;
    }
    let is_landed = attempt.outcome.verdict.is_success();
    attempt.outcome.branch = checkout.tip_of(&worktree.branch).filter(|_| !is_landed).map(|_| worktree.branch.clone());
    Ok(())
}

fn holds_more_than_its_branch(worktree: &Worktree) -> bool {
    let is_spent = |status: Status| {
        status.branch.as_ref() == Some(&worktree.branch) && !status.dirty.keys().any(RepoPath::is_repository)
    };
    worktree.path.exists() && !(worktree.is_linked() && worktree.git().status().is_ok_and(is_spent))
}

struct Landing<'a> {
    run: Context<'a>,
    queue: &'a Queue<'a>,
    worktree: &'a Worktree,
    /// In the worktree.
    git: Git,
    checkout: &'a Git,
}

impl Landing<'_> {
    fn land(&self, attempt: &mut Attempt) -> Result<()> {
        let Self { queue, worktree, git, checkout, .. } = self;
        let head = checkout.commit_of("HEAD").context("the checkout has no commit")?;
        ensure!(worktree.is_linked(), "{} is no longer a worktree of the repository", worktree.path.display());
        if let Integration::Landing { own_tip } = std::mem::take(&mut attempt.integration) {
            if commit::is_made(checkout, &format!("{}..{head}", worktree.base), &attempt.key)? {
                return Ok(());
            }
            self.drop_store(&own_tip)?;
        }
        if head != worktree.base {
            self.rebase(&head)?;
            self.verify(attempt)?;
        }

        let own_tip = git.commit_of("HEAD").context("the worktree has no commit")?;
        attempt.integration = Integration::Landing { own_tip: own_tip.clone() };
        self.save_commits(attempt, &head)?;
        queue.update_graph(attempt)?;
        let _store_stays_still = queue.project.lock()?;
        let landed = self.carry_store(attempt, own_tip != head).and_then(|()| self.fast_forward(attempt, &head));
        landed.or_else(|error| {
            self.drop_store(&own_tip)?;
            self.save_commits(attempt, &head).and(Err(error))
        })
    }

    fn rebase(&self, onto: &str) -> Result<()> {
        // Left by an earlier run that was killed, if there is one at all.
        let _ = self.git.run(["rebase", "--abort"]);
        let Err(error) = self.git.run(["rebase", "--quiet", "--autostash", "--no-autosquash", onto]) else {
            return Ok(());
        };
        let conflicts = self.git.paths(["diff", "-z", "--name-only", "--diff-filter=U"])?;
        let _ = self.git.run(["rebase", "--abort"]);
        let conflicts: Vec<_> = conflicts.iter().map(ToString::to_string).collect();
        Err(if conflicts.is_empty() {
            error
        } else {
            anyhow!("it conflicts with other work in {}", text::first_few(&conflicts, 10))
        })
    }

    fn verify(&self, attempt: &mut Attempt) -> Result<()> {
        let Context { settings, home, run_id, .. } = self.run;
        let Some(script) = &settings.verify else { return Ok(()) };
        let output = verify::verify(script, &home.in_worktree(self.worktree)?, run_id, settings.deadline())?;
        signals::check()?;
        attempt.outcome.verify_output = output;
        ensure!(attempt.outcome.verify_output.is_none(), "`{script}` fails once it is combined with other work");
        Ok(())
    }

    /// The live store is the checkout's. If git tracks it, it goes into the task's commit, and is staged in the checkout
    /// so that the fast-forward finds it as it should be.
    fn carry_store(&self, attempt: &Attempt, has_commits: bool) -> Result<()> {
        let store = self.queue.project.path();
        let Ok(relative) = store.strip_prefix(&self.worktree.repository) else { return Ok(()) };
        let copy = self.worktree.path.join(relative);
        if !copy.is_file() {
            return Ok(());
        }
        let path = [RepoPath::new(relative)];
        if fs_err::read(&copy)? != fs_err::read(&store)? {
            fs_err::copy(&store, copy)?;
            self.git.stage(&path)?;
            let is_ours_on_top = has_commits && commit::is_made(&self.git, "HEAD^!", &attempt.key)?;
            let args = ["commit", "--quiet", "--cleanup=whitespace", "--file=-"];
            let message = commit::message(&attempt.outcome.title, None, &attempt.key);
            self.git.pipe(args.into_iter().chain(is_ours_on_top.then_some("--amend")), message.as_bytes())?;
        }
        self.checkout.stage(&path)
    }

    /// A branch that held its own state of the store would conflict with the next task's.
    fn drop_store(&self, own_tip: &str) -> Result<()> {
        self.git.run(["reset", "--quiet", "--hard", own_tip]).map(drop)
    }

    fn fast_forward(&self, attempt: &mut Attempt, head: &str) -> Result<()> {
        self.save_commits(attempt, head)?;
        self.checkout.fast_forward(head, &self.worktree.branch)
    }

    /// A rebase or an amendment has given them new hashes.
    fn save_commits(&self, attempt: &mut Attempt, head: &str) -> Result<()> {
        let commits = self.git.run(["rev-list", "--reverse", "--abbrev-commit", &format!("{head}..HEAD"), "--"])?;
        if !commits.is_empty() {
            attempt.outcome.commits = commits.lines().map(String::from).collect();
        }
        attempt.save()
    }
}
