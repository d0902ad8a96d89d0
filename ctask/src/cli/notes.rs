use anyhow::{Context, Result};
use serde_json::json;

use super::App;
use super::choose::AnyWorkspace;
use crate::workspace::{NOTES_FILE, Scope};
use crate::{storage, ui};

const NOTES_LIMIT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: AnyWorkspace,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let workspace = app.choose(args.which.query.as_deref(), Scope::All)?;
    let (name, path) = (args.which.query.as_ref().unwrap_or(&workspace.label), workspace.path.join(NOTES_FILE));
    let notes = storage::read_bytes(&path, NOTES_LIMIT)?;
    let notes = notes.with_context(|| format!("no notes.md found in workspace \"{name}\""))?;
    if app.json {
        return ui::print_json(&json!({"path": path.to_string_lossy(), "notes": String::from_utf8_lossy(&notes)}));
    }
    ui::print_document(notes)
}
