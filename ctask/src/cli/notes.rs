//! The `ctask notes` command, which prints a workspace's notes.

use anyhow::{Context, Result};
use serde::Serialize;

use super::App;
use super::choose::AnyWorkspace;
use super::json::path_text;
use crate::workspace::{NOTES_FILE, Scope};
use crate::{storage, ui};

const NOTES_LIMIT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    which: AnyWorkspace,
}

#[derive(Serialize)]
struct NotesJson {
    path: String,
    notes: String,
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let workspace = app.choose(args.which.query.as_deref(), Scope::All)?;
    let name = args.which.query.as_ref().unwrap_or(&workspace.label);
    let path = workspace.path.join(NOTES_FILE);
    let notes = storage::read_bytes(&path, NOTES_LIMIT)?;
    let notes = notes.with_context(|| format!("no notes.md found in workspace \"{name}\""))?;
    if app.json {
        return ui::print_json(&NotesJson {
            path: path_text(&path),
            notes: String::from_utf8_lossy(&notes).into(),
        });
    }
    ui::print_document(notes)
}
