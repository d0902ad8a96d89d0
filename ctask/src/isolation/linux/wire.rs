//! The messages that cross a cell's socket. Each is its length, with any descriptors, and then JSON.

use std::collections::BTreeMap;
use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags,
};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::logging::OrLog;

/// This is above the system's own limit for a command's arguments and environment.
const MESSAGE_LIMIT: u32 = 8 << 20;
const SPACE: usize = rustix::cmsg_space!(ScmRights(3));

/// The first message of each connection from inside.
#[derive(Deserialize, Serialize)]
pub enum Greeting {
    /// The first process is ready for an order. The master side of a terminal comes with this.
    Ready,
    /// What follows is for the proxy.
    Proxy,
    /// What follows is for this port on the host's loopback.
    Loopback(u16),
    /// Run `ctask` with these arguments, on the three streams that come with this.
    Ctask(Vec<String>),
}

/// What the keeper tells the first process.
#[derive(Deserialize, Serialize)]
pub enum Order {
    /// The three streams come with this.
    Run(Run),
    Signal(i32),
    /// Join the stream that comes with this to a port inside.
    Connect(u16),
}

#[derive(Deserialize, Serialize)]
pub struct Run {
    pub command: Vec<String>,
    pub dir: PathBuf,
    pub env: BTreeMap<String, String>,
    /// Which of the three streams are to be the terminal instead.
    pub on_terminal: [bool; 3],
    /// The ports that lead to the same ones on the host's loopback.
    pub loopback_ports: Vec<u16>,
}

/// What the first process tells the keeper.
#[derive(Deserialize, Serialize)]
pub enum News {
    Stopped,
    /// The program has ended with this code, and nothing else is left running.
    Ended(i32),
}

pub fn connect() -> io::Result<UnixStream> {
    UnixStream::connect(Path::new(super::DOOR).join(super::SOCKET))
}

pub fn send(mut stream: &UnixStream, message: &impl Serialize, files: &[BorrowedFd]) -> Result<()> {
    let body = serde_json::to_vec(message)?;
    let length = u32::try_from(body.len())?.to_le_bytes();
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut extras = SendAncillaryBuffer::new(&mut space);
    if !files.is_empty() {
        extras.push(SendAncillaryMessage::ScmRights(files));
    }
    rustix::io::retry_on_intr(|| {
        rustix::net::sendmsg(
            stream,
            &[IoSlice::new(&length)],
            &mut extras,
            SendFlags::NOSIGNAL,
        )
    })?;
    Ok(stream.write_all(&body)?)
}

pub fn receive<T: DeserializeOwned>(mut stream: &UnixStream) -> Result<(T, Vec<OwnedFd>)> {
    let mut length = [0; 4];
    let mut space = [MaybeUninit::uninit(); SPACE];
    let mut extras = RecvAncillaryBuffer::new(&mut space);
    let received = rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(
            stream,
            &mut [IoSliceMut::new(&mut length)],
            &mut extras,
            RecvFlags::CMSG_CLOEXEC,
        )
    })?;
    let mut files = Vec::new();
    for extra in extras.drain() {
        if let RecvAncillaryMessage::ScmRights(sent) = extra {
            files.extend(sent);
        }
    }
    stream
        .read_exact(&mut length[received.bytes..])
        .context("the connection has closed")?;
    let length = u32::from_le_bytes(length);
    ensure!(length <= MESSAGE_LIMIT, "the message is too long");
    let mut body = Vec::new();
    stream.take(length.into()).read_to_end(&mut body)?;
    Ok((serde_json::from_slice(&body)?, files))
}

/// Carries bytes both ways until both sides have finished.
pub fn join(near: &UnixStream, far: &TcpStream) {
    far.set_nodelay(true).or_log();
    std::thread::scope(|scope| {
        scope.spawn(|| {
            pour(near, far).or_log();
            far.shutdown(Shutdown::Write).or_log();
        });
        let poured = pour(far, near).or_log();
        near.shutdown(if poured.is_some() {
            Shutdown::Write
        } else {
            Shutdown::Both
        })
        .or_log();
    });
}

/// Copies each piece as soon as it comes.
pub fn pour(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut piece = vec![0; 1 << 16];
    loop {
        match from.read(&mut piece) {
            Ok(0) => return Ok(()),
            Ok(count) => to.write_all(&piece[..count])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

pub fn standard_streams() -> [BorrowedFd<'static>; 3] {
    [
        rustix::stdio::stdin(),
        rustix::stdio::stdout(),
        rustix::stdio::stderr(),
    ]
}

pub fn borrow(file: &impl AsFd) -> [BorrowedFd<'_>; 1] {
    [file.as_fd()]
}
