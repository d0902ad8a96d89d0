//! Reads an agent's files and output as batches of whole lines.

use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek, SeekFrom, Take};
use std::path::Path;

use anyhow::{Context, Result};

use crate::storage;

/// How much an adapter gets in one step.
pub const BATCH_BYTES: usize = 1 << 20;
/// The longest line that is read. A longer one is a pasted file or an image, and is skipped.
const LINE_LIMIT: usize = 4 << 20;
const PIECE_BYTES: usize = 1 << 16;

pub fn open(path: &Path) -> Result<File> {
    Ok(storage::open_regular(path)
        .with_context(|| format!("cannot read {}", path.display()))?
        .0)
}

/// Returns the whole lines of a file from `offset` on. What follows the last line break may still be
/// being written.
pub fn whole_lines(path: &Path, offset: u64) -> Result<Take<File>> {
    let mut file = open(path)?;
    let mut end = file.metadata()?.len().max(offset);
    let mut piece = vec![0; PIECE_BYTES];
    while end > offset {
        let start = end.saturating_sub(PIECE_BYTES as u64).max(offset);
        let piece = &mut piece[..(end - start) as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(piece)?;
        if let Some(at) = memchr::memrchr(b'\n', piece) {
            end = start + at as u64 + 1;
            break;
        }
        end = start;
    }
    file.seek(SeekFrom::Start(offset))?;
    Ok(file.take(end - offset))
}

/// Reads a stream of any size in bounded memory, as batches of whole lines. A batch ends early if
/// nothing more has arrived, so that a pipe's lines are taken as they come.
pub fn for_each_batch(file: impl Read, mut take: impl FnMut(String) -> Result<()>) -> Result<()> {
    let mut reader = BufReader::with_capacity(PIECE_BYTES, file);
    let mut batch = Vec::new();
    loop {
        let line_length = reader
            .by_ref()
            .take(LINE_LIMIT as u64)
            .read_until(b'\n', &mut batch)?;
        if line_length == LINE_LIMIT && !batch.ends_with(b"\n") {
            batch.truncate(batch.len() - line_length);
            reader.skip_until(b'\n')?;
        }
        if batch.len() >= BATCH_BYTES || reader.buffer().is_empty() && !batch.is_empty() {
            // Strict conversion is tried first, since it is several times faster than the lossy
            // one.
            let lines = str::from_utf8(&batch)
                .map_or_else(|_| String::from_utf8_lossy(&batch).into(), String::from);
            take(lines)?;
            batch.clear();
        }
        if line_length == 0 {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_hold_whole_lines_and_skip_huge_ones() {
        let ordinary = "0123456789\n".repeat(BATCH_BYTES / 5);
        let text = format!("{ordinary}{}\nlast", "x".repeat(LINE_LIMIT + 1));
        let mut batches = Vec::new();
        for_each_batch(text.as_bytes(), |lines| {
            batches.push(lines);
            Ok(())
        })
        .unwrap();
        let is_whole = |batch: &String| batch.ends_with('\n') && batch.len() < BATCH_BYTES + 11;
        assert!(batches[..batches.len() - 1].iter().all(is_whole));
        assert!(batches.concat() == ordinary + "last");
    }
}
