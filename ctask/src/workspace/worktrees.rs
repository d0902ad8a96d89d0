//! Plans and records a workspace's git worktrees. The list decides what gets merged and deleted in
//! the user's repositories, so it is kept in the data directory, where an agent's edits to the
//! workspace cannot change it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{INSTRUCTIONS_FILE, METADATA_FILE, NOTES_FILE, Workspace, slug};
use crate::config::{Config, Dirs};
use crate::git::Git;
use crate::logging::OrLog;
use crate::plugin::Plugins;
use crate::prompter::Prompter;
use crate::storage::{self, Kind};
use crate::text;
use crate::worktree::SetUpOptions;
use crate::worktree::{Origin, Worktree};

const VERSION: u32 = 1;

/// A worktree that a new workspace is to get.
pub struct Planned {
    /// The name of the worktree's directory in the workspace.
    pub name: String,
    pub origin: Origin,
    /// The branch that the user named for it.
    branch: Option<String>,
    /// The settings that hold in its repository.
    pub config: Config,
}

/// The worktrees that the user wants in a new workspace.
#[derive(Clone, Default)]
pub struct WorktreeRequest {
    pub repositories: Vec<PathBuf>,
    /// The revision at which they start, instead of HEAD.
    pub base: Option<String>,
    /// The name of their branch, which may exist already.
    pub branch: Option<String>,
}

#[derive(Deserialize, Serialize)]
struct Record {
    workspace: PathBuf,
    worktrees: Vec<Worktree>,
}

impl WorktreeRequest {
    /// Plans a worktree of each repository. Each directory is named after its repository where
    /// possible, since builds may look for `../NAME`.
    pub fn plan(&self, config: &Config, user: &dyn Prompter) -> Result<Vec<Planned>> {
        let mut planned = Vec::<Planned>::new();
        for dir in &self.repositories {
            let origin = Origin::find(dir, self.base.as_deref())?;
            if let Some(branch) = &self.branch {
                Git::at(&origin.repository).ensure_branch_is_usable(branch)?;
            }
            let is_repeat = planned
                .iter()
                .any(|other| other.origin.repository == origin.repository);
            ensure!(
                !is_repeat,
                "--repo names {} twice",
                origin.repository.display()
            );

            let own = origin
                .repository
                .file_name()
                .unwrap_or_default()
                .to_string_lossy();
            let is_plain = own.starts_with(char::is_alphanumeric)
                && own
                    .chars()
                    .all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
            let stem = if is_plain { own.into() } else { slug(&own) };
            let is_taken = |name: &str| {
                let others = planned.iter().map(|other| other.name.as_str());
                let mut taken = ["logs", METADATA_FILE, NOTES_FILE, INSTRUCTIONS_FILE]
                    .into_iter()
                    .chain(others);
                taken.any(|taken| text::fold(taken) == text::fold(name))
                    || config.seed_dir.join(name).exists()
            };
            let mut name = stem.clone();
            let mut number = 1;
            while is_taken(&name) {
                number += 1;
                name = format!("{stem}-{number}");
            }
            planned.push(Planned {
                name,
                config: super::config_for(config, Some(&origin.repository), user)?,
                origin,
                branch: self.branch.clone(),
            });
        }
        Ok(planned)
    }
}

impl Workspace {
    pub fn worktrees(&self, dirs: &Dirs) -> Result<Vec<Worktree>> {
        let mut worktrees =
            match storage::read_json::<Record>(&record_path(dirs, &self.path), VERSION)? {
                Some(record) => record.worktrees,
                None => self.worktrees_from_before_a_move(dirs)?,
            };
        for worktree in &mut worktrees {
            worktree.follow_repository();
            worktree.follow_branch();
        }
        Ok(worktrees)
    }

