//! Ignored files, which git does not count as work, and which may be all that an agent was asked to make.

use std::path::Path;

use walkdir::{DirEntry, WalkDir};

use super::Worktree;

const CACHE_NAMES: [&str; 2] = ["node_modules", "__pycache__"];
/// A directory that holds one of these says that it can be made again.
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

impl Worktree {
    /// Whether an ignored file outside any cache was written after `marker` was. In doubt, one was.
    pub fn has_ignored_files_newer_than(&self, marker: &Path) -> bool {
        let listing =
            self.git().paths(["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"]);
        let (Ok(ignored), Ok(since)) = (listing, marker.metadata().and_then(|marker| marker.modified())) else {
            return true;
        };
        let is_cache = |entry: &DirEntry| {
            CACHE_NAMES.iter().any(|name| entry.file_name() == *name)
                || entry.file_type().is_dir() && CACHE_MARKS.iter().any(|mark| entry.path().join(mark).exists())
        };
        let is_new = |entry: DirEntry| {
            let written = entry.metadata().ok().and_then(|file| file.modified().ok());
            entry.file_type().is_file() && written.is_none_or(|written| written > since)
        };
        let made_here = ignored.iter().filter(|path| !self.included.contains_key(path));
        made_here
            .flat_map(|path| WalkDir::new(path.under(&self.path)).into_iter().filter_entry(|entry| !is_cache(entry)))
            .any(|entry| entry.map_or(true, is_new))
    }
}
