//! Land: brings a job's commits into the user's checkout. All the risk is taken in the worktree,
//! and the checkout is only ever fast-forwarded.

mod stack;

use anyhow::{Context as _, Result, ensure};
pub use stack::land_together;

use super::verify;
use crate::event;
use crate::git::{Checkout, CommitText, Git, RepoPath};
use crate::job::state::BranchMove;
use crate::job::{Conclusion, Context, Job, Location, Stage, far};
use crate::logging::OrLog;
use crate::process::signals;
use crate::worktree::Worktree;
use crate::worktree::land::{Conflict, Landing, Method, Obstacle, Plan, Proposal, merge_stores};

/// Looks at what the agent made of any conflicts that it was given. Work that still has some cannot
/// land.
pub fn conclude_conflicts(run: Context, job: &mut Job) -> Result<()> {
    let Location::OwnWorktree(worktree) = &job.location else {
        return Ok(());
    };
    let resolution = worktree.conclude_catch_up(&run.config.dirs)?;
    job.tally.add_notes(resolution.note);
    if matches!(job.stage, Stage::Land { .. }) && !resolution.unresolved.is_empty() {
        job.stage = Stage::Retire {
            conclusion: Conclusion::failed(Conflict(resolution.unresolved)),
            landed_as: None,
        };
        job.save(run.state_dir)?;
    }
    Ok(())
}

pub fn land(
    run: Context,
    job: &mut Job,
    conclusion: Conclusion,
    verified: Option<String>,
    proposed: Option<BranchMove>,
) -> Result<Stage> {
    let worktree = job
        .worktree()
        .context("only a job in a worktree can land")?
        .clone();
    let checkout = run.git(&worktree.repository);
    let base_branch = worktree
        .base_branch
        .as_deref()
        .unwrap_or("the detached HEAD");
    ensure!(
        job.lands_apart || checkout.branch() == worktree.base_branch,
        "the branch was switched; go back to {base_branch} and run again"
    );
    let landing = Landing::begin(&run.config.dirs, std::slice::from_ref(&worktree))?;
    let mut lander = Lander {
        run,
        job,
        worktree: &worktree,
        checkout,
        conclusion,
        verified,
    };

    let landed = match lander.earlier_landing(proposed)? {
        Some(landed) => Ok(landed),
        None => lander.land(&landing),
    };
    match landed {
        Ok(BranchMove { from, to }) => {
            lander.note_commits(&from, &to)?;
            Ok(Stage::Retire {
                conclusion: lander.conclusion,
                landed_as: Some(to),
            })
        }
        Err(error) if error.is::<Conflict>() || error.is::<FailedCheck>() => {
            send_back(run, lander.job, &error)
        }
        Err(error) if error.is::<Obstacle>() => Ok(Stage::Retire {
            conclusion: Conclusion::failed(error),
            landed_as: None,
        }),
        Err(error) => {
            lander.job.take_back_completion(run.project).or_log();
            signals::check()?;
            Err(error.context(format!(
                "the task's work is on {} but has not landed; put this right and run again",
                worktree.branch
            )))
        }
    }
}

/// The check fails when the work is joined with what has landed before it.
#[derive(Debug)]
struct FailedCheck(String);

impl std::fmt::Display for FailedCheck {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "`{}` fails once it is combined with other work", self.0)
    }
}

impl std::error::Error for FailedCheck {}

/// Gives the agent one chance to make its work agree with other work.
fn send_back(run: Context, job: &mut Job, problem: &dyn std::fmt::Display) -> Result<Stage> {
    if job.has_conflicted {
        return Ok(Stage::Retire {
            conclusion: Conclusion::failed(problem),
            landed_as: None,
        });
    }
    event::note(format_args!(
        "{}: {problem}; handing that to the agent",
        job.outcome().name()
    ));
    job.has_conflicted = true;
    job.take_back_completion(run.project)?;
    Ok(Stage::Prepare)
}

/// Failed tries and merges are of no use in the history of the branch.
fn method_for(job: &Job, conclusion: &Conclusion) -> Method {
    if job.has_conflicted || job.kept_worktree().is_some() {
        Method::Fold(job.commit_message(conclusion))
    } else {
        Method::Rebase
    }
}

struct Lander<'a> {
    run: Context<'a>,
    job: &'a mut Job,
    worktree: &'a Worktree,
    checkout: Git,
    conclusion: Conclusion,
    verified: Option<String>,
}

