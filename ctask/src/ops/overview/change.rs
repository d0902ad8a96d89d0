//! Counts how much a workspace has changed. Asking git takes several processes for each worktree, so
//! the count is remembered for as long as the files and the branches stay as they are.

use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::git::Checkout;
use crate::logging::OrLog;
use crate::session::{History, Site, Snapshot};
use crate::storage::{self, Kind, Stamp};
use crate::worktree::{FileChange, Worktree};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize)]
pub enum Change {
    /// Lines added and removed since the base.
    Lines(usize, usize),
    /// The number of files that the last session changed, for a workspace with no worktree.
    Files(usize),
}

#[derive(Deserialize, Serialize)]
struct Remembered {
    files: String,
    refs: Vec<Option<Stamp>>,
    change: Option<Change>,
}

pub fn change_of(dirs: &Dirs, site: &Site, worktrees: &[Worktree]) -> Option<Change> {
    if worktrees.is_empty() {
        let last = History::of(dirs, &site.history).records().next()?;
        return (last.files_changed > 0).then_some(Change::Files(last.files_changed));
    }
    let dir = dirs.cache.join("changes");
    let path = dir.join(format!("{}.json", site.history));
    let files = Snapshot::take(site).digest();
    let refs: Vec<_> = worktrees.iter().flat_map(stamp_refs).collect();
    let remembered = storage::read_json::<Remembered>(&path, VERSION)
        .or_log()
        .flatten();
    if let Some(same) = remembered.filter(|known| known.files == files && known.refs == refs) {
        return same.change;
    }
    let changed = worktrees.iter().map(|worktree| worktree.work()?.files());
    let changed: Vec<_> = changed
        .collect::<Result<Vec<_>, _>>()
        .or_log()?
        .into_iter()
        .flatten()
        .collect();
    let (added, removed) = FileChange::total(&changed);
    let change = (!changed.is_empty()).then_some(Change::Lines(added, removed));
    storage::create_private_dir(&dir)
        .and_then(|()| {
            storage::write_json(
                &path,
                Kind::Transient,
                VERSION,
                &Remembered {
                    files,
                    refs,
                    change,
                },
            )
        })
        .or_log();
    change
}

/// Git changes one of these files whenever it moves the worktree's branch or its base.
fn stamp_refs(worktree: &Worktree) -> Vec<Option<Stamp>> {
    let Some(checkout) = Checkout::at(&worktree.path) else {
        return Vec::new();
    };
    let common = checkout.common_dir().unwrap_or_default();
    let branches = [&worktree.branch].into_iter().chain(&worktree.base_branch);
    let shared =
        ["packed-refs", "reftable/tables.list", "FETCH_HEAD"].map(|name| common.join(name));
    branches
        .map(|branch| common.join("refs/heads").join(branch))
        .chain(shared)
        .chain(["HEAD", "index", "FETCH_HEAD"].map(|name| checkout.git_dir.join(name)))
        .map(|file| file.metadata().or_log().as_ref().map(Stamp::of))
        .collect()
}
