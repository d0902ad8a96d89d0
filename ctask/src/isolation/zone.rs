//! Records that a directory is isolated, and how. The record is out of reach of what runs there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::Policy;
use crate::config::Dirs;
use crate::git::wary;
use crate::logging::OrLog;
use crate::storage::fence::{self, Fence};
use crate::storage::{self, Kind};
use crate::{process, text};

const VERSION: u32 = 1;
const RECORD_FILE: &str = "zone.json";
/// A private home holds conversations, so it outlives its directory by this long.
const HOME_KEPT: Duration = Duration::from_secs(30 * 24 * 3600);
/// These are the hooks that ctask's own commits run. Any other does not run for isolated work.
const HOOKS: [&str; 5] = [
    "pre-commit",
    "pre-merge-commit",
    "prepare-commit-msg",
    "commit-msg",
    "post-commit",
];

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub struct Zone {
    #[serde(skip)]
    pub(super) dir: PathBuf,
    pub root: PathBuf,
    pub policy: Policy,
    /// This tells the directory again after it has been renamed.
    identity: Option<String>,
}

impl Zone {
    pub fn around(path: &Path) -> Result<Option<Self>> {
        let open = |fence: Fence| Self::open(&fence::dir_of(&fence.root)?);
        Fence::around(path)?.map(open).transpose()
    }

    pub(super) fn open(dir: &Path) -> Result<Self> {
        let file = dir.join(RECORD_FILE);
        let zone = storage::read_json(&file, VERSION)?;
        let zone = zone.with_context(|| format!("{} is gone; say again whether to isolate, with --sandbox, --container or --no-isolation", file.display()))?;
        Ok(Self {
            dir: dir.into(),
            ..zone
        })
    }

    /// Returns how a path is isolated, if it is and that is known.
    pub fn policy_at(path: &Path) -> Option<Policy> {
        Some(Self::around(path).or_log()??.policy)
    }

    /// Isolates a directory that is in use, or stops doing so.
    pub fn set(root: &Path, policy: Option<&Policy>) -> Result<()> {
        match policy {
            Some(policy) => Self::declare(root, policy).map(drop),
            None => Self::lift(root),
        }
    }

    /// The same for a new directory, which has nothing to do with an earlier one at its path.
    pub fn begin(root: &Path, policy: Option<&Policy>) -> Result<()> {
        Self::lift(root)?;
        policy.inspect(|_| Self::sweep());
        Self::set(root, policy)
    }

    pub(super) fn declare(root: &Path, policy: &Policy) -> Result<Self> {
        let state = fence::state_dir()?;
        let mut precious = dirs::home_dir().into_iter().chain([state.clone()]);
        ensure!(
            !precious.any(|dir| dunce::canonicalize(&dir)
                .or_log()
                .unwrap_or(dir)
                .starts_with(root)),
            "{} holds your home or ctask's own files, so it cannot be isolated",
            root.display()
        );
        ensure!(
            dunce::canonicalize(root)
                .or_log()
                .is_none_or(|real| real == root),
            "{} is reached through a link, so it cannot be isolated",
            root.display()
        );
        let zone = Self {
            dir: fence::dir_of(root)?,
            root: root.into(),
            policy: policy.clone(),
            identity: identity_of(root),
        };
        if Self::open(&zone.dir).or_log().as_ref() != Some(&zone) {
            storage::create_private_dir(&zone.home())?;
            storage::write_json(&zone.dir.join(RECORD_FILE), Kind::Record, VERSION, &zone)?;
        }
        write_git_files(&state)?;
        if !is_fenced(root)? {
            let new = Fence {
                root: root.into(),
                checkouts: None,
            };
            Fence::change(root, |old| old.or(Some(new)))?;
        }
        Ok(zone)
    }

    pub fn lift(root: &Path) -> Result<()> {
        if is_fenced(root)? {
            super::recover(root)?.iter().for_each(crate::event::note);
            Fence::change(root, |_| None)?;
        }
        Ok(())
    }

    pub fn erase(&self) -> Result<()> {
        Self::lift(&self.root)?;
        if self.policy.repository.is_none() {
            storage::remove_tree(&self.cache_dir()?)?;
        }
        storage::remove_tree(&self.dir)
    }

    /// If this directory is a zone that has been renamed, moves the zone's records after it.
    pub fn follow_to(root: &Path) -> Result<()> {
        let Some(identity) = identity_of(root) else {
            return Ok(());
        };
        let open = |fence: Fence| {
            Some((
                Self::open(&fence::dir_of(&fence.root).or_log()?).or_log()?,
                fence,
            ))
        };
        let mut gone = Fence::all()?
            .into_iter()
            .filter(|fence| !fence.root.exists())
            .filter_map(open);
        let Some((zone, mut fence)) =
            gone.find(|(zone, _)| zone.identity.as_ref() == Some(&identity))
        else {
            return Ok(());
        };
        let paths = fence
            .checkouts
            .iter_mut()
            .flatten()
            .flat_map(|known| [&mut known.root, &mut known.git_dir, &mut known.common_dir]);
        for path in paths.chain([&mut fence.root]) {
            if let Ok(below) = path.strip_prefix(&zone.root) {
                *path = root.join(below).components().collect();
            }
        }
        storage::remove_tree(&fence::dir_of(root)?)?;
        fs_err::rename(&zone.dir, fence::dir_of(root)?)?;
        Fence::change(root, |_| Some(fence))?;
        Self::declare(root, &zone.policy)?;
        Fence::change(&zone.root, |_| None)
    }

