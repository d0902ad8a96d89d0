//! Before and after the agent: the baseline, the plugins' review, and the commit.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail};

use super::{Held, Worker};
use crate::git::RepoPath;
use crate::plugin::{Ended, Facts};
use crate::run::attempt::{Attempt, Verdict};
use crate::run::changes::{Baseline, Changes};
use crate::run::{ID_VARIABLE, commit};
use crate::{text, ui};

const FILES_SHOWN: usize = 20;

impl Worker<'_> {
    /// Takes the baseline of a new attempt, or takes up an old one's. `earlier` is the last task's, in this run.
    pub fn begin(&self, attempt: &mut Attempt, earlier: Option<&Baseline>) -> Result<()> {
        let before_halt = attempt.baseline.clone();
        match (&mut attempt.baseline, self.place.repository.as_ref().filter(|_| !self.run.settings.no_commit)) {
            (Some(baseline), _) => baseline.resume(&self.place)?,
            (None, Some(root)) => attempt.baseline = Some(Baseline::take(&self.place, root)?),
            (None, None) => {}
        }
        if let Some(baseline) = &mut attempt.baseline {
            if let Some(earlier) = earlier.filter(|earlier| earlier.branch != baseline.branch) {
                bail!(switched(earlier, baseline.branch.as_deref()));
            }
            if attempt.item.task_id().is_some() {
                baseline.adopt_store();
            }
            match before_halt.as_ref().or(earlier).filter(|known| baseline.has_no_edits_since(known)) {
                Some(known) => baseline.saved_as.clone_from(&known.saved_as),
                None if attempt.worktree.is_none() => save_edits(baseline)?,
                None => {}
            }
        }
        attempt.save()
    }

    /// For a run that commits nothing and so takes no baseline. Its agent can still overwrite the user's edits.
    pub fn save_edits_alone(&self) -> Result<()> {
        let Some(root) = &self.place.repository else { return Ok(()) };
        save_edits(&mut Baseline::take(&self.place, root)?)
    }

    /// Everything from the agent's work to the commit. `before_commit` is for changes to the task store. After an error
    /// the attempt is left for the next run.
    pub fn carry_out(&self, attempt: &mut Attempt, before_commit: &dyn Fn(&Attempt) -> Result<()>) -> Result<()> {
        let mut steps = || {
            self.judge(attempt)?;
            attempt.save()?;
            let changes = self.review(attempt)?;
            before_commit(attempt)?;
            changes.map_or(Ok(()), |changes| self.commit(attempt, changes))
        };
        // If this fails too, the next run treats it as a crash.
        steps().inspect_err(|_| drop(self.halt(attempt)))
    }

    /// Notes what is the task's work, for a run that ends before its commit.
    fn halt(&self, attempt: &mut Attempt) -> Result<()> {
        if let Some(baseline) = attempt.baseline.as_mut().filter(|_| !attempt.is_committed) {
            let changes = baseline.changes(&self.place)?;
            add_commits(&mut attempt.outcome.commits, &changes);
            baseline.halt(changes);
        }
        attempt.save()
    }

    /// The task's work, once the plugins have let it through. `None` if there is to be no commit.
    fn review(&self, attempt: &mut Attempt) -> Result<Option<Changes>> {
        let Some(baseline) = attempt.baseline.as_mut().filter(|_| !attempt.is_committed) else { return Ok(None) };
        let (changes, outcome) = (baseline.changes(&self.place)?, &mut attempt.outcome);
        if changes.status.branch != baseline.branch {
            outcome.fail(switched(baseline, changes.status.branch.as_deref()) + "; the task's work is not committed");
            (attempt.is_committed, attempt.has_switched_branch) = (true, true);
            return Ok(None);
        }
        add_commits(&mut outcome.commits, &changes);
        baseline.note_shared(&changes);
        if outcome.verdict == Verdict::Completed && changes.is_empty() && outcome.commits.is_empty() {
            outcome.verdict = Verdict::NoChanges;
        }

        let paths = changes.uncommitted.iter().chain(&changes.committed).chain(&changes.store).collect();
        let review =
            self.plugins.review(&self.facts(), self.as_ended(outcome.sessions.last(), baseline, &changes, paths));
        if !review.holds.is_empty() {
            review.notes.iter().for_each(ui::status);
            if !self.run.settings.accept_held || !attempt.was_held {
                attempt.was_held = true;
                return Err(Held(review.holds.join("; ")).into());
            }
            outcome.notes.push(format!("committed with --accept-held, although {}", review.holds.join("; ")));
        }
        Ok(Some(changes))
    }

    fn facts(&self) -> Facts {
        Facts { agent: self.run.settings.agent.name(), ..self.place.site.facts.clone() }
    }

    fn as_ended(
        &self,
        session: Option<&String>,
        baseline: &Baseline,
        changes: &Changes,
        paths: BTreeSet<&RepoPath>,
    ) -> Ended {
        let mut ended = Ended { id: session.cloned().unwrap_or_default(), exit_code: Some(0), ..Ended::default() };
        for path in paths {
            let file = path.under(&baseline.root);
            let list = match changes.status.dirty.get(path) {
                _ if file.symlink_metadata().is_err() => &mut ended.deleted,
                Some(dirty) if !dirty.is_tracked => &mut ended.added,
                _ => &mut ended.modified,
            };
            list.push(text::slash_path(file.strip_prefix(self.place.site.dir()).unwrap_or(&file)));
        }
        ended
    }

    /// Makes the task's one commit, unless an earlier run made it before it was killed.
    fn commit(&self, attempt: &mut Attempt, changes: Changes) -> Result<()> {
        let (Some(baseline), outcome) = (&attempt.baseline, &mut attempt.outcome) else { return Ok(()) };
        let git = baseline.git().with_env(ID_VARIABLE, self.run.run_id);
        let has_failed = outcome.verdict == Verdict::Failed;
        let mut paths = changes.uncommitted;
        if !(has_failed && paths.is_empty()) && attempt.worktree.is_none() {
            paths.extend(changes.store);
        }
        if !changes.commits.is_empty() && commit::is_made(&git, &baseline.range(), &attempt.key)? {
            git.sheltered().stage(&paths)?;
        } else if !paths.is_empty() {
            let subject =
                if has_failed { format!("{} (failed, partial work)", outcome.title) } else { outcome.title.clone() };
            let message = commit::message(&subject, outcome.error.as_deref(), &attempt.key);
            let made = commit::commit(&git, &baseline.root, &changes.status, &paths, &message);
            outcome
                .commits
                .extend(made.context("the task's work is in place but not committed; put this right and run again")?);
        }
        if !baseline.saved_as.is_empty() && !baseline.shared.is_empty() {
            let saved_as = baseline.saved_as.join(" and ");
            let shared =
                text::first_few(&baseline.shared.iter().map(ToString::to_string).collect::<Vec<_>>(), FILES_SHOWN);
            outcome.notes.push(format!("the task also changed {shared}, which had uncommitted edits of yours, and took each file whole; your versions are in {saved_as}"));
        }
        let nested = changes.status.dirty.keys().filter(|path| path.is_repository());
        outcome.notes.extend(nested.map(|path| format!("{path} is a repository of its own, and is not in the commit")));
        attempt.is_committed = true;
        Ok(())
    }
}

fn save_edits(baseline: &mut Baseline) -> Result<()> {
    let edits: Vec<_> = baseline.own_edits().map(ToString::to_string).collect();
    if !edits.is_empty() {
        let name = commit::save_edits(baseline)?;
        ui::status(format_args!(
            "your uncommitted edits are saved as {name}: {}",
            text::first_few(&edits, FILES_SHOWN)
        ));
        baseline.saved_as.push(name);
    }
    Ok(())
}

fn add_commits(known: &mut Vec<String>, changes: &Changes) {
    let new: Vec<_> = changes.commits.iter().filter(|commit| !known.contains(commit)).cloned().collect();
    known.extend(new);
}

fn switched(baseline: &Baseline, now: Option<&str>) -> String {
    let name = |branch: Option<&str>| branch.unwrap_or("a detached HEAD").to_string();
    format!("the branch was switched from {} to {}", name(baseline.branch.as_deref()), name(now))
}
