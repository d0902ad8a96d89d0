//! Takes in what a headless agent prints, as it is printed. None of it is stored, so it can neither
//! fill the disk nor be left behind by a crash.

use std::io::{self, Cursor, PipeWriter, Read};
use std::path::Path;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::logging::OrLog;
use crate::session::record::progress::note_sign_of_life;

const PIECE_BYTES: usize = 1 << 16;
/// Something that the agent left running may keep the pipe open. So once the agent has ended, its
/// output ends after a pause of this length, or after as much as a pipe can hold.
const PAUSE: Duration = Duration::from_millis(200);
const PIPE_BYTES: usize = 2 << 20;

enum Message {
    Printed(Vec<u8>),
    Closed,
    AgentEnded,
}

pub struct Listener {
    messages: SyncSender<Message>,
    thread: JoinHandle<Result<()>>,
}

impl Listener {
    /// Returns the pipe for the agent of the session in `dir`, and starts a thread on which
    /// `consume` reads from it.
    pub fn start(
        dir: &Path,
        consume: impl FnOnce(Output) -> Result<()> + Send + 'static,
    ) -> Result<(Self, PipeWriter)> {
        let (mut reader, writer) = io::pipe()?;
        let (messages, received) = mpsc::sync_channel(4);
        let sender = messages.clone();
        let dir = dir.to_path_buf();
        thread::spawn(move || {
            let mut piece = vec![0; PIECE_BYTES];
            loop {
                match reader.read(&mut piece) {
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => break,
                    Ok(count) => {
                        note_sign_of_life(&dir);
                        // Reading goes on even if nobody listens, so that the agent is never
                        // blocked.
                        drop(sender.send(Message::Printed(piece[..count].into())));
                    }
                }
            }
            sender.send(Message::Closed).or_log();
        });
        let output = Output {
            received,
            piece: Cursor::default(),
            bytes_left: None,
        };
        let thread = thread::spawn(move || consume(output));
        Ok((Self { messages, thread }, writer))
    }

    /// Waits until all that the agent printed before it ended has been consumed.
    pub fn finish(self) -> Result<()> {
        self.messages.send(Message::AgentEnded).or_log();
        self.thread
            .join()
            .map_err(|_| anyhow!("cannot read the agent's output"))?
    }
}

pub struct Output {
    received: Receiver<Message>,
    piece: Cursor<Vec<u8>>,
    /// How much more is read. There is no limit until the agent has ended.
    bytes_left: Option<usize>,
}

impl Read for Output {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.piece.read(buffer)?;
            let message = match self.bytes_left {
                _ if count > 0 => return Ok(count),
                Some(0) => return Ok(0),
                Some(_) => self.received.recv_timeout(PAUSE).or_log(),
                None => self.received.recv().or_log(),
            };
            match message {
                Some(Message::Printed(piece)) => {
                    self.bytes_left = self.bytes_left.map(|left| left.saturating_sub(piece.len()));
                    self.piece = Cursor::new(piece);
                }
                Some(Message::AgentEnded) => self.bytes_left = Some(PIPE_BYTES),
                Some(Message::Closed) | None => self.bytes_left = Some(0),
            }
        }
    }
}
