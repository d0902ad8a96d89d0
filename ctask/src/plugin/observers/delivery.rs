//! The deliverer, which gives each observer the events that it has not had, on a thread of its own.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::mpsc::{self, SyncSender};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};

use super::discover;
use super::progress::{self, Progress};
use crate::config::Dirs;
use crate::event_log::Reader;
use crate::logging::OrLog;
use crate::plugin::host::{Input, Notice};
use crate::plugin::manifest::Hook;
use crate::plugin::words::message;
use crate::storage::Lock;

/// The seconds between tries. After the last, the observer waits for the next event or tick.
const PAUSES: [u64; 4] = [1, 2, 5, 15];

/// Delivers events now and whenever `wakes` has input, until that ends.
pub fn deliver(mut wakes: impl Read) -> Result<()> {
    let dirs = &Dirs::find()?;
    thread::scope(|scope| {
        let mut workers = BTreeMap::<String, SyncSender<()>>::new();
        loop {
            for plugin in discover()?.observers() {
                let name = plugin.name.clone();
                let worker = workers.entry(name.clone()).or_insert_with(|| {
                    let (sender, woken) = mpsc::sync_channel(1);
                    scope.spawn(move || {
                        for () in woken {
                            take_turn(dirs, &name).or_log();
                        }
                    });
                    sender
                });
                // If this is full, the worker will look again anyway.
                worker.try_send(()).or_log();
            }
            if wakes.read(&mut [0; 4096])? == 0 {
                return Ok(());
            }
        }
    })
}

/// One process delivers at a time, which keeps the order. One more may wait for its turn, and will
/// find whatever has been logged by then, so a slow observer piles nothing up.
fn take_turn(dirs: &Dirs, name: &str) -> Result<()> {
    let lock = |kind: &str| progress::dir(dirs).join(format!("{name}.{kind}.lock"));
    let Some(next_in_line) = Lock::try_acquire(&lock("next"))? else {
        return Ok(());
    };
    let _turn = Lock::acquire(&lock("turn"), &progress::path(dirs, name))?;
    drop(next_in_line);
    for pause in PAUSES {
        if deliver_backlog(dirs, name).or_log().is_some() || Lock::is_held(&lock("next")) {
            return Ok(());
        }
        thread::sleep(Duration::from_secs(pause));
    }
    deliver_backlog(dirs, name)
}

fn deliver_backlog(dirs: &Dirs, name: &str) -> Result<()> {
    // The user may have turned it off, or mended its settings, since the last try.
    let plugins = discover()?;
    let Some(plugin) = plugins.observers().find(|plugin| plugin.name == name) else {
        return Ok(());
    };
    let mut saved = Progress::read(dirs, name).context("it has no place in the log")?;
    let mut reader = Reader::at(dirs, saved.position);
    for (logged, after) in reader.read_with_positions()? {
        let notice = Notice::of(&logged)?;
        if !plugins.wants(plugin, &notice.kind) {
            continue;
        }
        if !saved.is_current(dirs, name) {
            return Ok(());
        }
        let plan = plugins.call(
            plugin,
            Hook::Observe,
            Input {
                notice,
                ..Input::default()
            },
        );
        let taken = plan.and_then(|plan| plugins.save_state(name, &plan.state));
        let next = match &taken {
            Ok(()) => Progress {
                position: after,
                problem: None,
            },
            Err(error) => Progress {
                position: saved.position,
                problem: Some(message(&format!("{error:#}"))),
            },
        };
        saved.replace_with(next, dirs, name)?;
        taken?;
    }
    if saved.position == reader.position() {
        return Ok(());
    }
    let caught_up = Progress {
        position: reader.position(),
        problem: None,
    };
    saved.replace_with(caught_up, dirs, name)
}
