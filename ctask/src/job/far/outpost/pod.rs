//! The first process of a pod. Nothing can be fetched from a pod that has ended, so it waits.

use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;

use super::Outpost;
use crate::logging::OrLog;
use crate::process::{Alarm, signals};
use crate::storage;

/// How long a result waits to be fetched, and an empty pod for its order.
const RESULT_WAITS: Duration = Duration::from_hours(24);
const ORDER_WAITS: Duration = Duration::from_hours(1);

pub fn keep_pod(root: &Path) -> Result<()> {
    let alarm = Alarm::new()?;
    let began = SystemTime::now();
    let is_older = |time: SystemTime, age| time.elapsed().is_ok_and(|since| since > age);
    while signals::check().is_ok() {
        reap_orphans();
        let outpost = storage::entries_of(&root.join("jobs"))
            .pop()
            .map(|dir| Outpost { dir });
        let is_over = match outpost {
            Some(outpost) => {
                let ended = outpost
                    .report()
                    .metadata()
                    .and_then(|file| file.modified())
                    .or_log();
                ended.is_some_and(|time| is_older(time, RESULT_WAITS))
            }
            None => is_older(began, ORDER_WAITS),
        };
        if is_over {
            break;
        }
        alarm.sleep(Duration::from_mins(1));
    }
    Ok(())
}

fn reap_orphans() {
    #[cfg(unix)]
    while let Ok(Some(_)) = rustix::process::wait(rustix::process::WaitOptions::NOHANG) {}
}

/// Tells whether the kernel has killed one of this container's processes for lack of memory. Not every
/// cluster then ends the whole container.
pub(super) fn has_run_out_of_memory() -> bool {
    let files = [
        "/sys/fs/cgroup/memory.events",
        "/sys/fs/cgroup/memory/memory.oom_control",
    ];
    let counts: String = files
        .into_iter()
        .flat_map(std::fs::read_to_string)
        .collect();
    counts
        .lines()
        .any(|line| line.starts_with("oom_kill ") && line != "oom_kill 0")
}
