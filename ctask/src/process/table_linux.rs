//! The process table, from `/proc`. Start times are ticks since boot, which no change of the clock can shift.

use std::sync::LazyLock;

pub struct Entry {
    pub started: String,
}

static BOOT: LazyLock<String> =
    LazyLock::new(|| std::fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into());

/// `None` for a process that has ended, even if its parent has not yet collected it.
pub fn inspect(pid: u32) -> Option<Entry> {
    let stat = std::fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name before the last parenthesis can hold anything.
    let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
    let (state, started) = (*fields.first()?, fields.get(19)?);
    (!matches!(state, "Z" | "X")).then(|| Entry { started: format!("{}+{started}", *BOOT) })
}

pub fn pids() -> Vec<u32> {
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

pub fn with_variable(assignment: &str) -> Vec<u32> {
    let has_it = |environment: Vec<u8>| environment.split(|&byte| byte == 0).any(|line| line == assignment.as_bytes());
    pids().into_iter().filter(|pid| std::fs::read(format!("/proc/{pid}/environ")).is_ok_and(has_it)).collect()
}
