//! Tells a task's work from the user's uncommitted edits.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Place;
use crate::git::{Git, RepoPath, Status};
use crate::storage::{self, Stamp};

/// A larger file is judged by its stamp, so that a user's big untracked file is not read for every task.
const HASH_LIMIT: u64 = 8 << 20;

/// How the checkout stood when a task began.
#[derive(Clone, Deserialize, Serialize)]
pub struct Baseline {
    pub root: PathBuf,
    pub head: Option<String>,
    pub branch: Option<String>,
    /// The user's edits, each with a fingerprint.
    pub edits: BTreeMap<RepoPath, String>,
    /// The refs under which those are saved. There are several if the user went on while the run was halted.
    pub saved_as: Vec<String>,
    /// The task's work as it stood when the run was halted. Whatever else changes before the next run is the user's.
    halted: Option<BTreeSet<RepoPath>>,
    /// Files in which the task's work and the user's edits are mixed.
    pub shared: BTreeSet<RepoPath>,
    /// Files in the commits that the agent made before the run was halted.
    earlier_files: BTreeSet<RepoPath>,
}

/// What a task has done to the checkout.
pub struct Changes {
    pub status: Status,
    pub uncommitted: BTreeSet<RepoPath>,
    /// Short hashes of the commits since the baseline.
    pub commits: Vec<String>,
    /// The files in those.
    pub committed: BTreeSet<RepoPath>,
    /// The task store and plans, if git tracks the store and they changed. They are no sign of work.
    pub store: BTreeSet<RepoPath>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.uncommitted.is_empty() && self.commits.is_empty()
    }
}

impl Baseline {
    pub fn take(place: &Place, root: &Path) -> Result<Self> {
        let Status { head, branch, dirty, .. } = Git::at(root).status()?;
        let users = dirty.into_keys().filter(|path| !place.is_own_file(root, path) && !path.is_repository());
        let edits = users.map(|path| Ok((path.clone(), fingerprint(&path.under(root))?))).collect::<Result<_>>()?;
        let (shared, earlier_files) = Default::default();
        Ok(Self { root: root.into(), head, branch, edits, saved_as: Vec::new(), halted: None, shared, earlier_files })
    }

    pub fn git(&self) -> Git {
        Git::at(&self.root)
    }

    /// The edits that are worth telling the user of.
    pub fn own_edits(&self) -> impl Iterator<Item = &RepoPath> {
        self.edits.keys().filter(|path| !is_in_store(path))
    }

    /// Whether each of the user's edits is as it was then.
    pub fn has_no_edits_since(&self, earlier: &Self) -> bool {
        self.own_edits().all(|path| earlier.edits.get(path) == self.edits.get(path))
    }

    /// Makes every uncommitted change to the task store part of this task's commit, as its own claim and result are.
    pub fn adopt_store(&mut self) {
        self.edits.retain(|path, _| !is_in_store(path));
    }

    pub fn changes(&self, place: &Place) -> Result<Changes> {
        let status = self.git().status()?;
        let mut touched = BTreeSet::new();
        for path in status.dirty.keys().filter(|path| !place.is_own_file(&self.root, path) && !path.is_repository()) {
            if self
                .edits
                .get(path)
                .is_none_or(|before| fingerprint(&path.under(&self.root)).ok().as_ref() != Some(before))
            {
                touched.insert(path.clone());
            }
        }
        let (mut store, uncommitted): (BTreeSet<_>, _) = touched.into_iter().partition(is_in_store);
        let is_tracked = |path: &RepoPath| status.dirty[path].is_tracked;
        if !store.is_empty()
            && !store.iter().any(is_tracked)
            && self.git().paths(["ls-files", "-z", "--", ":(glob)**/.tasks/tasks.json"])?.is_empty()
        {
            store.clear();
        }

        let (mut commits, mut committed) = (Vec::new(), self.earlier_files.clone());
        if status.head != self.head && status.head.is_some() {
            let range = self.range();
            commits = self
                .git()
                .run(["rev-list", "--reverse", "--abbrev-commit", &range, "--"])?
                .lines()
                .map(String::from)
                .collect();
            committed.extend(self.git().paths([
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
        Ok(Changes { status, uncommitted, commits, committed, store })
    }

    /// The commits since the baseline.
    pub fn range(&self) -> String {
        self.head.as_ref().map_or("HEAD".into(), |head| format!("{head}..HEAD"))
    }

    /// Notes where the task has changed, committed or undone a file that the user had edited.
    pub fn note_shared(&mut self, changes: &Changes) {
        let is_shared =
            |path: &&RepoPath| changes.uncommitted.contains(*path) || !changes.status.dirty.contains_key(*path);
        let shared: Vec<_> = self.own_edits().filter(is_shared).cloned().collect();
        self.shared.extend(shared);
    }

    pub fn halt(&mut self, changes: Changes) {
        self.note_shared(&changes);
        (self.halted, self.earlier_files) =
            (Some(changes.uncommitted.into_iter().chain(changes.store).collect()), changes.committed);
    }

    pub fn is_halted(&self) -> bool {
        self.halted.is_some()
    }

    /// Starts again from the present state, less the work that was halted. After a crash there is no telling what
    /// happened since, and the old baseline stands.
    pub fn resume(&mut self, place: &Place) -> Result<()> {
        if let Some(work) = self.halted.take() {
            let now = Self::take(place, &self.root)?;
            (self.head, self.edits) = (now.head, now.edits);
            self.edits.retain(|path, _| !work.contains(path));
        }
        Ok(())
    }
}

fn is_in_store(path: &RepoPath) -> bool {
    path.under("".as_ref()).components().any(|part| part.as_os_str() == ".tasks")
}

fn fingerprint(path: &Path) -> Result<String> {
    Ok(match path.symlink_metadata() {
        Err(_) => "absent".into(),
        Ok(file) if file.is_dir() => "directory".into(),
        Ok(file)
            if file.is_file()
                && file.len() <= HASH_LIMIT
                && let Ok(hash) = storage::sha256_of_file(path) =>
        {
            format!("{hash} {:?}", file.permissions())
        }
        Ok(other) => format!("{:?}", Stamp::of(&other)),
    })
}
