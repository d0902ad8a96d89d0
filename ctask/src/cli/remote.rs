//! The `ctask remote` commands, and the `--host` flag of other commands.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use clap_complete::ArgValueCompleter;

use super::{App, completion};
use crate::event;
use crate::remote::{self, Host, Survey, known};
use crate::ui::{self, Table};

#[derive(clap::Args)]
pub struct HostFlag {
    /// Act on this machine, through ssh
    #[arg(long, global = true, display_order = 899, add = hosts())]
    pub host: Option<Host>,
}

#[derive(clap::Subcommand)]
pub enum Command {
    /// Include a host in `schedule list --all-hosts`
    Add {
        /// A name from your ssh configuration, or user@name
        host: Host,
    },
    /// List the hosts, and the ctask that each has
    List,
    /// Forget a host; its schedules go on
    Remove(Known),
    /// Install this ctask on a host, without ending what is running there
    Upgrade(Known),
}

#[derive(clap::Args)]
pub struct Known {
    /// A name from your ssh configuration, or user@name
    #[arg(add = hosts())]
    host: Host,
}

fn hosts() -> ArgValueCompleter {
    completion::with(|config, _| {
        Ok(known::list(&config.dirs)?
            .iter()
            .map(Host::to_string)
            .collect())
    })
}

/// Runs the command on the host that `--host` names, or returns `None` if it names none. The ctask
/// on that host parses the same arguments and ignores `--host`.
pub(super) fn forward(command: &super::Command, args: &[OsString]) -> Option<Result<i32>> {
    let (flag, needs_terminal, reads_stdin) = match command {
        super::Command::List(args) => (&args.host, false, false),
        super::Command::Attach(args) => (&args.host, true, false),
        super::Command::Memory(args) => (&args.host, false, args.reads_stdin()),
        super::Command::Schedule(args) => (&args.host, args.needs_terminal(), args.reads_stdin()),
        _ => return None,
    };
    let host = flag.host.as_ref()?;
    let words: Option<Vec<_>> = args
        .iter()
        .map(|arg| arg.to_str().map(String::from))
        .collect();
    Some(
        words
            .context("an argument for another host must be valid UTF-8")
            .and_then(|words| {
                if !needs_terminal {
                    return host.run(&words, reads_stdin, ui::print_document);
                }
                ensure!(
                    ui::is_interactive(),
                    "entering a session on {host} needs a terminal"
                );
                host.run_in_terminal(&words)
            }),
    )
}

pub fn run(app: &App, command: Command) -> Result<()> {
    let dirs = &app.config.dirs;
    let survey =
        |hosts: &[Host]| event::with_progress("asking", || Host::survey(hosts, &["--version"]));
    match command {
        Command::Add { host } => {
            known::set(dirs, &host, true)?;
            ui::done(format_args!("added {host}"));
            survey(&[host])
                .iter()
                .filter_map(|survey| survey.error.as_ref())
                .for_each(ui::warn);
        }
        Command::List => return list(app, &survey(&known::list(dirs)?)),
        Command::Remove(Known { host }) => {
            ensure!(
                known::list(dirs)?.contains(&host),
                "{host} has not been added; see `ctask remote list`"
            );
            known::set(dirs, &host, false)?;
            ui::done(format_args!("removed {host}; its schedules go on there"));
        }
        Command::Upgrade(Known { host }) => {
            let path = remote::upgrade(&host)?;
            ui::done(format_args!(
                "installed ctask {} on {host} as {path}",
                env!("CARGO_PKG_VERSION")
            ));
        }
    }
    Ok(())
}

fn list(app: &App, surveys: &[Survey]) -> Result<()> {
    if app.json {
        return ui::print_json(&surveys);
    } else if surveys.is_empty() {
        ui::status("No hosts have been added.");
    }
    let mut table = Table::default();
    for Survey {
        host,
        status,
        version,
        error,
        ..
    } in surveys
    {
        let detail = error
            .clone()
            .unwrap_or_else(|| format!("ctask {}", version.as_deref().unwrap_or_default()));
        let plain = anstyle::Style::new();
        let style = if error.is_some() { ui::BAD } else { ui::GOOD };
        table.styled_row([
            (plain.bold(), &*host.to_string()),
            (style, status),
            (plain, &detail),
        ]);
    }
    ui::print(table.render())
}
