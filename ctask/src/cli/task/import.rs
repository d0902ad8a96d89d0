//! The `ctask task import` command, which imports tasks from a file.

use std::path::PathBuf;

use anyhow::Result;

use super::Tasks;
use super::output::Output;
use crate::event;
use crate::{task, text, ui};

#[derive(clap::Args)]
pub struct Args {
    /// spec-kit's tasks.md, ralph's prd.json, beads' JSONL, Task Master's tasks.json or Taskwarrior's
    /// export, of up to 128 MB; `-` reads standard input
    #[arg(value_hint = clap::ValueHint::FilePath)]
    file: PathBuf,
}

pub fn run(tasks: &Tasks, args: &Args) -> Result<()> {
    let report = event::with_progress("importing", || task::import(&tasks.project, &args.file))?;
    if tasks.output == Output::Json {
        return ui::print_json(&report);
    }
    let from = report
        .format
        .map(|format| format!(" from {format}"))
        .unwrap_or_default();
    let present = match report.already_present {
        0 => String::new(),
        count => format!("; {count} already here"),
    };
    ui::done(format_args!(
        "imported {}{from}{present}",
        text::count(report.added.len(), "task")
    ));
    for (what, keys) in &report.unmapped {
        ui::status(format_args!(
            "{}: {}",
            text::one_line(what),
            text::first_few(keys, 3)
        ));
    }
    report.broken_cycles.iter().for_each(ui::status);
    Ok(())
}
