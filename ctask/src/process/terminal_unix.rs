//! Tells whether a terminal is being typed at or written to, without looking at its contents. The
//! system notes both in the device's times, as `w` shows them, but only to the nearest few seconds.
//! A time that has been cleared is updated at once.

use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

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

    pub fn has_had_input_within(&self, time: Duration) -> bool {
        let last_input = self.0.metadata().and_then(|device| device.accessed());
        last_input.is_ok_and(|at| at.elapsed().is_ok_and(|age| age < time))
    }

    pub fn forget_typing(&self) {
        self.set_times(CLEARED, UNCHANGED);
    }

    /// Tells whether anything has been typed since [`Self::forget_typing`].
    pub fn has_been_typed_at(&self) -> bool {
        self.0.metadata().is_ok_and(|device| device.atime() != 0)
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
