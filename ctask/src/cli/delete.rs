//! The `ctask delete` command, which deletes a workspace.

use anyhow::Result;

use super::{App, completion, view};
use crate::ops::delete::{DeleteOptions, check_settings, delete};
use crate::prompter::{Agreed, Prompter};
use crate::ui;
use crate::workspace::{Catalog, Scope};

#[derive(clap::Args)]
pub struct Args {
    /// Workspaces' names, or parts of them
    #[arg(required = true, add = completion::workspaces(Scope::Active))]
    query: Vec<String>,
    /// First stop any session or run there
    #[arg(long)]
    stop: bool,
    /// Do not ask. A workspace that is in use still needs --stop
    #[arg(long, short)]
    force: bool,
    /// Look among archived workspaces too
    #[arg(long, short)]
    all: bool,
}

pub fn run(app: &App, args: &Args) -> Result<i32> {
    let catalog = Catalog::load(&app.config)?;
    let workspaces = catalog.resolve_each(&args.query, Scope::with_archived(args.all))?;
    let latest = catalog.iter(Scope::Active).next();
    let user: &dyn Prompter = if args.force { &Agreed } else { &ui::Terminal };
    for workspace in &workspaces {
        // `--force` agrees to the deletion, and not to a repository's commands.
        check_settings(&app.config, workspace, &ui::Terminal)?;
    }
    view::change_each(app, workspaces, "deleted", |workspace| {
        let options = DeleteOptions {
            is_latest: latest.is_some_and(|latest| latest.path == workspace.path),
            may_stop: args.stop,
        };
        delete(&app.config, workspace, &options, user)
    })
}
