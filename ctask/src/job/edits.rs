//! Keeps the user's uncommitted edits safe from an agent that works in their checkout.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result};

use super::baseline::{ABSENT, Baseline, Changes, Cutoff, fingerprint};
use crate::config::Dirs;
use crate::git::{Checkout, Git, RepoPath, Status};
use crate::kept::{About, Content, Kept, STAGED_DIR};
use crate::logging::OrLog;
use crate::{event, storage, text};

const FILES_SHOWN: usize = 20;

impl Baseline {
    /// Copies the edits to the kept area. The same edits are saved once, however many runs meet
    /// them. They are not announced if they are where `announced` says.
    pub(super) fn save_edits(
        &mut self,
        dirs: &Dirs,
        status: &Status,
        announced: Option<&Path>,
    ) -> Result<()> {
        let edits: BTreeMap<_, _> = self
            .own_edits()
            .map(|path| (path.clone(), self.edits[path].clone()))
            .collect();
        if edits.is_empty() {
            return Ok(());
        }
        let has_staged_version = |path: &&RepoPath| {
            status
                .dirty
                .get(*path)
                .is_some_and(|dirty| dirty.has_staged_version)
        };
        let staged: Vec<_> = edits.keys().filter(has_staged_version).cloned().collect();
        let mut key = serde_json::to_vec(&(self.root.to_string_lossy(), &edits))?;
        if !staged.is_empty() {
            key.extend(
                self.git()
                    .pipe(["diff", "--cached", "--raw", "--no-abbrev"], b"")?,
            );
        }
        let name = self.root.file_name().unwrap_or_default().display();
        let kept = Kept::named(dirs, &format!("edits-{name}"), key);
        let names: Vec<_> = edits.keys().map(RepoPath::to_string).collect();
        if kept.about().is_none() {
            let save = || {
                copy_edits(dirs, &self.root, &edits, &kept)?;
                self.git()
                    .export_staged(status, &staged, &kept.dir.join(STAGED_DIR))?;
                storage::sync_tree(&kept.dir)
            };
            event::with_progress("saving your uncommitted edits", save)
                .context("cannot save your uncommitted edits")?;
            let description = format!(
                "your edits in {} before a run",
                text::short_path(&self.root)
            );
            kept.describe(&About {
                fingerprints: edits,
                ..About::new(Content::Edits, description, &self.root)
            })?;
        }
        if announced != Some(&kept.dir) {
            let listing = text::first_few(&names, FILES_SHOWN);
            event::note(format_args!(
                "your uncommitted edits are saved in {}: {listing}",
                kept.shown_path()
            ));
        }
        if !self.saved_in.contains(&kept.shown_path()) {
            self.saved_in.push(kept.shown_path());
        }
        self.saved_dir = Some(kept.dir);
        Ok(())
    }

    /// Puts back each edit that the task has merely wiped out, as `git clean`, `checkout` and
    /// `stash` do. Returns a note if there was any.
    pub(super) fn restore_edits(&mut self, changes: &Changes, cutoff: Cutoff) -> Option<String> {
        let saved_dir = self
            .saved_dir
            .clone()
            .filter(|_| changes.status.branch == self.branch)?;
        let is_wiped = |path: &&RepoPath| {
            let is_work =
                changes.status.dirty.contains_key(*path) || changes.committed.contains(*path);
            !is_work && !self.is_unchanged(path) && cutoff.admits(&path.under(&self.root))
        };
        let mut restored: Vec<_> = self.own_edits().filter(is_wiped).cloned().collect();
        restored.retain(|path| self.restore(path, &saved_dir).or_log() == Some(true));
        for path in &restored {
            self.edits
                .insert(path.clone(), fingerprint(&path.under(&self.root)));
        }
        let listing = RepoPath::listing(&restored);
        let saved = text::short_path(&saved_dir);
        (!restored.is_empty())
            .then(|| format!("the task undid your uncommitted edits to {listing}, so they were put back from {saved}"))
    }

    /// Returns whether it did. What is there now is replaced only if git has it.
    fn restore(&self, path: &RepoPath, saved_dir: &Path) -> Result<bool> {
        let file = path.under(&self.root);
        if Checkout::at(&file).is_some() {
            // The edit was a submodule's commit. Git refuses this if any file is in the way.
            let checkout = ["checkout", "--quiet", "--detach", &self.edits[path], "--"];
            return Git::at(&file).writing().run(checkout).map(|_| true);
        }
        if file.symlink_metadata().is_ok() && (file.is_dir() || !is_tracked(&file)) {
            return Ok(false);
        }
        if self.edits[path] == ABSENT {
            storage::remove_file(&file)?;
        } else {
            storage::copy_tree(&path.under(saved_dir), &file)?;
        }
        Ok(true)
    }

    pub fn saved_dir(&self) -> Option<&Path> {
        self.saved_dir.as_deref()
    }

    /// Returns a note if the task's work and the user's edits are mixed in any file.
    pub(super) fn describe_shared(&self) -> Option<String> {
        if self.shared.is_empty() || self.saved_in.is_empty() {
            return None;
        }
        let names: Vec<_> = self.shared.iter().map(RepoPath::to_string).collect();
        Some(format!(
            "the task also changed {}, which had uncommitted edits of yours, and took each file whole; your versions are in {}",
            text::first_few(&names, FILES_SHOWN),
            self.saved_in.join(" and ")
        ))
    }
}

/// A file that an earlier save already has is shared with that one, so that a large file costs its
/// space once.
fn copy_edits(
    dirs: &Dirs,
    root: &Path,
    edits: &BTreeMap<RepoPath, String>,
    kept: &Kept,
) -> Result<()> {
    let saves = Kept::all(dirs)
        .into_iter()
        .filter_map(|save| Some((save.about()?, save)));
    let latest = saves
        .filter(|(about, _)| about.content == Content::Edits && about.origin == root)
        .max_by_key(|(about, _)| about.kept_at);
    storage::create_private_dir(&kept.dir)?;
    for (path, fingerprint) in edits {
        let source = path.under(root);
        let target = path.under(&kept.dir);
        // A deletion needs no copy, and a submodule's commits stay in the submodule.
        if !source.symlink_metadata().is_ok_and(|found| !found.is_dir()) {
            continue;
        }
        let earlier = latest
            .as_ref()
            .filter(|(about, _)| about.fingerprints.get(path) == Some(fingerprint));
        match earlier
            .map(|(_, save)| path.under(&save.dir))
            .filter(|copy| copy.is_file() && !copy.is_symlink())
        {
            Some(copy) => {
                fs_err::create_dir_all(target.parent().unwrap_or(&kept.dir))?;
                storage::link_or_copy(&copy, &target)?;
            }
            None => storage::copy_tree(&source, &target)?,
        }
    }
    Ok(())
}

/// The file may be in a submodule, so git is asked in the file's own directory.
fn is_tracked(file: &Path) -> bool {
    let (Some(dir), Some(name)) = (file.parent(), file.file_name()) else {
        return false;
    };
    let git = Git::at(dir).with_env("GIT_LITERAL_PATHSPECS", "1");
    git.run([
        "ls-files".as_ref(),
        "--error-unmatch".as_ref(),
        "--".as_ref(),
        name,
    ])
    .is_ok()
}
