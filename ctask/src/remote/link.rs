//! Carries messages, each with any files, both ways over a byte stream.
//!
//! A message is a line of JSON that gives the sizes of its files, and their bytes follow it. An empty
//! line only shows that the sender is alive.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::marker::PhantomData;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::logging::OrLog;
use crate::secrets;

/// The far side's first line starts with this. A host's start-up files may print others before it.
const GREETING: &str = "ctask-job ";
/// This goes up whenever the messages change between two releases.
const REVISION: u32 = 1;
const LINE_LIMIT: u64 = 256 << 20;
const FILE_LIMIT: u64 = 16 << 30;
const FILES_EACH: usize = 2;
const PULSE: Duration = Duration::from_secs(1);

#[derive(Deserialize, Serialize)]
struct Header<T> {
    message: T,
    sizes: Vec<u64>,
}

/// The other end is a ctask that this one cannot work with. It has this version.
#[derive(Debug)]
pub struct Mismatch(pub String);

pub fn own_version() -> String {
    format!("{} (protocol {REVISION})", env!("CARGO_PKG_VERSION"))
}

#[derive(Clone, Copy, PartialEq)]
pub enum End {
    Near,
    Far,
}

type Parcel = (Vec<u8>, Vec<File>);

/// Reading and writing each have a thread, so that a stalled stream never blocks the caller.
pub struct Link<Out, In> {
    outgoing: Sender<Parcel>,
    incoming: Receiver<Result<(In, Vec<File>)>>,
    last_heard: Arc<Mutex<Instant>>,
    /// How long the other end may be silent.
    patience: Duration,
    writer: thread::JoinHandle<()>,
    sent: PhantomData<fn(Out)>,
}

impl<Out: Serialize, In: DeserializeOwned + Send + 'static> Link<Out, In> {
    pub fn over(
        input: impl Read + Send + 'static,
        output: impl Write + Send + 'static,
        end: End,
        patience: Duration,
    ) -> Self {
        let last_heard = Arc::new(Mutex::new(Instant::now()));
        let input = BufReader::new(Timed {
            input,
            last_heard: last_heard.clone(),
        });
        let (arrivals, incoming) = mpsc::sync_channel(16);
        thread::spawn(move || {
            let read = read_all(input, end, |parcel| arrivals.send(Ok(parcel)).is_ok());
            read.err().map(|error| arrivals.send(Err(error)).is_ok())
        });
        let (outgoing, parcels) = mpsc::channel();
        // If writing fails, reading does too.
        let writer = thread::spawn(move || {
            write_all(output, end, &parcels).or_log();
        });
        Self {
            outgoing,
            incoming,
            last_heard,
            patience,
            writer,
            sent: PhantomData,
        }
    }

    pub fn send(&self, message: &Out) -> Result<()> {
        self.send_with(message, Vec::new())
    }

    pub fn send_with(&self, message: &Out, files: Vec<File>) -> Result<()> {
        let sizes = files
            .iter()
            .map(|file| Ok(file.metadata()?.len()))
            .collect::<Result<_>>()?;
        let mut line = serde_json::to_vec(&Header { message, sizes })?;
        line.push(b'\n');
        self.outgoing.send((line, files)).or_log();
        Ok(())
    }

    /// Waits up to `wait` for a message. Fails once the other end has gone, or has long been silent.
    pub fn receive(&self, wait: Duration) -> Result<Option<(In, Vec<File>)>> {
        match self.incoming.recv_timeout(wait) {
            Ok(parcel) => parcel.map(Some),
            Err(RecvTimeoutError::Disconnected) => bail!("the connection was closed"),
            Err(RecvTimeoutError::Timeout) => {
                let silence = self
                    .last_heard
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .elapsed();
                ensure!(silence < self.patience, "there is no answer");
                Ok(None)
            }
        }
    }

    /// Waits until all that has been sent is written.
    pub fn close(self) {
        drop(self.outgoing);
        crate::process::poll(self.patience, || self.writer.is_finished());
    }
}

/// Notes when the last bytes came, since a large file is no silence.
struct Timed<R> {
    input: R,
    last_heard: Arc<Mutex<Instant>>,
}

