//! Gathers exactly what a job would land, as files that can be read.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use anyhow::Result;
use tempfile::TempDir;

use crate::git::{Checkout, Git, RepoPath, Version};
use crate::job::baseline::Changes;
use crate::job::stages::Worker;
use crate::job::{Baseline, Conclusion};
use crate::logging::OrLog;

/// Some files that are to be reviewed together.
pub struct Exhibit {
    /// The commit that has them. Without one, they are the task's work as it ends.
    pub commit: Option<String>,
    /// Where the contents of each path are.
    pub files: BTreeMap<RepoPath, PathBuf>,
}

pub struct Exhibits {
    pub all: Vec<Exhibit>,
    /// The messages of the agent's commits.
    pub messages: String,
    /// This holds the contents that are in no working tree.
    scratch: Option<TempDir>,
}

impl Exhibit {
    /// Adds the commit, if there is one, to a remark about these files.
    pub fn qualify(&self, remark: &str) -> String {
        match &self.commit {
            Some(commit) => format!("{remark} (in commit {commit})"),
            None => remark.into(),
        }
    }
}

impl Exhibits {
    pub fn gather(
        worker: &Worker,
        baseline: &Baseline,
        changes: &Changes,
        conclusion: &Conclusion,
    ) -> Result<Self> {
        let root = &baseline.root;
        let changed: BTreeSet<_> = changes
            .uncommitted
            .iter()
            .chain(&changes.committed)
            .chain(&changes.store)
            .collect();
        // The agent may have pulled other people's commits. The files of its own are added below.
        let is_only_committed = |path: &RepoPath| {
            path.under(root).is_file()
                && ![
                    &changes.uncommitted,
                    &changes.store,
                    &baseline.earlier_files,
                ]
                .iter()
                .any(|paths| paths.contains(path))
        };
        let files = changed
            .iter()
            .filter(|path| !is_only_committed(path))
            .map(|&path| (path.clone(), path.under(root)));
        let mut exhibits = Self {
            all: vec![Exhibit {
                commit: None,
                files: files.collect(),
            }],
            messages: String::new(),
            scratch: None,
        };
        exhibits.add_store(worker, baseline, changes, conclusion)?;
        let commits = worker.own_commits(baseline)?;
        exhibits.add_commits(root, None, &commits, changes)?;
        for dir in changed
            .into_iter()
            .filter(|path| Checkout::at(&path.under(root)).is_some())
        {
            let submodule = dir.under(root);
            let start = baseline
                .first_head
                .as_ref()
                .map(|head| format!("{head}:{dir}"));
            let start =
                start.and_then(|pointer| baseline.git().run(["rev-parse", &pointer]).or_log());
            let range = [
                "rev-list",
                "--reverse",
                "--abbrev-commit",
                "--ignore-missing",
                "HEAD",
                "--not",
                "--remotes",
            ];
            let commits = Git::at(&submodule)
                .lines(range.into_iter().chain(start.as_deref()).chain(["--"]))?;
            exhibits.add_commits(&submodule, Some(dir), &commits, changes)?;
        }
        Ok(exhibits)
    }

    /// Adds the task store as it will be once the task's result and report are in it.
    fn add_store(
        &mut self,
        worker: &Worker,
        baseline: &Baseline,
        changes: &Changes,
        conclusion: &Conclusion,
    ) -> Result<()> {
        let is_from_graph = worker.job.item.task_id().is_some();
        if !is_from_graph || !baseline.is_store_tracked(&changes.status)? {
            return Ok(());
        }
        let json = worker
            .run
            .project
            .preview(|board| worker.job.put_result(board, conclusion))?;
        let file = self.scratch_path("store")?;
        fs_err::write(&file, json)?;
        self.all[0].files.insert(baseline.store_file(), file);
        Ok(())
    }

    /// Adds the versions of files in these commits, apart from any that is still in the working
    /// tree.
    fn add_commits(
        &mut self,
        root: &Path,
        submodule: Option<&RepoPath>,
        commits: &[String],
        changes: &Changes,
    ) -> Result<()> {
        if commits.is_empty() {
            return Ok(());
        }
        let git = Git::at(root);
        let log = [
            "log",
            "--no-walk",
            "--no-show-signature",
            "--format=%B",
            "--stdin",
        ];
        self.messages += &String::from_utf8_lossy(&git.pipe(log, commits.join("\n").as_bytes())?);

        let full_path = |path: &RepoPath| submodule.map_or(path.clone(), |dir| dir.child(path));
        for commit in commits {
            let changed_later = git.changed_between(commit, "HEAD", "")?;
            let is_superseded = |version: &Version| {
                changed_later.binary_search(&version.path).is_ok()
                    || changes.status.dirty.contains_key(&full_path(&version.path))
            };
            let (old, current): (Vec<_>, _) = git
                .versions_in(commit)?
                .into_iter()
                .partition(is_superseded);
            let locate = |dir: &Path, versions: &[Version]| -> BTreeMap<_, _> {
                versions
                    .iter()
                    .map(|version| (full_path(&version.path), version.path.under(dir)))
                    .collect()
            };
            self.all[0].files.extend(locate(root, &current));
            if !old.is_empty() {
                let dir = self.scratch_path(&self.all.len().to_string())?;
                git.export(&old, &dir)?;
                self.all.push(Exhibit {
                    commit: Some(commit.clone()),
                    files: locate(&dir, &old),
                });
            }
        }
        Ok(())
    }

    fn scratch_path(&mut self, name: &str) -> Result<PathBuf> {
        let scratch = self.scratch.take().map_or_else(tempfile::tempdir, Ok)?;
        Ok(self.scratch.insert(scratch).path().join(name))
    }
}

impl Worker<'_> {
    /// Returns the commits that the agent made and has neither dropped nor published, oldest first.
    fn own_commits(&self, baseline: &Baseline) -> Result<Vec<String>> {
        let made = &self.job.tally.commits;
        if made.is_empty() {
            return Ok(Vec::new());
        }
        let base_branch = self
            .job
            .worktree()
            .and_then(|worktree| worktree.base_branch.as_ref());
        let base_branch = base_branch.map(|branch| format!("refs/heads/{branch}"));
        let known = baseline
            .first_head
            .iter()
            .chain(&base_branch)
            .map(String::as_str);
        let range = [
            "rev-list",
            "--reverse",
            "--abbrev-commit",
            "--ignore-missing",
            "HEAD",
            "--not",
            "--remotes",
        ];
        let mut commits = baseline
            .git()
            .lines(range.into_iter().chain(known).chain(["--"]))?;
        commits.retain(|commit| made.iter().any(|own| commit.starts_with(own)));
        Ok(commits)
    }
}
