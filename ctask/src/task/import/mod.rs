//! Brings tasks in from other trackers. Each format maps its records to items, and one batch links
//! them all.

mod batch;
mod beads;
mod links;
mod proposal;
mod ralph;
mod record;
mod source;
mod spec_kit;
mod task_master;
mod taskwarrior;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use batch::Batch;
pub use proposal::{PROPOSAL_FORMAT, Proposal};
use record::Record;
use serde::Serialize;

use super::project::Project;
use super::scalars::Id;

struct Format {
    name: &'static str,
    recognises: fn(&Record) -> bool,
    read: fn(Record, &mut Batch) -> Result<()>,
}

const FORMATS: [Format; 4] = [
    ralph::FORMAT,
    taskwarrior::FORMAT,
    beads::FORMAT,
    task_master::FORMAT,
];

#[derive(Default, Serialize)]
pub struct Report {
    /// The name of the format that was recognised, or `None` if the file is an empty list.
    pub format: Option<&'static str>,
    pub added: Vec<Id>,
    pub already_present: usize,
    /// Each thing that was left out or changed, with the other tracker's ids of the tasks that had
    /// it.
    pub unmapped: BTreeMap<String, Vec<String>>,
    pub broken_cycles: Vec<String>,
}

/// Imports the tasks in the file at `path`, or in standard input if `path` is `-`. Nothing changes
/// unless the whole file can be read.
pub fn import(project: &Project, path: &Path) -> Result<Report> {
    let batch = source::read(path)
        .and_then(|text| parse(&text))
        .with_context(|| format!("cannot import {}", source::name(path)))?;
    batch.map_or(Ok(Report::default()), |batch| add(project, batch))
}

fn add(project: &Project, batch: Batch) -> Result<Report> {
    let format = Some(batch.format);
    let (mut tasks, unmapped) = batch.link();
    let found = tasks.len();
    let ((added, broken_cycles), _) = project.change(|board| {
        tasks
            .iter_mut()
            .for_each(|task| task.session.clone_from(&board.actor.session));
        Ok(board.absorb(tasks))
    })?;
    Ok(Report {
        format,
        already_present: found - added.len(),
        added,
        unmapped,
        broken_cycles,
    })
}

/// Parses an export. The first record that a format recognises decides how all the records are
/// read.
fn parse(text: &str) -> Result<Option<Batch>> {
    if let Some(batch) = spec_kit::read(text)? {
        return Ok(Some(batch));
    }
    let values = source::split(text)?;
    let place = |value| {
        format!(
            "in the record that starts on line {}",
            source::line_of(value, text)
        )
    };
    let records = || {
        values
            .iter()
            .map(|&value| (value, Record::parse(value).with_context(|| place(value))))
    };
    for (_, record) in records() {
        let record = record?;
        let Some(format) = FORMATS.iter().find(|format| (format.recognises)(&record)) else {
            continue;
        };
        let mut batch = Batch::new(format.name);
        for (value, record) in records() {
            (format.read)(record?, &mut batch).with_context(|| place(value))?;
        }
        return Ok(Some(batch));
    }
    ensure!(
        values.is_empty(),
        "it is not spec-kit's tasks.md, ralph's prd.json, beads' JSONL, Task Master's tasks.json or the output of Taskwarrior's `task export`"
    );
    Ok(None)
}
