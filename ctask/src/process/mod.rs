//! Starts, watches and ends other programs. This module and `storage` hold most of the code that
//! differs between operating systems.

mod alarm;
mod capture;
#[cfg_attr(unix, path = "child_unix.rs")]
#[cfg_attr(windows, path = "child_windows.rs")]
mod child;
mod identity;
mod job;
pub mod signals;
mod start;
#[cfg_attr(target_os = "linux", path = "table_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "table_other.rs")]
mod table;
#[cfg_attr(unix, path = "terminal_unix.rs")]
#[cfg_attr(windows, path = "terminal_windows.rs")]
mod terminal;
#[cfg_attr(unix, path = "trap_unix.rs")]
#[cfg_attr(windows, path = "trap_windows.rs")]
mod trap;
mod tree;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::time::{Duration, Instant};

pub use alarm::Alarm;
use anyhow::{Context, Result, ensure};

use crate::logging::OrLog;
pub use capture::{capture, capture_with_input};
pub use child::Child;
pub use identity::{Identity, Request, marked_with, recently_marked_with};
pub use job::run_job;
pub use start::{Logged, copy_to_standard_error, start_errand, to_standard_error};
pub use table::boot_time;
pub use terminal::Terminal;
pub use trap::Trap;
pub use tree::Tree;

/// Returns the exit code as a shell would report it.
pub fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return crate::exit::from_signal(signal);
    }
    status.code().unwrap_or(crate::exit::FAILURE)
}

/// Finds a program as a shell would.
pub fn find_program(name: &str) -> Option<PathBuf> {
    which::which(name).or_log()
}

/// Returns a program's name without its directory or Windows extension.
pub fn program_name(program: &str) -> String {
    let path = Path::new(program);
    let name = if cfg!(windows) {
        path.file_stem()
    } else {
        path.file_name()
    };
    name.map_or(program.into(), |name| name.to_string_lossy().into())
}

/// Splits a command line like shell words, expanding nothing but a `~` before the program.
pub fn split_command(line: &str) -> Result<Vec<String>> {
    // A backslash separates directories on Windows, and escapes nothing.
    let escaped = if cfg!(windows) {
        line.replace('\\', r"\\")
    } else {
        line.into()
    };
    let mut words = shlex::split(&escaped)
        .with_context(|| format!("the command `{line}` has an unclosed quote"))?;
    ensure!(!words.is_empty(), "the command is empty");
    if let (Some(below), Some(home)) = (words[0].strip_prefix("~/"), dirs::home_dir()) {
        words[0] = home.join(below).to_string_lossy().into();
    }
    Ok(words)
}

/// Returns a command that runs `script` in the system's shell. The script must be the user's own,
/// never text from anyone else.
pub fn shell(script: &str) -> Command {
    #[cfg(unix)]
    {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]);
        command
    }
    // cmd does not read the usual escapes. With `/S`, it drops the outer quotes and keeps the rest.
    #[cfg(windows)]
    {
        let mut command = Command::new("cmd");
        std::os::windows::process::CommandExt::raw_arg(&mut command, format!("/S /C \"{script}\""));
        command
    }
}

/// Puts the command in a session of its own, with no terminal, where no signal meant for ctask
/// reaches it.
pub fn detach(command: &mut Command) -> &mut Command {
    // SAFETY: `setsid` is safe to call between fork and exec.
    #[cfg(unix)]
    return unsafe {
        std::os::unix::process::CommandExt::pre_exec(command, || {
            Ok(rustix::process::setsid().map(drop)?)
        })
    };
    #[cfg(windows)]
    return std::os::windows::process::CommandExt::creation_flags(command, 0x0000_0208); // Detached, in a new group.
}

/// Makes this process outlast its parent's terminal, and lets go of the locks and pipes that it has
/// inherited.
///
/// # Safety
///
/// The process must not have opened any file yet.
pub unsafe fn detach_self() {
    #[cfg(unix)]
    {
        rustix::process::setsid().or_log();
        for descriptor in 3..256 {
            // SAFETY: nothing in this process owns it.
            unsafe { libc::close(descriptor) };
        }
    }
}

/// Makes a write to a full pipe fail rather than wait.
pub fn never_block(_pipe: &std::process::ChildStdin) -> Result<()> {
    #[cfg(unix)]
    rustix::io::ioctl_fionbio(_pipe, true)?;
    Ok(())
}

/// Shields the command from Ctrl-C and other signals sent to ctask's process group. It starts
/// faster than a detached command, but must not use the terminal.
pub fn shelter(command: &mut Command) -> &mut Command {
    #[cfg(unix)]
    return std::os::unix::process::CommandExt::process_group(command, 0);
    #[cfg(windows)]
    return detach(command);
}

