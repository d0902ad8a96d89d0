//! Reads the process table on systems without Linux's `/proc`.

use std::time::{Duration, SystemTime};

use sysinfo::{Pid, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::logging::OrLog;

pub struct ProcessInfo {
    pub parent: u32,
    pub started: String,
}

fn read(which: ProcessesToUpdate, details: ProcessRefreshKind) -> Option<System> {
    let mut system = System::new().or_log()?;
    system.refresh_processes_specifics(which, true, details);
    Some(system)
}

/// Returns a process's parent and start time. Returns `None` if it has ended, even if its parent
/// has not yet collected it.
pub fn inspect(pid: u32) -> Option<ProcessInfo> {
    let pid = Pid::from_u32(pid);
    let system = read(
        ProcessesToUpdate::Some(&[pid]),
        ProcessRefreshKind::nothing(),
    )?;
    let process = system
        .process(pid)
        .filter(|process| process.status() != ProcessStatus::Zombie)?;
    // Windows keeps the id of a parent that has ended, and may since have given it to a stranger.
    let is_older = |parent: &Pid| {
        let table = read(
            ProcessesToUpdate::Some(&[*parent]),
            ProcessRefreshKind::nothing(),
        );
        table.is_some_and(|table| {
            table
                .process(*parent)
                .is_some_and(|it| it.start_time() <= process.start_time())
        })
    };
    let parent = process
        .parent()
        .filter(|parent| cfg!(unix) || is_older(parent));
    Some(ProcessInfo {
        parent: parent.map_or(0, Pid::as_u32),
        started: process.start_time().to_string(),
    })
}

/// Returns false, because these systems cannot tell. A caller therefore waits until its timeout.
pub fn is_resting(_pid: u32) -> bool {
    false
}

/// Tells whether a process is a tmux server. Unlike a tmux client, the server has process 1 as its
/// parent.
pub fn is_tmux_server(pid: u32) -> bool {
    let system = read(
        ProcessesToUpdate::Some(&[Pid::from_u32(pid)]),
        ProcessRefreshKind::nothing(),
    );
    let mut found = system.iter().flat_map(System::processes);
    found.any(|(_, process)| process.name() == "tmux" && process.parent() == Some(Pid::from_u32(1)))
}

pub fn pids() -> Vec<u32> {
    let system = read(ProcessesToUpdate::All, ProcessRefreshKind::nothing());
    system
        .iter()
        .flat_map(System::processes)
        .map(|(pid, _)| pid.as_u32())
        .collect()
}

pub fn name(pid: u32) -> Option<String> {
    let pid = Pid::from_u32(pid);
    let system = read(
        ProcessesToUpdate::Some(&[pid]),
        ProcessRefreshKind::nothing(),
    )?;
    Some(system.process(pid)?.name().to_string_lossy().into())
}

pub fn boot_time() -> Option<SystemTime> {
    Some(SystemTime::UNIX_EPOCH + Duration::from_secs(System::boot_time().or_log()?))
}

pub fn with_variable(assignment: &str, _age: Duration) -> Vec<u32> {
    let system = read(
        ProcessesToUpdate::All,
        ProcessRefreshKind::nothing().with_environ(UpdateKind::Always),
    );
    let processes = system.iter().flat_map(System::processes);
    let marked =
        processes.filter(|(_, process)| process.environ().iter().any(|line| line == assignment));
    marked.map(|(pid, _)| pid.as_u32()).collect()
}
