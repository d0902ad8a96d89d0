//! Commit: the task's one commit, which is never made twice.

use std::collections::BTreeSet;

use anyhow::{Context as _, Result};

use super::{Held, TRIES, Worker};
use crate::git::{CommitText, Git, HookRefusal, RepoPath};
use crate::job::baseline::Changes;
use crate::job::{Baseline, Conclusion, Feedback, Job, Stage, excerpt};
use crate::logging::OrLog;
use crate::storage::Stamp;
use crate::{event, text, workspace};

pub const TRAILER: &str = "Ctask-Attempt";

impl Worker<'_> {
    pub fn commit(&mut self, conclusion: Conclusion) -> Result<Stage> {
        let Some(baseline) = self.job.baseline.clone().filter(|_| !self.job.no_commit) else {
            self.job.tell_graph(self.run.project, &conclusion)?;
            return Ok(self.leave_commit(conclusion));
        };
        let git = self.run.git(&baseline.root);
        let Some(changes) = self.reviewed.take() else {
            return self.carry_on_commit(&git, &baseline, conclusion);
        };
        if self.job.is_in_checkout() {
            self.job.tell_graph(self.run.project, &conclusion)?;
        }
        match self.make_commit(&git, &baseline, &changes, &conclusion) {
            Ok(()) => Ok(self.leave_commit(conclusion)),
            Err(error) => {
                self.job.take_back_completion(self.run.project).or_log();
                self.hand_back_refusal(error, &conclusion)
            }
        }
    }

    /// An earlier run got this far. It may have made the commit; if not, the files may have
    /// changed.
    fn carry_on_commit(
        &mut self,
        git: &Git,
        baseline: &Baseline,
        conclusion: Conclusion,
    ) -> Result<Stage> {
        // A job that has come back from Land has a commit from before. Only in the checkout does the
        // baseline's head move on with the job's own commits.
        let since = if self.job.is_in_checkout() {
            &baseline.first_head
        } else {
            &baseline.head
        };
        let Some(commit) = self.job.find_commit(git, since.as_deref(), "HEAD")? else {
            return Ok(Stage::review(conclusion));
        };
        if git
            .commit_of("HEAD")
            .is_some_and(|head| head.starts_with(&commit))
        {
            git.agree_with_last_commit()?;
        }
        if self.job.is_in_checkout() {
            self.job.tell_graph(self.run.project, &conclusion)?;
        }
        self.job.tally.add_commits([commit]);
        Ok(self.leave_commit(conclusion))
    }

    fn make_commit(
        &mut self,
        git: &Git,
        baseline: &Baseline,
        changes: &Changes,
        conclusion: &Conclusion,
    ) -> Result<()> {
        let job = &*self.job;
        let mut paths = changes.uncommitted.clone();
        if conclusion.failure().is_none() || !paths.is_empty() {
            // A worktree's copy of the store is not the live one. Land brings that in.
            let is_live =
                |path: &&RepoPath| job.is_in_checkout() || **path != baseline.store_file();
            paths.extend(changes.store.iter().filter(is_live).cloned());
        }
        if !paths.is_empty() {
            let branch_name = job.worktree().map_or_else(
                || workspace::slug(job.title()),
                |worktree| worktree.label().into(),
            );
            let may_be_altered = job.worktree().is_some()
                && self.run.settings.verify.is_some()
                && git.has_commit_hook();
            let checked = may_be_altered.then(|| stamps(baseline, &paths));
            let commit = git.commit_paths(
                &changes.status,
                &paths,
                &job.commit_message(conclusion),
                &branch_name,
            )?;
            if commit.is_some() {
                self.review_hooks_work(git, changes, conclusion)?;
                if let Some(checked) = checked {
                    let has_more = git
                        .versions_in("HEAD")?
                        .iter()
                        .any(|it| !paths.contains(&it.path));
                    self.job.protection.is_check_stale |=
                        has_more || checked != stamps(baseline, &paths);
                }
            }
            self.job.tally.add_commits(commit);
        } else if !job.tally.caveats.is_empty() && !job.tally.commits.is_empty() {
            // The agent has committed everything itself, and the history must still have the caveat.
            let commit = commit_nothing(git, job.commit_message(conclusion))?;
            self.job.tally.add_commits([commit]);
        }
        let job = &mut *self.job;
        job.tally.add_notes((!changes.exposed.is_empty()).then(|| {
            format!(
                "git no longer ignores {}; the task did not write that, so it is not in the commit",
                RepoPath::listing(&changes.exposed)
            )
        }));
        let submodules = changes
            .status
            .submodules
            .keys()
            .filter(|dir| paths.iter().any(|path| path.inside(dir).is_some()));
        job.tally.add_notes(submodules.map(|dir| {
            format!("the work in the submodule {dir} is committed there too; push that first")
        }));
        let nested = changes
            .status
            .dirty
            .keys()
            .filter(|path| path.is_repository());
        job.tally
            .add_notes(nested.map(|path| {
                format!("{path} is a repository of its own, and is not in the commit")
            }));
        Ok(())
    }

    /// Sends a hook's objection to the agent, like a failed check.
    fn hand_back_refusal(&self, error: anyhow::Error, conclusion: &Conclusion) -> Result<Stage> {
        let can_try_again =
            *conclusion == Conclusion::Completed && self.tries < TRIES && !self.has_timed_out();
        match error.downcast_ref() {
            Some(HookRefusal(output)) if can_try_again => {
                event::note(format_args!(
                    "a git hook refused the commit; try {} of {TRIES}",
                    self.tries + 1
                ));

                Ok(Stage::Work {
                    feedback: Some(Feedback::Hook {
                        output: excerpt::for_agent(output),
                    }),
                })
            }
            _ if error.is::<Held>() => Err(error),
            _ => Err(error).context(
                "the task's work is in place but not committed; put this right and run again",
            ),
        }
    }

    fn leave_commit(&mut self, conclusion: Conclusion) -> Stage {
        self.job.tally.add_notes(
            self.job
                .baseline
                .as_ref()
                .and_then(Baseline::describe_shared),
        );
        self.after_commit(conclusion)
    }
}