    /// Notes that a branch has this zone's work, which must not be run outside when it is merged.
    pub fn mark_branch(&self, common_dir: &Path, branch: &str) -> Result<()> {
        if Self::of_branch(common_dir, branch).as_ref() != Some(self) {
            let mark = mark_path(common_dir, branch)?;
            storage::create_private_dir(&mark.with_file_name(""))?;
            storage::write_json(&mark, Kind::Transient, VERSION, self)?;
        }
        Ok(())
    }

    pub fn of_branch(common_dir: &Path, branch: &str) -> Option<Self> {
        let zone: Self =
            storage::read_json(&mark_path(common_dir, branch).or_log()?, VERSION).or_log()??;
        Some(Self {
            dir: fence::dir_of(&zone.root).or_log()?,
            ..zone
        })
    }

    pub fn forget_branch(common_dir: &Path, branch: &str) -> Result<()> {
        storage::remove_file(&mark_path(common_dir, branch)?)
    }

    /// Removes what is left of the zones whose directories have long gone.
    fn sweep() {
        let places = fence::state_dir().or_log().map(|dir| dir.join("places"));
        for dir in places.iter().flat_map(|dir| storage::entries_of(dir)) {
            let age = || {
                dir.join("cells")
                    .metadata()
                    .or_log()?
                    .modified()
                    .or_log()?
                    .elapsed()
                    .or_log()
            };
            if age().is_some_and(|age| age > HOME_KEPT)
                && let Some(zone) = Self::open(&dir).or_log().filter(|zone| !zone.root.exists())
            {
                zone.erase().or_log();
            }
        }
    }

    /// Returns what `HOME` is inside. It has the same path outside.
    pub fn home(&self) -> PathBuf {
        self.dir.join("home")
    }

    pub(super) fn cache_dir(&self) -> Result<PathBuf> {
        let owner = self.policy.repository.as_ref().unwrap_or(&self.root);
        Ok(Dirs::find()?
            .cache
            .join("isolation")
            .join(storage::path_key(owner)))
    }

    /// Returns the directory for files that ctask writes and the programs inside can only read.
    pub fn shown_dir(&self) -> PathBuf {
        self.dir.join("shown")
    }
}

fn mark_path(common_dir: &Path, branch: &str) -> Result<PathBuf> {
    let name = storage::path_key(&common_dir.join(branch));
    Ok(fence::state_dir()?.join("branches").join(name + ".json"))
}

/// A number can be given out again, so the time at which the directory was made counts too.
fn identity_of(dir: &Path) -> Option<String> {
    let found = dir.metadata().or_log()?;
    let number = cfg_select! {
        unix => std::os::unix::fs::MetadataExt::ino(&found),
        _ => 0,
    };
    Some(format!(
        "{number} {:?}",
        found
            .created()
            .or_log()?
            .duration_since(std::time::UNIX_EPOCH)
            .or_log()?
    ))
}

fn is_fenced(root: &Path) -> Result<bool> {
    Ok(Fence::all()?.iter().any(|fence| fence.root == root))
}

/// Writes the files that git is pointed to whenever it works on a zone from outside.
fn write_git_files(state: &Path) -> Result<()> {
    let ctask = text::command_line(&[process::own_path()?]);
    let hook =
        format!("#!/bin/sh\nexec {ctask} __git-hook \"${{0##*/}}\" \"$GIT_INDEX_FILE\" \"$@\"\n");
    let (section, key) = wary::TRIPWIRE.split_once('.').unwrap_or_default();
    let hooks_dir = state.join(wary::HOOKS_DIR);
    let hooks = HOOKS.map(|name| (hooks_dir.join(name), hook.clone()));
    let known = (
        state.join(wary::KNOWN_FILE),
        format!("[{section}]\n{key} = true\n"),
    );
    for (path, text) in hooks.into_iter().chain([known]) {
        if std::fs::read_to_string(&path).or_log().as_ref() != Some(&text) {
            storage::create_private_dir(&hooks_dir)?;
            storage::replace_with(&path, Kind::Record, |file| {
                #[cfg(unix)]
                file.get_ref()
                    .set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))?;
                Ok(std::io::Write::write_all(file, text.as_bytes())?)
            })?;
        }
    }
    Ok(())
}
