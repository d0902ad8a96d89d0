//! Reads version 1 of the journal, which ctask 0.1.0 wrote.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use serde::Deserialize;

use super::{Baseline, Conclusion, Interruption, Item, Job, Location, Outcome, Stage, Verdict};
use crate::git::RepoPath;
use crate::worktree::Worktree;

#[derive(Deserialize)]
pub struct OldJob {
    key: String,
    item: Item,
    baseline: Option<OldBaseline>,
    worktree: Option<Worktree>,
    previous_session: Option<String>,
    earlier_plan: Option<String>,
    outcome: Outcome,
    was_held: bool,
    has_switched_branch: bool,
    is_committed: bool,
    #[serde(default)]
    integration: Integration,
}

#[derive(Deserialize)]
struct OldBaseline {
    root: PathBuf,
    head: Option<String>,
    branch: Option<String>,
    edits: BTreeMap<RepoPath, String>,
    saved_as: Vec<String>,
    halted: Option<BTreeSet<RepoPath>>,
    shared: BTreeSet<RepoPath>,
    earlier_files: BTreeSet<RepoPath>,
}

#[derive(Default, Deserialize)]
enum Integration {
    #[default]
    NotBegun,
    Landing {},
    Over {},
}

impl OldJob {
    fn stage(&self) -> Stage {
        let conclusion = match self.outcome.verdict {
            Verdict::Completed => Conclusion::Completed,
            Verdict::NoChanges => Conclusion::NoChanges,
            Verdict::Planned => Conclusion::Planned,
            Verdict::Failed | Verdict::NeedsInput => {
                Conclusion::failed(self.outcome.error.as_deref().unwrap_or("it failed"))
            }
            Verdict::Unfinished | Verdict::Held if self.baseline.is_none() => {
                return Stage::Prepare;
            }
            Verdict::Unfinished | Verdict::Held => return Stage::Work { feedback: None },
        };
        let may_land =
            conclusion.failure().is_none() && !matches!(self.integration, Integration::Over {});
        match &self.worktree {
            // Its commit may have been made, and the Commit stage looks for that first.
            _ if !self.is_committed && !self.was_held => Stage::Commit { conclusion },
            _ if !self.is_committed => Stage::Review {
                conclusion,
                was_held: true,
            },
            None => Stage::Done { conclusion },
            Some(_) if may_land => Stage::Land {
                conclusion,
                verified: None,
                proposed: None,
            },
            Some(_) => Stage::Retire {
                conclusion,
                landed_as: None,
            },
        }
    }
}

impl From<OldJob> for Job {
    fn from(old: OldJob) -> Self {
        let stage = old.stage();
        let was_halted = old
            .baseline
            .as_ref()
            .is_some_and(|baseline| baseline.halted.is_some());
        let location = match old.worktree {
            Some(mut worktree) => {
                worktree.began_on_base_branch = true;
                Location::OwnWorktree(worktree)
            }
            None => Location::Checkout,
        };
        let is_in_worktree = matches!(location, Location::OwnWorktree(_));
        Self {
            key: old.key,
            no_commit: old.baseline.is_none() && !is_in_worktree && stage.conclusion().is_some(),
            stage,
            baseline: old.baseline.map(Baseline::from),
            interruption: was_halted.then_some(Interruption::Stopped),
            stop_reason: old
                .has_switched_branch
                .then(|| "the branch was switched".into()),
            previous_session: old.previous_session,

            earlier_plan: old.earlier_plan,
            tally: old.outcome.tally,
            ..Self::new(old.item, location)
        }
    }
}

impl From<OldBaseline> for Baseline {
    fn from(old: OldBaseline) -> Self {
        let unknown_state = |path| (path, String::new());
        Self {
            root: old.root,
            store_dir: RepoPath::from_bytes(b".tasks"),
            first_head: old.head.clone(),
            head: old.head,
            branch: old.branch,
            edits: old.edits,
            saved_in: old.saved_as,
            saved_dir: None,
            began: None,
            halted: old
                .halted
                .map(|work| work.into_iter().map(unknown_state).collect()),
            shared: old.shared,
            earlier_files: old.earlier_files,
        }
    }
}
