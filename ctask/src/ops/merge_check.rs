//! Runs a repository's check on what a merge would give.

use std::path::Path;

use anyhow::{Result, bail};

use crate::config::Config;
use crate::isolation::Choice;
use crate::job::{self, Place};
use crate::logging::OrLog;
use crate::prompter::Prompter;
use crate::session::Site;
use crate::worktree::{Origin, SetUpOptions, Worktree};
use crate::{event, storage, workspace};

pub struct MergeCheck {
    config: Config,
    script: String,
    /// The tree that last passed.
    passed: Option<String>,
}

impl MergeCheck {
    /// Returns `None` if the repository has no check of its own. The user's `verify` is for runs,
    /// and may be meant for another project.
    pub fn of(config: &Config, worktree: &Worktree, user: &dyn Prompter) -> Result<Option<Self>> {
        let config = workspace::config_for(config, Some(&worktree.repository), user)?;
        let script = config
            .verify
            .clone()
            .filter(|script| config.has_repository_check && !script.trim().is_empty());
        Ok(script.map(|script| Self {
            config,
            script,
            passed: None,
        }))
    }

    /// Fails unless the files of `commit` pass. The caller holds the repository's landing lock.
    pub fn run(&mut self, worktree: &Worktree, commit: &str) -> Result<()> {
        let tree = worktree.repository_git().tree_of(commit)?;
        if self.passed.as_ref() == Some(&tree) {
            return Ok(());
        }
        // In the work's own worktree, ignored files or a live agent's edits could make it pass.
        if let Some(output) = self.run_apart(worktree, commit)? {
            bail!(
                "`{}` fails on the merged result; mend that, or pass --no-verify:\n{output}",
                self.script
            );
        }
        self.passed = Some(tree);
        Ok(())
    }

    fn run_in(&self, root: &Path) -> Result<Option<String>> {
        let place = Place {
            site: Site::of_directory(root),
            queue_dir: root.into(),
            repository: Some(root.into()),
        };
        job::try_check(&self.config.dirs, &self.script, &place, None)
    }

    fn run_apart(&self, worktree: &Worktree, commit: &str) -> Result<Option<String>> {
        let repository = &worktree.repository;
        let dirs = &self.config.dirs;
        let parent = dirs
            .data
            .join("merge-checks")
            .join(storage::path_key(repository));
        storage::create_private_dir(&parent)?;
        let path = dunce::canonicalize(&parent)?.join(repository.file_name().unwrap_or_default());
        let earlier = worktree.zone().map(|zone| zone.policy);
        let isolation =
            Choice::AsBefore.resolve(&self.config, earlier.as_ref(), Some(repository))?;
        let origin = Origin::find(repository, Some(commit))?.isolated(isolation);
        let trial = Worktree::for_trial(dirs, &origin, &path)?;
        let checked = trial
            .set_up(&self.config, &SetUpOptions::default())
            .and_then(|()| self.run_in(&path));
        trial.discard_files(dirs).unwrap_or_else(event::warn);
        std::fs::remove_dir(parent).or_log();
        checked
    }
}
