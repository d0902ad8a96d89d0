//! A scratch home with a cleared environment, and ways to run things in it.

pub mod clients;
pub mod cluster;
pub mod forges;
pub mod hosts;
mod layout;
pub mod machine;
mod mcp;
mod model;
mod output;
mod programs;
mod sandbox;
mod server;
mod sources;
mod terminal;

use std::time::{Duration, Instant};

pub use layout::Layout;
pub use mcp::McpClient;
pub use model::Model;
pub use output::{Background, Output};
pub use programs::{fixture, has, target_dir};
pub use sandbox::Sandbox;
pub use server::{Reply, Server};
pub use sources::{api_functions, project_file};
pub use terminal::Terminal;

/// Generous, because compiling a plugin takes minutes on a busy machine. Only a failing test waits
/// this long.
pub const PATIENCE: Duration = Duration::from_secs(300);

pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let deadline = Instant::now() + PATIENCE;
    while !condition() {
        if Instant::now() > deadline {
            return false;
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    true
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "timed out waiting until {what}");
}

#[track_caller]
pub fn assert_has(text: &str, expected: &str) {
    assert!(text.contains(expected), "expected {expected:?} in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, unexpected: &str) {
    assert!(
        !text.contains(unexpected),
        "did not expect {unexpected:?} in:\n{text}"
    );
}

pub fn signal(pid: u32, signal: rustix::process::Signal) {
    rustix::process::kill_process(
        rustix::process::Pid::from_raw(pid.cast_signed()).unwrap(),
        signal,
    )
    .unwrap();
}

/// A zombie does not count.
pub fn is_running(pid: u32) -> bool {
    let state = std::process::Command::new("ps")
        .args(["-o", "stat=", "-p", &pid.to_string()])
        .output()
        .unwrap();
    state.status.success() && !state.stdout.trim_ascii().starts_with(b"Z")
}

/// Ends the test early, as skipped, unless these programs are installed.
#[macro_export]
macro_rules! needs {
    ($($program:expr),+) => {
        if ![$($program),+].into_iter().all($crate::support::has) {
            return;
        }
    };
}
