//! Lends a cell a git directory of its own for each checkout, and takes the commits back.
//!
//! The private directory is mounted where the real one is, and borrows the real objects read-only.
//! Git is never run on it outside. Its files are only read as data, and what they hold is checked as
//! a stranger's push would be.

mod lend;
mod objects;
mod operation;
mod refs;
mod settle;
mod staging;

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::mounts::Mount;
use crate::config::Dirs;
use crate::git::wary::Settings;
use crate::git::{Checkout, Git, RepoPath};
use crate::isolation::Zone;
use crate::kept::{About, Content, Kept};
use crate::logging::OrLog;
use crate::storage::fence::{Fence, KnownCheckout};
use crate::storage::{self, Kind, Stamp};
use refs::Refs;

const VERSION: u32 = 1;
const RECORD_FILE: &str = "loans.json";

#[derive(Default, Deserialize, Serialize)]
pub struct Loans {
    #[serde(skip)]
    cell: PathBuf,
    /// A submodule comes after the checkout that has it.
    loans: Vec<Loan>,
}

#[derive(Deserialize, Serialize)]
struct Loan {
    checkout: KnownCheckout,
    /// The private git directory, below the cell's `git`.
    place: PathBuf,
    /// What is mounted for it from elsewhere.
    #[serde(skip)]
    borrowed: Vec<Mount>,
    /// The settings that say who commits.
    #[serde(skip)]
    identity: Settings,
    /// The refs as both sides last had them.
    refs: Refs,
    /// The branch that is checked out, or else `HEAD`.
    own_ref: String,
    /// The real index, which a hook may be given in another place.
    index: PathBuf,
    /// The state of the private index as it was lent.
    index_stamp: Option<Stamp>,
    /// The commit that the real index was moved to while the work went on.
    followed_to: Option<String>,
    /// The checkout was in the middle of a merge or a rebase.
    had_operation: bool,
    signs: bool,
    is_for_hook: bool,
}

impl Loans {
    /// `hooked` is the checkout in which a hook is to run, and the index that it is to have.
    pub fn lend(zone: &Zone, cell: &Path, hooked: Option<(&Path, &Path)>) -> Result<Self> {
        let checkouts = seal(zone)?;
        let mut planned = Vec::<(KnownCheckout, PathBuf)>::new();
        for (number, checkout) in checkouts.into_iter().enumerate() {
            // A submodule's git directory is within its parent's, and so is its private one.
            let within = planned.iter().find_map(|(outer, place)| {
                Some(place.join(checkout.git_dir.strip_prefix(&outer.git_dir).or_log()?))
            });
            planned.push((checkout, within.unwrap_or(number.to_string().into())));
        }
        // A held container has these directories mounted, so only what is in them is removed.
        for dir in storage::entries_of(&cell.join("git")) {
            storage::entries_of(&dir)
                .iter()
                .try_for_each(|entry| storage::remove_any(entry))?;
        }
        planned.retain(|(checkout, _)| Checkout::is_root(&checkout.root));
        let lend = |(checkout, place): (KnownCheckout, PathBuf)| {
            let index = hooked
                .filter(|(root, _)| *root == checkout.root)
                .map(|(_, index)| index);
            Loan::make(checkout, cell, place, index)
        };
        let loans = Self {
            cell: cell.into(),
            loans: planned.into_par_iter().map(lend).collect::<Result<_>>()?,
        };
        loans.save()?;
        for loan in &loans.loans {
            if let Some(branch) = loan.own_ref.strip_prefix("refs/heads/") {
                zone.mark_branch(&loan.checkout.common_dir, branch)?;
            }
        }
        lend::write_identity(cell, loans.loans.first())?;
        Ok(loans)
    }

    pub fn open(cell: &Path) -> Result<Option<Self>> {
        let loans = storage::read_json(&cell.join(RECORD_FILE), VERSION)?;
        Ok(loans.map(|loans| Self {
            cell: cell.into(),
            ..loans
        }))
    }

    fn save(&self) -> Result<()> {
        storage::write_json(&self.cell.join(RECORD_FILE), Kind::Private, VERSION, self)
    }

