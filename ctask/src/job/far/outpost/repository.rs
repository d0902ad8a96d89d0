//! Keeps a copy of each project's objects, and gives each try a repository that borrows from that.

use std::fs::File;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::Outpost;
use crate::git::{Git, Hash};
use crate::job::far::cargo;
use crate::job::far::messages::Order;
use crate::job::far::order::{GIT_PART, USERS_IGNORES};
use crate::logging::OrLog;
use crate::storage::{self, Lock};

/// So many of the latest commits are offered as ones that need not be sent.
const OFFERED: usize = 20;
/// With more files of packs than this, they are joined.
const FEW_PACK_FILES: usize = 150;

/// Nothing is ever pruned from it, since any try may be borrowing any object.
pub struct Cache {
    pub dir: PathBuf,
}

impl Cache {
    /// Returns commits that it has whole. If there are none, it also returns a lock, so that the tries
    /// which start together do not each send the whole history.
    pub fn offer(&self) -> Result<(Vec<Hash>, Option<Lock>)> {
        storage::create_private_dir(&self.dir)?;
        let turn = Lock::acquire(&self.dir.join("ctask.lock"), &self.dir)?;
        let listed = storage::read_text(&self.list(), u64::MAX)?.unwrap_or_default();
        let commits = listed
            .lines()
            .rev()
            .filter_map(|line| line.to_string().try_into().or_log());
        let commits: Vec<_> = commits.take(OFFERED).collect();
        let turn = commits.is_empty().then_some(turn);
        Ok((commits, turn))
    }

    pub fn add(&self, order: &Order, pack: File) -> Result<()> {
        let git = Git::at(&self.dir).with_env("GIT_DIR", ".");
        if !self.list().exists() {
            git.run([
                "init",
                "--quiet",
                "--bare",
                "--template=",
                object_format(order),
            ])?;
        }
        git.take_pack(pack)?;
        storage::append(&self.list(), &format!("{}\n", &*order.start))?;
        if storage::entries_of(&self.dir.join("objects/pack")).len() > FEW_PACK_FILES {
            git.run(["repack", "-q", "-d", "--geometric=2"]).or_log();
        }
        Ok(())
    }

    fn list(&self) -> PathBuf {
        self.dir.join("ctask-commits")
    }
}

fn object_format(order: &Order) -> &'static str {
    if order.start.len() > 40 {
        "--object-format=sha256"
    } else {
        "--object-format=sha1"
    }
}

impl Outpost {
    /// Makes the try's repository, which has no files checked out. Whatever the agent does to its
    /// branches and settings stays in it.
    pub(super) fn furnish(&self, order: &Order, cache: &Path, files: File) -> Result<()> {
        let root = self.repository();
        let git_dir = root.join(".git");
        storage::create_private_dir(&self.dir)?;
        cargo::unpack(files, &self.given())?;
        fs_err::create_dir_all(self.given().join(GIT_PART))?;
        fs_err::create_dir_all(&root)?;
        fs_err::rename(self.given().join(GIT_PART), &git_dir)?;
        let git = Git::at(&root);
        git.run(["init", "--quiet", "--template=", object_format(order)])?;
        let objects = cache.join("objects").into_os_string().into_encoded_bytes();
        fs_err::write(git_dir.join("objects/info/alternates"), objects)?;
        if !order.shallow.is_empty() {
            fs_err::write(git_dir.join("shallow"), &order.shallow)?;
        }
        let (name, address) = &order.author;
        let hooks = order.hooks_path.clone().unwrap_or(git_dir.join("hooks"));
        let ignores = git_dir.join(USERS_IGNORES);
        let settings = [
            ("core.excludesFile", &*ignores.to_string_lossy()),
            ("user.name", name.as_str()),
            ("user.email", address),
            ("commit.gpgSign", "false"),
            ("core.hooksPath", &hooks.to_string_lossy()),
        ];
        for (key, value) in settings {
            git.run(["config", "--", key, value])?;
        }
        git.run(["update-ref", "--no-deref", "HEAD", &order.start])
            .map(drop)
    }
}
