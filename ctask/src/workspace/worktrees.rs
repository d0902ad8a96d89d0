//! A workspace's git worktrees. They decide what gets merged and deleted in the user's repositories, so the list is kept
//! in the data directory, where an agent's edits to the workspace cannot change it.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{INSTRUCTIONS_FILE, METADATA_FILE, NOTES_FILE, Workspace, slug};
use crate::config::{Config, Dirs};
use crate::storage::{self, Kind};
use crate::worktree::{Origin, Worktree};
use crate::{text, ui};

const VERSION: u32 = 1;

/// A worktree that a new workspace is to get.
pub struct Planned {
    /// Its directory in the workspace.
    pub name: String,
    pub origin: Origin,
}

#[derive(Deserialize, Serialize)]
struct Record {
    workspace: PathBuf,
    worktrees: Vec<Worktree>,
}

/// Each directory is named like its repository where it can be, since builds may look for `../NAME`.
pub(super) fn plan(config: &Config, repositories: &[PathBuf], base: Option<&str>) -> Result<Vec<Planned>> {
    let mut planned = Vec::<Planned>::new();
    for dir in repositories {
        let origin = Origin::find(dir, base)?;
        let is_repeat = planned.iter().any(|other| other.origin.repository == origin.repository);
        ensure!(!is_repeat, "--repo names {} twice", origin.repository.display());

        let own = origin.repository.file_name().unwrap_or_default().to_string_lossy();
        let is_plain = own.starts_with(char::is_alphanumeric)
            && own.chars().all(|c| c.is_alphanumeric() || matches!(c, '-' | '_' | '.'));
        let stem = if is_plain { own.into() } else { slug(&own) };
        let is_taken = |name: &str| {
            let others = planned.iter().map(|other| other.name.as_str());
            let mut taken = ["logs", METADATA_FILE, NOTES_FILE, INSTRUCTIONS_FILE].into_iter().chain(others);
            taken.any(|taken| text::fold(taken) == text::fold(name)) || config.seed_dir.join(name).exists()
        };
        let (mut name, mut number) = (stem.clone(), 1);
        while is_taken(&name) {
            number += 1;
            name = format!("{stem}-{number}");
        }
        planned.push(Planned { name, origin });
    }
    Ok(planned)
}

impl Workspace {
    pub fn worktrees(&self, dirs: &Dirs) -> Result<Vec<Worktree>> {
        let mut worktrees = match storage::read_json::<Record>(&record_path(dirs, &self.path), VERSION)? {
            Some(record) => record.worktrees,
            None => self.worktrees_from_before_a_move(dirs)?,
        };
        worktrees.iter_mut().for_each(Worktree::follow_repository);
        Ok(worktrees)
    }

    /// Takes over the record of a workspace of the same name that is gone, if its worktrees are here.
    fn worktrees_from_before_a_move(&self, dirs: &Dirs) -> Result<Vec<Worktree>> {
        for file in storage::entries_of(&records_dir(dirs, &self.path)) {
            let Ok(Some(Record { workspace, mut worktrees })) = storage::read_json(&file, VERSION) else { continue };
            let follow = |worktree: &mut Worktree| worktree.follow_to(&self.path.join(worktree.name()));
            if !workspace.exists() && worktrees.iter_mut().map(follow).filter(|&is_here| is_here).count() > 0 {
                worktrees.iter_mut().for_each(|worktree| worktree.path = self.path.join(worktree.name()));
                self.record_worktrees(dirs, &worktrees)?;
                return storage::remove_file(&file).map(|()| worktrees);
            }
        }
        Ok(Vec::new())
    }

    /// Each is recorded as soon as it exists, so that removing a half-made workspace finds it.
    pub(super) fn add_worktrees(&self, config: &Config, planned: &[Planned]) -> Result<()> {
        let mut worktrees = Vec::new();
        for Planned { name, origin } in planned {
            worktrees.push(Worktree::check_out(&config.dirs, origin, &self.path.join(name), &self.metadata.slug)?);
            self.record_worktrees(&config.dirs, &worktrees)?;
        }
        worktrees.iter().try_for_each(|worktree| worktree.set_up(config))
    }

    fn record_worktrees(&self, dirs: &Dirs, worktrees: &[Worktree]) -> Result<()> {
        storage::create_private_dir(&records_dir(dirs, &self.path))?;
        let record = Record { workspace: self.path.clone(), worktrees: worktrees.into() };
        storage::write_json(&record_path(dirs, &self.path), Kind::Record, VERSION, &record)
    }

    /// The worktrees that removing the workspace takes with it, each with all of its commits on a branch.
    pub(super) fn doomed_worktrees(&self, dirs: &Dirs) -> Result<Vec<Worktree>> {
        let mut worktrees = self.worktrees(dirs)?;
        if self.path.is_symlink() {
            // The files stay, so git must learn where they really are.
            for worktree in &mut worktrees {
                let _ = dunce::canonicalize(&worktree.path).map(|real| worktree.follow_to(&real));
            }
            return Ok(Vec::new());
        }
        for worktree in &worktrees {
            if let Some(branch) = worktree.rescue_detached_commits()? {
                ui::status(format_args!("kept the commits that were on no branch as {branch}"));
            }
        }
        Ok(worktrees)
    }
}

/// Tells the repository that a worktree is gone, and the user what stays.
pub(super) fn release(worktree: &Worktree) {
    let (branch, repository) = (&worktree.branch, worktree.repository.display());
    if !worktree.has_repository() {
        ui::status(format_args!(
            "note: {repository} has moved or gone; if it moved, {branch} is still there, and `git worktree prune` tidies up"
        ));
    } else if !worktree.unregister()
        && let Some(commits @ 1..) = worktree.unmerged_commits()
    {
        ui::status(format_args!(
            "kept branch {branch} in {repository}: it has {}",
            text::count(commits, "unmerged commit")
        ));
    }
}

pub(super) fn forget(dirs: &Dirs, workspace: &Path) -> Result<()> {
    storage::remove_file(&record_path(dirs, workspace))?;
    // This fails while another workspace has the name.
    let _ = std::fs::remove_dir(records_dir(dirs, workspace));
    Ok(())
}

/// Grouped by name, which a move to another category or root keeps.
fn records_dir(dirs: &Dirs, workspace: &Path) -> PathBuf {
    dirs.data.join("worktrees").join(storage::path_key(workspace.file_name().unwrap_or_default().as_ref()))
}

fn record_path(dirs: &Dirs, workspace: &Path) -> PathBuf {
    records_dir(dirs, workspace).join(storage::path_key(workspace) + ".json")
}
