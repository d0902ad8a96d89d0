//! Review: what the task changed, and whether the plugins let that be committed.

mod exhibits;
mod keys;

use std::fmt;
use std::path::Path;

use anyhow::Result;

use self::exhibits::{Exhibit, Exhibits};
use super::Worker;
use crate::config::repository;
use crate::git::{Git, RepoPath};
use crate::job::baseline::{Changes, Cutoff};
use crate::job::{Conclusion, Job, Stage};
use crate::logging::OrLog;
use crate::plugin::{Ended, Facts, Review};
use crate::secrets::KeyFile;
use crate::{event, text};

/// The queue cannot go on, although the task has not failed. The job waits for the next run.
#[derive(Debug)]
pub struct Held(String);

impl Worker<'_> {
    pub fn review(&mut self, mut conclusion: Conclusion, was_held: bool) -> Result<Stage> {
        // Only the check can tell whether the user has put right what it was held for.
        let was_rigged = was_held && self.job.protection.rigging.is_some();
        if was_rigged && conclusion.failure().is_none() && !self.run.settings.accept_held {
            return Ok(Stage::Verify);
        }
        let changes = self.job.take_stock(&self.place, Cutoff::NONE)?;
        if was_held {
            self.job.follow_rewritten_commits()?;
            // A rigged check has just been run again, or has been accepted as it is.
            self.job.protection.is_check_stale |= !was_rigged;
        }
        let job = &mut *self.job;
        if let Some((baseline, changes)) = job.baseline.as_ref().zip(changes.as_ref())
            && changes.status.branch != baseline.branch
        {
            let switch = baseline.describe_switch(&changes.status);
            conclusion =
                Conclusion::failed(format_args!("{switch}; the task's work is not committed"));
            job.stop_reason = Some("the branch was switched".into());
            job.no_commit = true;
        } else if let Some(reason) = &job.stop_reason {
            conclusion = Conclusion::failed(reason);
        }
        let has_changed = changes
            .as_ref()
            .map_or(job.tally.files_changed > 0, |changes| !changes.is_empty());
        if conclusion == Conclusion::Completed && !has_changed && job.tally.commits.is_empty() {
            conclusion = self.conclude_without_changes(changes.as_ref());
        }
        if !self.run.settings.is_far_side {
            self.ask_guards(changes.as_ref(), &conclusion, was_held)?;
        }
        self.reviewed = changes;
        Ok(Stage::Commit { conclusion })
    }

    /// Work that cannot land is not the same as no work, since later tasks may depend on it.
    fn conclude_without_changes(&self, changes: Option<&Changes>) -> Conclusion {
        let Some((worktree, changes)) = self.job.worktree().zip(changes) else {
            return Conclusion::NoChanges;
        };
        match changes
            .status
            .dirty
            .keys()
            .find(|path| path.is_repository())
        {
            Some(path) => Conclusion::failed(format_args!(
                "all its work is in {path}, which is a repository of its own"
            )),
            None if !worktree.stranded_commits().is_empty() => {
                Conclusion::failed("all its work is in commits that are on no branch")
            }
            None => match side_branch_with_work(&worktree.git()) {
                Some(branch) => {
                    Conclusion::failed(format_args!("all its work is on the branch {branch}"))
                }
                None => Conclusion::NoChanges,
            },
        }
    }

    fn ask_guards(
        &mut self,
        changes: Option<&Changes>,
        conclusion: &Conclusion,
        was_held: bool,
    ) -> Result<()> {
        let to_check = self.objection_to_check(changes, conclusion)?;
        let to_commit = changes.filter(|_| !self.job.no_commit);
        let review = to_commit.map(|changes| self.gather_objections(changes, conclusion));
        let mut review = review.transpose()?.unwrap_or_default();
        review.holds.extend(to_check.clone());
        let is_settings = |path: &RepoPath| path.to_string().eq_ignore_ascii_case(repository::FILE);
        if changes.is_some_and(|changes| {
            changes
                .uncommitted
                .union(&changes.committed)
                .any(is_settings)
        }) {
            review.holds.push(format!(
                "the task changed {}, which says what ctask runs",
                repository::FILE
            ));
        }
        if review.holds.is_empty() {
            return Ok(());
        }
        let holds = review.holds.join("; ");
        let note = if was_held && self.run.settings.accept_held {
            self.job
                .tally
                .caveats
                .extend(to_check.map(|reason| format!("was accepted although {reason}")));

            format!("committed with --accept-held, although {holds}")
        } else if let Some(changes) = to_commit.filter(|_| was_held && to_check.is_none())
            && self.passes_without_report(changes, conclusion)?
        {
            format!("the agent's report was left out, because {holds}")
        } else {
            return Err(self.hold(&review, conclusion));
        };
        self.job.tally.add_notes([note]);
        Ok(())
    }

    fn hold(&mut self, review: &Review, conclusion: &Conclusion) -> anyhow::Error {
        review.notes.iter().for_each(event::note);
        self.job.stage = Stage::Review {
            conclusion: conclusion.clone(),
            was_held: true,
        };
        Held(review.holds.join("; ")).into()
    }

    /// Reviews the files that a git hook has added to the commit that was just made. If they are
    /// held, the commit is undone and its files stay.
    pub(super) fn review_hooks_work(
        &mut self,
        git: &Git,
        changes: &Changes,
        conclusion: &Conclusion,
    ) -> Result<()> {
        let settings = self.run.settings;
        if settings.accept_held || settings.is_far_side || !git.has_commit_hook() {
            return Ok(());
        }
        let paths: Vec<_> = git
            .versions_in("HEAD")?
            .into_iter()
            .map(|version| version.path)
            .collect();
        let mut all = changes.clone();
        all.uncommitted.extend(
            paths
                .iter()
                .filter(|path| !changes.store.contains(path))
                .cloned(),
        );
        if all.uncommitted.len() == changes.uncommitted.len() {
            return Ok(());
        }
        let review = self.gather_objections(&all, conclusion)?;
        if review.holds.is_empty() {
            return Ok(());
        }
        if let Some(before) = &changes.status.head {
            git.writing().run([
                "update-ref",
                "-m",
                "ctask: the commit is held",
                "HEAD",
                before,
            ])?;
            git.stage_from(before, &paths)?;
        }
        Err(self.hold(&review, conclusion))
    }

    /// The user can mend any file, but not the report. So it is dropped if it is all that is wrong.
    fn passes_without_report(
        &mut self,
        changes: &Changes,
        conclusion: &Conclusion,
    ) -> Result<bool> {
        let Some(report) = self.job.tally.report.take() else {
            return Ok(false);
        };
        let passes = self
            .gather_objections(changes, conclusion)
            .map(|review| review.holds.is_empty());
        if !matches!(passes, Ok(true)) {
            self.job.tally.report = Some(report);
        }
        passes
    }

    fn gather_objections(&mut self, changes: &Changes, conclusion: &Conclusion) -> Result<Review> {
        let mut all = Review::default();
        let Some(baseline) = &self.job.baseline else {
            return Ok(all);
        };
        let exhibits = Exhibits::gather(self, baseline, changes, conclusion)?;
        let found_secret = keys::find_secret(baseline, &exhibits)?;
        let has_lost_keys = self.job.key_file.as_ref().is_some_and(KeyFile::has_changed);
        let unchecked = self.job.found_secret.as_ref().filter(|_| has_lost_keys).map(|earlier| {
            format!("{earlier}, unless you have taken it out; ctask cannot tell, because the env file has changed")
        });
        all.holds.extend(found_secret.clone().or(unchecked));
        let facts = Facts {
            agent: self.run.settings.agent.name(),
            ..self.place.site.facts.clone()
        };
        for exhibit in &exhibits.all {
            let mut ended = self.as_ended(&baseline.root, changes, exhibit);
            if exhibit.commit.is_none() {
                ended.commit_messages.clone_from(&exhibits.messages);
            }
            let review = self.plugins.review(&facts, ended);
            all.notes
                .extend(review.notes.iter().map(|note| exhibit.qualify(note)));
            all.holds
                .extend(review.holds.iter().map(|hold| exhibit.qualify(hold)));
            if !review.holds.is_empty() {
                break;
            }
        }
        if found_secret.is_some() {
            self.job.found_secret = found_secret;
        }
        Ok(all)
    }

    /// Describes the files as a session's changes, which is what the plugins' hook takes.
    fn as_ended(&self, root: &Path, changes: &Changes, exhibit: &Exhibit) -> Ended {
        let mut ended = Ended {
            id: self.job.tally.sessions.last().cloned().unwrap_or_default(),
            exit_code: self.job.exit_code,
            is_review: true,
            cost: self.job.tally.cost.cost_usd,
            report: self.job.tally.report.clone(),
            ..Ended::default()
        };
        for (path, contents) in &exhibit.files {
            let file = path.under(root);
            let name = text::slash_path(
                file.strip_prefix(self.place.site.dir())
                    .or_log()
                    .unwrap_or(&file),
            );
            let found = contents.symlink_metadata().or_log();
            if found.as_ref().is_some_and(|found| found.is_file()) {
                ended.contents.insert(name.clone(), contents.clone());
            }
            let list = match changes.status.dirty.get(path) {
                _ if found.is_none() => &mut ended.deleted,
                Some(dirty) if !dirty.is_tracked => &mut ended.added,
                _ => &mut ended.modified,
            };
            list.push(name);
        }
        ended
    }
}