    pub fn mounts(&self, root: &Path) -> Result<Vec<Mount>> {
        let mut mounts = Vec::new();
        for Loan {
            checkout,
            place,
            borrowed,
            ..
        } in &self.loans
        {
            let pointer = checkout.root.join(".git");
            ensure!(
                dunce::canonicalize(&pointer)? == pointer,
                "{} leads through a link, which could be changed from inside; use a worktree, as --jobs and `new --repo` do",
                pointer.display()
            );
            // A mount cannot be renamed, so nothing else can be put at a path that ctask trusts.
            let pinned = checkout
                .root
                .ancestors()
                .chain(checkout.common_dir.ancestors().skip(1));
            let is_in_git = |dir: &Path| {
                self.loans
                    .iter()
                    .any(|loan| dir.starts_with(&loan.checkout.common_dir))
            };
            mounts.extend(
                pinned
                    .filter(|dir| dir.starts_with(root) && !is_in_git(dir))
                    .map(|dir| Mount::shown(dir).writable()),
            );
            if pointer.is_file() {
                mounts.push(Mount::shown(pointer));
            }
            mounts.extend(borrowed.clone());
            if place.components().count() == 1 {
                mounts.extend(
                    checkout
                        .common_dir
                        .starts_with(root)
                        .then(|| Mount::shown(&checkout.common_dir)),
                );
                mounts.push(
                    Mount::shown_at(self.cell.join("git").join(place), &checkout.git_dir)
                        .writable(),
                );
            }
        }
        Ok(mounts)
    }

    /// Moves each real branch on to what has been committed inside so far.
    pub fn take_new_commits(&mut self) {
        let mut has_moved = false;
        for loan in self.loans.iter_mut().rev() {
            has_moved |= loan.follow(&self.cell).or_log() == Some(true);
        }
        if has_moved {
            self.save().or_log();
        }
    }

    /// Takes everything back, once nothing runs inside. Returns notes for the user.
    pub fn settle(mut self) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let mut failures = Vec::new();
        for loan in self
            .loans
            .iter_mut()
            .rev()
            .filter(|loan| loan.checkout.git_dir.exists())
        {
            if let Err(error) = loan.settle(&self.cell, &mut notes) {
                failures.push(format!(
                    "what was committed in {} was not taken over: {error:#}",
                    loan.checkout.root.display()
                ));
            }
        }
        if !failures.is_empty() {
            let kept = self.keep_private_dirs()?;
            notes.extend(
                failures
                    .iter()
                    .map(|failure| format!("{failure}; it is kept in {}", kept.display())),
            );
        }
        storage::remove_file(&self.cell.join(RECORD_FILE))?;
        Ok(notes)
    }

    fn keep_private_dirs(&self) -> Result<PathBuf> {
        let dirs = Dirs::find()?;
        let kept = Kept::named(&dirs, "isolated-git", uuid::Uuid::new_v4());
        let description =
            "git directories whose commits could not be taken out of isolation".into();
        kept.describe(&About::new(
            Content::Files,
            description,
            &self.loans[0].checkout.root,
        ))?;
        storage::copy_tree(&self.cell.join("git"), &kept.dir)?;
        Ok(kept.dir)
    }
}

/// Returns the zone's checkouts. They are listed once, before anything has run inside.
fn seal(zone: &Zone) -> Result<Vec<KnownCheckout>> {
    if let Some(known) = Fence::around(&zone.root)?.and_then(|fence| fence.checkouts) {
        return Ok(known);
    }
    let mut checkouts = Vec::new();
    let is_real = |dir: &PathBuf| dir.symlink_metadata().is_ok_and(|found| found.is_dir());
    for dir in [zone.root.clone()]
        .into_iter()
        .chain(storage::entries_of(&zone.root))
        .filter(is_real)
    {
        add_with_submodules(&dir, &mut checkouts)?;
    }
    Fence::change(&zone.root, |fence| {
        let mut fence = fence?;
        checkouts = fence.checkouts.get_or_insert(checkouts.clone()).clone();
        Some(fence)
    })?;
    Ok(checkouts)
}

fn add_with_submodules(root: &Path, checkouts: &mut Vec<KnownCheckout>) -> Result<()> {
    let known = |found: Checkout| {
        Some(KnownCheckout {
            common_dir: found.common_dir()?,
            git_dir: dunce::canonicalize(&found.git_dir).or_log()?,
            root: found.root,
        })
    };
    let Some(checkout) = Checkout::at(root)
        .and_then(known)
        .filter(|found| !checkouts.contains(found))
    else {
        return Ok(());
    };
    checkouts.push(checkout);
    let listed = Git::at(root).pipe(["ls-files", "--stage", "-z"], b"")?;
    for entry in listed
        .split(|&byte| byte == 0)
        .filter(|entry| entry.starts_with(b"160000 "))
    {
        let path = entry
            .splitn(2, |&byte| byte == b'\t')
            .last()
            .unwrap_or_default();
        add_with_submodules(&RepoPath::from_bytes(path).under(root), checkouts)?;
    }
    Ok(())
}
