//! Judge: a second agent reads the task and the change, and approves or says what is wrong.

use std::collections::BTreeSet;

use anyhow::Result;

use super::Worker;
use super::agent::refuse_task;
use super::limit::{Limit, Waits};
use crate::git::RepoPath;
use crate::job::baseline::Cutoff;
use crate::job::{Baseline, Conclusion, Feedback, Stage, prompt};
use crate::logging::OrLog;
use crate::process::signals;
use crate::session::{AgentMode, AgentSpec, Handoff, Record};
use crate::{event, secrets, text};

/// How often findings go back to the author before the task fails.
const ROUNDS: usize = 2;
/// The prompt may have to fit in one argument. The reviewer can read the rest in the files.
const PATCH_BYTES: usize = 48 << 10;
const FINDINGS_CHARS_SHOWN: usize = 1000;

impl Worker<'_> {
    pub fn judge(&mut self) -> Result<Stage> {
        let Some(command) = &self.run.settings.reviewer else {
            return Ok(Stage::review(Conclusion::Completed));
        };
        let head = self.place.site.head();
        let record = match self.hear_reviewer(command) {
            Ok(record) => record,
            Err(error) => return refuse_task(error).map(Stage::review),
        };
        let fail = |reason: String| Ok(Stage::review(Conclusion::failed(reason)));
        let edited = self.edited_by(&record);
        if !edited.is_empty() || self.place.site.head() != head {
            let what = if edited.is_empty() {
                "the branch".into()
            } else {
                text::first_few(&edited, 10)
            };
            return fail(format!(
                "the reviewer changed {what}, so it has not approved"
            ));
        }
        if let Some(failure) = record.failure().or_else(|| record.interruption()) {
            return fail(format!("the reviewer did not finish: {failure}"));
        }
        let Some(findings) = record.essence.report else {
            return fail("the reviewer said nothing".into());
        };
        if approves(&findings) {
            event::note(format_args!("{} has approved", record.agent));
            return Ok(Stage::review(Conclusion::Completed));
        }
        if self.job.review_rounds == ROUNDS {
            let findings = text::shorten(&findings, FINDINGS_CHARS_SHOWN);
            return fail(format!(
                "the reviewer has not approved after {ROUNDS} rounds: {findings}"
            ));
        }
        self.job.review_rounds += 1;
        // The check gets all its tries again.
        self.tries = 0;
        event::note(format_args!(
            "the reviewer has findings; round {} of {ROUNDS}",
            self.job.review_rounds
        ));
        Ok(Stage::Work {
            feedback: Some(Feedback::Findings { findings }),
        })
    }

    fn hear_reviewer(&mut self, command: &[String]) -> Result<Record> {
        let patch = match &self.job.baseline {
            Some(baseline) => self.earlier_patches(baseline) + &self.patch(baseline)?,
            None => "There is no git repository, and so no diff. Read the files.".into(),
        };
        let mut reviewer = AgentSpec {
            prompt: Some(prompt::of_review(self.job, &patch)),
            allowed_commands: Vec::new(),
            handoff: Handoff::default(),
            ..self.run.settings.agent_with(command)
        };
        // A program with no adapter cannot be made read-only, but its edits are noticed.
        let has_adapter = self.plugins.adapter(&reviewer.adapter_name())?.is_some();
        reviewer.mode = has_adapter.then_some(AgentMode::Plan);
        event::note(format_args!("{} is reviewing the work", reviewer.name()));
        let mut waits = Waits::default();
        loop {
            let record = self.session(reviewer.clone(), false)?;
            self.job.tally.add_session(&record);
            signals::check()?;
            match Limit::of(&record) {
                Some(limit)
                    if record.files_changed == 0 && self.wait_out(&limit, &mut waits)? => {}
                _ => return Ok(record),
            }
        }
    }

    /// In the checkout, earlier attempts have committed their work, which nobody has approved.
    fn earlier_patches(&self, baseline: &Baseline) -> String {
        let commits: Vec<_> = self
            .job
            .earlier
            .iter()
            .flat_map(|earlier| &earlier.commits)
            .collect();
        if commits.is_empty() {
            return String::new();
        }
        let show = |commit: &&String| {
            let flags = [
                "diff-tree",
                "--patch",
                "--root",
                "--find-renames",
                "--no-commit-id",
            ];
            baseline
                .git()
                .run(flags.into_iter().chain([commit.as_str(), "--"]))
                .or_log()
        };
        let patches = secrets::masked(Vec::from_iter(commits.iter().filter_map(show)).join("\n"));
        format!(
            "Earlier attempts made the commits {}, which are part of the change:\n\n{}\n\nSince then:\n\n",
            text::first_few(&commits, 20),
            text::shorten(&patches, PATCH_BYTES / 4)
        )
    }

    /// Returns the task's change, without the user's own edits.
    fn patch(&self, baseline: &Baseline) -> Result<String> {
        let changes = baseline.changes(&self.place, Cutoff::NONE)?;
        let (git, _scratch) = baseline.git().with_scratch_index()?;
        let empty = git.run(["mktree"])?;
        git.run([
            "read-tree",
            "--no-recurse-submodules",
            changes.head.as_ref().unwrap_or(&empty),
        ])?;
        // Git cannot stage a file of a submodule from outside. Those are named with the others.
        let submodules = &changes.status.submodules;
        let is_own = |path: &&RepoPath| !submodules.keys().any(|dir| path.inside(dir).is_some());
        git.stage(changes.uncommitted.iter().filter(is_own))?;
        let base = baseline.first_head.as_ref().unwrap_or(&empty);
        let patch = git.run([
            "diff-index",
            "--cached",
            "--patch",
            "--find-renames",
            base,
            "--",
        ])?;
        let patch = secrets::masked(patch);

        let paths: BTreeSet<_> = changes
            .uncommitted
            .iter()
            .chain(&changes.committed)
            .collect();
        let names: Vec<_> = paths.iter().map(ToString::to_string).collect();
        let shown = &patch[..patch.floor_char_boundary(PATCH_BYTES)];
        Ok(match shown.len() {
            _ if names.is_empty() => "Nothing was changed.".into(),
            length if length == patch.len() && submodules.is_empty() => patch,
            _ => format!(
                "{shown}\n\nThis diff is not complete. Read these files too: {}",
                text::first_few(&names, 200)
            ),
        })
    }

    /// Returns the files that a session changed, apart from those of the queue.
    fn edited_by(&self, record: &Record) -> Vec<String> {
        let site = self.place.site.dir();
        let store_dir = self.run.store_dir();
        let is_work = |name: &&String| {
            let path = RepoPath::new(name.as_ref());
            !self.place.is_own_file(site, &path) && !path.under(site).starts_with(&store_dir)
        };
        let lists = [
            &record.files_added,
            &record.files_modified,
            &record.files_deleted,
        ];
        lists
            .into_iter()
            .flatten()
            .filter(is_work)
            .cloned()
            .collect()
    }
}

/// Models like to make such a word bold, or to end it with a full stop.
fn approves(answer: &str) -> bool {
    let last_line = answer.trim_end().lines().last().unwrap_or_default();
    last_line.trim().trim_matches(['*', '_', '`', '.']) == "APPROVE"
}

#[cfg(test)]
mod tests {
    use super::approves;

    #[test]
    fn only_the_last_line_approves() {
        assert!(approves("Fine.\r\n**APPROVE**\r\n\r\n"));
        for answer in [
            "APPROVE\nBut wait.",
            "I do not APPROVE",
            "> APPROVE",
            "APPROVE?",
            "",
        ] {
            assert!(!approves(answer), "{answer}");
        }
    }
}
