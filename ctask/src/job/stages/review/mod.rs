//! Review: what the task changed, and whether the plugins let that be committed.

mod exhibits;
mod keys;

use std::fmt;
use std::path::Path;

use anyhow::Result;

use self::exhibits::{Exhibit, Exhibits};
use super::Worker;
use crate::job::baseline::{Changes, Cutoff};
use crate::job::{Conclusion, Stage};
use crate::logging::OrLog;
use crate::plugin::{Ended, Facts, Review};
use crate::{event, text};

/// The queue cannot go on, although the task has not failed. The job waits for the next run.
#[derive(Debug)]
pub struct Held(String);

impl Worker<'_> {
    pub fn review(&mut self, mut conclusion: Conclusion, was_held: bool) -> Result<Stage> {
        let changes = self.job.take_stock(&self.place, Cutoff::NONE)?;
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
        if let Some(changes) = changes.as_ref().filter(|_| !self.job.no_commit) {
            self.ask_guards(changes, &conclusion, was_held)?;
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
            None => Conclusion::NoChanges,
        }
    }

    fn ask_guards(
        &mut self,
        changes: &Changes,
        conclusion: &Conclusion,
        was_held: bool,
    ) -> Result<()> {
        let review = self.gather_objections(changes, conclusion)?;
        if review.holds.is_empty() {
            return Ok(());
        }
        let holds = review.holds.join("; ");
        let note = if was_held && self.run.settings.accept_held {
            format!("committed with --accept-held, although {holds}")
        } else if was_held && self.passes_without_report(changes, conclusion)? {
            format!("the agent's report was left out, because {holds}")
        } else {
            review.notes.iter().for_each(event::note);
            self.job.stage = Stage::Review {
                conclusion: conclusion.clone(),
                was_held: true,
            };
            return Err(Held(holds).into());
        };
        self.job.tally.add_notes([note]);
        Ok(())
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

    fn gather_objections(&self, changes: &Changes, conclusion: &Conclusion) -> Result<Review> {
        let mut all = Review::default();
        let Some(baseline) = &self.job.baseline else {
            return Ok(all);
        };
        let exhibits = Exhibits::gather(self, baseline, changes, conclusion)?;
        all.holds.extend(keys::find_secret(baseline, &exhibits)?);
        let facts = Facts {
            agent: self.run.settings.agent.name(),
            ..self.place.site.facts.clone()
        };
        for exhibit in &exhibits.all {
            let review = self
                .plugins
                .review(&facts, self.as_ended(&baseline.root, changes, exhibit));
            all.notes
                .extend(review.notes.iter().map(|note| exhibit.qualify(note)));
            all.holds
                .extend(review.holds.iter().map(|hold| exhibit.qualify(hold)));
            if !review.holds.is_empty() {
                break;
            }
        }
        Ok(all)
    }

    /// Describes the files as a session's changes, which is what the plugins' hook takes.
    fn as_ended(&self, root: &Path, changes: &Changes, exhibit: &Exhibit) -> Ended {
        let mut ended = Ended {
            id: self.job.tally.sessions.last().cloned().unwrap_or_default(),
            exit_code: self.job.exit_code,
            is_review: true,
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
