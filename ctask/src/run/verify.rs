//! Runs the user's verify command.

use std::process::Stdio;
use std::time::Instant;

use anyhow::{Context, Result};

use super::{ID_VARIABLE, Place};
use crate::process;
use crate::secrets::Secrets;
use crate::{storage, ui};

/// The end of the output is where test runners say what failed.
const OUTPUT_BYTES: u64 = 8000;

/// Returns what it printed if it fails.
pub fn verify(script: &str, place: &Place, run_id: &str, deadline: Option<Instant>) -> Result<Option<String>> {
    ui::status(format_args!("verifying: {script}"));
    let output = tempfile::NamedTempFile::new()?;
    let mut command = process::shell(script);
    command.current_dir(place.site.launch_path()).envs(&place.site.facts.env).env(ID_VARIABLE, run_id);
    command.stdin(Stdio::null()).stdout(output.as_file().try_clone()?).stderr(output.as_file().try_clone()?);
    let ending = match process::run_job(&mut command, deadline).context("cannot run the verify command")? {
        Some(0) => return Ok(None),
        Some(code) => format!("exit code {code}"),
        None => "timed out".into(),
    };
    let mut tail = storage::read_tail(output.path(), OUTPUT_BYTES)?;
    Secrets::of_this_run().mask_text(&mut tail);
    Ok(Some(format!("{}\n({ending})", tail.trim_end()).trim_start().into()))
}