/// Returns a branch on which the agent committed before it came back to the task's own.
fn side_branch_with_work(git: &Git) -> Option<String> {
    let history = git.reflog("HEAD").into_iter();
    let mut made = history.filter(|(commit, action)| {
        action.starts_with("commit") && !git.is_ancestor(commit, "HEAD")
    });
    made.find_map(|(commit, _)| {
        let holders = [
            "for-each-ref",
            "--format=%(refname:lstrip=2)",
            "--contains",
            &commit,
            "refs/heads/",
        ];
        git.lines(holders).or_log()?.pop()
    })
}

impl Job {
    /// The way to take a key out of a commit is to rewrite that commit.
    fn follow_rewritten_commits(&mut self) -> Result<()> {
        let Some(baseline) = &self.baseline else {
            return Ok(());
        };
        let git = baseline.git();
        if self
            .tally
            .commits
            .iter()
            .any(|commit| !git.is_ancestor(commit, "HEAD"))
        {
            let range = ["rev-list", "--reverse", "--abbrev-commit", "HEAD", "--not"];
            self.tally.commits = git.lines(
                range
                    .into_iter()
                    .chain(baseline.first_head.as_deref())
                    .chain(["--"]),
            )?;
        }
        Ok(())
    }
}

impl fmt::Display for Held {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "the commit is held: {}. Put that right and run again, or pass --accept-held",
            self.0
        )
    }
}

impl std::error::Error for Held {}