fn stamps(baseline: &Baseline, paths: &BTreeSet<RepoPath>) -> Vec<Option<Stamp>> {
    let stamp = |path: &RepoPath| {
        Some(Stamp::of(
            &path.under(&baseline.root).symlink_metadata().or_log()?,
        ))
    };
    paths.iter().map(stamp).collect()
}

fn commit_nothing(git: &Git, message: String) -> Result<String> {
    let head = git.commit_of("HEAD").context("there is no commit")?;
    let text = CommitText {
        message,
        author: None,
    };
    let commit = git.commit_tree(&git.tree_of(&head)?, &[&head], &text)?;
    git.writing()
        .run(["update-ref", "-m", "commit: ctask", "HEAD", &commit, &head])?;
    git.run(["rev-parse", "--short", &commit])
}

impl Job {
    pub(super) fn commit_message(&self, conclusion: &Conclusion) -> String {
        let mut paragraphs = vec![text::lines(self.title())];
        if let Some(reason) = conclusion.failure() {
            paragraphs[0] += &format!(" ({}, partial work)", conclusion.verdict().name());
            paragraphs.push(text::lines(reason));
        }
        let caveats = self.tally.caveats.iter();
        paragraphs.extend(caveats.map(|caveat| format!("This {}.", text::lines(caveat))));
        paragraphs.push(self.trailer());
        paragraphs.join("\n\n") + "\n"
    }

    pub(in crate::job) fn trailer(&self) -> String {
        format!("{TRAILER}: {}", self.key)
    }

    /// Returns the short hash of the job's commit, if that is between `since` and `tip`.
    pub(super) fn find_commit(
        &self,
        git: &Git,
        since: Option<&str>,
        tip: &str,
    ) -> Result<Option<String>> {
        let search = [
            "rev-list",
            "-1",
            "--ignore-missing",
            "--abbrev-commit",
            "--fixed-strings",
            "--grep",
            &self.trailer(),
            tip,
            "--not",
        ];
        Ok(git
            .lines(search.into_iter().chain(since).chain(["--"]))?
            .pop())
    }
}
