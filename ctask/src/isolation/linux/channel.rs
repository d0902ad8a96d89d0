//! Runs, outside, a ctask command that was given inside. `ctask __asked` decides which are allowed.

use std::ffi::OsString;
use std::io::Read;
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, bail};

use super::wire::{self, Greeting};
use crate::logging::OrLog;
use crate::process::{self, Identity, Logged, Request};

pub fn is_inside() -> bool {
    Path::new(super::DOOR).exists()
}

/// Returns the command's exit code.
pub fn ask_outside(args: &[OsString]) -> Result<i32> {
    let keeper = wire::connect().context("cannot reach ctask outside")?;
    let args = args
        .iter()
        .map(|arg| arg.to_string_lossy().into())
        .collect();
    wire::send(&keeper, &Greeting::Ctask(args), &wire::standard_streams())?;
    Ok(wire::receive(&keeper)?.0)
}

pub fn serve(
    mut guest: &UnixStream,
    session: Option<&Path>,
    args: &[String],
    streams: Vec<OwnedFd>,
) -> Result<()> {
    let Ok([input, output, errors]) = <[OwnedFd; 3]>::try_from(streams) else {
        bail!("a stream is missing")
    };
    let mut command = Command::new(process::own_path()?);
    command
        .arg("__asked")
        .arg(session.unwrap_or("".as_ref()))
        .args(args);
    let mut child =
        process::shelter(command.stdin(input).stdout(output).stderr(errors)).logged_spawn()?;
    drop(command);
    let identity = Identity::of(child.id());
    std::thread::scope(|scope| {
        // The connection closes when whoever asked has had the answer, or has gone.
        scope.spawn(move || {
            guest.read(&mut [0]).or_log();
            identity.inspect(|child| child.send(Request::End));
        });
        wire::send(guest, &process::exit_code(child.wait()?), &[])
    })
}
