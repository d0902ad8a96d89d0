//! Makes a scheduled run wait while its place is in use, and records the reason for the user to
//! see.

use std::time::Duration;

use anyhow::{Result, ensure};

use super::environment::RUN_VARIABLE;
use super::run::Trigger;
use super::{Run, Status, Store};
use crate::config::Dirs;
use crate::job::Place;
use crate::logging::OrLog;
use crate::process::{Alarm, signals};
use crate::run::Control;
use crate::session;
use crate::storage::{self, Lock};

const LOOK_EVERY: Duration = Duration::from_millis(250);

/// The right to use the runner in a place, which scheduled runs take one at a time.
pub struct Turn {
    /// The session that asked for the run.
    pub within: Option<String>,
    _lock: Lock,
}

/// Waits for a turn if a schedule started this `ctask run`. Such a run waits instead of failing,
/// because nobody is there to try again.
pub fn take_turn_if_scheduled(dirs: &Dirs, place: &Place) -> Result<Option<Turn>> {
    let id = std::env::var(RUN_VARIABLE)
        .or_log()
        .and_then(|id| id.parse().or_log());
    // Inside a session, waiting would deadlock, because the agent that has the turn is waiting for
    // this command.
    let Some(id) = id.filter(|_| session::current_id().is_none()) else {
        return Ok(None);
    };
    let store = Store::open(dirs)?;
    take(&store, &store.run(id)?, place).map(Some)
}

pub(super) fn take(store: &Store, run: &Run, place: &Place) -> Result<Turn> {
    let dir = place.state_dir(&store.dirs);
    storage::create_private_dir(&dir)?;
    let mut lock = None;
    wait(store, run, place, || {
        lock = lock.take().map_or_else(
            || Lock::try_acquire(&dir.join("turn.lock")),
            |lock| Ok(Some(lock)),
        )?;
        Ok(if lock.is_some() {
            occupant(store, run, place)
        } else {
            Some("another scheduled run".into())
        })
    })?;
    Ok(Turn {
        within: run.within.clone(),
        _lock: lock.expect("the wait ends only with the lock"),
    })
}

pub(super) fn await_vacancy(store: &Store, run: &Run, place: &Place) -> Result<()> {
    wait(store, run, place, || Ok(occupant(store, run, place)))
}

fn occupant(store: &Store, run: &Run, place: &Place) -> Option<String> {
    let session = session::others_at(&store.dirs, &place.site, run.within.as_deref());
    let runner = || {
        Control::of(&store.dirs, place)
            .running()
            .filter(|_| run.within.is_none())
            .map(|_| "a run".into())
    };
    session
        .map(|holder| format!("a session ({holder})"))
        .or_else(runner)
}

fn wait(
    store: &Store,
    run: &Run,
    place: &Place,
    mut user: impl FnMut() -> Result<Option<String>>,
) -> Result<()> {
    let mut obstacle = || -> Result<_> {
        if run.trigger != Trigger::Manual && store.find_even_if_deleted(&run.schedule_id)?.paused {
            return Ok(Some("its schedule is paused".to_string()));
        }
        Ok(user()?.map(|user| format!("{} is in use by {user}", place.site.name)))
    };
    let set = |status, reason| {
        store.change_run(run.id, |run| {
            // A process that a run left behind can outlast the run, and must not change its final
            // status.
            if run.status.holds_slot() {
                run.status = status;
                run.reason = reason;
            }
        })
    };
    let alarm = Alarm::new()?;
    let mut shown = None;
    while let Some(reason) = obstacle()? {
        if shown.replace(reason.clone()).as_ref() != Some(&reason) {
            set(Status::Waiting, Some(reason))?;
        }
        alarm.sleep(LOOK_EVERY);
        signals::check()?;
        let schedule = store.find_even_if_deleted(&run.schedule_id)?;
        ensure!(schedule.deleted_at.is_none(), "the schedule was deleted");
    }
    if shown.is_some() {
        set(Status::Running, None)?;
    }
    Ok(())
}
