//! Paths as git has them.

use std::borrow::Cow;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::text;

/// A path from the repository's root, as git has it: bytes that need not be UTF-8.
#[derive(Clone, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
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

    pub fn from_bytes(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// Returns the path of `inner`, which is relative to this directory.
    pub fn child(&self, inner: &Self) -> Self {
        Self([self.as_dir(), inner.0.clone()].concat())
    }

    /// Returns this path relative to `dir`, if it is inside that.
    pub fn inside(&self, dir: &Self) -> Option<Self> {
        let rest = self.0.strip_prefix(dir.as_dir().as_slice())?;
        (!rest.is_empty()).then(|| Self(rest.into()))
    }

    /// Returns the path with a slash at its end, which is how git lists a directory.
    pub fn to_dir(&self) -> Self {
        Self(self.as_dir())
    }

    fn as_dir(&self) -> Vec<u8> {
        let needs_slash = !self.0.is_empty() && !self.0.ends_with(b"/");
        [self.0.as_slice(), if needs_slash { b"/" } else { b"" }].concat()
    }

    pub fn split(output: &[u8]) -> Vec<Self> {
        output
            .split(|&byte| byte == 0)
            .filter(|path| !path.is_empty())
            .map(|path| Self(path.into()))
            .collect()
    }

    pub fn join<'a>(paths: impl IntoIterator<Item = &'a Self>) -> Vec<u8> {
        paths
            .into_iter()
            .flat_map(|path| path.0.iter().copied().chain([0]))
            .collect()
    }

    /// The first few, for a message.
    pub fn listing<'a>(paths: impl IntoIterator<Item = &'a Self>) -> String {
        text::first_few(
            &paths
                .into_iter()
                .map(ToString::to_string)
                .collect::<Vec<_>>(),
            10,
        )
    }

    pub fn under(&self, root: &Path) -> PathBuf {
        root.join(self.as_path()).components().collect()
    }

    pub fn as_path(&self) -> Cow<'_, Path> {
        #[cfg(unix)]
        return Path::new(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(&self.0))
            .into();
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

/// In JSON, a path that is not UTF-8 is `/` and then its bytes in hexadecimal. No real one starts
/// that way.
impl From<RepoPath> for String {
    fn from(path: RepoPath) -> Self {
        Self::from_utf8(path.0)
            .unwrap_or_else(|bytes| format!("/{}", hex::encode(bytes.as_bytes())))
    }
}

impl From<String> for RepoPath {
    fn from(text: String) -> Self {
        Self(
            text.strip_prefix('/')
                .and_then(|digits| hex::decode(digits).or_log())
                .unwrap_or_else(|| text.into()),
        )
    }
}
