//! The hidden `ctask __hook DIR [INPUT]` command, which an agent's hooks run.

use std::ffi::OsString;
use std::io::Read;

use anyhow::{Context, Result};

use crate::{exit, session, ui};

/// Larger events are dropped. They carry a tool's whole output, and fit in no adapter's memory.
const INPUT_LIMIT: u64 = 16 << 20;

/// Answers a hook and always returns success, because agents treat some exit codes as an order to
/// stop.
pub fn run(args: &[OsString]) -> i32 {
    answer(args).unwrap_or_else(ui::warn);
    exit::SUCCESS
}

fn answer(args: &[OsString]) -> Result<()> {
    let dir = args.first().context("no session was named")?;
    let mut input = Vec::new();
    if let Some(argument) = args.get(1) {
        input.extend(argument.as_encoded_bytes());
    } else {
        std::io::stdin().take(INPUT_LIMIT).read_to_end(&mut input)?;
        if std::io::copy(&mut std::io::stdin(), &mut std::io::sink())? > 0 {
            return Ok(());
        }
    }
    ui::print(session::answer_hook(
        dir.as_ref(),
        String::from_utf8_lossy(&input).into(),
    )?)
}
