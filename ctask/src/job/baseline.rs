//! Tells a task's work from what was uncommitted before it: the user's edits, or what set-up made.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Place;
use crate::git::{Checkout, Git, RepoPath, Status};
use crate::logging::OrLog;
use crate::storage::{self, Stamp};

/// A larger file is judged by its stamp, so that a big untracked file is not read for every task.
const HASH_LIMIT: u64 = 8 << 20;
/// On a busy machine, a crash may be noticed this late.
const UNCERTAINTY: Duration = Duration::from_secs(1);
const JUST_AFTER: Duration = Duration::from_secs(3);
/// The fingerprint of a file that has been deleted.
pub(super) const ABSENT: &str = "absent";

/// How a checkout stood when a task began, or was last carried on.
#[derive(Clone, Deserialize, Serialize)]
pub struct Baseline {
    pub(super) root: PathBuf,
    /// The directory of the task store and the plans.
    pub(super) store_dir: RepoPath,
    /// The commit that the task began at.
    pub(super) first_head: Option<String>,
    /// The commit that it began at or was last carried on from.
    pub(super) head: Option<String>,
    pub(super) branch: Option<String>,
    /// The uncommitted files that are not the task's, each with a fingerprint.
    pub(super) edits: BTreeMap<RepoPath, String>,
    /// Each place that the user's edits have been saved in, as the user is told it.
    pub(super) saved_in: Vec<String>,
    /// The latest of those, which has them all as they are in `edits`.
    pub(super) saved_dir: Option<PathBuf>,
    /// The task's work as it stood when the run ended. What else changes before the next run is the
    /// user's.
    pub(super) halted: Option<BTreeMap<RepoPath, String>>,
    /// The files in which the task's work and the user's edits are mixed.
    pub(super) shared: BTreeSet<RepoPath>,
    /// The files in the commits that the agent made in earlier runs.
    pub(super) earlier_files: BTreeSet<RepoPath>,
    /// When the task began.
    pub(super) began: Option<SystemTime>,
}

/// What a task has done to the checkout.
#[derive(Clone)]
pub struct Changes {
    pub status: Status,
    /// The commit that the task left HEAD at.
    pub head: Option<String>,
    pub uncommitted: BTreeSet<RepoPath>,
    /// The short hashes of the commits since the baseline.
    pub commits: Vec<String>,
    /// The files in those.
    pub committed: BTreeSet<RepoPath>,
    /// The task store and the plans, if git tracks the store and they changed. They are no sign of
    /// work.
    pub store: BTreeSet<RepoPath>,
    /// Files that the task did not write, and that git no longer ignores.
    pub exposed: BTreeSet<RepoPath>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.uncommitted.is_empty() && self.commits.is_empty()
    }
}

/// After a crash, this is when the task's processes were last alive. Later changes are the user's.
#[derive(Clone, Copy)]
pub struct Cutoff(pub Option<SystemTime>);

impl Cutoff {
    pub const NONE: Self = Self(None);

    /// Tells whether the last change to a path came before the cutoff. For a deleted file, that is
    /// told by the nearest directory that is left.
    pub fn admits(self, path: &Path) -> bool {
        let Some(cutoff) = self.0 else { return true };
        // Putting other files back changes that directory too. Just after the crash, there is no
        // need to ask: the user cannot have deleted anything yet.
        let is_just_after = cutoff.elapsed().is_ok_and(|since| since < JUST_AFTER);
        if is_just_after && path.symlink_metadata().is_err() {
            return true;
        }
        let nearest = path
            .ancestors()
            .find_map(|path| path.symlink_metadata().or_log());
        nearest.is_some_and(|found| storage::changed_at(&found) < cutoff)
    }

    /// Tells whether a file changed so near the cutoff that it could have been on either side.
    pub fn is_close_to(self, path: &Path) -> bool {
        let changed = path
            .symlink_metadata()
            .or_log()
            .map(|found| storage::changed_at(&found));
        self.0
            .zip(changed)
            .is_some_and(|(cutoff, changed)| changed + UNCERTAINTY > cutoff)
    }

    fn head(self, git: &Git) -> Option<String> {
        let seconds = self
            .0?
            .duration_since(SystemTime::UNIX_EPOCH)
            .or_log()?
            .as_secs();
        git.commit_of(&format!("HEAD@{{{seconds}}}"))
    }
}

