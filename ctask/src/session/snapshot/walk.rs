//! Lists a site's files. Each is looked up through its open directory, which takes a fraction of
//! the time that a general walker spends resolving whole paths.

use std::fs::{DirEntry, Metadata};
use std::path::PathBuf;

use std::time::UNIX_EPOCH;

use chrono::{DateTime, TimeDelta, Utc};
use rayon::prelude::*;

use super::Folder;
use super::ignores::{IGNORE_FILE, Ignores};
use crate::event;
use crate::logging::OrLog;
use crate::session::site::Site;
use crate::workspace::{LOG_FILE, METADATA_FILE, NOTES_FILE, STATE_DIR};

/// The fewest directories worth reading in parallel. Reading fewer takes less time than starting a
/// thread.
const PARALLEL_FROM: usize = 16;

struct Directory {
    path: PathBuf,
    /// The path from the top of the site, in the form of [`Folder::path`].
    relative: String,
    inherited: Ignores,
}

#[derive(Default)]
struct Found {
    folders: Vec<Folder>,
    subdirectories: Vec<Directory>,
}

/// Returns the site's folders, sorted by path. Anything that cannot be read, or that vanishes
/// meanwhile, is left out.
pub fn folders_of(site: &Site) -> Vec<Folder> {
    // A workspace inherits no rules, because a dotfiles repository above it may ignore everything.
    let inherited = if site.is_workspace {
        Ignores::at_top(site.dir())
    } else {
        Ignores::above(site.dir())
    };
    let top = Directory {
        path: site.dir().into(),
        relative: String::new(),
        inherited,
    };
    let mut found = Found {
        folders: Vec::new(),
        subdirectories: vec![top],
    };
    // Showing progress also starts a thread, so a small tree is read without it.
    found.descend(site, PARALLEL_FROM);
    if !found.subdirectories.is_empty() {
        event::with_progress("looking at the files", || found.descend(site, usize::MAX));
    }
    found.folders.sort_unstable_by(|a, b| a.path.cmp(&b.path));
    found.folders
}

impl Found {
    /// Reads level after level, while fewer than `limit` directories are known.
    fn descend(&mut self, site: &Site, limit: usize) {
        while !self.subdirectories.is_empty()
            && self.folders.len() + self.subdirectories.len() < limit
        {
            for part in
                read_in_parallel(&std::mem::take(&mut self.subdirectories), site.is_workspace)
            {
                self.folders.extend(part.folders);
                self.subdirectories.extend(part.subdirectories);
            }
        }
    }
}

fn read_in_parallel(directories: &[Directory], is_workspace: bool) -> Vec<Found> {
    let read_into = |mut found: Found, directory: &Directory| {
        directory.read(is_workspace, &mut found);
        found
    };
    if directories.len() < PARALLEL_FROM {
        return vec![directories.iter().fold(Found::default(), read_into)];
    }
    directories
        .par_iter()
        .fold(Found::default, read_into)
        .collect()
}

impl Directory {
    fn read(&self, is_workspace: bool, found: &mut Found) {
        let Ok(listing) = self.path.read_dir() else {
            return;
        };
        let entries: Vec<(_, DirEntry)> = listing
            .map_while(OrLog::or_log)
            .map(|entry| (entry.file_name(), entry))
            .collect();
        let has = |wanted: &str| entries.iter().any(|(name, _)| name == wanted);
        // The rules of an outer repository stop at an inner one.
        let is_inner_repository = !self.relative.is_empty() && has(".git");
        let mut ignores = if is_inner_repository {
            Ignores::at_top(&self.path)
        } else {
            self.inherited.clone()
        };
        if has(IGNORE_FILE) {
            ignores.enter(&self.path);
        }

        let mut folder = Folder::new(self.relative.clone());
        let mut path = PathBuf::new();
        for (name, entry) in &entries {
            path.clone_from(&self.path);
            path.push(name);
            let name = name.to_string_lossy();
            let is_dir = entry.file_type().is_ok_and(|kind| kind.is_dir());
            let is_workspaces =
                |file: &str| is_workspace && file.strip_prefix(&self.relative) == Some(&name);
            let is_internal = name == ".git"
                || [STATE_DIR, METADATA_FILE, LOG_FILE]
                    .into_iter()
                    .any(is_workspaces);
            // The notes count even if the user keeps them out of git.
            if is_internal || ignores.covers(&path, is_dir) && !is_workspaces(NOTES_FILE) {
                continue;
            }
            if is_dir {
                let relative = format!("{}{name}/", self.relative);
                found.subdirectories.push(Self {
                    path: path.clone(),
                    relative,
                    inherited: ignores.clone(),
                });
            } else if let Ok(metadata) = entry.metadata() {
                folder.add(
                    &name,
                    metadata.len(),
                    modified(&metadata).unwrap_or_default(),
                );
            }
        }
        found.folders.extend(folder.finish());
    }
}

/// Returns a file's modification time, or `None` if it is out of range, as some file systems allow.
fn modified(file: &Metadata) -> Option<DateTime<Utc>> {
    match file.modified().or_log()?.duration_since(UNIX_EPOCH) {
        Ok(after) => {
            DateTime::from_timestamp(after.as_secs().try_into().or_log()?, after.subsec_nanos())
        }
        Err(before) => DateTime::UNIX_EPOCH
            .checked_sub_signed(TimeDelta::from_std(before.duration()).or_log()?),
    }
}
