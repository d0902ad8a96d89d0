//! Prints the shell completion scripts and answers their requests.
//!
//! Users save the scripts, so the scripts hold no knowledge of ctask's commands. Each runs `ctask
//! __complete =CURRENT WORD...`, where the words are those between `ctask` and the one being typed,
//! and reads lines of a value, a tab and a description. That protocol must never change. The `=` is
//! there because PowerShell can drop an empty argument.

use std::ffi::{OsStr, OsString};

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::{ArgValueCompleter, CompletionCandidate};

use super::Cli;
use super::plugin::commands::Added;
use crate::config::Config;
use crate::logging::OrLog;
use crate::workspace::{Catalog, Scope};
use crate::{exit, text, ui};

#[derive(clap::Args)]
pub struct Args {
    shell: Shell,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Shell {
    Bash,
    Zsh,
    Fish,
    Powershell,
}

pub fn print_script(args: &Args) -> Result<()> {
    ui::print(match args.shell {
        Shell::Bash => include_str!("ctask.bash"),
        Shell::Zsh => include_str!("ctask.zsh"),
        Shell::Fish => include_str!("ctask.fish"),
        Shell::Powershell => include_str!("ctask.ps1"),
    })
}

/// Prints the completions that a script asked for. Errors are not shown, because they would garble
/// the line that the user is typing.
pub fn answer(args: &[OsString]) -> i32 {
    let Some((current, before)) = args.split_first() else {
        return exit::SUCCESS;
    };
    let current = current.to_string_lossy();
    let current = current.strip_prefix('=').unwrap_or_default();
    let words = [&["ctask".into()], before, &[current.into()]].concat();
    let directory = std::env::current_dir().or_log();
    let candidates = clap_complete::engine::complete(
        &mut command_for(before),
        words,
        before.len() + 1,
        directory.as_deref(),
    );

    let mut lines = String::new();
    for candidate in candidates.or_log().unwrap_or_default() {
        let value = candidate.get_value().to_string_lossy();
        if current.starts_with('-') || !value.starts_with('-') {
            let help = candidate
                .get_help()
                .map(ToString::to_string)
                .unwrap_or_default();
            lines.extend([
                &text::one_line(&value),
                "\t",
                &text::one_line(&text::shorten(&help, 80)),
                "\n",
            ]);
        }
    }
    ui::print(lines).or_log();
    exit::SUCCESS
}

/// Returns as much of the command line as the words so far can lead to.
fn command_for(before: &[OsString]) -> clap::Command {
    let built_in = Cli::command();
    let name = before
        .iter()
        .find(|word| !word.as_encoded_bytes().starts_with(b"-"));
    if name.is_some_and(|name| built_in.find_subcommand(name).is_some()) {
        return built_in;
    }
    let added = Added::granted(&built_in);
    if name.is_some() {
        return built_in.subcommands(added.to_clap());
    }
    let name_only = |(name, summary): (&str, &str)| {
        clap::Command::new(name.to_string()).about(summary.to_string())
    };
    built_in.subcommands(added.summaries().into_iter().map(name_only))
}

/// Returns a completer that offers the values from `list` that start with the text typed so far.
pub fn with(
    list: impl Fn(&Config, &str) -> Result<Vec<String>> + Send + Sync + 'static,
) -> ArgValueCompleter {
    ArgValueCompleter::new(move |typed: &OsStr| {
        let typed = typed.to_string_lossy();
        let values = Config::load()
            .and_then(|config| list(&config, &typed))
            .or_log()
            .unwrap_or_default();
        values
            .into_iter()
            .filter(|value| value.starts_with(&*typed))
            .map(CompletionCandidate::new)
            .collect()
    })
}

pub fn workspaces(scope: Scope) -> ArgValueCompleter {
    with(move |config, typed| {
        let catalog = Catalog::load_quietly(config)?;
        let name = catalog.namer();
        let names: Vec<String> = catalog
            .iter(scope)
            .map(|workspace| name(workspace).into())
            .collect();
        if names.iter().any(|name| name.starts_with(typed)) {
            return Ok(names);
        }
        // Names start with a date, but people often type the slug first, so offer slugs instead.
        let mut slugs: Vec<_> = catalog
            .iter(scope)
            .map(|workspace| workspace.metadata.slug.clone())
            .collect();
        slugs.sort_unstable();
        slugs.dedup();
        Ok(slugs)
    })
}