impl Baseline {
    /// Returns the files that the user had edited.
    pub fn edited_paths(&self) -> Vec<RepoPath> {
        self.edits.keys().cloned().collect()
    }

    pub(super) fn of(place: &Place, root: &Path, store_dir: RepoPath, status: &Status) -> Self {
        let with_fingerprint = |path: &RepoPath| (path.clone(), fingerprint(&path.under(root)));
        let edits = candidates(place, root, status)
            .map(with_fingerprint)
            .collect();
        Self {
            root: root.into(),
            store_dir,
            first_head: status.head.clone(),
            head: status.head.clone(),
            branch: status.branch.clone(),
            edits,
            saved_in: Vec::new(),
            saved_dir: None,
            halted: None,
            shared: BTreeSet::new(),
            earlier_files: BTreeSet::new(),
            began: Some(SystemTime::now()),
        }
    }

    /// Counts the commits that a worktree's branch has beyond `base` as the task's work, and returns
    /// their short hashes.
    pub(super) fn adopt_commits_since(&mut self, base: &str) -> Result<Vec<String>> {
        let git = self.git();
        self.first_head = Some(base.into());
        self.earlier_files = git.changed_between(base, "HEAD", "")?.into_iter().collect();
        git.lines([
            "rev-list",
            "--reverse",
            "--abbrev-commit",
            "HEAD",
            "--not",
            base,
            "--",
        ])
    }

    pub fn first_head(&self) -> Option<&str> {
        self.first_head.as_deref()
    }

    pub(super) fn git(&self) -> Git {
        Git::at(&self.root)
    }

    pub(super) fn is_in_store(&self, path: &RepoPath) -> bool {
        path.inside(&self.store_dir).is_some()
    }

    pub(super) fn store_file(&self) -> RepoPath {
        self.store_dir.child(&RepoPath::from_bytes(b"tasks.json"))
    }

    /// Returns the edits apart from the task store, which is looked after as part of the queue.
    pub(super) fn own_edits(&self) -> impl Iterator<Item = &RepoPath> {
        self.edits.keys().filter(|path| !self.is_in_store(path))
    }

    /// Makes every uncommitted change to the task store part of this task's commit, as its own
    /// claim and result are.
    pub(super) fn adopt_store(&mut self) {
        self.edits
            .retain(|path, _| path.inside(&self.store_dir).is_none());
    }

    pub(super) fn is_unchanged(&self, path: &RepoPath) -> bool {
        self.edits
            .get(path)
            .is_some_and(|before| fingerprint(&path.under(&self.root)) == *before)
    }

    pub(super) fn changes(&self, place: &Place, cutoff: Cutoff) -> Result<Changes> {
        let git = self.git();
        let status = git.status()?;
        let is_work =
            |path: &&RepoPath| !self.is_unchanged(path) && cutoff.admits(&path.under(&self.root));
        let work = candidates(place, &self.root, &status)
            .filter(is_work)
            .cloned();
        let (mut store, mut uncommitted): (BTreeSet<_>, _) =
            work.partition(|path| self.is_in_store(path));
        if !store.is_empty() && !self.is_store_tracked(&status)? {
            store.clear();
        }

        let head = cutoff.head(&git).or(status.head.clone());
        let mut commits = Vec::new();
        let mut committed = self.earlier_files.clone();
        if let Some(head) = head.as_ref().filter(|_| head != self.head) {
            let range = self
                .head
                .as_ref()
                .map_or(head.clone(), |base| format!("{base}..{head}"));
            commits = git.lines(["rev-list", "--reverse", "--abbrev-commit", &range, "--"])?;
            committed.extend(git.paths([
                "log",
                "-z",
                "--format=",
                "--name-only",
                "--no-renames",
                "--no-show-signature",
                &range,
                "--",
            ])?);
        }
        let exposed = self.exposed_among(&uncommitted, &committed, &status);
        uncommitted.retain(|path| !exposed.contains(path));
        Ok(Changes {
            status,
            head,
            exposed,
            uncommitted,
            commits,
            committed,
            store,
        })
    }

