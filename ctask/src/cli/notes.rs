use anyhow::{Context, Result};
use serde_json::json;

use super::{App, completion};
use crate::workspace::{NOTES_FILE, Scope};
use crate::{storage, ui};

const NOTES_LIMIT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A workspace's name, or part of it
    #[arg(add = completion::workspaces(Scope::All))]
    query: String,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let path = app.find(&args.query, Scope::All)?.path.join(NOTES_FILE);
    let notes = storage::read_bytes(&path, NOTES_LIMIT)?;
    let notes = notes.with_context(|| format!("no notes.md found in workspace \"{}\"", args.query))?;
    if app.json {
        return ui::print_json(&json!({"path": path.to_string_lossy(), "notes": String::from_utf8_lossy(&notes)}));
    }
    ui::print_document(notes)
}
