//! The `ctask path` command, which prints a workspace's path.

use anyhow::Result;

use super::App;
use super::choose::AnyWorkspace;
use super::json::PathJson;
use crate::ui;
use crate::workspace::Scope;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: AnyWorkspace,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let path = app.choose(args.which.query.as_deref(), Scope::All)?.path;
    if app.json {
        return ui::print_json(&PathJson::new(&path));
    }
    ui::print_document([path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}
