//! Finds the files of a worktree that git does not have. It walks the directory itself, because
//! `git status` is silent about much: ignored files, files marked as unchanged, a repository inside
//! a tracked directory, and files in a submodule that is not checked out.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::git::{Checkout, Git, RepoPath, Status};
use crate::logging::OrLog;
use crate::storage::Stamp;

/// Tools make these again by themselves.
const CACHE_NAMES: [&str; 9] = [
    "node_modules",
    "__pycache__",
    ".gradle",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".tox",
    ".turbo",
    ".DS_Store",
];
/// A directory that holds one of these says that it can be made again.
const CACHE_MARKS: [&str; 2] = ["CACHEDIR.TAG", "pyvenv.cfg"];

/// Tells whether a file that git lacks is safe all the same.
type IsSafe<'a> = &'a dyn Fn(&RepoPath, &Stamp) -> bool;

pub struct Survey<'a> {
    root: &'a Path,
    status: &'a Status,
    tracked: HashSet<RepoPath>,
    /// Tracked files with edits that git has been told to overlook.
    overlooked: HashSet<RepoPath>,
    /// The `.git` files of the worktree and of its submodules, which only point elsewhere.
    links: HashSet<RepoPath>,
}

/// What a directory holds.
#[derive(Default)]
struct Found {
    unsaved: Vec<RepoPath>,
    has_safe: bool,
    has_tracked: bool,
}

impl<'a> Survey<'a> {
    pub fn of(root: &'a Path, status: &'a Status) -> Result<Self> {
        let mut survey = Self {
            root,
            status,
            tracked: HashSet::new(),
            overlooked: HashSet::new(),
            links: HashSet::new(),
        };
        survey.read_index(&RepoPath::default())?;
        Ok(survey)
    }

    /// Reads the index of the worktree, or of the submodule at `dir`.
    fn read_index(&mut self, dir: &RepoPath) -> Result<()> {
        let git = Git::at(&dir.under(self.root));
        self.links.insert(dir.child(&RepoPath::from_bytes(b".git")));
        let listing = git.pipe(["ls-files", "-z", "-v", "--stage"], b"")?;
        // Each entry is `TAG MODE ID STAGE`, a tab and the path.
        for entry in listing.split(|&byte| byte == 0) {
            let Some(tab) = entry.iter().position(|&byte| byte == b'\t') else {
                continue;
            };
            let [tag, mode, id, _] = str::from_utf8(&entry[..tab])?
                .split(' ')
                .collect::<Vec<_>>()[..]
            else {
                continue;
            };
            let inner = RepoPath::from_bytes(&entry[tab + 1..]);
            let path = dir.child(&inner);
            if mode == "160000" {
                if self.has_own_clone(&path) {
                    self.read_index(&path)?;
                }
                continue;
            }
            // Any other tag means that git does not look at the file.
            if tag != "H" && path.under(self.root).is_file() {
                let hash = git
                    .run([
                        "hash-object".as_ref(),
                        "--".as_ref(),
                        inner.as_path().as_os_str(),
                    ])
                    .or_log();
                if hash.as_deref() != Some(id) {
                    self.overlooked.insert(path.clone());
                }
            }
            self.tracked.insert(path);
        }
        Ok(())
    }

    /// A submodule whose git directory is anywhere but with the worktree's is a nested repository.
    fn has_own_clone(&self, path: &RepoPath) -> bool {
        let real_git_dir = |root: &Path| dunce::canonicalize(Checkout::at(root)?.git_dir).or_log();
        let inner = real_git_dir(&path.under(self.root));
        inner
            .zip(real_git_dir(self.root))
            .is_some_and(|(inner, outer)| inner.starts_with(outer.join("modules")))
    }

    pub fn is_tracked(&self, path: &RepoPath) -> bool {
        self.tracked.contains(path)
    }

    /// Returns the files that are not committed, in a cache or vouched for by `is_safe`. A
    /// directory stands for all that is in it, and ends with a slash.
    pub fn files_beyond(&self, is_safe: IsSafe) -> Result<Vec<RepoPath>> {
        let mut unsaved = self.walk(&RepoPath::default(), is_safe)?.unsaved;
        unsaved.sort();
        Ok(unsaved)
    }

    fn walk(&self, dir: &RepoPath, is_safe: IsSafe) -> Result<Found> {
        let mut found = Found::default();
        for entry in fs_err::read_dir(dir.under(self.root))? {
            let entry = entry?;
            let path = dir.child(&RepoPath::new(entry.file_name().as_ref()));
            let kind = entry.file_type()?;
            if kind.is_dir() {
                self.add_dir(&mut found, path, is_safe)?;
                continue;
            }
            let is_tracked = self.tracked.contains(&path);
            let is_edited =
                self.status.dirty.contains_key(&path) || self.overlooked.contains(&path);
            let is_disposable = || {
                self.links.contains(&path)
                    || has_cache_name(&path)
                    || !kind.is_file() && !kind.is_symlink()
            };
            found.has_tracked |= is_tracked;
            if !is_edited && (is_tracked || is_disposable())
                || is_safe(&path, &Stamp::of(&entry.metadata()?))
            {
                found.has_safe = true;
            } else {
                found.unsaved.push(path);
            }
        }
        Ok(found)
    }

    fn add_dir(&self, found: &mut Found, dir: RepoPath, is_safe: IsSafe) -> Result<()> {
        let full_path = dir.under(self.root);
        let is_marked = || CACHE_MARKS.iter().any(|mark| full_path.join(mark).exists());
        if (has_cache_name(&dir) || is_marked()) && !self.status.has_dirty_inside(&dir) {
            found.has_safe = true;
            return Ok(());
        }
        let inner = self.walk(&dir, is_safe)?;
        // A part of a repository would be of no use.
        let is_repository =
            || full_path.ends_with(".git") || full_path.join(".git").is_dir() && !inner.has_tracked;
        if !inner.unsaved.is_empty() && (!inner.has_safe && !inner.has_tracked || is_repository()) {
            found.unsaved.push(dir.to_dir());
        } else {
            found.unsaved.extend(inner.unsaved);
            found.has_safe |= inner.has_safe;
            found.has_tracked |= inner.has_tracked;
        }
        Ok(())
    }
}

fn has_cache_name(path: &RepoPath) -> bool {
    path.as_path()
        .file_name()
        .is_some_and(|name| CACHE_NAMES.iter().any(|cache| name == *cache))
}
