//! The hidden commands by which one ctask takes up work from another.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::schedule::RunId;
use crate::session::Courier;
use crate::{exit, ui};

pub fn run<T: DeserializeOwned>(args: &[OsString], serve: impl FnOnce(&Courier, T) -> Result<()>) -> i32 {
    let served = args.first().context("no errand was named").and_then(|dir| {
        let (courier, work) = Courier::accept(dir.as_ref())?;
        serve(&courier, work).inspect_err(|error| courier.failed(error))
    });
    served.inspect_err(ui::error).map_or_else(|error| exit::code_of(&error), |()| exit::SUCCESS)
}

/// `ctask VERB DATA-DIRECTORY RUN`.
pub fn scheduled(args: &[OsString], work: impl FnOnce(&Path, RunId) -> Result<i32>) -> Result<i32> {
    let [data, run] = args else { anyhow::bail!("no run was named") };
    work(data.as_ref(), run.to_string_lossy().parse()?)
}
