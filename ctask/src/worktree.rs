//! A linked git worktree on a branch of its own. Workspaces, the runner and schedules all get theirs here.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::config::{Config, Dirs};
use crate::git::{Checkout, Git, RepoPath};
use crate::{process, storage, ui};

const INCLUDE_FILE: &str = ".worktreeinclude";

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Worktree {
    /// The root of the checkout that it was made from.
    pub repository: PathBuf,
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
        let checkout = Checkout::containing(repository)
            .with_context(|| format!("{} is not in a git repository", repository.display()))?;
        let (git, revision) = (Git::at(&checkout.root), base.unwrap_or("HEAD"));
        let unknown = || format!("{} has no commit called {revision} to start from", checkout.root.display());
        ensure!(!revision.starts_with('-'), unknown());
        let found = git
            .run(["rev-parse", &format!("{revision}^{{commit}}"), "--symbolic-full-name", revision, "--"])
            .ok()
            .with_context(unknown)?;
        let base = found.lines().next().with_context(unknown)?.to_string();
        // A start that is no local branch, such as a tag, is merged into the branch that is checked out.
        let base_branch =
            found.lines().find_map(|line| line.strip_prefix("refs/heads/")).map(String::from).or_else(|| git.branch());

        // Git can trip over a worktree that another of its processes has half made.
        let _turn =
            dirs.locks().acquire(&checkout.main_root().unwrap_or(checkout.root.clone()).join(".git/worktrees"))?;
        let taken = git.run(["for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads/ctask/"])?;
        let mut names =
            (1..).map(|number| if number == 1 { format!("ctask/{name}") } else { format!("ctask/{name}-{number}") });
        let branch = names.find(|name| !taken.lines().any(|line| line == name)).context("no branch name is free")?;
        let mut worktree =
            Self { repository: checkout.root, path: path.into(), branch, base, base_branch, included: BTreeMap::new() };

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
        let Some(script) = &config.setup_command else { return Ok(()) };
        let mut command = process::shell(script);
        command.current_dir(&self.path).env("CTASK_REPOSITORY", &self.repository).stdin(std::process::Stdio::null());
        let status = ui::with_progress("running setup_command", || command.stdout(std::io::stderr()).status());
        let code = process::exit_code(status.context("cannot run setup_command")?);
        ensure!(code == 0, "setup_command failed with exit code {code} in {}", self.path.display());
        Ok(())
    }

    pub fn git(&self) -> Git {
        Git::at(&self.path)
    }

    /// How many of the branch's commits no other branch has. `None` if that cannot be told.
    pub fn unmerged_commits(&self) -> Option<usize> {
        let own = format!("refs/heads/{}", self.branch);
        let elsewhere = ["--not", &self.base, &format!("--exclude={}", self.branch), "--branches", "--"];
        Git::at(&self.repository).run(["rev-list", "--count", &own].iter().chain(&elsewhere)).ok()?.parse().ok()
    }

    /// Removes the files and the registration, and the branch unless it has unmerged commits. Returns whether the branch
    /// is gone. The caller has decided about uncommitted work.
    pub fn remove(&self) -> Result<bool> {
        let git = Git::at(&self.repository);
        storage::remove_tree(&self.path)?;
        // Not `prune`, which would also forget the user's own worktrees on a disk that is unplugged. This fails if the
        // repository is gone, and then there is nothing to forget.
        let _ = git
            .run(["worktree", "remove", "--force", "--force"].map(OsStr::new).iter().chain(&[self.path.as_os_str()]));
        Ok(self.unmerged_commits() == Some(0) && git.run(["branch", "--quiet", "-D", &self.branch]).is_ok())
    }
}