impl<R: Read> Read for Timed<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.input.read(buffer)?;
        *self
            .last_heard
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Instant::now();
        Ok(count)
    }
}

fn read_all<In: DeserializeOwned>(
    mut input: impl BufRead,
    end: End,
    mut take: impl FnMut((In, Vec<File>)) -> bool,
) -> Result<()> {
    let mut is_greeted = end == End::Far;
    loop {
        let mut line = Vec::new();
        input
            .by_ref()
            .take(LINE_LIMIT)
            .read_until(b'\n', &mut line)?;
        ensure!(line.len() as u64 != LINE_LIMIT, "a message is too long");
        if line.pop() != Some(b'\n') {
            return Ok(());
        }
        let line = String::from_utf8_lossy(&line);
        if !is_greeted && let Some(version) = line.strip_prefix(GREETING) {
            ensure!(version == own_version(), Mismatch(version.into()));
            is_greeted = true;
        } else if is_greeted && !line.is_empty() {
            // This is where another machine's text enters ctask.
            let line = if end == End::Near {
                secrets::masked(line)
            } else {
                line.into()
            };
            let header: Header<In> = serde_json::from_str(&line).context("a message is garbled")?;
            ensure!(
                header.sizes.len() <= FILES_EACH,
                "a message has too many files"
            );
            let files = header.sizes.iter().map(|&size| read_file(&mut input, size));
            if !take((header.message, files.collect::<Result<_>>()?)) {
                return Ok(());
            }
        }
    }
}

fn read_file(input: impl Read, size: u64) -> Result<File> {
    ensure!(
        size <= FILE_LIMIT,
        "a file is larger than the limit of {} GB",
        FILE_LIMIT >> 30
    );
    let mut file = tempfile::tempfile()?;
    ensure!(
        io::copy(&mut input.take(size), &mut file)? == size,
        "the connection was closed"
    );
    file.rewind()?;
    Ok(file)
}

fn write_all(mut output: impl Write, end: End, parcels: &Receiver<Parcel>) -> Result<()> {
    if end == End::Far {
        write!(output, "\n{GREETING}{}\n", own_version())?;
    }
    loop {
        output.flush()?;
        let (line, files) = match parcels.recv_timeout(PULSE) {
            Ok(parcel) => parcel,
            Err(RecvTimeoutError::Timeout) => (b"\n".into(), Vec::new()),
            Err(RecvTimeoutError::Disconnected) => return Ok(()),
        };
        output.write_all(&line)?;
        for mut file in files {
            file.rewind()?;
            io::copy(&mut file, &mut output)?;
        }
    }
}

impl std::fmt::Display for Mismatch {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(
            f,
            "its ctask is {}, and this one is {}",
            crate::text::one_line(&self.0),
            own_version()
        )
    }
}

impl std::error::Error for Mismatch {}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read(bytes: &[u8]) -> (Vec<(String, Vec<u8>)>, Result<()>) {
        let mut parcels = Vec::new();
        let ended = read_all(bytes, End::Near, |(message, files)| {
            let mut contents = Vec::new();
            for mut file in files {
                file.read_to_end(&mut contents).unwrap();
            }
            parcels.push((message, contents));
            true
        });
        (parcels, ended)
    }

    #[test]
    fn another_version_is_named() {
        let error = read(b"Welcome\nctask-job 9.9.9 (protocol 7)\n")
            .1
            .unwrap_err();
        assert!(
            error
                .to_string()
                .starts_with("its ctask is 9.9.9 (protocol 7), and this one is")
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn a_stream_that_is_cut_gives_only_whole_messages(sent in prop::collection::vec((".{0,9}", any::<Vec<u8>>()), 0..4), cut: prop::sample::Index) {
            let mut bytes = format!("{GREETING}{}\n\n", own_version()).into_bytes();
            for (message, contents) in &sent {
                let header = Header { message, sizes: vec![contents.len() as u64] };
                bytes.extend([&serde_json::to_vec(&header).unwrap()[..], b"\n", contents].concat());
            }
            prop_assert_eq!(&read(&bytes).0, &sent);
            prop_assert!(sent.starts_with(&read(&bytes[..cut.index(bytes.len())]).0));
        }
    }
}
