//! Provides locks that the system releases when their holder dies, so none is ever stuck.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::read::{decode, encode_like};
use super::{Kind, create_private_dir, path_key, read_bytes, read_json, replace, write_json};
use crate::event;

/// A file lock that is held until it is dropped.
#[must_use]
pub struct Lock {
    file: File,
}

impl Lock {
    /// Takes the lock at `path`, or returns `None` if someone holds it.
    pub fn try_acquire(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => {
                Err(error).with_context(|| format!("cannot lock {}", path.display()))
            }
        }
    }

    /// Waits for the lock at `path`, which guards `subject`.
    pub fn acquire(path: &Path, subject: &Path) -> Result<Self> {
        if let Some(lock) = Self::try_acquire(path)? {
            return Ok(lock);
        }
        let file = open(path)?;
        event::with_progress(
            format!(
                "waiting for another ctask to finish with {}",
                subject.display()
            ),
            || file.lock(),
        )
        .with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self { file })
    }

    /// Takes the lock at `path` together with anyone else who shares it.
    pub fn acquire_shared(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock_shared()
            .with_context(|| format!("cannot lock {}", path.display()))?;
        Ok(Self { file })
    }

    /// Returns another handle to the lock, which holds it for as long as the handle is open.
    pub fn share(&self) -> Result<File> {
        Ok(self.file.try_clone()?)
    }

    /// Makes every process that is started from now on hold the lock too, until that process ends.
    pub fn pass_to_children(&self) -> Result<()> {
        #[cfg(unix)]
        rustix::io::fcntl_setfd(&self.file, rustix::io::FdFlags::empty())?;
        Ok(())
    }

    pub fn is_held(path: &Path) -> bool {
        File::open(path)
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }
}

fn open(path: &Path) -> Result<File> {
    Ok(fs_err::OpenOptions::new()
        .create(true)
        .truncate(false)
        .read(true)
        .write(true)
        .open(path)?
        .into_parts()
        .0)
}

/// The directory of lock files. They are kept apart from what they guard, which gets renamed,
/// cleaned and committed.
pub struct Locks(PathBuf);

impl Locks {
    pub fn new(dir: PathBuf) -> Self {
        Self(dir)
    }

    pub fn acquire(&self, subject: &Path) -> Result<Lock> {
        create_private_dir(&self.0)?;
        Lock::acquire(&self.0.join(path_key(subject)), subject)
    }

    /// Locks, reads, changes and replaces a text file, keeping its encoding. `change` gets `None`
    /// if the file does not exist.
    pub fn rewrite(
        &self,
        path: &Path,
        kind: Kind,
        limit: u64,
        change: impl FnOnce(Option<String>) -> Result<String>,
    ) -> Result<()> {
        let _lock = self.acquire(path)?;
        let old = read_bytes(path, limit)?;
        let new = change(old.clone().map(|bytes| decode(bytes, path)).transpose()?)?;
        let new = encode_like(old.as_deref().unwrap_or_default(), new);
        if old.as_ref() == Some(&new) {
            Ok(())
        } else {
            replace(path, kind, new)
        }
    }

    /// Locks, reads, changes and replaces one of ctask's JSON files, and returns the new value. A
    /// missing file starts from the default value.
    pub fn rewrite_json<T: Default + DeserializeOwned + Serialize>(
        &self,
        path: &Path,
        kind: Kind,
        version: u32,
        change: impl FnOnce(&mut T),
    ) -> Result<T> {
        let _lock = self.acquire(path)?;
        let mut value = read_json(path, version)?.unwrap_or_default();
        change(&mut value);
        write_json(path, kind, version, &value)?;
        Ok(value)
    }
}
