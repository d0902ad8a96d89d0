//! The `ctask memory` commands, which read and change memory documents.

use anyhow::Result;

use super::{App, remote, schedule};
use crate::memory::{DEFAULT_NAME, DocumentInfo, Memory, Owner, SIZE_LIMIT};
use crate::schedule::Store;
use crate::ui::{self, Table};
use crate::{session, text};

#[derive(clap::Args)]
pub struct Args {
    /// The document
    #[arg(long, global = true, default_value = DEFAULT_NAME)]
    name: String,
    /// This schedule's memory [default: the running schedule's, else that of the workspace or
    /// project here]
    #[arg(long, global = true, value_name = "ID", add = schedule::names())]
    schedule: Option<String>,
    /// The memory of an owner that `list --all` shows, such as a project that has moved
    #[arg(long, global = true, conflicts_with = "schedule")]
    owner: Option<String>,
    #[command(flatten)]
    pub host: remote::HostFlag,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Print a document; with --json, its revision too
    Read,
    /// Add a note to the end of a document
    Append(Text),
    /// Rewrite a document
    Replace {
        #[command(flatten)]
        text: Text,
        /// Fail if anyone has written since this revision
        #[arg(long, value_name = "N")]
        expected_revision: Option<i64>,
    },
    /// List the documents
    List {
        /// Those of every owner
        #[arg(long, short)]
        all: bool,
    },
}

#[derive(clap::Args)]
struct Text {
    /// The text, or - to read it from standard input
    #[arg(allow_hyphen_values = true, value_parser = super::text_argument)]
    text: String,
}

impl Args {
    pub fn reads_stdin(&self) -> bool {
        matches!(&self.command, Command::Append(text) | Command::Replace { text, .. } if text.text == "-")
    }

    /// Tells whether it is about no other memory than that of the place where it is run.
    pub fn is_for_here(&self) -> bool {
        self.schedule.is_none()
            && self.owner.is_none()
            && !matches!(self.command, Command::List { all: true })
    }

    fn owner(&self, app: &App) -> Result<Owner> {
        let dirs = &app.config.dirs;
        match (
            &self.schedule,
            self.owner
                .clone()
                .map(Owner)
                .or_else(Owner::running_schedule),
        ) {
            (Some(name), _) => Ok(Owner::schedule(
                &Store::open(dirs)?.find_even_if_deleted(name)?.id,
            )),
            (None, Some(owner)) => Ok(owner),
            (None, None) => {
                session::memory_owner(dirs, ".".as_ref(), session::current_id().as_deref())
            }
        }
    }
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    let memory = Memory::of(&app.config.dirs);
    let owner = args.owner(app)?;
    let name = &args.name;
    let read = |Text { text }: &Text| super::text_or_stdin(text, SIZE_LIMIT);
    let written = match &args.command {
        Command::List { all } => return list(app, &memory.list((!all).then_some(&owner))?, *all),
        Command::Read => {
            let document = memory.read(&owner, name)?;
            return if app.json {
                ui::print_json(&document)
            } else {
                ui::print_document(document.text)
            };
        }
        Command::Append(text) => memory.append(&owner, name, &read(text)?)?,
        Command::Replace {
            text,
            expected_revision,
        } => memory.replace(&owner, name, &read(text)?, *expected_revision)?,
    };
    if app.json {
        return ui::print_json(&written);
    }
    ui::done(format_args!(
        "{} is at revision {}",
        written.name, written.revision
    ));
    Ok(())
}

fn list(app: &App, entries: &[DocumentInfo], with_owners: bool) -> Result<()> {
    if app.json {
        return ui::print_json(&entries);
    } else if entries.is_empty() {
        ui::status("No memory has been written here.");
    }
    let mut table = Table::default();
    for entry in entries {
        let updated = entry.updated_at.map(text::local_time).unwrap_or_default();
        let cells = [
            entry.name.clone(),
            format!("revision {}", entry.revision),
            text::count(entry.bytes, "byte"),
            updated,
        ];
        table.row(
            cells
                .into_iter()
                .chain(with_owners.then(|| entry.owner.0.clone())),
        );
    }
    ui::print(table.render())
}
