//! Shares the targets' slots among the jobs of this process.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::Away;
use crate::event;
use crate::process::signals;
use crate::remote::Target;

static FLEET: Mutex<Fleet> = Mutex::new(Fleet {
    taken: Vec::new(),
    working: Vec::new(),
    dropped: Vec::new(),
});
static FREED: Condvar = Condvar::new();

/// A target is in each of the first two lists once for each of its jobs.
struct Fleet {
    taken: Vec<Target>,
    /// The jobs that have begun there.
    working: Vec<Target>,
    dropped: Vec<Target>,
}

/// The right to run one job on a target.
pub struct Slot {
    pub target: Target,
    is_working: bool,
}

fn fleet() -> MutexGuard<'static, Fleet> {
    FLEET.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Slot {
    /// Waits for a slot on the target that has the fewest jobs. An urgent job is one that others wait
    /// for, so it goes there even if that is full.
    pub fn take(away: &Away, is_urgent: bool) -> Result<Self> {
        let mut fleet = fleet();
        loop {
            signals::check()?;
            let load = |target: &Target| fleet.taken.iter().filter(|it| *it == target).count();
            let usable = away
                .targets
                .iter()
                .filter(|(target, _)| !fleet.dropped.contains(target));
            ensure!(
                usable.clone().count() > 0,
                "none of the machines can be reached"
            );
            let free = usable.filter(|(target, slots)| {
                is_urgent || slots.is_none_or(|slots| load(target) < slots.get())
            });
            if let Some((target, _)) = free.min_by_key(|(target, _)| load(target)) {
                fleet.taken.push(target.clone());
                return Ok(Self {
                    target: target.clone(),
                    is_working: false,
                });
            }
            fleet = FREED
                .wait_timeout(fleet, Duration::from_millis(200))
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }

    /// Returns the slot of a job that is there already.
    pub fn on(target: &Target) -> Self {
        fleet().taken.push(target.clone());
        Self {
            target: target.clone(),
            is_working: false,
        }
    }

    pub fn note_working(&mut self) {
        if !std::mem::replace(&mut self.is_working, true) {
            fleet().working.push(self.target.clone());
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let fleet = &mut *fleet();
        for list in [
            Some(&mut fleet.taken),
            self.is_working.then_some(&mut fleet.working),
        ]
        .into_iter()
        .flatten()
        {
            list.iter()
                .position(|it| *it == self.target)
                .map(|place| list.swap_remove(place));
        }
        FREED.notify_all();
    }
}

/// Sends no more jobs to a target, and says so once.
pub fn drop_target(target: &Target, reason: &dyn std::fmt::Display) {
    let mut fleet = fleet();
    if !fleet.dropped.contains(target) {
        fleet.dropped.push(target.clone());
        drop(fleet);
        event::warn(format_args!(
            "{target} cannot be reached, so it is left out: {reason}"
        ));
        FREED.notify_all();
    }
}

pub fn is_dropped(target: &Target) -> bool {
    fleet().dropped.contains(target)
}

/// Tells whether any job is at work there, whose end may make room for another.
pub fn is_in_use(target: &Target) -> bool {
    fleet().working.contains(target)
}
