//! Sets a project up with a store, instructions for agents, and git's merge driver.

use std::path::Path;

use anyhow::{Result, bail};

use super::driver;
use super::project::Project;
use crate::config::Dirs;
use crate::event;
use crate::git::{Checkout, Git};
use crate::storage::Kind;

const BEGIN: &str = "<!-- ctask:tasks:begin -->";
const END: &str = "<!-- ctask:tasks:end -->";
const DOCUMENT_LIMIT: u64 = 16 << 20;

/// Sets the project up for tasks. Running it a second time changes nothing.
pub fn init(project: &Project, dirs: &Dirs) -> Result<()> {
    let is_new = !project.path().exists();
    project.change(|board| {
        board.is_changed = is_new;
        Ok(())
    })?;
    for name in ["CLAUDE.md", "AGENTS.md"] {
        let path = project.root.join(name);
        if name == "CLAUDE.md" || path.exists() {
            dirs.locks()
                .rewrite(&path, Kind::Document, DOCUMENT_LIMIT, |old| {
                    with_block(&old.unwrap_or_default(), &path)
                })?;
        }
    }
    driver::add_attribute(project, &dirs.locks())?;
    if Checkout::containing(&project.root).is_none() {
        event::note(
            "this is not a git repository; if it becomes one, run `ctask task init` again for the merge driver",
        );
        return Ok(());
    }
    driver::configure(&Git::at(&project.root))
}

fn with_block(document: &str, path: &Path) -> Result<String> {
    let newline = if document.contains("\r\n") {
        "\r\n"
    } else {
        "\n"
    };
    let block = format!("{BEGIN}\n{}{END}", include_str!("instructions.md")).replace('\n', newline);
    let on_own_line = |marker| {
        document
            .match_indices(marker)
            .map(|(at, _)| at)
            .find(|&at| at == 0 || document[..at].ends_with('\n'))
    };
    match (on_own_line(BEGIN), on_own_line(END)) {
        (Some(begin), Some(end)) if begin < end => {
            Ok([&document[..begin], &block, &document[end + END.len()..]].concat())
        }
        (None, None) => {
            let breaks = if document.is_empty() {
                0
            } else {
                2 - usize::from(document.ends_with('\n'))
            };
            Ok([document, &newline.repeat(breaks), &block, newline].concat())
        }
        _ => bail!(
            "{} has half of ctask's block; remove the stray `ctask:tasks` marker",
            path.display()
        ),
    }
}
