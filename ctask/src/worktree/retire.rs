//! Removes a worktree, after putting whatever it alone holds somewhere safe.

use std::ffi::OsStr;
use std::path::Path;

use anyhow::Result;

use super::{Unsaved, Worktree};
use crate::config::Dirs;
use crate::git::RepoPath;
use crate::git::wary;
use crate::isolation::{self, Zone};
use crate::kept::{self, About, Content, Kept, STAGED_DIR};
use crate::logging::OrLog;
use crate::storage;
use crate::stray::{Stray, Strays};
use crate::text;

/// What is left of a worktree.
#[derive(Default)]
pub struct Retired {
    /// Each tells the user where something went.
    pub notes: Vec<String>,
    /// The branches that were made for commits which were on none.
    rescue_branches: Vec<String>,
    /// The worktree's own branch stays, because it has this many commits that no other has.
    pub unmerged_commits: Option<usize>,
}

impl Retired {
    /// Returns all that the user should be told, the branch included.
    pub fn describe(mut self, worktree: &Worktree) -> Vec<String> {
        if let Some(commits) = self.unmerged_commits {
            let commits = text::count(commits, "unmerged commit");
            self.notes.push(format!(
                "kept branch {} in {}: it has {commits}",
                worktree.branch,
                worktree.repository.display()
            ));
        }
        self.notes
    }
}

impl Worktree {
    /// Keeps all unsaved work, and then removes the files, the registration and a spent branch.
    /// After a crash at any point it can be called again.
    pub fn retire(&self, dirs: &Dirs) -> Result<Retired> {
        let mut retired = self.keep_unsaved(dirs)?;
        self.remove_files(dirs)?;
        self.release(dirs, &mut retired);
        Ok(retired)
    }

    /// The first half of retiring. Afterwards the directory holds nothing that is not safe.
    pub fn keep_unsaved(&self, dirs: &Dirs) -> Result<Retired> {
        let mut retired = Retired::default();
        wary::distrust_work_of(&self.path)?;
        retired.notes.extend(isolation::recover(&self.path)?);
        retired.notes.extend(self.tear_down(dirs));
        // They could go on writing.
        let ended = Strays::end_all_under(dirs, &self.path);
        if !ended.is_empty() {
            retired.notes.push(format!(
                "ended what was left running in the worktree: {}",
                Stray::listing(&ended)
            ));
        }
        // The branch must not be left with conflict markers.
        retired.notes.extend(self.conclude_catch_up(dirs)?.note);
        let unsaved = self.unsaved();
        for commit in &unsaved.stranded_commits {
            let branch = self
                .git()
                .keep_on_branch(commit, &format!("{}-detached", self.label()))?;
            retired.notes.push(format!(
                "kept the commits that were on no branch as {branch}"
            ));
            retired.rescue_branches.push(branch);
        }
        for submodule in &unsaved.submodule_commits {
            retired.notes.push(submodule.save(self.label())?);
        }
        self.keep_files(dirs, &unsaved)?;

        // An earlier try may have moved some of the files.
        let kept = self.kept(dirs);
        let names: Vec<_> = storage::entries_of(&kept.dir)
            .iter()
            .filter_map(|path| Some(RepoPath::new(path.file_name()?.as_ref())))
            .collect();
        if !names.is_empty() {
            retired.notes.push(format!(
                "kept what was not committed ({}) in {}",
                RepoPath::listing(&names),
                kept.shown_path()
            ));
        }
        Ok(retired)
    }

    fn keep_files(&self, dirs: &Dirs, unsaved: &Unsaved) -> Result<()> {
        if unsaved.doubt.is_some() {
            if let Some(modules) = self
                .own_git_dir()
                .map(|dir| dir.join("modules"))
                .filter(|dir| dir.exists())
            {
                self.open_kept(dirs)?
                    .take(&modules, ".ctask-submodules".as_ref())?;
            }
            if self.path.is_symlink() || !self.path.exists() {
                return Ok(());
            }
            let mut everything = fs_err::read_dir(&self.path)?
                .map(|entry| Ok(RepoPath::new(entry?.file_name().as_ref())))
                .collect::<Result<Vec<_>>>()?;
            // A mere link to the repository would dangle.
            everything.retain(|path| path.to_string() != ".git" || path.under(&self.path).is_dir());
            return self.move_to_kept(dirs, &everything);
        }
        let staged = unsaved
            .status
            .dirty
            .iter()
            .filter(|(_, dirty)| dirty.has_staged_version);
        let staged: Vec<_> = staged.map(|(path, _)| path.clone()).collect();
        if !staged.is_empty() {
            let dir = self.open_kept(dirs)?.dir.join(STAGED_DIR);
            self.git().export_staged(&unsaved.status, &staged, &dir)?;
        }
        self.move_to_kept(dirs, &unsaved.files().cloned().collect::<Vec<_>>())
    }