/// Tells whether a child could ask the user something, as a signer does for a passphrase.
pub fn has_terminal() -> bool {
    static HAS_TERMINAL: LazyLock<bool> = LazyLock::new(|| {
        std::fs::File::open(if cfg!(windows) { "CONIN$" } else { "/dev/tty" }).is_ok()
    });
    *HAS_TERMINAL
}

/// Starts a process that outlives this one and the user's logout.
pub fn spawn_detached(command: &mut Command) -> Result<std::process::Child> {
    detach(command)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
        .logged_spawn()
        .with_context(|| format!("cannot start {}", command.get_program().display()))
}

/// Replaces this process with `program`, keeping the arguments. On Unix it returns only on failure;
/// on Windows it starts `program` and returns.
pub fn restart(program: &str) -> Result<()> {
    let mut command = Command::new(program);
    command.args(std::env::args_os().skip(1));
    start::log_start(&command);
    #[cfg(unix)]
    let started: std::io::Result<()> = Err(std::os::unix::process::CommandExt::exec(&mut command));
    #[cfg(windows)]
    let started = command.logged_spawn().map(drop);
    started.with_context(|| format!("cannot start {program}"))
}

/// Waits up to `patience` for `condition` to hold, checking less often as time goes by. Returns
/// whether it held.
pub fn poll(patience: Duration, mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() >= patience {
            return false;
        }
        std::thread::sleep(
            (started.elapsed() / 16).clamp(Duration::from_micros(100), Duration::from_millis(20)),
        );
    }
    true
}

/// Waits until a process and its descendants are all asleep, the process ends or `patience` runs
/// out. Returns false in the last case.
pub fn await_rest(process: &Identity, patience: Duration) -> bool {
    // The tree must be at rest twice in a row, because it is not read in one instant.
    let mut was_resting = false;
    poll(patience, || {
        let is_resting = table::is_resting(process.pid);
        std::mem::replace(&mut was_resting, is_resting) && is_resting || !process.is_alive()
    })
}

pub fn interactive_shell() -> String {
    let fallback = if cfg!(windows) {
        "powershell"
    } else {
        "/bin/sh"
    };
    std::env::var("SHELL")
        .or_log()
        .filter(|shell| !shell.is_empty())
        .unwrap_or(fallback.into())
}

/// Returns the path by which other programs can run this ctask.
pub fn own_path() -> Result<String> {
    let path = std::env::current_exe().context("cannot find ctask's own executable")?;
    // Linux adds the suffix once an upgrade has replaced the file.
    Ok(path.to_string_lossy().trim_end_matches(" (deleted)").into())
}

/// Tells whether `ulimit -v` is in force, as it is on many shared machines.
pub fn has_address_space_limit() -> bool {
    #[cfg(unix)]
    return rustix::process::getrlimit(rustix::process::Resource::As)
        .current
        .is_some();
    #[cfg(windows)]
    return false;
}

pub fn hostname() -> String {
    #[cfg(unix)]
    return rustix::system::uname().nodename().to_string_lossy().into();
    #[cfg(windows)]
    return std::env::var("COMPUTERNAME").or_log().unwrap_or_default();
}

pub fn username() -> String {
    ["USER", "LOGNAME", "USERNAME"]
        .iter()
        .find_map(|name| std::env::var(name).or_log())
        .unwrap_or("unknown".into())
}

/// Tells whether a stream is a pipe whose reader has gone.
#[cfg(unix)]
pub fn has_lost_reader(stream: &std::io::Stdout) -> bool {
    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    let mut streams = [PollFd::new(stream, PollFlags::empty())];
    poll(&mut streams, Some(&Timespec::default())).is_ok()
        && streams[0]
            .revents()
            .intersects(PollFlags::ERR | PollFlags::HUP)
}

/// Returns false, because Windows shows that a reader has gone only when something is written.
#[cfg(windows)]
pub fn has_lost_reader(_stream: &std::io::Stdout) -> bool {
    false
}

/// Makes the terminal standard input, once a pipe has been read to its end. An interactive agent can
/// then still be typed to.
pub fn read_from_terminal_again() {
    #[cfg(unix)]
    {
        // It is opened by its own name, since tmux refuses `/dev/tty`.
        let name = rustix::termios::ttyname(rustix::stdio::stderr(), Vec::new()).or_log();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
        let terminal =
            name.and_then(|name| rustix::fs::open(name, flags, rustix::fs::Mode::empty()).or_log());
        if let Some(terminal) = terminal {
            rustix::stdio::dup2_stdin(terminal).or_log();
        }
    }
}
