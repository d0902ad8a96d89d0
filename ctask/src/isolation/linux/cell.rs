//! The directory of one sandbox or container: its door, and the git directories that it is lent.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::git::Loans;
use super::{ALIVE, LIFELINE};
use crate::config::Backend;
use crate::isolation::{Purpose, Zone};
use crate::logging::OrLog;
use crate::storage::{self, Lock};
use crate::{event, process};

/// The cell that a job keeps for all of its commands.
const HELD: &str = "held";
const BUSY: &str = "busy";
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

pub struct Cell {
    pub dir: PathBuf,
    _busy: Lock,
}

/// While this lives, the commands of a zone share one container.
pub struct Hold {
    zone: Zone,
    lifeline: Option<Lock>,
}

impl Cell {
    /// Takes the zone's held cell if that is free, and otherwise makes a new one.
    pub fn take(zone: &Zone, purpose: &Purpose) -> Result<Self> {
        // Clearing up runs git, which may run a filter. That must not wait for it.
        let is_filter = *purpose == Purpose::Filter;
        let _turn = (!is_filter).then(|| take_turn(zone)).transpose()?;
        let held = cells_dir(zone).join(HELD);
        if !is_filter {
            clear_up(zone)?.iter().for_each(event::warn);
            if is_held(&held)
                && let Some(cell) = Self::at(held)?
            {
                return Ok(cell);
            }
        }
        let parent = if is_filter {
            zone.dir.join("filters")
        } else {
            cells_dir(zone)
        };
        let dir = parent.join(format!("{:.12}", uuid::Uuid::new_v4().simple().to_string()));
        storage::create_private_dir(&dir.join("door"))?;
        Ok(Self {
            _busy: Lock::acquire(&dir.join(BUSY), &dir)?,
            dir,
        })
    }

    fn at(dir: PathBuf) -> Result<Option<Self>> {
        let busy = Lock::try_acquire(&dir.join(BUSY))?;
        Ok(busy.map(|lock| Self { dir, _busy: lock }))
    }

    pub fn door(&self) -> PathBuf {
        self.dir.join("door")
    }

    pub fn is_running(&self) -> bool {
        Lock::is_held(&self.door().join(ALIVE))
    }

    /// Takes back what it was lent, and removes it unless it is held. Returns notes for the user.
    pub fn close(self) -> Result<Vec<String>> {
        let notes = Loans::open(&self.dir)?.map(Loans::settle).transpose()?;
        if !is_held(&self.dir) {
            storage::remove_tree(&self.dir)?;
        }
        Ok(notes.unwrap_or_default())
    }
}

impl Hold {
    /// Returns `None` if there is no container to share, or if it is held already.
    pub fn around(dir: &Path) -> Result<Option<Self>> {
        let Some(zone) =
            Zone::around(dir)?.filter(|zone| zone.policy.backend == Backend::Container)
        else {
            return Ok(None);
        };
        let _turn = take_turn(&zone)?;
        clear_up(&zone)?.iter().for_each(event::warn);
        let door = cells_dir(&zone).join(HELD).join("door");
        storage::create_private_dir(&door)?;
        let lifeline = Lock::try_acquire(&door.join(LIFELINE))?;
        Ok(lifeline.is_some().then(|| Self { zone, lifeline }))
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.lifeline = None;
        let alive = cells_dir(&self.zone).join(HELD).join("door").join(ALIVE);
        process::poll(EXIT_PATIENCE, || !Lock::is_held(&alive));
        recover(&self.zone.root)
            .or_log()
            .iter()
            .flatten()
            .for_each(event::warn);
    }
}

/// Takes back the commits of any keeper that was killed in the zone around `dir`. Returns notes for
/// the user.
pub fn recover(dir: &Path) -> Result<Vec<String>> {
    let Some(zone) = Zone::around(dir).or_log().flatten() else {
        return Ok(Vec::new());
    };
    let _turn = take_turn(&zone)?;
    clear_up(&zone)
}

fn clear_up(zone: &Zone) -> Result<Vec<String>> {
    let mut notes = Vec::new();
    for dir in storage::entries_of(&cells_dir(zone)) {
        // Its own keeper may be just removing it.
        if let Some(cell) = Cell::at(dir).or_log().flatten() {
            notes.extend(cell.close()?);
        }
    }
    Ok(notes)
}

fn take_turn(zone: &Zone) -> Result<Lock> {
    Lock::acquire(&zone.dir.join("cells.lock"), &zone.root)
}

fn cells_dir(zone: &Zone) -> PathBuf {
    zone.dir.join("cells")
}

fn is_held(cell: &Path) -> bool {
    Lock::is_held(&cell.join("door").join(LIFELINE))
}