    /// Moves those of `paths` that exist to the worktree's directory in the kept area.
    pub(super) fn move_to_kept(&self, dirs: &Dirs, paths: &[RepoPath]) -> Result<()> {
        let exists = |path: &&RepoPath| path.under(&self.path).symlink_metadata().is_ok();
        if !paths.iter().any(|path| exists(&path)) {
            return Ok(());
        }
        let kept = self.open_kept(dirs)?;
        for path in paths.iter().filter(exists) {
            kept.take(&path.under(&self.path), &path.under(Path::new("")))?;
        }
        Ok(())
    }

    fn kept(&self, dirs: &Dirs) -> Kept {
        Kept::named(dirs, self.label(), self.path.as_os_str().as_encoded_bytes())
    }

    fn open_kept(&self, dirs: &Dirs) -> Result<Kept> {
        let kept = self.kept(dirs);
        let description = format!(
            "the uncommitted files of {} in {}",
            self.branch,
            text::short_path(&self.repository)
        );
        kept.describe(&About::new(Content::Files, description, &self.path))?;
        Ok(kept)
    }

    /// The rename comes first, so that half a worktree is never taken for one full of deletions.
    fn remove_files(&self, dirs: &Dirs) -> Result<()> {
        let doomed = self
            .path
            .with_file_name(format!(".ctask-deleted-{}", storage::path_key(&self.path)));
        storage::remove_any(&doomed)?;
        if self.path.symlink_metadata().is_ok() {
            let _turn = self.lock_registry(dirs)?;
            fs_err::rename(&self.path, &doomed)?;
        }
        storage::remove_any(&doomed)?;
        Zone::lift(&self.path)
    }

    /// The second half of retiring, once the files are gone: git forgets the worktree, and the
    /// branch goes if it holds nothing of its own.
    pub fn release(&self, dirs: &Dirs, retired: &mut Retired) {
        if !self.has_repository() {
            retired.notes.push(format!(
                "{} has moved or gone; if it moved, {} is still there, and `git worktree prune` tidies up",
                self.repository.display(),
                self.branch
            ));
            return;
        }
        self.unregister(dirs);
        match self.unmerged_commits(&retired.rescue_branches) {
            Some(0) => self.delete_branch(),
            commits => retired.unmerged_commits = commits,
        }
        if retired.unmerged_commits.is_some() || !retired.rescue_branches.is_empty() {
            kept::remember_repository(dirs, &self.repository).or_log();
        }
    }

    /// Removes a worktree that neither an agent nor the user has worked in, with all that is in it.
    pub fn discard_unused(&self, dirs: &Dirs) -> Result<()> {
        self.discard_files(dirs)?;
        let is_where_it_began =
            self.repository_git().tip_of(&self.branch).as_ref() == Some(&self.base);
        if is_where_it_began || self.unmerged_commits(&[]) == Some(0) {
            self.delete_branch();
        }
        Ok(())
    }

    /// Removes its files and its registration, and leaves its branch.
    pub fn discard_files(&self, dirs: &Dirs) -> Result<()> {
        self.tear_down(dirs).iter().for_each(crate::event::warn);
        Strays::end_all_under(dirs, &self.path);
        self.remove_files(dirs)?;
        self.unregister(dirs);
        Ok(())
    }

    /// `git worktree prune` would also forget the user's own worktrees on a disk that is unplugged.
    fn unregister(&self, dirs: &Dirs) {
        let _turn = self.lock_registry(dirs).or_log();
        let remove = ["worktree", "remove", "--force", "--force"].map(OsStr::new);
        // This fails if git has already forgotten it.
        self.repository_git()
            .writing()
            .run(remove.iter().chain(&[self.path.as_os_str()]))
            .or_log();
    }

    fn delete_branch(&self) {
        if self.is_users_branch {
            return;
        }
        // This fails if the branch is gone, or if the user has checked it out.
        let deleted =
            self.repository_git()
                .writing()
                .run(["branch", "--quiet", "-D", &self.branch]);
        if let Some(common_dir) = deleted.or_log().and_then(|_| self.common_dir()) {
            Zone::forget_branch(&common_dir, &self.branch).or_log();
        }
    }
}
