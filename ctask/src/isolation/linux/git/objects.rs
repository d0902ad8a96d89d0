//! Takes the objects that were made inside into the real repository, checked as a stranger's would be.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use cap_std::fs::Dir;
use tempfile::TempDir;

use super::{Loan, refs};
use crate::git::Git;
use crate::storage;

/// The objects that were made inside, linked into a directory where git can safely read them.
pub struct Quarantine {
    pub dir: TempDir,
    /// This git has them and the real ones, and writes only there.
    pub git: Git,
}

impl Loan {
    pub(super) fn quarantine(&self, cell: &Path, private: &Dir) -> Result<Quarantine> {
        let dir = tempfile::tempdir_in(cell)?;
        let objects = dir.path().join("objects");
        fs_err::create_dir_all(objects.join("info"))?;
        fs_err::write(
            objects.join("info/alternates"),
            self.checkout
                .common_dir
                .join("objects")
                .as_os_str()
                .as_encoded_bytes(),
        )?;
        let target = Dir::open_ambient_dir(dir.path(), cap_std::ambient_authority())?;
        let is_object = |path: &PathBuf| match path.extension() {
            Some(kind) => path.starts_with("objects/pack") && (kind == "pack" || kind == "idx"),
            None => path
                .parent()
                .and_then(Path::file_name)
                .is_some_and(|name| name.len() == 2),
        };
        for path in files_below(private, "objects".as_ref(), 2)
            .into_iter()
            .filter(is_object)
        {
            target.create_dir_all(path.with_file_name(""))?;
            private.hard_link(&path, &target, &path)?;
            // It may have been swapped for a link or a pipe since it was listed.
            ensure!(
                target.symlink_metadata(&path)?.is_file(),
                "{} is not a file",
                path.display()
            );
        }
        let git = self.git().with_env("GIT_OBJECT_DIRECTORY", objects);
        Ok(Quarantine { dir, git })
    }

    /// Copies what these objects need into the real repository. Git works out each one's name
    /// afresh, refuses a malformed one, and never replaces one that it has.
    pub(super) fn admit<'a>(
        &'a self,
        quarantine: &Quarantine,
        wanted: impl IntoIterator<Item = &'a String>,
    ) -> Result<()> {
        let mut revisions: String = wanted.into_iter().map(|id| format!("{id}\n")).collect();
        if revisions.is_empty() {
            return Ok(());
        }
        let known = BTreeSet::from_iter(self.refs.values());
        revisions.extend(known.iter().map(|id| format!("^{id}\n")));
        let pack = [
            "pack-objects",
            "--revs",
            "--local",
            "--quiet",
            "--stdout",
            "--window=0",
        ];
        let pack = quarantine.git.pipe(pack, revisions.as_bytes())?;
        self.git()
            .writing()
            .pipe(["unpack-objects", "--strict", "-q"], &pack)?;
        self.git()
            .pipe(
                ["rev-list", "--objects", "--quiet", "--stdin"],
                revisions.as_bytes(),
            )
            .map(drop)
    }

    /// Takes the files that Git LFS has stored inside, each under the name that its contents give.
    pub(super) fn take_large_files(&self, private: &Dir) -> Result<()> {
        for path in files_below(private, "lfs/objects".as_ref(), 3) {
            let name = path
                .file_name()
                .and_then(|name| refs::as_id(name.to_str()?));
            let store = self.checkout.common_dir.join("lfs/objects");
            let Some((real, name)) =
                name.map(|name| (store.join(&name[..2]).join(&name[2..4]).join(&name), name))
            else {
                continue;
            };
            if !real.exists() {
                fs_err::create_dir_all(real.with_file_name(""))?;
                let mut copy = tempfile::NamedTempFile::new_in(&store)?;
                std::io::copy(&mut private.open(&path)?, &mut copy)?;
                if storage::sha256_of_file(copy.path())? == name {
                    copy.persist(real)?;
                }
            }
        }
        Ok(())
    }
}

/// Lists the regular files that are `depth` levels below a directory.
fn files_below(top: &Dir, dir: &Path, depth: usize) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for entry in top.read_dir(dir).into_iter().flatten().flatten() {
        let path = dir.join(entry.file_name());
        match entry.file_type() {
            Ok(kind) if depth > 1 && kind.is_dir() => {
                files.extend(files_below(top, &path, depth - 1))
            }
            Ok(kind) if depth == 1 && kind.is_file() => files.push(path),
            _ => {}
        }
    }
    files
}