    /// A task that rewrites `.gitignore` can bring the user's `.env` into view.
    fn exposed_among(
        &self,
        uncommitted: &BTreeSet<RepoPath>,
        committed: &BTreeSet<RepoPath>,
        status: &Status,
    ) -> BTreeSet<RepoPath> {
        let is_ignore_file = |path: &RepoPath| path.as_path().ends_with(".gitignore");
        let Some(began) = self
            .began
            .filter(|_| uncommitted.iter().chain(committed).any(is_ignore_file))
        else {
            return BTreeSet::new();
        };
        let found = |path: &RepoPath| path.under(&self.root).symlink_metadata().or_log();
        // The files in a directory that was moved are as old as before.
        let name = |path: &RepoPath| path.as_path().file_name().map(ToOwned::to_owned);
        let moved: BTreeSet<_> = uncommitted
            .iter()
            .filter(|path| found(path).is_none())
            .map(name)
            .collect();
        let is_exposed = |path: &&RepoPath| {
            status
                .dirty
                .get(*path)
                .is_some_and(|dirty| !dirty.is_tracked)
                && found(path).is_some_and(|file| storage::changed_at(&file) < began)
                && !moved.contains(&name(path))
        };
        uncommitted.iter().filter(is_exposed).cloned().collect()
    }

    pub(super) fn is_store_tracked(&self, status: &Status) -> Result<bool> {
        let file = self.store_file();
        match status.dirty.get(&file) {
            Some(dirty) => Ok(dirty.is_tracked),
            None => Ok(!self
                .git()
                .paths(["ls-files", "-z", "--", &format!(":(literal){file}")])?
                .is_empty()),
        }
    }

    /// Returns the commits of the baseline's that the task has taken off the branch. One that was
    /// only reworded or rebased is still there.
    pub(super) fn dropped_commits(&self, changes: &Changes) -> Result<Vec<String>> {
        let Some(base) = self.head.as_ref().filter(|_| changes.head != self.head) else {
            return Ok(Vec::new());
        };
        let Some(head) = &changes.head else {
            return Ok(vec![format!("{base:.7}")]);
        };
        let git = self.git();
        let dropped = git.lines([
            "rev-list",
            "--cherry-pick",
            "--right-only",
            "--no-merges",
            "--abbrev-commit",
            &format!("{head}...{base}"),
            "--",
        ])?;
        if dropped.is_empty() {
            return Ok(dropped);
        }
        let trees = git.lines([
            "rev-list",
            "--no-commit-header",
            "--format=%T",
            &format!("{base}..{head}"),
            "--",
        ])?;
        let was_squashed = trees.contains(&git.tree_of(base)?);
        Ok(if was_squashed { Vec::new() } else { dropped })
    }

    /// Notes where the task has changed, committed or undone a file that the user had edited.
    pub(super) fn note_shared(&mut self, changes: &Changes) {
        let is_shared = |path: &&RepoPath| {
            changes.uncommitted.contains(*path) || !changes.status.dirty.contains_key(*path)
        };
        let shared: Vec<_> = self.own_edits().filter(is_shared).cloned().collect();
        self.shared.extend(shared);
    }
}

/// Returns the dirty paths that could be part of a commit.
fn candidates<'a>(
    place: &'a Place,
    root: &'a Path,
    status: &'a Status,
) -> impl Iterator<Item = &'a RepoPath> {
    status
        .dirty
        .keys()
        .filter(move |path| !place.is_own_file(root, path) && !path.is_repository())
}

/// Returns a text that differs if what is at `path` does.
pub(super) fn fingerprint(path: &Path) -> String {
    let Some(found) = path.symlink_metadata().or_log() else {
        return ABSENT.into();
    };
    if found.is_dir() {
        let submodule_head = Checkout::at(path).and_then(|_| Git::at(path).commit_of("HEAD"));
        return submodule_head.unwrap_or_else(|| "directory".into());
    }
    let is_small = found.is_file() && found.len() <= HASH_LIMIT;
    match is_small
        .then(|| storage::sha256_of_file(path).or_log())
        .flatten()
    {
        Some(hash) => format!("{hash} {:?}", found.permissions()),
        None => format!("{:?}", Stamp::of(&found)),
    }
}
