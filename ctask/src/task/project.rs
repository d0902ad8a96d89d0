//! Reads and changes a project's store.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail};
use serde::{Deserialize, Serialize};

use super::board::{Actor, Board};
use super::erased::Erased;
use super::file::{FILE_LIMIT, Store, is_damage};
use super::location::{Location, STORE};
use super::model::Task;
use super::scalars::{Id, Time, Uid};
use super::shadow::{Header, Shadow};
use crate::config::Dirs;
use crate::git::{Checkout, Git};
use crate::logging::OrLog;
use crate::storage::{self, Kind, Lock, Stamp};
use crate::{event, text};

#[derive(Clone)]
pub struct Project {
    pub root: PathBuf,
    key: PathBuf,
    dirs: Dirs,
    actor: Actor,
}

/// The versions of tasks that were missing from the store at some moment.
#[derive(Default, Deserialize, Serialize)]
pub struct Checkpoint(BTreeSet<(Uid, Option<Time>)>);

impl Project {
    /// Returns the project that `dir` belongs to.
    pub fn at(dirs: &Dirs, dir: &Path, actor: Actor) -> Self {
        // Two spellings of one path must share a lock.
        let real = dunce::canonicalize(dir).unwrap_or_else(|_| dir.into());
        let Location { root, key } = Location::of(&real);
        Self {
            root,
            key,
            dirs: dirs.clone(),
            actor,
        }
    }

    pub fn path(&self) -> PathBuf {
        self.root.join(STORE)
    }

    fn shadow(&self) -> Shadow {
        Shadow::of(&self.dirs, &self.key)
    }

    /// Deletes what ctask keeps outside the working tree about the store in `root`, a directory
    /// that has been deleted.
    pub fn forget(dirs: &Dirs, root: &Path) -> Result<()> {
        Shadow::of(dirs, &root.join(STORE)).forget()
    }

    /// Reads the board without writing anything. No lock is needed, because the file is only ever
    /// replaced whole.
    pub fn read(&self) -> Result<Board> {
        self.load(&self.shadow().header()?)
    }

    fn load(&self, header: &Header) -> Result<Board> {
        let path = self.path();
        let json = storage::read_text(&path, FILE_LIMIT)?.or_else(|| self.left_out_by_git());
        // When git cannot find the merge driver, it leaves one side in place with no conflict
        // markers, so only the index shows the conflict.
        if json.is_some()
            && Checkout::containing(&self.root)
                .is_some_and(|checkout| checkout.may_have_conflicts())
        {
            let unmerged = Git::at(&self.root)
                .run(["ls-files", "--unmerged", "--", STORE])
                .or_log()
                .unwrap_or_default();
            if !unmerged.is_empty() {
                bail!(
                    "{} has a merge conflict; run: ctask task repair",
                    path.display()
                );
            }
        }
        let mut store = Store::parse(&json.unwrap_or_default(), &path).map_err(|error| match header.stamp {
            Some(_) if is_damage(&error) => {
                anyhow!("{error:#}; mend it, or go back to what ctask last wrote with: ctask task repair --restore")
            }
            _ => error,
        })?;
        if let Some(id) = store.repeated_id() {
            bail!(
                "{} has two tasks called {id}; run: ctask task repair",
                path.display()
            );
        }
        store.resolve_links();
        header.restore_claims(&mut store);
        Ok(Board::new(store, header.highest_id, self.actor.clone()))
    }

    /// A sparse checkout may leave the store out. A new one would lack the branch's tasks, so this
    /// returns the one that git has.
    fn left_out_by_git(&self) -> Option<String> {
        let checkout = Checkout::containing(&self.root)?;
        if !checkout.git_dir.join("info/sparse-checkout").exists() {
            return None;
        }
        let json = Git::at(&self.root).pipe(["cat-file", "--filters", &format!(":./{STORE}")], b"");
        storage::decode(json.or_log()?, &self.path()).or_log()
    }

    /// Returns the next ready task, and claims it in the same step if `claim` is set.
    pub fn next(&self, claim: bool) -> Result<(Option<Id>, Board)> {
        if claim {
            return self.change(Board::claim_next);
        }
        self.read()
            .map(|board| (board.ready().first().map(|task| task.id), board))
    }

    /// Locks the store, so that ctask does not change it while git reads or replaces it.
    pub fn lock(&self) -> Result<Lock> {
        Self::lock_file(&self.dirs, &self.path())
    }

