//! A job in the user's checkout shares its files with the user. This takes stock of what the task
//! did there, and keeps that apart from what the user does between one run and the next.

use std::path::Path;
use std::time::SystemTime;

use anyhow::Result;

use super::baseline::{Baseline, Changes, Cutoff, fingerprint};
use super::guard::Guard;
use super::swap::Swap;
use super::{Interruption, Job, Place};
use crate::config::Dirs;
use crate::git::{RepoPath, Status};
use crate::task::Project;
use crate::text;

impl Job {
    /// Finds the task's changes, after undoing any harm that it did to the user's edits and making
    /// sure that no commit is lost. Returns `None` without git.
    pub(super) fn take_stock(&mut self, place: &Place, cutoff: Cutoff) -> Result<Option<Changes>> {
        let is_in_checkout = self.is_in_checkout();
        let Some(baseline) = &mut self.baseline else {
            return Ok(None);
        };
        let mut changes = baseline.changes(place, cutoff)?;
        if let Some(note) = baseline.restore_edits(&changes, cutoff) {
            self.tally.add_notes([note]);
            changes = baseline.changes(place, cutoff)?;
        }
        baseline.note_shared(&changes);
        if changes.status.branch != baseline.branch {
            // The task may have committed on a detached HEAD, or reset the branch before it left.
            let git = baseline.git();
            for (kind, commit) in [
                ("detached", &changes.status.head),
                ("dropped", &baseline.head),
            ] {
                if let Some(commit) = commit.as_ref().filter(|commit| !git.is_on_a_branch(commit)) {
                    let branch = git.keep_on_branch(commit, &format!("{kind}-{commit:.7}"))?;
                    self.tally.add_notes([format!(
                        "kept the commits that were on no branch as {branch}"
                    )]);
                }
            }
            return Ok(Some(changes));
        }
        self.tally.add_commits(changes.commits.clone());
        let dropped = baseline.dropped_commits(&changes)?;
        if let Some(old_head) = baseline.head.as_ref().filter(|_| !dropped.is_empty()) {
            let git = baseline.git();
            let mut reason = format!(
                "the task dropped {} from the branch ({})",
                text::count(dropped.len(), "earlier commit"),
                text::first_few(&dropped, 5)
            );
            let is_first_drop = self.stop_reason.is_none();
            let needs_branch = is_in_checkout && is_first_drop || !git.is_on_a_branch(old_head);
            if needs_branch {
                let branch = git.keep_on_branch(old_head, &format!("dropped-{old_head:.7}"))?;
                reason += &format!("; {branch} still has that work");
            }
            if is_first_drop {
                self.stop_reason = Some(reason);
            } else if needs_branch {
                self.tally.add_notes([reason]);
            }
        }
        Ok(Some(changes))
    }

    /// Notes what is the task's work, for a run that ends before the commit.
    pub(super) fn halt(&mut self, place: &Place, cutoff: Cutoff, how: Interruption) -> Result<()> {
        self.interruption = Some(how);
        if !self.is_in_checkout() || self.stage.is_past_commit() {
            return Ok(());
        }
        let changes = self.take_stock(place, cutoff)?;
        if let Some((baseline, changes)) = self.baseline.as_mut().zip(changes) {
            let with_fingerprint = |path: RepoPath| {
                let file = path.under(&baseline.root);
                // A state that matches nothing has the next run save the file, in case it is the user's.
                let state = if cutoff.is_close_to(&file) {
                    String::new()
                } else {
                    fingerprint(&file)
                };
                (path, state)
            };
            baseline.halted = Some(
                changes
                    .uncommitted
                    .into_iter()
                    .chain(changes.store)
                    .map(with_fingerprint)
                    .collect(),
            );
            baseline.earlier_files = changes.committed;
        }
        Ok(())
    }

    /// A check may have been running with earlier versions in place of the task's files. Those are
    /// the task's work, although they come back after it was halted.
    pub(super) fn take_back_swapped_files(&mut self, dirs: &Dirs, state_dir: &Path) -> Result<()> {
        let files = Swap::of(dirs, state_dir, &self.key).end()?;
        let Some(Baseline {
            root,
            halted: Some(work),
            ..
        }) = &mut self.baseline
        else {
            return Ok(());
        };
        for file in files {
            work.insert(RepoPath::new(file.strip_prefix(&root)?), fingerprint(&file));
        }
        Ok(())
    }

    /// Does for the jobs of a killed run what that run would have done had it been stopped.
    /// `last_alive` is when its processes ended, if that is known.
    pub fn settle_after_kill(
        dirs: &Dirs,
        place: &Place,
        project: &Project,
        state_dir: &Path,
        last_alive: Option<SystemTime>,
    ) -> Result<()> {
        let guard = Guard::open(dirs, place).filter(|_| state_dir == place.state_dir(dirs));
        let mut note = guard
            .as_ref()
            .map(|guard| guard.restore(dirs, project))
            .transpose()?
            .flatten();
        for mut job in Self::unfinished(state_dir)? {
            if job.interruption.is_none() {
                if job.is_in_checkout() {
                    job.tally.add_notes(note.take());
                }
                job.halt(place, Cutoff(last_alive), Interruption::Killed)?;
                job.take_back_swapped_files(dirs, state_dir)?;
                job.save(state_dir)?;
            }
        }
        guard.map_or(Ok(()), |guard| guard.end())
    }
}

impl Baseline {
    /// Starts again from the present state. The task's halted work stays among the edits for now if
    /// the user has changed it, so that it gets saved. [`Self::reclaim_halted_work`] comes next.
    pub(super) fn resume(&mut self, place: &Place, status: &Status) {
        let now = Self::of(place, &self.root, self.store_dir.clone(), status);
        let Some(work) = &self.halted else { return };
        self.head = now.head;
        self.edits = now.edits;
        self.edits
            .retain(|path, state| work.get(path) != Some(state));
        self.saved_dir = None;
    }

    pub(super) fn reclaim_halted_work(&mut self) {
        let work = self.halted.take().unwrap_or_default();
        self.edits.retain(|path, _| !work.contains_key(path));
    }
}
