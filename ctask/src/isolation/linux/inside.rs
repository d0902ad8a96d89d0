//! `ctask __inside`, the first process of a sandbox or a container. It runs what its keeper orders,
//! leads the network to the keeper, and leaves nothing running afterwards.

use std::ffi::OsString;
use std::fs::File;
use std::io::Write;
use std::net::{Ipv4Addr, Ipv6Addr, Shutdown, TcpListener, TcpStream};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use rustix::process::{DumpableBehavior, Pid, Signal, WaitOptions};
use rustix::pty::OpenptFlags;

use super::wire::{self, Greeting, News, Order, Run};
use super::{ALIVE, DOOR, LIFELINE};
use crate::exit;
use crate::isolation::needs::PROXY_PORT;
use crate::logging::OrLog;
use crate::process::Logged;
use crate::storage::Lock;

/// The launcher is started with these ignored, so that only the program inside is ended by them.
pub const SHIELDED: [i32; 4] = [libc::SIGTERM, libc::SIGHUP, libc::SIGINT, libc::SIGQUIT];
const LOOK_FOR_KEEPER: Duration = Duration::from_millis(4);

pub fn serve_inside(_args: &[OsString]) -> Result<i32> {
    // Anywhere else, clearing up would end all of the user's processes.
    ensure!(
        std::process::id() == 1,
        "this must be the first process of a sandbox"
    );
    // The program runs as the same user, and could otherwise make this report a check as passed.
    rustix::process::set_dumpable_behavior(DumpableBehavior::NotDumpable)?;
    rustix::process::setsid().or_log();
    let alive = File::open(Path::new(DOOR).join(ALIVE))?;
    alive.lock()?;
    listen(PROXY_PORT, || Greeting::Proxy)?;
    loop {
        if let Ok(keeper) = wire::connect() {
            serve(&keeper).or_log();
        }
        if !Lock::is_held(&Path::new(DOOR).join(LIFELINE)) {
            return Ok(exit::SUCCESS);
        }
        std::thread::sleep(LOOK_FOR_KEEPER);
    }
}

fn serve(keeper: &UnixStream) -> Result<()> {
    let flags = OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC;
    let master = rustix::pty::openpt(flags)?;
    rustix::pty::unlockpt(&master)?;
    let terminal = rustix::pty::ioctl_tiocgptpeer(&master, flags)?;
    wire::send(keeper, &Greeting::Ready, &wire::borrow(&master))?;
    drop(master);
    let (Order::Run(run), streams) = wire::receive(keeper)? else {
        bail!("there is nothing to run")
    };
    for &port in &run.loopback_ports {
        // An earlier command of the same container may have had it too.
        listen(port, move || Greeting::Loopback(port)).or_log();
    }
    let code = match start(&run, streams, &terminal)? {
        Ok(program) => std::thread::scope(|scope| {
            scope.spawn(|| obey(keeper, program));
            let code = await_end(keeper, program);
            keeper.shutdown(Shutdown::Read).or_log();
            code
        })?,
        Err(code) => code,
    };
    end_everything();
    while rustix::process::wait(WaitOptions::empty()).is_ok() {}
    // The keeper reads the terminal until nobody has it open.
    drop(terminal);
    wire::send(keeper, &News::Ended(code), &[])
}

/// Returns the program, or the exit code with which a shell would report that it cannot start.
fn start(run: &Run, streams: Vec<OwnedFd>, terminal: &OwnedFd) -> Result<Result<Pid, i32>> {
    let choose = |(stream, is_terminal)| {
        if is_terminal {
            terminal.try_clone()
        } else {
            Ok(stream)
        }
    };
    let streams: Vec<_> = streams
        .into_iter()
        .zip(run.on_terminal)
        .map(choose)
        .collect::<Result<_, _>>()?;
    let Ok([input, output, errors]) = <[OwnedFd; 3]>::try_from(streams) else {
        bail!("a stream is missing")
    };
    let mut complaints = File::from(OwnedFd::try_clone(&errors)?);

    let own_path = run
        .env
        .get("PATH")
        .cloned()
        .or_else(|| std::env::var("PATH").or_log());
    let mut command = Command::new(&run.command[0]);
    command
        .args(&run.command[1..])
        .current_dir(&run.dir)
        .envs(&run.env);
    let path = format!(
        "{DOOR}/bin:{}",
        own_path.as_deref().unwrap_or("/usr/bin:/bin")
    );
    command.env("PATH", &path).env("CTASK_PATH", &path);
    command
        .stdin(input)
        .stdout(output)
        .stderr(errors)
        .process_group(0);
    let is_interactive = run.on_terminal[0];
    if is_interactive {
        // This process leads the session, as a shell would, so that Ctrl-Z works.
        rustix::process::ioctl_tiocsctty(terminal)?;
    }
    // SAFETY: these calls are safe between fork and exec.
    unsafe {
        command.pre_exec(move || {
            if is_interactive {
                libc::signal(libc::SIGTTOU, libc::SIG_IGN);
                libc::tcsetpgrp(0, libc::getpid());
                libc::signal(libc::SIGTTOU, libc::SIG_DFL);
            }
            for signal in SHIELDED {
                libc::signal(signal, libc::SIG_DFL);
            }
            Ok(())
        })
    };
    let started = command.logged_spawn().map(|child| Pid::from_child(&child));
    Ok(started.map_err(|error| {
        writeln!(
            complaints,
            "[ctask] cannot start {} in isolation: {error}",
            run.command[0]
        )
        .or_log();
        exit::AGENT_NOT_FOUND
    }))
}

fn await_end(keeper: &UnixStream, program: Pid) -> Result<i32> {
    loop {
        // Every orphan becomes this process's child.
        let changed = rustix::io::retry_on_intr(|| rustix::process::wait(WaitOptions::UNTRACED))?;
        let Some((_, status)) = changed.filter(|(pid, _)| *pid == program) else {
            continue;
        };
        match status
            .exit_status()
            .or(status.terminating_signal().map(exit::from_signal))
        {
            Some(code) => return Ok(code),
            None => wire::send(keeper, &News::Stopped, &[]).or_log(),
        };
    }
}

/// Nothing may go on without a keeper.
fn obey(keeper: &UnixStream, program: Pid) {
    while let Ok((order, mut files)) = wire::receive(keeper) {
        match (order, files.pop()) {
            (Order::Signal(number), _) => {
                let signal = Signal::from_named_raw(number);
                signal.map(|signal| rustix::process::kill_process_group(program, signal).or_log());
            }
            (Order::Connect(port), Some(stream)) => {
                std::thread::spawn(move || {
                    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, port));
                    let server =
                        server.or_else(|_| TcpStream::connect((Ipv6Addr::LOCALHOST, port)));
                    server
                        .or_log()
                        .inspect(|server| wire::join(&stream.into(), server));
                });
            }
            _ => {}
        }
    }
    end_everything();
}

fn end_everything() {
    // SAFETY: it takes no pointer. This is the first process, so it reaches all others inside.
    unsafe { libc::kill(-1, libc::SIGKILL) };
}

fn listen(port: u16, greeting: impl Fn() -> Greeting + Copy + Send + 'static) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
    let lead_out = move |client: TcpStream| -> Result<()> {
        let keeper = wire::connect()?;
        wire::send(&keeper, &greeting(), &[])?;
        wire::join(&keeper, &client);
        Ok(())
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            std::thread::spawn(move || lead_out(client).or_log());
        }
    });
    Ok(())
}
