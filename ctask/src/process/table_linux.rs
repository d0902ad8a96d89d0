//! The process table, from `/proc`. Start times are ticks since boot, which no change of the clock can shift.

use std::path::Path;
use std::sync::LazyLock;

pub struct Entry {
    pub parent: u32,
    pub started: String,
}

static BOOT: LazyLock<String> =
    LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into());

/// The fields of a `stat` file after the name, which can hold anything.
fn read_stat(dir: &Path) -> Option<Vec<String>> {
    let stat = std::fs::read(dir.join("stat")).ok()?;
    Some(String::from_utf8_lossy(&stat).rsplit_once(") ")?.1.split(' ').take(20).map(String::from).collect())
}

/// `None` for a process that has ended, even if its parent has not yet collected it.
pub fn inspect(pid: u32) -> Option<Entry> {
    let [state, parent, .., started] = &read_stat(format!("/proc/{pid}").as_ref())?[..] else { return None };
    let entry = Entry { parent: parent.parse().ok()?, started: format!("{}+{started}", *BOOT) };
    (state != "Z" && state != "X").then_some(entry)
}

/// Whether every thread of the process and of its descendants is asleep.
pub fn is_resting(pid: u32) -> bool {
    let Ok(threads) = std::fs::read_dir(format!("/proc/{pid}/task")) else { return false };
    threads.flatten().map(|thread| thread.path()).all(|thread| {
        let children = std::fs::read_to_string(thread.join("children")).unwrap_or_default();
        read_stat(&thread).is_some_and(|fields| fields[0] == "S")
            && children.split_whitespace().filter_map(|child| child.parse().ok()).all(is_resting)
    })
}

pub fn is_tmux_server(pid: u32) -> bool {
    std::fs::read(format!("/proc/{pid}/comm")).is_ok_and(|name| name == b"tmux: server\n")
}

pub fn pids() -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn with_variable(assignment: &str) -> Vec<u32> {
    let has_it = |environment: Vec<u8>| environment.split(|&byte| byte == 0).any(|line| line == assignment.as_bytes());
    pids().into_iter().filter(|pid| std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_it)).collect()
}
