//! Tells whether a terminal is being typed at or written to, without looking at its contents. The
//! system notes both in the device's times, as `w` shows them, but only to the nearest few seconds.
//! A time that has been cleared is updated at once.

use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::fs::{AtFlags, CWD, Timespec, Timestamps, UTIME_OMIT};
use serde::{Deserialize, Serialize};

use crate::logging::OrLog;

const CLEARED: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: 0,
};
const UNCHANGED: Timespec = Timespec {
    tv_sec: 0,
    tv_nsec: UTIME_OMIT,
};

#[derive(Clone, Deserialize, Serialize)]
pub struct Terminal(PathBuf);

impl Terminal {
    pub fn of_this_process() -> Option<Self> {
        let name = rustix::termios::ttyname(std::io::stdin(), Vec::new()).or_log()?;
        Some(Self(std::ffi::OsString::from_vec(name.into_bytes()).into()))
    }

    /// Returns a function that tells whether anything has been typed since this call.
    pub fn watch_typing(&self) -> impl Fn() -> bool + use<> {
        self.set_times(CLEARED, UNCHANGED);
        let path = self.0.clone();
        let last_read = move || path.metadata().or_log().map(|device| device.atime());
        let before = last_read();
        move || last_read() != before
    }

    /// Tells whether anything has been written since the last call.
    pub fn take_output(&self) -> bool {
        let was_written = self.0.metadata().is_ok_and(|device| device.mtime() != 0);
        self.set_times(UNCHANGED, CLEARED);
        was_written
    }

    fn set_times(&self, last_access: Timespec, last_modification: Timespec) {
        let times = Timestamps {
            last_access,
            last_modification,
        };
        rustix::fs::utimensat(CWD, &self.0, &times, AtFlags::empty()).or_log();
    }
}
