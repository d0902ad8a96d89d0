//! Review: what the task changed, and whether the plugins let that be committed.

use std::collections::BTreeSet;
use std::fmt;
use std::path::Path;

use anyhow::Result;

use super::Worker;
use crate::job::baseline::{Changes, Cutoff};
use crate::job::{Conclusion, Stage};
use crate::logging::OrLog;
use crate::plugin::{Ended, Facts};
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
            conclusion = Conclusion::NoChanges;
        }
        if let Some(changes) = changes.as_ref().filter(|_| !self.job.no_commit) {
            self.ask_plugins(changes, &conclusion, was_held)?;
        }
        self.reviewed = changes;
        Ok(Stage::Commit { conclusion })
    }

    fn ask_plugins(
        &mut self,
        changes: &Changes,
        conclusion: &Conclusion,
        was_held: bool,
    ) -> Result<()> {
        let Some(root) = &self.place.repository else {
            return Ok(());
        };
        let facts = Facts {
            agent: self.run.settings.agent.name(),
            ..self.place.site.facts.clone()
        };
        let review = self.plugins.review(&facts, self.as_ended(root, changes));
        if review.holds.is_empty() {
            return Ok(());
        }
        review.notes.iter().for_each(event::note);
        let holds = review.holds.join("; ");
        if !self.run.settings.accept_held || !was_held {
            self.job.stage = Stage::Review {
                conclusion: conclusion.clone(),
                was_held: true,
            };
            return Err(Held(holds).into());
        }
        self.job
            .tally
            .add_notes([format!("committed with --accept-held, although {holds}")]);
        Ok(())
    }

    /// Describes the changes as a session's, which is what the plugins' hook takes.
    fn as_ended(&self, root: &Path, changes: &Changes) -> Ended {
        let id = self.job.tally.sessions.last().cloned().unwrap_or_default();
        let mut ended = Ended {
            id,
            exit_code: Some(0),
            ..Ended::default()
        };
        let paths: BTreeSet<_> = changes
            .uncommitted
            .iter()
            .chain(&changes.committed)
            .chain(&changes.store)
            .collect();
        for path in paths {
            let file = path.under(root);
            let list = match changes.status.dirty.get(path) {
                _ if file.symlink_metadata().is_err() => &mut ended.deleted,
                Some(dirty) if !dirty.is_tracked => &mut ended.added,
                _ => &mut ended.modified,
            };
            list.push(text::slash_path(
                file.strip_prefix(self.place.site.dir())
                    .or_log()
                    .unwrap_or(&file),
            ));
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
