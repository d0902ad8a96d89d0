//! Puts other versions of some files in place for a while. The files themselves wait in the run's
//! directory, with a record from which they are put back after a crash.

use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::baseline::fingerprint;
use crate::config::Dirs;
use crate::event;
use crate::kept::{About, Content, Kept};
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

/// A file, and where the version is that is to stand in for it. Nothing need be at either path.
#[derive(Clone)]
pub struct StandIn {
    pub file: PathBuf,
    pub version: PathBuf,
}

#[derive(Default, Deserialize, Serialize)]
struct Record {
    files: Vec<Swapped>,
}

#[derive(Deserialize, Serialize)]
struct Swapped {
    file: PathBuf,
    /// The fingerprint of its stand-in.
    stand_in: String,
}

pub struct Swap<'a> {
    dirs: &'a Dirs,
    dir: PathBuf,
}

impl<'a> Swap<'a> {
    pub fn of(dirs: &'a Dirs, state_dir: &Path, job_key: &str) -> Self {
        Self {
            dirs,
            dir: state_dir.join("aside").join(job_key),
        }
    }

    /// Runs `work` with the stand-ins in place.
    pub fn during<T>(&self, stand_ins: &[StandIn], work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = self.begin(stand_ins).and_then(|()| work());
        self.end()?;
        result
    }

    fn begin(&self, stand_ins: &[StandIn]) -> Result<()> {
        storage::create_private_dir(&self.dir)?;
        let mut record = Record::default();
        for (number, StandIn { file, version }) in stand_ins.iter().enumerate() {
            if file.symlink_metadata().is_ok() {
                storage::copy_tree(file, &self.copy_path(number))?;
            }
            record.files.push(Swapped {
                file: file.clone(),
                stand_in: fingerprint(version),
            });
        }
        storage::sync_tree(&self.dir)?;
        storage::write_json(&self.record_path(), Kind::Record, VERSION, &record)?;
        stand_ins
            .iter()
            .try_for_each(|it| replace(&it.file, &it.version))
    }

    /// Puts the files back, and returns their paths. Does nothing if no swap is under way.
    pub fn end(&self) -> Result<Vec<PathBuf>> {
        if !self.dir.exists() {
            return Ok(Vec::new());
        }
        let record: Record = storage::read_json(&self.record_path(), VERSION)?.unwrap_or_default();
        for (number, Swapped { file, stand_in }) in record.files.iter().enumerate() {
            let copy = self.copy_path(number);
            let present = fingerprint(file);
            if present == fingerprint(&copy) {
                continue;
            }
            if present != *stand_in && file.symlink_metadata().is_ok() {
                self.keep(file)?;
            }
            replace(file, &copy)?;
            if file.symlink_metadata().is_ok() {
                storage::sync_tree(file)?;
            }
        }
        storage::remove_file(&self.record_path())?;
        storage::remove_tree(&self.dir)?;
        Ok(record
            .files
            .into_iter()
            .map(|swapped| swapped.file)
            .collect())
    }

    /// The user may have edited the stand-in.
    fn keep(&self, file: &Path) -> Result<()> {
        let name = Path::new(file.file_name().unwrap_or_default());
        let kept = Kept::named(
            self.dirs,
            "during-check",
            self.dir.as_os_str().as_encoded_bytes(),
        );
        let description = "files that changed while a check ran with their earlier versions";
        let origin = file.parent().unwrap_or(file);
        kept.describe(&About::new(Content::Files, description.into(), origin))?;
        kept.take(file, name)?;
        event::note(format_args!(
            "{} changed during the check; that version is in {}",
            file.display(),
            kept.shown_path()
        ));
        Ok(())
    }

    fn copy_path(&self, number: usize) -> PathBuf {
        self.dir.join(number.to_string())
    }

    fn record_path(&self) -> PathBuf {
        self.dir.join("swap.json")
    }
}

/// The file gets the present time, or a build tool might not see that it has changed.
fn replace(file: &Path, version: &Path) -> Result<()> {
    storage::remove_any(file)?;
    let Ok(found) = version.symlink_metadata() else {
        return Ok(());
    };
    storage::copy_tree(version, file)?;
    if found.is_file() {
        let opened = fs_err::OpenOptions::new()
            .read(true)
            .write(cfg!(windows))
            .open(file)?;
        opened.file().set_modified(SystemTime::now())?;
    }
    Ok(())
}
