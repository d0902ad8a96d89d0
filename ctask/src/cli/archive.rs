//! The `ctask archive` command and its opposite, `ctask restore`.

use anyhow::Result;

use super::{App, completion, view};
use crate::ops::archive;
use crate::ui;
use crate::workspace::{Catalog, Scope};

#[derive(clap::Args)]
pub struct ArchiveArgs {
    /// Workspaces' names, or parts of them
    #[arg(required = true, add = completion::workspaces(Scope::Active))]
    query: Vec<String>,
    /// First stop any session or run there
    #[arg(long)]
    stop: bool,
}

#[derive(clap::Args)]
pub struct RestoreArgs {
    /// A workspace's name, or part of it
    #[arg(add = completion::workspaces(Scope::Archived))]
    query: String,
}

pub fn archive(app: &App, args: &ArchiveArgs) -> Result<i32> {
    let workspaces = Catalog::load(&app.config)?.resolve_each(&args.query, Scope::Active)?;
    view::change_each(app, workspaces, "archived", |workspace| {
        archive::archive(&app.config, workspace, args.stop, &ui::Terminal)
    })
}

pub fn restore(app: &App, args: &RestoreArgs) -> Result<()> {
    let mut workspace = app.find(&args.query, Scope::All)?;
    archive::restore(&app.config, &mut workspace)?;
    view::confirm(
        app,
        &workspace,
        &format!("restored: {}\nstatus: active", workspace.label),
    )
}