    /// Locks the store at `path`, as [`Self::lock`] does for a project's own store.
    pub fn lock_file(dirs: &Dirs, path: &Path) -> Result<Lock> {
        dirs.locks().acquire(path)
    }

    /// Locks and reads the store, applies `change`, and writes the result. The store is not written
    /// if `change` fails or changes nothing.
    pub fn change<T>(&self, change: impl FnOnce(&mut Board) -> Result<T>) -> Result<(T, Board)> {
        self.rewrite(|board, _, newly_erased| {
            if newly_erased > 0 {
                let lost = text::count(newly_erased, "task");
                event::note(format_args!(
                    "note: the latest state of {lost} is no longer in the store; `ctask task repair --restore` brings it back"
                ));
            }
            change(board)
        })
    }

    /// Returns what the store's file would hold after `change`, and writes nothing.
    pub fn preview(&self, change: impl FnOnce(&mut Board) -> Result<()>) -> Result<Vec<u8>> {
        let mut board = self.read()?;
        change(&mut board)?;
        board.store.pin_and_serialize()
    }

    /// Tells whether the user completed a task that a session had claimed.
    pub fn was_completed_by_hand(&self, task: &Task) -> bool {
        self.shadow()
            .header()
            .is_ok_and(|header| header.completed_by_hand.contains(&task.uid))
    }

    pub(super) fn has_copy(&self) -> Result<bool> {
        Ok(self.shadow().header()?.stamp.is_some())
    }

    /// Restores the tasks that git erased, and returns messages that name them.
    pub(super) fn restore(&self) -> Result<Vec<String>> {
        Ok(self
            .rewrite(|board, erased, _| Ok(erased.restore(board)))?
            .0)
    }

    /// Records which versions of tasks are erased now, so that [`Self::restore_since`] can leave
    /// those erased.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let shadow = self.shadow();
        let header = shadow.header()?;
        let erased = if self.was_replaced(&header) {
            shadow.erased_from(&self.load(&header)?.store).0
        } else {
            shadow.kept_erased()
        };
        Ok(Checkpoint(
            erased
                .tasks
                .iter()
                .map(|task| (task.uid, task.changed_at()))
                .collect(),
        ))
    }

    /// Restores the tasks that have been erased since the checkpoint, and returns how many there
    /// were.
    pub fn restore_since(&self, checkpoint: &Checkpoint) -> Result<usize> {
        if self.checkpoint()?.0.is_subset(&checkpoint.0) {
            return Ok(0);
        }
        let restore = |board: &mut Board, erased: &Erased, _| {
            let mut versions = erased.versions.clone();
            versions
                .tasks
                .retain(|task| !checkpoint.0.contains(&(task.uid, task.changed_at())));
            let count = versions.tasks.len();
            Erased::new(versions, &board.store).restore(board);
            Ok(count)
        };
        Ok(self.rewrite(restore)?.0)
    }

    /// Tells whether something other than ctask has written or removed the store.
    fn was_replaced(&self, header: &Header) -> bool {
        header.stamp.is_some()
            && header.stamp != self.path().metadata().or_log().as_ref().map(Stamp::of)
    }

    /// Applies `change` to the store under its lock. Besides the board, `change` is given the
    /// erased tasks and the number of them that were erased since the last write.
    fn rewrite<T>(
        &self,
        change: impl FnOnce(&mut Board, &Erased, usize) -> Result<T>,
    ) -> Result<(T, Board)> {
        let _lock = self.lock()?;
        let path = self.path();
        let shadow = self.shadow();
        let header = shadow.header()?;
        let mut board = self.load(&header)?;
        let was_replaced = self.was_replaced(&header);
        let (versions, newly) = if was_replaced {
            shadow.erased_from(&board.store)
        } else {
            (shadow.kept_erased(), 0)
        };
        if was_replaced {
            shadow.keep_erased(&versions)?;
        }
        let erased = Erased::new(versions, &board.store);
        let result = change(&mut board, &erased, newly)?;
        if board.is_changed {
            let json = board.store.pin_and_serialize()?;
            fs_err::create_dir_all(path.parent().context("the store has no directory")?)?;
            storage::replace(&path, Kind::Document, &json)?;
            // The store is already written, so a later failure is only a warning.
            shadow
                .save(header, &board, &json, Stamp::of(&fs_err::metadata(&path)?))
                .unwrap_or_else(event::warn);
            if !erased.is_empty() {
                shadow
                    .keep_erased(&erased.remaining_after(&board.store))
                    .unwrap_or_else(event::warn);
            }
        }
        Ok((result, board))
    }
}
