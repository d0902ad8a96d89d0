//! The `ctask delete` command, which deletes a workspace.

use anyhow::Result;

use super::{App, completion, view};
use crate::ops::delete::delete;
use crate::prompter::{Agreed, Prompter};
use crate::ui;
use crate::workspace::{Catalog, Scope};

#[derive(clap::Args)]
pub struct Args {
    /// A workspace's name, or part of it
    #[arg(add = completion::workspaces(Scope::Active))]
    query: String,
    /// Do not ask. A workspace that is in use is still refused
    #[arg(long, short)]
    force: bool,
    /// Look among archived workspaces too
    #[arg(long, short)]
    all: bool,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let catalog = Catalog::load(&app.config)?;
    let workspace = catalog.resolve(&args.query, Scope::with_archived(args.all))?;
    let is_latest = catalog
        .iter(Scope::Active)
        .next()
        .is_some_and(|latest| latest.path == workspace.path);
    let user: &dyn Prompter = if args.force { &Agreed } else { &ui::Terminal };
    delete(&app.config, workspace, is_latest, user)?;
    view::confirm(app, workspace, &format!("deleted: {}", workspace.label))
}
