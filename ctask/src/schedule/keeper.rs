//! Runs the daemon that starts schedules on time, and tells whether the daemon or a timer is
//! active.

use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use chrono::Utc;

use super::{Store, install, source, tick};
use crate::config::{Config, Dirs};
use crate::logging::OrLog;
use crate::plugin::observers;
use crate::process::{self, Alarm, Identity, Request, signals};
use crate::storage::{self, Kind, Lock, Stamp};
use crate::{event, text};

const VERSION: u32 = 1;
/// The daemon's longest sleep. A sleep does not count time while the machine is suspended, so this
/// limits how late a catch-up run can be.
const LONGEST_SLEEP: Duration = Duration::from_secs(30);
/// The daemon polls event sources as often as a timer would.
const POLL_EVERY: Duration = Duration::from_secs(59);
const AFTER_AN_ERROR: Duration = Duration::from_secs(5);
/// A timer that has not ticked for this long counts as stopped. Cron ticks once a minute.
const TIMER_IS_LATE: Duration = Duration::from_secs(180);

fn file(dirs: &Dirs, name: &str) -> PathBuf {
    dirs.runtime().join(name)
}

fn daemon_process(dirs: &Dirs) -> Option<Identity> {
    storage::read_json(&file(dirs, "daemon.json"), VERSION)
        .or_log()?
        .filter(Identity::is_alive)
}

/// Makes the daemon look at the schedules again.
pub(super) fn wake(dirs: &Dirs) {
    daemon_process(dirs)
        .iter()
        .for_each(|daemon| daemon.send(Request::Wake));
}

/// Records that a timer has just ticked. Errors are only logged, because they must not stop the
/// tick.
pub fn note_tick(dirs: &Dirs) {
    let touch = || std::fs::File::create(file(dirs, "last-tick"));
    touch()
        .or_else(|error| {
            storage::create_private_dir(&dirs.runtime())
                .map_err(|_| error)
                .and_then(|()| touch())
        })
        .or_log();
}

/// Describes what is starting schedules on time, or returns the problem if nothing is.
pub fn status(dirs: &Dirs) -> Result<String, String> {
    if let Some(daemon) = daemon_process(dirs) {
        return Ok(format!("the daemon (pid {}) is keeping time", daemon.pid));
    }
    let is_recent = |path: PathBuf| {
        path.metadata()
            .and_then(|file| file.modified())
            .is_ok_and(|time| time.elapsed().or_log().unwrap_or_default() < TIMER_IS_LATE)
    };
    let has_ticked = is_recent(file(dirs, "last-tick"));
    match install::installed(dirs) {
        Some(system) if has_ticked || is_recent(install::record_path(dirs)) => {
            Ok(format!("{system} is keeping time"))
        }
        Some(system) => Err(format!(
            "nothing is keeping time: ctask is installed in {system}, which has not been running it"
        )),
        None if has_ticked => Err(
            "nothing is keeping time, unless a timer of your own runs `ctask schedule tick`".into(),
        ),
        None => Err("nothing is keeping time, so no schedule will start by itself".into()),
    }
}

pub const REMEDY: &str = "run `ctask schedule install`, or leave `ctask schedule daemon` running";

/// Runs the daemon, which ticks whenever something is due until it is told to stop. The runs that
/// it starts outlive it.
pub fn daemon(config: &Config) -> Result<()> {
    let dirs = &config.dirs;
    storage::create_private_dir(&dirs.runtime())?;
    let lock = Lock::try_acquire(&file(dirs, "daemon.lock"))?
        .context("a ctask daemon is already keeping time")?;
    let alarm = Alarm::new()?;
    let identity = Identity::of(std::process::id()).context("cannot identify this process")?;
    storage::write_json(
        &file(dirs, "daemon.json"),
        Kind::Private,
        VERSION,
        &identity,
    )?;
    let program = process::own_path()?;
    let program_stamp = || std::fs::metadata(&program).or_log().as_ref().map(Stamp::of);
    let original = program_stamp();
    let mut supervisors = Vec::<std::process::Child>::new();
    let mut polled_at = None::<Instant>;
    event::note("keeping time");
    while signals::check().is_ok() {
        // Restart after an upgrade, because this version may not be able to read the new store.
        if program_stamp().is_some_and(|stamp| Some(stamp) != original) {
            drop(lock);
            return process::restart(&program);
        }
        supervisors.retain_mut(|supervisor| matches!(supervisor.try_wait(), Ok(None)));
        let mut tick_once = || -> Result<Duration> {
            let store = Store::open(dirs)?;
            if polled_at.is_none_or(|time| time.elapsed() >= POLL_EVERY) {
                polled_at = Some(Instant::now());
                supervisors.extend(source::start_polls(&store)?);
                observers::catch_up(dirs).or_log();
            }
            for started in tick::tick(&store)? {
                let name = store.find_even_if_deleted(&started.run.schedule_id)?.name;
                event::note(format_args!(
                    "{}: started {} of {name}",
                    text::local_time(Utc::now()),
                    started.run.id
                ));
                supervisors.push(started.supervisor);
            }
            Ok(store.next_due()?.map_or(LONGEST_SLEEP, |due| {
                (due - Utc::now()).to_std().or_log().unwrap_or_default()
            }))
        };
        alarm.sleep(
            tick_once()
                .inspect_err(event::error)
                .or_log()
                .unwrap_or(AFTER_AN_ERROR)
                .min(LONGEST_SLEEP),
        );
    }
    Ok(())
}