    /// Recovers the worktrees of a workspace that was moved or renamed. It takes over the record of
    /// a missing workspace whose worktrees are found in this one.
    fn worktrees_from_before_a_move(&self, dirs: &Dirs) -> Result<Vec<Worktree>> {
        if !storage::entries_of(&self.path)
            .iter()
            .any(|dir| dir.join(".git").is_file())
        {
            return Ok(Vec::new());
        }
        crate::isolation::Zone::follow_to(&self.path)?;
        for file in record_files(dirs) {
            let Some(Record {
                workspace,
                mut worktrees,
            }) = storage::read_json(&file, VERSION).or_log().flatten()
            else {
                continue;
            };
            let follow =
                |worktree: &mut Worktree| worktree.follow_to(&self.path.join(worktree.name()));
            if !workspace.exists()
                && worktrees
                    .iter_mut()
                    .map(follow)
                    .filter(|&is_here| is_here)
                    .count()
                    > 0
            {
                worktrees
                    .iter_mut()
                    .for_each(|worktree| worktree.path = self.path.join(worktree.name()));
                self.record_worktrees(dirs, &worktrees)?;
                return storage::remove_file(&file).map(|()| worktrees);
            }
        }
        Ok(Vec::new())
    }

    /// Creates and sets up the planned worktrees. Each is recorded as soon as it exists, so that
    /// removing a half-made workspace finds it.
    pub(super) fn add_worktrees(
        &self,
        config: &Config,
        plugins: &Plugins,
        planned: &[Planned],
    ) -> Result<()> {
        let mut worktrees = Vec::new();
        for plan in planned {
            let path = self.path.join(&plan.name);
            worktrees.push(match &plan.branch {
                Some(branch) => Worktree::create_on(&config.dirs, &plan.origin, &path, branch)?,
                None => Worktree::create(&plan.config, &plan.origin, &path, &self.metadata.slug)?,
            });
            self.record_worktrees(&config.dirs, &worktrees)?;
        }
        // In isolation, only the repositories that are there before the first script count.
        if worktrees.len() > 1 {
            worktrees.iter().try_for_each(Worktree::clone_submodules)?;
        }
        for (worktree, plan) in worktrees.iter().zip(planned) {
            let options = SetUpOptions {
                agent_files: plugins.agent_files(),
                is_fresh: !worktree.is_users_branch,
                ..SetUpOptions::default()
            };
            worktree.set_up(&plan.config, &options)?;
        }
        Ok(())
    }

    fn record_worktrees(&self, dirs: &Dirs, worktrees: &[Worktree]) -> Result<()> {
        storage::create_private_dir(&records_dir(dirs, &self.path))?;
        let record = Record {
            workspace: self.path.clone(),
            worktrees: worktrees.into(),
        };
        storage::write_json(
            &record_path(dirs, &self.path),
            Kind::Record,
            VERSION,
            &record,
        )
    }
}

pub(super) fn forget(dirs: &Dirs, workspace: &Path) -> Result<()> {
    storage::remove_file(&record_path(dirs, workspace))?;
    // Removal fails, harmlessly, while another workspace of the same name has a record here.
    std::fs::remove_dir(records_dir(dirs, workspace)).or_log();
    Ok(())
}

fn record_files(dirs: &Dirs) -> impl Iterator<Item = PathBuf> {
    storage::entries_of(&dirs.data.join("worktrees"))
        .into_iter()
        .flat_map(|group| storage::entries_of(&group))
}

/// Returns each workspace that has worktrees, with those as they were last recorded.
pub fn recorded_worktrees(dirs: &Dirs) -> Vec<(PathBuf, Vec<Worktree>)> {
    let records = record_files(dirs)
        .filter_map(|file| storage::read_json::<Record>(&file, VERSION).or_log()?);
    records
        .map(|record| (record.workspace, record.worktrees))
        .collect()
}

/// Returns the directory that holds the records of all workspaces with this one's name.
fn records_dir(dirs: &Dirs, workspace: &Path) -> PathBuf {
    dirs.data.join("worktrees").join(storage::path_key(
        workspace.file_name().unwrap_or_default().as_ref(),
    ))
}

fn record_path(dirs: &Dirs, workspace: &Path) -> PathBuf {
    records_dir(dirs, workspace).join(storage::path_key(workspace) + ".json")
}
