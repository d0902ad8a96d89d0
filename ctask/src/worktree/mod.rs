//! A linked git worktree on a branch of its own. Workspaces, the runner and schedules all get theirs here.

mod ignored;
mod link;
mod origin;
mod work;

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
pub use origin::Origin;
use serde::{Deserialize, Serialize};
pub use work::{FileChange, SQUASH_TRAILER, Work};

use crate::config::{Config, Dirs};
use crate::git::{Checkout, Git, RepoPath};
use crate::{process, storage, ui};

pub const BRANCH_PREFIX: &str = "ctask/";
const INCLUDE_FILE: &str = ".worktreeinclude";

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Worktree {
    /// The root of the checkout that it was made from.
    pub repository: PathBuf,
    /// Empty for a branch whose worktree is not known.
    pub path: PathBuf,
    pub branch: String,
    /// The commit that it started at.
    pub base: String,
    /// The local branch that it started from, and would be merged into.
    pub base_branch: Option<String>,
    /// The hash of each ignored file that was copied in.
    #[serde(default)]
    pub included: BTreeMap<RepoPath, String>,
}

impl Worktree {
    /// Checks out `base`, or else HEAD, at `path`. The branch is `ctask/NAME`, with a number if that is taken.
    pub fn create(dirs: &Dirs, repository: &Path, path: &Path, name: &str, base: Option<&str>) -> Result<Self> {
        Self::check_out(dirs, &Origin::find(repository, base)?, path, name)
    }

    pub fn check_out(dirs: &Dirs, origin: &Origin, path: &Path, name: &str) -> Result<Self> {
        let (repository, git) = (origin.repository.clone(), Git::at(&origin.repository));
        // Git can trip over a worktree that another of its processes has half made.
        let shared = Checkout::at(&repository).and_then(|checkout| checkout.common_dir());
        let _turn = dirs.locks().acquire(&shared.unwrap_or(repository.clone()).join("worktrees"))?;
        let branch = free_branch(&git, &format!("{BRANCH_PREFIX}{name}"))?;
        let (base, base_branch) = (origin.commit.clone(), origin.branch.clone());
        let mut worktree = Self { repository, path: path.into(), branch, base, base_branch, included: BTreeMap::new() };

        // Forced, for a path that git remembers and that has since been deleted.
        let args = ["worktree", "add", "--quiet", "--force", "--no-track", "-b", &worktree.branch].map(OsStr::new);
        let added = ui::with_progress("checking out the worktree", || {
            git.run(args.iter().chain(&[path.as_os_str(), worktree.base.as_ref()]))
        });
        added.and_then(|_| worktree.copy_included()).inspect_err(|_| drop(worktree.remove()))?;
        Ok(worktree)
    }

    /// Only what the worktree ignores is copied: anything else could be committed by accident.
    fn copy_included(&mut self) -> Result<()> {
        if !self.repository.join(INCLUDE_FILE).is_file() {
            return Ok(());
        }
        let listed = Git::at(&self.repository).paths([
            "ls-files",
            "-z",
            "--others",
            "--ignored",
            "--exclude-from",
            INCLUDE_FILE,
        ])?;
        // It fails if none is ignored.
        let ignored = self.git().pipe(["check-ignore", "-z", "--stdin"], &RepoPath::join(&listed)).unwrap_or_default();
        let ignored = RepoPath::split(&ignored);
        for file in listed.iter().filter(|file| file.under(&self.repository).is_file()) {
            if ignored.binary_search(file).is_err() {
                ui::warn(format_args!(
                    "{file} is in {INCLUDE_FILE}, and was not copied because git would not ignore it"
                ));
                continue;
            }
            let target = file.under(&self.path);
            fs_err::create_dir_all(target.parent().unwrap_or(&self.path))?;
            storage::copy_writable(&file.under(&self.repository), &target)?;
            self.included.insert(file.clone(), storage::sha256_of_file(&target)?);
        }
        Ok(())
    }

    /// Runs `setup_command`, if there is one.
    pub fn set_up(&self, config: &Config) -> Result<()> {
        self.set_up_with(config, |command| command.status().map(|status| Some(process::exit_code(status))))
    }

    /// `run` returns the exit code, or `None` if it ran out of time.
    pub fn set_up_with(
        &self,
        config: &Config,
        run: impl FnOnce(&mut Command) -> io::Result<Option<i32>>,
    ) -> Result<()> {
        let Some(script) = &config.setup_command else { return Ok(()) };
        let mut command = process::shell(script);
        command.current_dir(&self.path).env("CTASK_REPOSITORY", &self.repository).stdin(Stdio::null());
        let code = ui::with_progress("running setup_command", || run(command.stdout(io::stderr())));
        let code = code.context("cannot run setup_command")?.context("setup_command timed out")?;
        ensure!(code == 0, "setup_command failed with exit code {code} in {}", self.path.display());
        Ok(())
    }

    pub fn git(&self) -> Git {
        Git::at(&self.path)
    }

    /// Its directory's name.
    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into()
    }

    /// How many of the branch's commits no other branch has, whole or squashed. `None` if that cannot be told.
    pub fn unmerged_commits(&self) -> Option<usize> {
        let (own, not_own) = (format!("refs/heads/{}", self.branch), format!("--exclude={}", self.branch));
        let squashed = self.last_squashed(&own, &[&not_own, "--branches"]);
        let args = ["rev-list", "--count", &own, "--not", &self.base, &not_own, "--branches"];
        Git::at(&self.repository).run(args.into_iter().chain(squashed.as_deref()).chain(["--"])).ok()?.parse().ok()
    }

    /// Gives a branch to commits that only the worktree's detached HEAD holds, and returns its name.
    pub fn rescue_detached_commits(&self) -> Result<Option<String>> {
        let (git, stranded) =
            (self.git(), ["rev-list", "-1", "HEAD", "--not", "--branches", "--tags", "--remotes", "--"]);
        if !self.is_linked() || git.branch().is_some() || git.run(stranded)?.is_empty() {
            return Ok(None);
        }
        let branch = free_branch(&git, &format!("{}-detached", self.branch))?;
        git.run(["branch", "--no-track", &branch, "HEAD"]).map(|_| Some(branch))
    }

    /// Removes the files and the registration, and the branch unless it has unmerged commits. Returns whether the branch
    /// is gone. The caller has decided about uncommitted work.
    pub fn remove(&self) -> Result<bool> {
        storage::remove_tree(&self.path)?;
        Ok(self.has_repository() && self.unregister())
    }

    /// The same, once the files are gone.
    pub fn unregister(&self) -> bool {
        let git = Git::at(&self.repository).sheltered();
        // Not `prune`, which would also forget the user's own worktrees on a disk that is unplugged. This fails if git
        // has already forgotten it.
        let _ = git
            .run(["worktree", "remove", "--force", "--force"].map(OsStr::new).iter().chain(&[self.path.as_os_str()]));
        self.unmerged_commits() == Some(0) && git.run(["branch", "--quiet", "-D", &self.branch]).is_ok()
    }
}

/// `wanted`, with a number if that is taken.
fn free_branch(git: &Git, wanted: &str) -> Result<String> {
    let taken = git.branches(BRANCH_PREFIX)?;
    let mut names = (1..).map(|number| if number == 1 { wanted.into() } else { format!("{wanted}-{number}") });
    names.find(|name| !taken.contains(name)).context("no branch name is free")
}
