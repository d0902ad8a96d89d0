//! Furnishes the private home. What runs inside can rearrange it, so every path in it is resolved
//! from an open handle, and cannot lead out.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use cap_std::fs::{Dir, OpenOptions};
use walkdir::WalkDir;

use super::{Need, Zone};
use crate::logging::OrLog;
use crate::storage;

/// No setting, skill or instruction is nearly this large.
pub(super) const FILE_LIMIT: u64 = 16 << 20;

pub(super) struct Home(pub Dir);

impl Home {
    pub fn of(zone: &Zone) -> Result<Self> {
        storage::create_private_dir(&zone.home())?;
        Ok(Self(Dir::open_ambient_dir(
            zone.home(),
            cap_std::ambient_authority(),
        )?))
    }

    /// Puts the user's settings in, over whatever an earlier session made of them.
    pub fn furnish(&self, needs: &[Need]) -> Result<()> {
        for need in needs {
            match need {
                Need::Copy { source, place } => self.copy(source, place).with_context(|| {
                    format!("cannot copy {} into the private home", source.display())
                })?,
                Need::Text { text, place } => self.write(place, text.as_bytes(), false)?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Links are followed, since many people keep their settings in a repository of their own.
    fn copy(&self, source: &Path, place: &Path) -> Result<()> {
        self.remove(place);
        if !source.exists() {
            return Ok(());
        }
        let entries = WalkDir::new(source).follow_links(true).into_iter();
        let entries = entries
            .filter_entry(|entry| entry.file_name() != ".git")
            .filter_map(OrLog::or_log);
        for entry in entries.filter(|entry| entry.file_type().is_file()) {
            let path = entry.path();
            let below: PathBuf = place
                .join(path.strip_prefix(source)?)
                .components()
                .collect();
            let bytes = storage::read_bytes(path, FILE_LIMIT)?.unwrap_or_default();
            self.write(&below, &bytes, which::which(path).is_ok())?;
        }
        Ok(())
    }

    pub fn write(&self, place: &Path, bytes: &[u8], is_program: bool) -> Result<()> {
        self.make_parents(place)?;
        self.remove(place);
        let mut options = OpenOptions::new();
        cfg_select! {
            unix => { cap_std::fs::OpenOptionsExt::mode(&mut options, if is_program { 0o700 } else { 0o600 }); }
            _ => { _ = is_program; }
        }
        Ok(self
            .0
            .open_with(place, options.write(true).create_new(true))?
            .write_all(bytes)?)
    }

    /// Anything else that is in a parent's place is removed.
    pub fn make_parents(&self, place: &Path) -> Result<()> {
        let mut dir = PathBuf::new();
        for part in place.parent().into_iter().flatten() {
            dir.push(part);
            if !self
                .0
                .symlink_metadata(&dir)
                .is_ok_and(|found| found.is_dir())
            {
                self.remove(&dir);
                self.0.create_dir_all(&dir)?;
            }
        }
        Ok(())
    }

    pub fn remove(&self, place: &Path) {
        match self.0.symlink_metadata(place) {
            Ok(found) if found.is_dir() => self.0.remove_dir_all(place).or_log(),
            Ok(_) => self.0.remove_file(place).or_log(),
            Err(_) => None,
        };
    }
}
