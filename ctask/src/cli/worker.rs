//! The hidden commands that one ctask process runs to hand work to another.

use std::ffi::OsString;
use std::path::Path;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use crate::config::Dirs;
use crate::event;
use crate::schedule::{RunId, Store, source};
use crate::worker::{Responder, WorkerRequest};
use crate::{exit, ui};

pub fn run<T: DeserializeOwned>(
    args: &[OsString],
    serve: impl FnOnce(&Responder, T) -> Result<()>,
) -> i32 {
    let served = args
        .first()
        .context("no request was named")
        .and_then(|dir| {
            let (responder, work) = WorkerRequest::read(dir.as_ref())?;
            serve(&responder, work).inspect_err(|error| responder.failed(error))
        });
    served
        .inspect_err(event::error)
        .map_or_else(|error| exit::code_of(&error), |()| exit::SUCCESS)
}

/// Parses the `DATA-DIRECTORY RUN` arguments of a hidden schedule command and passes them to
/// `work`.
pub fn scheduled(args: &[OsString], work: impl FnOnce(&Path, RunId) -> Result<i32>) -> Result<i32> {
    let [data, run] = args else {
        anyhow::bail!("no run was named")
    };
    work(data.as_ref(), run.to_string_lossy().parse()?)
}

/// Handles `ctask __witness RUN-DIRECTORY`.
pub fn witness(args: &[OsString]) -> Result<i32> {
    let dir = args.first().context("no run was named")?;
    crate::run::serve_as_witness(dir.as_ref()).map(|()| exit::SUCCESS)
}

/// Makes one attempt at a scheduled agent run. What this prints becomes the run's output.
pub fn scheduled_agent(data: &Path, run: RunId) -> Result<i32> {
    let result = crate::schedule::do_agent_work(data, run)?;
    ui::print(result.output).map(|()| result.exit_code)
}

/// Handles `ctask __poll DATA-DIRECTORY SCHEDULE`.
pub fn poll(args: &[OsString]) -> Result<i32> {
    let [data, schedule] = args else {
        anyhow::bail!("no schedule was named")
    };
    let store = Store::open(&Dirs {
        data: data.into(),
        ..Dirs::find()?
    })?;
    source::poll(&store, &schedule.to_string_lossy()).map(|()| exit::SUCCESS)
}

/// Handles `ctask __observe`.
pub fn observe() -> Result<i32> {
    // SAFETY: this is the first thing that the process does.
    unsafe { crate::process::detach_self() };
    crate::plugin::observers::deliver(std::io::stdin()).map(|()| exit::SUCCESS)
}

/// Handles `ctask __index`, which takes in the sessions that have ended.
pub fn index() -> Result<i32> {
    // SAFETY: this is the first thing that the process does.
    unsafe { crate::process::detach_self() };
    crate::index::Index::open(&crate::config::Config::load()?).map(|_| exit::SUCCESS)
}
