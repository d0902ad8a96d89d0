//! The hidden commands that run on the far side of a job.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};

use crate::job::far::outpost;
use crate::{config, exit, storage, ui};

const INPUT_LIMIT: u64 = 16 << 20;

/// Handles `ctask __job [DIRECTORY]`, whose streams are the link.
#[expect(
    clippy::disallowed_methods,
    reason = "standard output carries the protocol"
)]
pub fn serve(args: &[OsString]) -> Result<i32> {
    let root = args.first().map(Path::new);
    outpost::serve(root, std::io::stdin(), std::io::stdout()).map(|()| exit::SUCCESS)
}

/// Handles `ctask __job-worker`.
pub fn work() -> Result<i32> {
    outpost::work(&config::job_dir().context("no job was named")?).map(|()| exit::SUCCESS)
}

/// Handles `ctask __pod DIRECTORY`.
pub fn keep_pod(args: &[OsString]) -> Result<i32> {
    let root = args.first().context("no directory was named")?;
    outpost::keep_pod(root.as_ref()).map(|()| exit::SUCCESS)
}

/// Within a job from another machine, has that machine run a command about tasks or memory.
pub fn ask_home(args: &[OsString]) -> Option<Result<i32>> {
    let dir = config::job_dir()?;
    let words = Vec::from_iter(args.iter().map(|word| word.to_string_lossy().into_owned()));
    let command = Vec::from_iter(
        words
            .iter()
            .map(String::as_str)
            .filter(|word| !word.starts_with('-')),
    );
    if !matches!(command[..], ["task" | "memory", ..]) || command.get(1) == Some(&"merge-driver") {
        return None;
    }
    let ask = || {
        let reads_input = words.iter().any(|word| word == "-");
        let input = reads_input
            .then(|| storage::read_stdin(INPUT_LIMIT, None))
            .transpose()?;
        let (code, output, errors) =
            outpost::ask_home(&dir, words.clone(), input.unwrap_or_default())?;
        crate::process::copy_to_standard_error(errors.as_bytes())?;
        ui::print(output).map(|()| code)
    };
    Some(ask())
}
