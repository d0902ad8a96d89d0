//! Copies, moves and measures whole trees, with their links, modes and times.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use anyhow::{Context, Result};
use rayon::prelude::*;
use walkdir::WalkDir;

use super::Stamp;
use super::fence::Pinned;
use super::write::{remove_file, remove_tree};
use crate::logging::OrLog;

/// Copies a file, a link or a directory, creating the parents of `to`. Where the file system can
/// share blocks between the copies, the standard library has it do so.
pub fn copy_tree(from: &Path, to: &Path) -> Result<()> {
    if let Some(parent) = to.parent() {
        fs_err::create_dir_all(parent)?;
    }
    let (from, to) = (Pinned::entry(from)?, Pinned::entry(to)?);
    let kind = fs_err::symlink_metadata(&*from)?.file_type();
    copy_entry(&from, &to, kind)
}

fn copy_entry(from: &Path, to: &Path, kind: std::fs::FileType) -> Result<()> {
    if kind.is_dir() {
        return copy_dir(from, to);
    }
    let copied = if kind.is_symlink() {
        copy_link(from, to)
    } else if kind.is_file() {
        copy_file(from, to)
    } else {
        // A socket or a pipe holds no data.
        Ok(())
    };
    copied.with_context(|| format!("cannot copy {} to {}", from.display(), to.display()))
}

fn copy_dir(from: &Path, to: &Path) -> Result<()> {
    fs_err::create_dir_all(to)?;
    let mut files = Vec::new();
    let mut dirs = Vec::new();
    for entry in fs_err::read_dir(from)? {
        let entry = entry?;
        let kind = entry.file_type()?;
        let list = if kind.is_dir() { &mut dirs } else { &mut files };
        list.push((entry.file_name(), kind));
    }
    let copy = |(name, kind): &(std::ffi::OsString, _)| {
        copy_entry(&from.join(name), &to.join(name), *kind)
    };
    // Threads that write in the same directory would only wait for each other.
    files.iter().try_for_each(copy)?;
    dirs.par_iter().try_for_each(copy)?;
    Ok(fs_err::set_permissions(
        to,
        fs_err::metadata(from)?.permissions(),
    )?)
}

fn copy_file(from: &Path, to: &Path) -> io::Result<()> {
    let mut source = File::open(from)?;
    let metadata = source.metadata()?;
    let mut target = replacing(to, || File::create_new(to))?;
    target.set_permissions(metadata.permissions())?;
    io::copy(&mut source, &mut target)?;
    target.set_modified(metadata.modified()?)
}

fn copy_link(from: &Path, to: &Path) -> io::Result<()> {
    let target = from.read_link()?;
    #[cfg(unix)]
    let link = || std::os::unix::fs::symlink(&target, to);
    #[cfg(windows)]
    let link = || match from.is_dir() {
        true => std::os::windows::fs::symlink_dir(&target, to),
        false => std::os::windows::fs::symlink_file(&target, to),
    };
    replacing(to, link)
}

/// Runs `create`, and if something is already at `path`, removes it and tries again. Nothing is
/// therefore written through a link.
fn replacing<T>(path: &Path, create: impl Fn() -> io::Result<T>) -> io::Result<T> {
    match create() {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => {
            std::fs::remove_file(path)?;
            create()
        }
        created => created,
    }
}

/// Makes `to` a hard link to a file if it can, and a copy otherwise.
pub fn link_or_copy(from: &Path, to: &Path) -> Result<()> {
    // Linking again would make the file look changed.
    if to.exists() && Stamp::of(&fs_err::metadata(to)?) == Stamp::of(&fs_err::metadata(from)?) {
        return Ok(());
    }
    match replacing(to, || std::fs::hard_link(from, to)).or_log() {
        Some(()) => Ok(()),
        None => copy_tree(from, to),
    }
}

/// Moves a file or a directory, creating the parents of `to`. Between file systems, the original
/// goes only once the copy is on the disk.
pub fn move_tree(from: &Path, to: &Path) -> Result<()> {
    if let Some(parent) = to.parent() {
        fs_err::create_dir_all(parent)?;
    }
    match fs_err::rename(from, to) {
        Err(error)
            if matches!(
                error.kind(),
                ErrorKind::CrossesDevices | ErrorKind::PermissionDenied
            ) =>
        {
            copy_tree(from, to)?;
            sync_tree(to)?;
            remove_any(from)
        }
        renamed => Ok(renamed?),
    }
}

/// Waits until every file under `path` is on the disk.
pub fn sync_tree(path: &Path) -> Result<()> {
    for entry in WalkDir::new(path).follow_root_links(false) {
        let entry = entry?;
        // Windows can sync only what is open for writing.
        if cfg!(unix) && !entry.path_is_symlink() {
            fs_err::File::open(entry.path())?.sync_all()?;
        }
    }
    Ok(())
}

/// Removes a file, a link or a directory, if it exists.
pub fn remove_any(path: &Path) -> Result<()> {
    if path.symlink_metadata().is_ok_and(|found| found.is_dir()) {
        remove_tree(path)
    } else {
        remove_file(path)
    }
}

/// Returns the bytes in all the files under `path`.
pub fn size_of_tree(path: &Path) -> u64 {
    let entries = WalkDir::new(path)
        .follow_root_links(false)
        .into_iter()
        .filter_map(OrLog::or_log);
    let files = entries
        .filter_map(|entry| entry.metadata().or_log())
        .filter(walkdir::Metadata::is_file);
    files.map(|file| file.len()).sum()
}