impl Lander<'_> {
    /// A killed run may have moved the branch already. If the user has dropped the commits since,
    /// they must not land a second time.
    fn earlier_landing(&self, proposed: Option<BranchMove>) -> Result<Option<BranchMove>> {
        let git = &self.checkout;
        let branch = self
            .worktree
            .base_branch
            .as_ref()
            .filter(|_| self.job.lands_apart);
        let target = &branch.map_or("HEAD".into(), |branch| format!("refs/heads/{branch}"));
        let was_reached = |commit: &String| {
            git.is_ancestor(commit, target)
                || git.reflog(target).iter().any(|(past, _)| past == commit)
        };
        if let Some(proposed) = proposed.filter(|proposed| was_reached(&proposed.to)) {
            return Ok(Some(proposed));
        }
        let found = self
            .job
            .find_commit(git, Some(&self.worktree.base), target)?;
        Ok(found
            .and_then(|commit| git.commit_of(&commit))
            .map(|to| BranchMove {
                from: format!("{to}^"),
                to,
            }))
    }

    fn land(&mut self, landing: &Landing) -> Result<BranchMove> {
        let worktree = self.worktree;
        ensure!(
            worktree.is_linked(),
            Obstacle(format!(
                "{} is no longer a worktree of the repository",
                worktree.path.display()
            ))
        );
        // Ctask 0.1.0 rebased in the worktree, and may have been killed while it did.
        if Checkout::at(&worktree.path).is_some_and(|own| own.is_mid_operation()) {
            worktree.git().with_hooks().run(["rebase", "--abort"])?;
        }
        let tip = self
            .checkout
            .tip_of(&worktree.branch)
            .with_context(|| Obstacle(format!("the branch {} is gone", worktree.branch)))?;
        let method = method_for(self.job, &self.conclusion);
        let plan = Plan::make(worktree, &tip, method, &self.checkout)?;
        let landed = landing.land(plan, |proposal| self.approve(proposal))?;
        self.job.tally.add_notes(landed.notes);
        Ok(BranchMove {
            from: landed.before,
            to: landed.after,
        })
    }

    /// Checks the work as it would land, and returns the commit that has the task store too.
    fn approve(&mut self, proposal: &Proposal) -> Result<String> {
        let has_work = proposal.commit != proposal.head;
        if has_work && self.verified.as_ref() != Some(&proposal.commit) {
            self.job.take_back_completion(self.run.project)?;
            self.worktree
                .move_to(&self.run.config.dirs, &proposal.commit)?;
            if let Location::OwnWorktree(worktree) = &mut self.job.location {
                worktree.base.clone_from(&proposal.head);
            }
            self.note_commits(&proposal.head, &proposal.commit)?;
            self.verify(proposal)?;
            self.verified = Some(proposal.commit.clone());
        }
        self.complete(proposal)
    }

    /// Completes the task, and notes which commit it is about to land as.
    fn complete(&mut self, proposal: &Proposal) -> Result<String> {
        self.job.tell_graph(self.run.project, &self.conclusion)?;
        let commit = self.with_live_store(proposal)?;
        self.job.stage = Stage::Land {
            conclusion: self.conclusion.clone(),
            verified: self.verified.clone(),
            proposed: Some(BranchMove {
                from: proposal.head.clone(),
                to: commit.clone(),
            }),
        };
        self.job.save(self.run.state_dir)?;
        Ok(commit)
    }

    fn verify(&mut self, proposal: &Proposal) -> Result<()> {
        let Some(script) = &self.run.settings.verify else {
            return Ok(());
        };
        self.job.tally.verify_output = match self.job.away {
            Some(_) => far::check(self.run, self.job, proposal)?,
            None => verify::check_to_land(self.run, self.job, script, &proposal.head)?,
        };
        ensure!(
            self.job.tally.verify_output.is_none(),
            FailedCheck(script.clone())
        );
        Ok(())
    }

    /// The live store is the checkout's. If git tracks it, it goes into the task's commit. It stays
    /// off the job's branch, where it would conflict with the next task's if this one fails.
    fn with_live_store(&self, proposal: &Proposal) -> Result<String> {
        let git = &self.checkout;
        let commit = &proposal.commit;
        // A second copy on another branch would only stand in the way of merging that.
        if self.job.lands_apart {
            return Ok(commit.clone());
        }
        let store = self.run.project.path();
        let Ok(relative) = store.strip_prefix(&self.worktree.repository) else {
            return Ok(commit.clone());
        };
        let path = RepoPath::new(relative);
        let Some(committed) = git.file_at(commit, &path).filter(|_| store.exists()) else {
            return Ok(commit.clone());
        };
        let mut live = fs_err::read(&store)?;
        // The agent may have brought in tasks from another branch.
        let before = git.file_at(&proposal.head, &path);
        if before.as_ref() != Some(&committed) {
            live = merge_stores(before.as_deref(), &live, &committed)?;
        }
        if live == committed {
            return Ok(commit.clone());
        }
        let tree = git.put_in_tree(commit, [(&path, &live)])?;
        let text = git.text_of(commit)?;
        let parents = git.parents_of(commit)?;
        // A second commit on top of a merge would have the task's title twice in the history.
        let is_merge = parents.len() > 1;
        if *commit != proposal.head && (is_merge || text.message.contains(&self.job.trailer())) {
            return git.commit_tree(
                &tree,
                &parents.iter().map(String::as_str).collect::<Vec<_>>(),
                &text,
            );
        }
        git.commit_tree(
            &tree,
            &[commit],
            &CommitText {
                message: self.job.commit_message(&self.conclusion),
                author: None,
            },
        )
    }

    /// Landing gives the commits new hashes.
    fn note_commits(&mut self, from: &str, to: &str) -> Result<()> {
        self.job.tally.commits = self.checkout.lines([
            "rev-list",
            "--reverse",
            "--abbrev-commit",
            to,
            "--not",
            from,
            "--",
        ])?;
        Ok(())
    }
}
