//! Tells whether a file has changed without reading it.

use std::fs::Metadata;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

/// A value that changes whenever a file is written or replaced. On Unix, setting the modification
/// time back does not fool it.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Stamp(String);

impl Stamp {
    #[cfg(unix)]
    pub fn of(file: &Metadata) -> Self {
        use std::os::unix::fs::MetadataExt;
        Self(format!(
            "{}:{}:{}.{}",
            file.ino(),
            file.len(),
            file.ctime(),
            file.ctime_nsec()
        ))
    }

    #[cfg(windows)]
    pub fn of(file: &Metadata) -> Self {
        use std::os::windows::fs::MetadataExt;
        Self(format!(
            "{}:{}:{}",
            file.creation_time(),
            file.len(),
            file.last_write_time()
        ))
    }
}

/// Returns when a file was last written, renamed or had its permissions changed.
#[cfg(unix)]
pub fn changed_at(file: &Metadata) -> SystemTime {
    use std::os::unix::fs::MetadataExt;
    let seconds = file.ctime().max(0).unsigned_abs();
    SystemTime::UNIX_EPOCH + std::time::Duration::new(seconds, file.ctime_nsec() as u32)
}

#[cfg(windows)]
pub fn changed_at(file: &Metadata) -> SystemTime {
    file.modified().unwrap_or_else(|_| SystemTime::now())
}
