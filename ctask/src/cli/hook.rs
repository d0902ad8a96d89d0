//! The hidden `ctask __hook DIR [INPUT]` and `ctask __policy DIR` commands, which an agent's hooks
//! run.

use std::ffi::OsString;
use std::io::Read;

use anyhow::{Context, Result};

use crate::{exit, session, ui};

/// Larger events are dropped. They carry a tool's whole output, and fit in no adapter's memory.
const INPUT_LIMIT: u64 = 16 << 20;

/// The exit code by which a hook blocks a call, in every agent that has such hooks.
const BLOCK: i32 = 2;
const POLICY_TIME: std::time::Duration = std::time::Duration::from_secs(50);

/// Answers a hook and always returns success, because agents treat some exit codes as an order to
/// stop.
pub fn run(args: &[OsString]) -> i32 {
    answer(args).unwrap_or_else(ui::warn);
    exit::SUCCESS
}

/// Answers a hook that comes before a tool call. Whatever goes wrong, the call must not be made.
pub fn judge(args: &[OsString]) -> i32 {
    let decide = || {
        let dir = args.first().context("no session was named")?;
        let call = read_input()?.context("the call is too large to judge")?;
        ui::print(session::answer_tool_call(dir.as_ref(), call)?)
    };
    // An agent that gives up on a hook may make the call, and the shortest such wait is a minute.
    std::thread::spawn(|| {
        std::thread::sleep(POLICY_TIME);
        ui::status("denied, because the policy took too long");
        std::process::exit(BLOCK)
    });
    match std::panic::catch_unwind(decide) {
        Ok(Ok(())) => return exit::SUCCESS,
        Ok(Err(error)) => ui::status(format_args!(
            "denied, because the policy could not decide: {error:#}"
        )),
        Err(_panic) => {}
    }
    BLOCK
}

fn read_input() -> Result<Option<String>> {
    let mut input = Vec::new();
    std::io::stdin().take(INPUT_LIMIT).read_to_end(&mut input)?;
    let is_whole = std::io::copy(&mut std::io::stdin(), &mut std::io::sink())? == 0;
    Ok(is_whole.then(|| String::from_utf8_lossy(&input).into()))
}

fn answer(args: &[OsString]) -> Result<()> {
    let dir = args.first().context("no session was named")?;
    let input = match args.get(1) {
        Some(argument) => Some(argument.to_string_lossy().into()),
        None => read_input()?,
    };
    input.map_or(Ok(()), |input| {
        ui::print(session::answer_hook(dir.as_ref(), input)?)
    })
}
