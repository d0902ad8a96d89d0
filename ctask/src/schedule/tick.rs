//! Starts the runs that are due, and lets other commands wait for a run or stop it.

use std::collections::{HashMap, HashSet};
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;

use super::environment::MARK_VARIABLE;
use super::run::Trigger;
use super::{Run, RunId, Schedule, Status, Store, supervisor};
use crate::event::{self, Event};

use crate::process::{self, Identity, Request, Tree};

pub struct Started {
    pub run: Run,
    pub(super) supervisor: Child,
}

/// Queues what is due and starts what has a free slot. Simultaneous ticks are safe, because each
/// occurrence is queued, and each run claimed, in one transaction.
pub fn tick(store: &Store) -> Result<Vec<Started>> {
    store.follow_clock_back(Utc::now())?;
    start(
        store,
        store.next_due()?.is_some_and(|due| due <= Utc::now()),
    )
}

/// Starts the queued runs that have a free slot, without queuing any that are due.
pub fn start_queued(store: &Store) -> Result<Vec<Started>> {
    start(store, false)
}

fn start(store: &Store, is_due: bool) -> Result<Vec<Started>> {
    let unfinished = settle_orphans(store)?;
    if !is_due && !unfinished.iter().any(|run| run.status == Status::Queued) {
        return Ok(Vec::new());
    }
    let mut skips = Vec::new();
    let started = store.database.write(|| {
        if is_due {
            skips = store.queue_due(Utc::now())?;
        }
        let (holding, queued): (Vec<_>, _) = store
            .unfinished()?
            .into_iter()
            .partition(|run| run.status.holds_slot());
        let (mut slots, mut schedules) = (HashMap::<_, HashSet<_>>::new(), HashMap::new());
        for run in holding {
            slots
                .entry(run.schedule_id)
                .or_default()
                .insert(run.occurrence);
        }
        let mut started = Vec::new();
        for run in queued {
            if !schedules.contains_key(&run.schedule_id) {
                schedules.insert(
                    run.schedule_id.clone(),
                    store.find_even_if_deleted(&run.schedule_id)?,
                );
            }
            let schedule = &schedules[&run.schedule_id];
            let taken = slots.entry(run.schedule_id.clone()).or_default();
            let has_room =
                taken.len() < schedule.max_concurrency.get() || taken.contains(&run.occurrence);
            if has_room && !is_held(schedule, &run) {
                taken.insert(run.occurrence);
                started.push(launch(store, schedule, run)?);
            }
        }
        Ok(started)
    })?;
    // A notification may be slow, so it is not sent while the store is locked.
    skips.into_iter().for_each(event::emit);
    Ok(started)
}

pub fn is_held(schedule: &Schedule, run: &Run) -> bool {
    schedule.paused && run.status == Status::Queued && run.trigger != Trigger::Manual
}

/// Starts a run's supervisor. The supervisor waits for the caller's transaction to end, and exits
/// if the stored run does not then name it.
fn launch(store: &Store, schedule: &Schedule, mut run: Run) -> Result<Started> {
    let own_path = process::own_path()?;
    let mut command = Command::new(&own_path);
    command
        .arg("__scheduled")
        .arg(&store.dirs.data)
        .arg(run.id.to_string());
    command.env_clear().envs(&schedule.environment.variables);
    let supervisor = process::spawn_detached(command.current_dir(&store.dirs.data))?;
    run.status = Status::Running;
    run.started_at = Some(Utc::now());
    run.host = Some(process::hostname());
    run.supervisor = Identity::of(supervisor.id());
    store.save_run(&run).map(|()| Started { run, supervisor })
}

/// Finds each run whose supervisor was killed, ends the processes that it left, and records it as
/// interrupted. Returns the runs that are still unfinished.
pub fn settle_orphans(store: &Store) -> Result<Vec<Run>> {
    let (orphans, others): (Vec<_>, _) = store
        .unfinished()?
        .into_iter()
        .partition(|run| run.is_orphaned(&store.dirs));
    for orphan in orphans {
        // The run may have finished normally since the list was read.
        if !store
            .run(orphan.id)
            .is_ok_and(|run| run.status.holds_slot())
        {
            continue;
        }
        Tree::new(None, MARK_VARIABLE, &orphan.mark()).end();
        let mut is_news = false;
        let run = store.change_run(orphan.id, |run| {
            is_news = run.status.holds_slot();
            if is_news {
                run.end(
                    Status::Interrupted,
                    Some("it was killed, or the machine went down".into()),
                );
            }
        })?;
        if is_news {
            supervisor::announce_end(&store.find_even_if_deleted(&run.schedule_id)?, &run, false);
        }
    }
    Ok(others)
}

/// Waits for a run to finish and returns it. `on_look` is called with the run each time it is
/// polled.
pub fn wait(store: &Store, id: RunId, mut on_look: impl FnMut(&Run) -> Result<()>) -> Result<Run> {
    let began = Instant::now();
    loop {
        let run = store.run(id)?;
        on_look(&run)?;
        if run.status.is_finished() {
            return Ok(run);
        } else if run.status == Status::Queued || run.is_orphaned(&store.dirs) {
            // The run ahead of this one may have been killed, and there may be no timer to notice.
            start_queued(store)?;
        }
        std::thread::sleep(
            (began.elapsed() / 16).clamp(Duration::from_millis(2), Duration::from_millis(250)),
        );
    }
}

/// Ends a run and all that it started, or takes it off the queue.
pub fn stop(store: &Store, id: RunId) -> Result<()> {
    let mut was_finished = false;
    let run = store.change_run(id, |run| {
        was_finished = run.status.is_finished();
        if run.status == Status::Queued {
            run.end(Status::Skipped, Some("it was stopped".into()));
        }
    })?;
    ensure!(!was_finished, "{id} has already ended");
    let is_here = run.supervisor.as_ref().is_none_or(Identity::is_alive);
    if let Some(host) = run
        .other_host()
        .filter(|_| !is_here && !run.is_orphaned(&store.dirs))
    {
        bail!("{id} is running on {host}; stop it there");
    }
    run.supervisor
        .iter()
        .for_each(|supervisor| supervisor.send(Request::End));
    let run = wait(store, id, |_| Ok(())).context("the run may not have ended")?;
    event::emit(Event::RunStopped {
        run: id.to_string(),
    });
    store.mark_seen(&[run])
}
