//! Reads the process table from `/proc`. Start times are ticks since boot, which no change of the
//! clock can shift.

use std::path::Path;
use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use crate::logging::OrLog;

pub struct ProcessInfo {
    pub parent: u32,
    pub started: String,
}

static BOOT: LazyLock<String> = LazyLock::new(|| {
    std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        .or_log()
        .unwrap_or_default()
        .trim()
        .into()
});

/// Returns the fields of a `stat` file that follow the process's name, which can hold any
/// character.
fn read_stat(dir: &Path) -> Option<Vec<String>> {
    let stat = std::fs::read(dir.join("stat")).or_log()?;
    Some(
        String::from_utf8_lossy(&stat)
            .rsplit_once(") ")?
            .1
            .split(' ')
            .take(20)
            .map(String::from)
            .collect(),
    )
}

/// Returns a process's parent and start time. Returns `None` if it has ended, even if its parent
/// has not yet collected it.
pub fn inspect(pid: u32) -> Option<ProcessInfo> {
    let [state, parent, .., started] = &read_stat(format!("/proc/{pid}").as_ref())?[..] else {
        return None;
    };
    let entry = ProcessInfo {
        parent: parent.parse().or_log()?,
        started: format!("{}+{started}", *BOOT),
    };
    (state != "Z" && state != "X").then_some(entry)
}

/// Tells whether every thread of the process and of its descendants is asleep.
pub fn is_resting(pid: u32) -> bool {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{pid}/task")) else {
        return false;
    };
    threads.flatten().map(|thread| thread.path()).all(|thread| {
        let children = std::fs::read_to_string(thread.join("children"))
            .or_log()
            .unwrap_or_default();
        read_stat(&thread).is_some_and(|fields| fields[0] == "S")
            && children
                .split_whitespace()
                .filter_map(|child| child.parse().or_log())
                .all(is_resting)
    })
}

pub fn is_tmux_server(pid: u32) -> bool {
    std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"tmux: server\n")
}

pub fn pids() -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().or_log())
        .collect()
}

pub fn name(pid: u32) -> Option<String> {
    let name = std::fs::read(format!("/proc/{pid}/comm")).or_log()?;
    Some(String::from_utf8_lossy(name.trim_ascii_end()).into())
}

pub fn boot_time() -> Option<SystemTime> {
    let stat = std::fs::read_to_string("/proc/stat").or_log()?;
    let seconds = stat
        .lines()
        .find_map(|line| line.strip_prefix("btime "))?
        .parse()
        .or_log()?;
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(seconds))
}

/// Finds the processes that have `assignment` in their environment and are at most `age` old. It
/// may find older ones too.
pub fn with_variable(assignment: &str, age: Duration) -> Vec<u32> {
    let has_it = |environment: Vec<u8>| {
        environment
            .split(|&byte| byte == 0)
            .any(|line| line == assignment.as_bytes())
    };
    let mut pids = pids();
    // Reading every environment would noticeably slow a short session, so only recent ids are
    // checked. Ids rise until they wrap, and cannot go all the way round within a second.
    let own = std::process::id();
    if let Some(latest) = latest_pid().filter(|_| age < Duration::from_secs(1))
        && latest >= own
    {
        pids.retain(|pid| (own..=latest).contains(pid));
    }
    pids.retain(|pid| std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_it));
    pids
}

fn latest_pid() -> Option<u32> {
    let load = std::fs::read_to_string("/proc/loadavg").or_log()?;
    load.split_whitespace().last()?.parse().or_log()
}
