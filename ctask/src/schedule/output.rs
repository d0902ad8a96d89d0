//! Records what a run prints. Only the start and the end are kept, so that no run can fill the
//! disk.

use std::io::{self, BufRead, BufReader, PipeReader, PipeWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;

use crate::logging::OrLog;
use crate::secrets::{Masker, Secrets};
use crate::storage;

/// The size of each file of output. The first file and the last two are kept.
const PART_BYTES: u64 = 256 << 10;
/// How long to wait for the end of the output. A process that the run left behind may keep the pipe
/// open.
const DRAINING: Duration = Duration::from_millis(500);

pub(super) struct Recorder(mpsc::Receiver<()>);

impl Recorder {
    /// Returns a pipe, and starts recording what is written to it with the secrets masked.
    pub fn start(
        dir: &Path,
        secrets: Secrets,
        heading: Option<String>,
    ) -> Result<(Self, PipeWriter)> {
        let (reader, mut writer) = io::pipe()?;
        let (finished, waiting) = mpsc::channel();
        let dir = dir.to_path_buf();
        writer.write_all(heading.unwrap_or_default().as_bytes())?;
        std::thread::spawn(move || {
            let mut reader = BufReader::with_capacity(1 << 16, reader);
            // If recording fails, as on a full disk, discard the output so that the work can
            // continue.
            if record(&mut reader, &dir, Masker::new(secrets.into())).is_err() {
                io::copy(&mut reader, &mut io::sink()).or_log();
            }
            drop(finished);
        });
        Ok((Self(waiting), writer))
    }

    pub fn finish(self) {
        self.0.recv_timeout(DRAINING).or_log();
    }
}

fn part_path(dir: &Path, number: u64) -> PathBuf {
    dir.join(format!("output.{number}"))
}

fn parts(dir: &Path) -> Vec<u64> {
    let number = |path: &PathBuf| {
        path.file_name()?
            .to_str()?
            .strip_prefix("output.")?
            .parse()
            .or_log()
    };
    let mut numbers: Vec<_> = storage::entries_of(dir).iter().filter_map(number).collect();
    numbers.sort_unstable();
    numbers
}

fn record(reader: &mut BufReader<PipeReader>, dir: &Path, mut masker: Masker) -> Result<()> {
    let open = |number| {
        fs_err::OpenOptions::new()
            .create(true)
            .append(true)
            .open(part_path(dir, number))
    };
    let mut number = parts(dir).pop().unwrap_or_default();
    let mut file = open(number)?;

    loop {
        let chunk = match reader.fill_buf() {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
            chunk => chunk?,
        };
        let length = chunk.len();
        file.write_all(&masker.next(chunk))?;
        reader.consume(length);
        if length == 0 {
            return Ok(());
        } else if file.metadata()?.len() >= PART_BYTES {
            number += 1;
            file = open(number)?;
            if number > 2 {
                storage::remove_file(&part_path(dir, number - 2))?;
            }
        }
    }
}

/// How far a run's output has been read, as a part's number and a byte offset in that part.
#[derive(Default)]
pub struct Position(u64, usize);

/// Returns what the run has printed since `position`, and advances `position`.
pub fn read_output(dir: &Path, position: &mut Position) -> Result<Vec<u8>> {
    let mut output = Vec::new();
    for number in parts(dir)
        .into_iter()
        .filter(|&number| number >= position.0)
        .collect::<Vec<_>>()
    {
        let Some(part) = storage::read_bytes(&part_path(dir, number), u64::MAX)? else {
            continue;
        };
        if number > position.0 + 1 {
            output.extend(b"\n[ctask] output was left out here\n");
        }
        output.extend(
            part.get(if number == position.0 { position.1 } else { 0 }..)
                .unwrap_or_default(),
        );
        *position = Position(number, part.len());
    }
    Ok(output)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_masked_even_when_it_arrives_in_pieces() {
        let dir = tempfile::tempdir().unwrap();
        let variables = [("api_key", "0123456789"), ("MODE", "production")]
            .map(|(name, value)| (name.into(), value.into()));
        let (recorder, mut pipe) =
            Recorder::start(dir.path(), Secrets::among(variables), None).unwrap();
        let read = || {
            String::from_utf8(read_output(dir.path(), &mut Position::default()).unwrap()).unwrap()
        };
        pipe.write_all(b"production 01234").unwrap();
        assert!(crate::process::poll(Duration::from_secs(60), || read() == "production "));
        pipe.write_all(b"56789 012").unwrap();
        drop(pipe);
        recorder.0.recv().unwrap_err();
        assert_eq!(read(), "production ********** 012");
    }
}
