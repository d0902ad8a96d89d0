//! The `ctask archive` command and its opposite, `ctask restore`.

use anyhow::Result;

use super::{App, completion, view};
use crate::ops::archive::set_status;
use crate::ui;
use crate::workspace::{Scope, Status};

#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// A workspace's name, or part of it
    #[arg(add = completion::workspaces(Scope::Active))]
    query: String,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A workspace's name, or part of it
    #[arg(add = completion::workspaces(Scope::Archived))]
    query: String,
}

pub fn archive(app: &App, args: &ArchiveArgs) -> Result<()> {
    let mut workspace = app.find(&args.query, Scope::Active)?;
    set_status(&app.config, &mut workspace, Status::Archived, &ui::Terminal)?;
    view::confirm(app, &workspace, &format!("archived: {}", workspace.label))
}

pub fn restore(app: &App, args: &RestoreArgs) -> Result<()> {
    let mut workspace = app.find(&args.query, Scope::All)?;
    set_status(&app.config, &mut workspace, Status::Active, &ui::Terminal)?;
    view::confirm(
        app,
        &workspace,
        &format!("restored: {}\nstatus: active", workspace.label),
    )
}
