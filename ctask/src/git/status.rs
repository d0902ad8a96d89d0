//! What `git status` says.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::Git;
use crate::text;

/// A path from the repository's root, as git has it: bytes that need not be UTF-8.
#[derive(Clone, Debug, Deserialize, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(from = "String", into = "String")]
pub struct RepoPath(Vec<u8>);

impl RepoPath {
    pub fn new(relative: &Path) -> Self {
        Self(if cfg!(windows) {
            text::slash_path(relative).into()
        } else {
            relative.as_os_str().as_encoded_bytes().into()
        })
    }

    pub fn split(output: &[u8]) -> Vec<Self> {
        output.split(|&byte| byte == 0).filter(|path| !path.is_empty()).map(|path| Self(path.into())).collect()
    }

    pub fn join<'a>(paths: impl IntoIterator<Item = &'a Self>) -> Vec<u8> {
        paths.into_iter().flat_map(|path| path.0.iter().copied().chain([0])).collect()
    }

    /// The first few, for a message.
    pub fn listing<'a>(paths: impl IntoIterator<Item = &'a Self>) -> String {
        text::first_few(&paths.into_iter().map(ToString::to_string).collect::<Vec<_>>(), 10)
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(self.as_path())
    }

    pub fn as_path(&self) -> Cow<'_, Path> {
        #[cfg(unix)]
        return Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&self.0)).into();
        #[cfg(windows)]
        return PathBuf::from(self.to_string()).into();
    }

    /// Git lists an untracked repository as a directory, and nothing in it.
    pub fn is_repository(&self) -> bool {
        self.0.ends_with(b"/")
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.0))
    }
}

/// In JSON, a path that is not UTF-8 is `/` and then its bytes in hexadecimal. No real one starts that way.
impl From<RepoPath> for String {
    fn from(path: RepoPath) -> Self {
        Self::from_utf8(path.0).unwrap_or_else(|bytes| format!("/{}", hex::encode(bytes.as_bytes())))
    }
}

impl From<String> for RepoPath {
    fn from(text: String) -> Self {
        Self(text.strip_prefix('/').and_then(|digits| hex::decode(digits).ok()).unwrap_or_else(|| text.into()))
    }
}

#[derive(Default)]
pub struct Status {
    /// `None` before the first commit.
    pub head: Option<String>,
    /// `None` if HEAD is detached.
    pub branch: Option<String>,
    /// Every path that differs from HEAD and is not ignored.
    pub dirty: BTreeMap<RepoPath, Dirty>,
    pub has_conflicts: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Dirty {
    pub is_tracked: bool,
    pub is_staged: bool,
}

impl Git {
    pub fn status(&self) -> Result<Status> {
        let flags = [
            "--porcelain=v2",
            "-z",
            "--branch",
            "--no-ahead-behind",
            "--no-renames",
            "--untracked-files=all",
            "--ignore-submodules=dirty",
        ];
        let mut status = Status::default();
        for line in self.pipe(["status"].iter().chain(&flags), b"")?.split(|&byte| byte == 0) {
            let field = |number: usize| line.splitn(number + 1, |&byte| byte == b' ').last().unwrap_or_default();
            let named = || {
                Some(String::from_utf8_lossy(field(2)).into_owned())
                    .filter(|name| name != "(initial)" && name != "(detached)")
            };
            let (path, dirty) = match line {
                [b'?', ..] => (field(1), Dirty::default()),
                [b'1', _, staged, ..] => (field(8), Dirty { is_tracked: true, is_staged: *staged != b'.' }),
                [b'u', ..] => (field(10), Dirty { is_tracked: true, is_staged: true }),
                _ => {
                    status.head = status.head.or_else(|| line.starts_with(b"# branch.oid ").then(named)?);
                    status.branch = status.branch.or_else(|| line.starts_with(b"# branch.head ").then(named)?);
                    continue;
                }
            };
            status.has_conflicts |= line[0] == b'u';
            // A file that is staged for removal and still there is listed twice, tracked first.
            status.dirty.entry(RepoPath(path.into())).or_insert(dirty);
        }
        Ok(status)
    }
}
