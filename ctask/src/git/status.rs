//! What `git status` says of a checkout and of the submodules in it.

use std::collections::BTreeMap;

use anyhow::Result;

use super::{Git, RepoPath};

#[derive(Clone, Default)]
pub struct Status {
    /// This is `None` before the first commit.
    pub head: Option<String>,
    /// This is `None` if HEAD is detached.
    pub branch: Option<String>,
    /// Every path that differs from HEAD and is not ignored, also inside submodules. A submodule
    /// itself is listed only if it is at another commit.
    pub dirty: BTreeMap<RepoPath, Dirty>,
    pub has_conflicts: bool,
    /// Something is staged in this checkout's own index.
    pub has_staged: bool,
    /// The submodules that have edits inside.
    pub submodules: BTreeMap<RepoPath, Status>,
}

#[derive(Clone, Copy, Default)]
pub struct Dirty {
    pub is_tracked: bool,
    pub is_staged: bool,
    /// The index has a version that is neither HEAD's nor the working tree's.
    pub has_staged_version: bool,
    pub is_submodule: bool,
}

impl Git {
    pub fn status(&self) -> Result<Status> {
        let args = [
            "status",
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=none",
        ];
        let mut status = Status::default();
        for line in self.pipe(args, b"")?.split(|&byte| byte == 0) {
            // The path is the last field, and may have spaces in it.
            let rest_after = |fields: usize| {
                line.splitn(fields + 1, |&byte| byte == b' ')
                    .last()
                    .unwrap_or_default()
            };
            let name = || {
                let name = String::from_utf8_lossy(rest_after(2));
                (name != "(initial)" && name != "(detached)").then(|| name.into())
            };
            match line {
                [b'#', ..] if line.starts_with(b"# branch.oid ") => status.head = name(),
                [b'#', ..] if line.starts_with(b"# branch.head ") => status.branch = name(),
                [b'?', ..] => {
                    // A file that is staged for removal and still there has been listed already.
                    status
                        .dirty
                        .entry(RepoPath::from_bytes(rest_after(1)))
                        .or_default();
                }
                [b'u', ..] => {
                    let dirty = Dirty {
                        is_tracked: true,
                        is_staged: true,
                        ..Dirty::default()
                    };
                    status
                        .dirty
                        .insert(RepoPath::from_bytes(rest_after(10)), dirty);
                    status.has_conflicts = true;
                }
                [
                    b'1',
                    _,
                    index,
                    tree,
                    _,
                    kind,
                    moved,
                    modified,
                    untracked,
                    ..,
                ] => {
                    let path = RepoPath::from_bytes(rest_after(8));
                    let is_submodule = *kind == b'S';
                    // A file that is only marked as to be added is in the index too.
                    let is_staged = *index != b'.' || *tree == b'A';
                    let has_edits_inside =
                        is_submodule && (*modified == b'M' || *untracked == b'U');
                    if has_edits_inside {
                        self.add_submodule(&mut status, &path)?;
                    }
                    if is_staged || !has_edits_inside || *moved == b'C' {
                        let has_staged_version =
                            matches!(index, b'A' | b'M' | b'T') && *tree != b'.' && !is_submodule;
                        status.dirty.insert(
                            path,
                            Dirty {
                                is_tracked: true,
                                is_staged,
                                has_staged_version,
                                is_submodule,
                            },
                        );
                    }
                    status.has_staged |= is_staged;
                }
                _ => {}
            }
        }
        Ok(status)
    }

    fn add_submodule(&self, status: &mut Status, path: &RepoPath) -> Result<()> {
        let inner = self.in_dir(&path.under(&self.dir)).status()?;
        status.dirty.extend(
            inner
                .dirty
                .iter()
                .map(|(file, dirty)| (path.child(file), *dirty)),
        );
        status.submodules.insert(path.clone(), inner);
        Ok(())
    }

    /// Writes the staged versions of these files below `dir`, at their own paths.
    pub fn export_staged(
        &self,
        status: &Status,
        paths: &[RepoPath],
        dir: &std::path::Path,
    ) -> Result<()> {
        let mut own = paths.to_vec();
        for (submodule, inner) in &status.submodules {
            let inside: Vec<_> = paths
                .iter()
                .filter_map(|path| path.inside(submodule))
                .collect();
            own.retain(|path| path.inside(submodule).is_none());
            self.in_dir(&submodule.under(&self.dir)).export_staged(
                inner,
                &inside,
                &submodule.under(dir),
            )?;
        }
        if !own.is_empty() {
            let prefix = std::ffi::OsString::from_iter([
                "--prefix=".as_ref(),
                dir.as_os_str(),
                "/".as_ref(),
            ]);
            let args = [
                "checkout-index".as_ref(),
                "--force".as_ref(),
                "-z".as_ref(),
                "--stdin".as_ref(),
                prefix.as_os_str(),
            ];
            self.pipe(args, &RepoPath::join(&own))?;
        }
        Ok(())
    }
}

impl Status {
    /// Tells whether any dirty path is inside `dir`.
    pub fn has_dirty_inside(&self, dir: &RepoPath) -> bool {
        let dir = dir.to_dir();
        let next = self.dirty.range(&dir..).next();
        next.is_some_and(|(path, _)| *path == dir || path.inside(&dir).is_some())
    }
}
