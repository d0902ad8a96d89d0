use anyhow::Result;
use serde_json::json;

use super::{App, completion};
use crate::ui;
use crate::workspace::Scope;

#[derive(clap::Args)]
pub struct Args {
    /// A workspace's name, or part of it
    #[arg(add = completion::workspaces(Scope::All))]
    query: String,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let path = app.find(&args.query, Scope::All)?.path;
    if app.json {
        return ui::print_json(&json!({"path": path.to_string_lossy()}));
    }
    ui::print_document([path.as_os_str().as_encoded_bytes(), b"\n"].concat())
}
