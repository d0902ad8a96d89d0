//! The `ctask man` command, which writes the manual pages.

#[cfg(test)]
mod reference;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::Cli;
use crate::logging::OrLog;
use crate::{process, ui};

#[derive(clap::Args)]
pub struct Args {
    /// Where to write them [default: share/man/man1 beside ctask's own directory, where man looks]
    dir: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let beside_program = || {
        Some(
            PathBuf::from(process::own_path().or_log()?)
                .parent()?
                .with_file_name("share/man/man1"),
        )
    };
    let dir = args
        .dir
        .or_else(beside_program)
        .context("name a directory for the pages")?;
    fs_err::create_dir_all(&dir)?;
    let commands = every_command();
    for command in &commands {
        let page = clap_mangen::Man::new(command.clone());
        page.generate_to(&dir)
            .with_context(|| format!("cannot write a page in {}", dir.display()))?;
    }
    ui::done(format_args!(
        "wrote {} pages to {}; start with: man ctask",
        commands.len(),
        dir.display()
    ));
    Ok(())
}

/// Returns every command, each followed by its subcommands.
fn every_command() -> Vec<clap::Command> {
    fn with_those_below(command: &clap::Command) -> Vec<clap::Command> {
        let below = command
            .get_subcommands()
            .filter(|below| below.get_name() != "help");
        [command.clone()]
            .into_iter()
            .chain(below.flat_map(with_those_below))
            .collect()
    }
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    with_those_below(&root)
}
