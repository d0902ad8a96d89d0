//! Stores how far each observer has got in the event log.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::event_log::{Position, Reader};
use crate::logging::OrLog;
use crate::storage::{self, Kind};

const VERSION: u32 = 1;

#[derive(Deserialize, Serialize)]
pub struct Progress {
    /// Where the first event is that it has not taken.
    pub position: Position,
    /// Why it did not take that event.
    pub problem: Option<String>,
}

impl Progress {
    /// Gives a new observer its first place, at the end of the log.
    pub fn begin(dirs: &Dirs, plugin: &str) -> Result<()> {
        let path = path(dirs, plugin);
        if path.exists() {
            return Ok(());
        }
        storage::create_private_dir(&dir(dirs))?;
        let _turn = dirs.locks().acquire(&path)?;
        let position = Reader::at_end(dirs).position();
        if path.exists() {
            Ok(())
        } else {
            Self {
                position,
                problem: None,
            }
            .save(dirs, plugin)
        }
    }

    pub fn read(dirs: &Dirs, plugin: &str) -> Option<Self> {
        storage::read_json(&path(dirs, plugin), VERSION).or_log()?
    }

    /// Tells whether this is still the observer's place. It loses that when it is turned off.
    pub fn is_current(&self, dirs: &Dirs, plugin: &str) -> bool {
        Self::read(dirs, plugin).is_some_and(|stored| stored.position == self.position)
    }

    /// Stores `next` in place of this, unless the observer has lost this place meanwhile.
    pub fn replace_with(&mut self, next: Self, dirs: &Dirs, plugin: &str) -> Result<()> {
        let _turn = dirs.locks().acquire(&path(dirs, plugin))?;
        if self.is_current(dirs, plugin) {
            next.save(dirs, plugin)?;
            *self = next;
        }
        Ok(())
    }

    pub fn forget(dirs: &Dirs, plugin: &str) -> Result<()> {
        let path = path(dirs, plugin);
        let _turn = dirs.locks().acquire(&path)?;
        storage::remove_file(&path)
    }

    fn save(&self, dirs: &Dirs, plugin: &str) -> Result<()> {
        storage::write_json(&path(dirs, plugin), Kind::Record, VERSION, self)
    }
}

pub fn dir(dirs: &Dirs) -> PathBuf {
    dirs.data.join("observers")
}

pub fn path(dirs: &Dirs, plugin: &str) -> PathBuf {
    dir(dirs).join(format!("{plugin}.json"))
}
