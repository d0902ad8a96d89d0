//! Removes a workspace.

use std::path::{Path, PathBuf};

use anyhow::Result;
use walkdir::WalkDir;

use super::{LOG_FILE, METADATA_FILE, STATE_DIR, Workspace, agent, spare, worktrees};
use crate::config::Dirs;
use crate::git::Checkout;
use crate::kept::{About, Content, Kept};
use crate::logging::OrLog;
use crate::storage;
use crate::stray::{Stray, Strays};
use crate::text;
use crate::worktree::Worktree;

/// What becomes of the files that are outside the workspace's worktrees.
#[derive(Clone, Copy, PartialEq)]
pub enum OwnFiles {
    /// The files are deleted, as the user asked.
    Delete,
    /// The files that were written after the workspace was created are moved to the kept area.
    KeepChanged,
    /// All the files are moved to the kept area, because other work depends on a repository among
    /// them.
    KeepAll,
}

impl Workspace {
    /// Removes the directory and its worktrees, or only the link if it is one. Unsaved work in a
    /// worktree is always kept. Returns notes that tell the user where things went.
    pub fn remove(&self, dirs: &Dirs, own_files: OwnFiles) -> Result<Vec<String>> {
        let mut notes = Vec::new();
        let mut worktrees = self.worktrees(dirs)?;
        if self.path.is_symlink() {
            // Only the link is removed and the files stay, so git must learn their real path.
            for worktree in &mut worktrees {
                if let Some(real) = dunce::canonicalize(&worktree.path).or_log() {
                    worktree.follow_to(&real);
                }
            }
            return self.remove_directory(dirs, || ()).map(|()| notes);
        }
        let ended = Strays::end_all_under(dirs, &self.path);
        if !ended.is_empty() {
            notes.push(format!(
                "ended what was left running there: {}",
                Stray::listing(&ended)
            ));
        }
        let mut retired = worktrees
            .iter()
            .map(|worktree| worktree.keep_unsaved(dirs))
            .collect::<Result<Vec<_>>>()?;
        notes.extend(self.keep_own_files(dirs, &worktrees, own_files)?);
        self.remove_directory(dirs, || {
            worktrees
                .iter()
                .zip(&mut retired)
                .for_each(|(worktree, retired)| worktree.release(dirs, retired));
        })?;
        for (worktree, retired) in worktrees.iter().zip(retired) {
            notes.extend(retired.describe(worktree));
        }
        Ok(notes)
    }

    /// Removes a workspace that nobody has worked in.
    pub(super) fn discard_unused(&self, dirs: &Dirs) -> Result<()> {
        let worktrees = self.worktrees(dirs)?;
        // This needs the worktrees where they are, and the directory is about to be renamed.
        worktrees
            .iter()
            .filter_map(|worktree| worktree.tear_down(dirs))
            .for_each(crate::event::warn);
        self.remove_directory(dirs, || {
            for worktree in &worktrees {
                worktree.discard_unused(dirs).or_log();
            }
        })
    }

    /// Removes the workspace's directory and records. The directory is renamed first, so that a
    /// crash cannot leave half a workspace.
    fn remove_directory(&self, dirs: &Dirs, release_worktrees: impl FnOnce()) -> Result<()> {
        let doomed = self
            .path
            .with_file_name(format!(".ctask-deleted-{}", storage::path_key(&self.path)));
        storage::remove_any(&doomed)?;
        if self.path.symlink_metadata().is_ok() {
            fs_err::rename(&self.path, &doomed)?;
        }
        release_worktrees();
        worktrees::forget(dirs, &self.path)?;
        storage::remove_any(&doomed)?;
        crate::isolation::Zone::lift(&self.path)?;
        spare::forget(dirs, &self.path)?;
        crate::plugin::forget_state_of(dirs, &self.key()).or_log();
        agent::forget(dirs, &self.path)
    }

    fn keep_own_files(
        &self,
        dirs: &Dirs,
        worktrees: &[Worktree],
        own_files: OwnFiles,
    ) -> Result<Option<String>> {
        let files = match own_files {
            OwnFiles::Delete => Vec::new(),
            OwnFiles::KeepChanged => self.changed_own_files(worktrees)?,
            OwnFiles::KeepAll => vec![self.path.clone()],
        };
        if files.is_empty() {
            return Ok(None);
        }
        let kept = Kept::named(
            dirs,
            &self.metadata.slug,
            format!("{} {}", self.path.display(), self.metadata.id),
        );
        kept.describe(&About::new(
            Content::Files,
            format!("the files of the workspace {}", self.label),
            &self.path,
        ))?;
        if own_files == OwnFiles::KeepAll {
            kept.take(&self.path, Path::new(self.basename()))?;
            let place = text::short_path(&kept.dir.join(self.basename()));
            return Ok(Some(format!(
                "moved it to {place} for the sake of that work; run `git worktree repair` there"
            )));
        }
        let mut names = Vec::new();
        for file in &files {
            let relative = file.strip_prefix(&self.path)?;
            kept.take(file, relative)?;
            names.push(text::slash_path(relative));
        }
        Ok(Some(format!(
            "kept {} in {}",
            text::first_few(&names, 10),
            kept.shown_path()
        )))
    }

    fn changed_own_files(&self, worktrees: &[Worktree]) -> Result<Vec<PathBuf>> {
        // Git writes `commondir` once, when it makes a worktree. The workspace's first files are
        // written just before that, so anything newer is a change.
        let made_at = |worktree: &Worktree| {
            Checkout::at(&worktree.path)?
                .git_dir
                .join("commondir")
                .metadata()
                .or_log()?
                .modified()
                .or_log()
        };
        let made_at = worktrees.iter().filter_map(made_at).min();
        let ctasks_own = [METADATA_FILE, LOG_FILE, STATE_DIR].map(|name| self.path.join(name));
        let is_own = |path: &Path| {
            !ctasks_own.iter().any(|own| own == path) && !worktrees.iter().any(|it| it.path == path)
        };
        let mut changed = Vec::new();
        let mut entries = WalkDir::new(&self.path)
            .min_depth(1)
            .into_iter()
            .filter_entry(|entry| is_own(entry.path()));
        while let Some(entry) = entries.next().transpose()? {
            let metadata = fs_err::symlink_metadata(entry.path())?;
            let is_new = Some(storage::changed_at(&metadata)) > made_at;
            if !is_new || entry.file_type().is_dir() && entry.path() == self.path.join("logs") {
                continue;
            }
            if entry.file_type().is_dir() {
                entries.skip_current_dir();
            }
            changed.push(entry.into_path());
        }
        Ok(changed)
    }
}
