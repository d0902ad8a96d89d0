//! Keeps the queue whole while an agent works in the checkout that holds it.
//!
//! The user may edit TODO.md at any time, and an agent may erase or rewind it with `git clean`,
//! `checkout`, `stash` or `reset`. The guard keeps a second name for each of the queue's files in
//! the data directory, follows the user's edits, and puts back what git took once the agent has
//! ended. It does not do so sooner, since that would make the agent's `git stash pop` fail.

mod erasure;

use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;
use erasure::Erasure;
use serde::{Deserialize, Serialize};

use super::Place;
use crate::config::Dirs;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Stamp};
use crate::task::{Checkpoint, Project};
use crate::text;
use crate::todo::{self, Todo};

const VERSION: u32 = 1;
/// Most editors write in place, which the second name sees at once. This is for those that replace
/// the file.
const LOOK_EVERY: Duration = Duration::from_millis(100);

#[derive(Deserialize, Serialize)]
pub struct Guard {
    #[serde(skip)]
    dir: PathBuf,
    todo: PathBuf,
    /// These are TODO.md, DONE.md and the uncommitted plans.
    files: Vec<PathBuf>,
    /// The commit that was checked out when the task began.
    head: Option<String>,
    store: Checkpoint,
}

impl Guard {
    pub fn start(
        dirs: &Dirs,
        place: &Place,
        project: &Project,
        head: Option<String>,
        plans: Vec<PathBuf>,
    ) -> Result<Self> {
        let mut files = vec![place.todo_path(), place.done_path()];
        files.extend(plans);
        // A store that cannot be read is reported by whatever uses it next.
        let store = project.checkpoint().or_log().unwrap_or_default();
        let guard = Self {
            dir: guard_dir(dirs, place),
            todo: place.todo_path(),
            files,
            head,
            store,
        };
        guard.end()?;
        storage::create_private_dir(&guard.dir)?;
        for file in &guard.files {
            guard.keep(file)?;
        }
        storage::write_json(
            &guard.dir.join("guard.json"),
            Kind::Private,
            VERSION,
            &guard,
        )?;
        Ok(guard)
    }

    /// Returns the guard of a task that is under way in the place, or was when its run was killed.
    pub fn open(dirs: &Dirs, place: &Place) -> Option<Self> {
        let dir = guard_dir(dirs, place);
        let guard = storage::read_json(&dir.join("guard.json"), VERSION).or_log()??;
        Some(Self { dir, ..guard })
    }

    /// Follows the user's edits for as long as `work` takes.
    pub fn watch<T>(&self, dirs: &Dirs, work: impl FnOnce() -> T) -> T {
        let (finished, waiting) = mpsc::channel::<()>();
        std::thread::scope(|scope| {
            scope.spawn(move || {
                let mut seen = vec![None; self.files.len()];
                while waiting.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                    for (file, seen) in self.files.iter().zip(&mut seen) {
                        if stamp(file) != *seen {
                            *seen = stamp(file);
                            self.follow(dirs, file).or_log();
                        }
                    }
                }
            });
            let _finished = finished;
            work()
        })
    }

    fn follow(&self, dirs: &Dirs, file: &Path) -> Result<()> {
        let _lock = dirs.locks().acquire(&self.copy_of(file))?;
        if self.erasure_of(file)?.is_none() {
            self.keep(file)
        } else {
            Ok(())
        }
    }

    /// Puts back what git has erased or rewound, and returns a note if there was anything.
    pub fn restore(&self, dirs: &Dirs, project: &Project) -> Result<Option<String>> {
        let mut restored = Vec::new();
        for file in &self.files {
            if self.restore_file(dirs, file)? {
                restored.push(
                    file.file_name()
                        .unwrap_or_default()
                        .to_string_lossy()
                        .into_owned(),
                );
            }
        }
        if let Some(count @ 1..) = project.restore_since(&self.store).or_log() {
            restored.push(format!("{} of the graph", text::count(count, "task")));
        }
        let listing = text::first_few(&restored, 10);
        Ok((!restored.is_empty())
            .then(|| format!("the task erased or rewound the queue, so ctask put back {listing}")))
    }

    /// Returns whether the file had been erased.
    fn restore_file(&self, dirs: &Dirs, file: &Path) -> Result<bool> {
        let copy = self.copy_of(file);
        let _lock = dirs.locks().acquire(&copy)?;
        let Some(erasure) = self.erasure_of(file)? else {
            return self.keep(file).map(|()| false);
        };
        if let Erasure::WithAdded(added) = erasure {
            let document = storage::read_text(&copy, todo::FILE_LIMIT)?.unwrap_or_default();
            storage::replace(&copy, Kind::Record, todo::with_appended(&document, &added))?;
        }
        fs_err::create_dir_all(file.parent().unwrap_or(file))?;
        storage::replace(file, Kind::Document, fs_err::read(&copy)?)?;
        self.keep(file).map(|()| true)
    }

    fn erasure_of(&self, file: &Path) -> Result<Option<Erasure>> {
        let copy = self.copy_of(file);
        if !copy.exists() || stamp(file) == stamp(&copy) {
            return Ok(None);
        }
        Erasure::find(file, &copy, self.head.as_deref(), file == self.todo)
    }

    fn keep(&self, file: &Path) -> Result<()> {
        let copy = self.copy_of(file);
        if !file.is_file() || stamp(file) == stamp(&copy) {
            return Ok(());
        }
        // The old copy goes only once the new one is there.
        let aside = copy.with_extension("new");
        storage::link_or_copy(&dunce::canonicalize(file)?, &aside)?;
        Ok(fs_err::rename(aside, copy)?)
    }

    fn copy_of(&self, file: &Path) -> PathBuf {
        self.dir.join(storage::path_key(file))
    }

    pub fn end(&self) -> Result<()> {
        storage::remove_file(&self.dir.join("guard.json"))?;
        storage::entries_of(&self.dir)
            .iter()
            .try_for_each(|copy| storage::remove_file(copy))
    }
}

/// Adds a task to TODO.md. If a run is under way there, the task is safe from its agent at once.
pub fn add_todo(dirs: &Dirs, place: &Place, todo: &Todo) -> Result<()> {
    let path = place.todo_path();
    let guard = Guard::open(dirs, place).filter(|guard| guard.todo == path);
    if let Some(guard) = &guard {
        guard.restore_file(dirs, &path)?;
    }
    todo::add(&dirs.locks(), &path, todo)?;
    // This fails if the task has just ended, and then there is nothing to guard against.
    if let Some(guard) = &guard {
        guard.keep(&path).or_log();
    }
    Ok(())
}

fn guard_dir(dirs: &Dirs, place: &Place) -> PathBuf {
    place.state_dir(dirs).join("guard")
}

fn stamp(file: &Path) -> Option<Stamp> {
    file.exists()
        .then(|| file.metadata().or_log())
        .flatten()
        .as_ref()
        .map(Stamp::of)
}
