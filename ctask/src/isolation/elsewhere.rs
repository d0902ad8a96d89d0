//! Stands in on the systems where there is no isolation. No zone can be declared there.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use crate::config::Backend;

pub struct Hold;

impl Hold {
    pub fn around(_dir: &Path) -> Result<Option<Self>> {
        Ok(None)
    }
}

pub(super) fn find_launcher(_backend: Backend) -> Result<PathBuf> {
    bail!("isolation works only on Linux; run ctask in a Linux virtual machine or in WSL")
}

pub fn is_inside() -> bool {
    false
}

pub fn recover(_dir: &Path) -> Result<Vec<String>> {
    Ok(Vec::new())
}

pub fn keep(_command: &[OsString]) -> Result<i32> {
    find_launcher(Backend::Sandbox).map(|_| 0)
}

pub fn serve_inside(args: &[OsString]) -> Result<i32> {
    keep(args)
}

pub fn ask_outside(args: &[OsString]) -> Result<i32> {
    keep(args)
}
