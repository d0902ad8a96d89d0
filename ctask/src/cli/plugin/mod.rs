//! The `ctask plugin` commands, which manage plugins.

mod author;
pub mod commands;
mod show;

use anyhow::Result;

use super::{App, completion};
use crate::plugin::{Plugins, Selection};
use crate::prompter::{Agreed, Prompter};
use crate::{exit, ui};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// List the plugins, in the order in which they run
    List,
    /// Show a plugin's hooks, permissions, settings and limits
    Info(Name),
    /// Check a plugin, ask for what it wants, and copy it to the config directory
    Install {
        /// A .wasm file, a plugin's directory, or an address
        #[arg(value_name = "PATH|URL", value_hint = clap::ValueHint::AnyPath)]
        source: String,
        #[command(flatten)]
        checks: InstallFlags,
    },
    /// Install a plugin's new version, and show how its permissions differ
    Update {
        #[command(flatten)]
        plugin: Name,
        /// [default: where it was installed from]
        #[arg(value_name = "PATH|URL", value_hint = clap::ValueHint::AnyPath)]
        source: Option<String>,
        #[command(flatten)]
        checks: InstallFlags,
    },
    /// Delete one of your plugins and its grant
    Remove(Name),
    /// Turn a plugin back on
    Enable(Name),
    /// Turn a plugin off
    Disable(Name),
    /// Allow a plugin what it wants, until its file changes
    Grant {
        #[command(flatten)]
        plugin: Name,
        #[command(flatten)]
        consent: Consent,
    },
    /// Withdraw a plugin's grant
    Revoke(Name),
    /// Start a plugin in a new directory
    New(author::NewArgs),
    /// Build a plugin's directory into a .wasm file
    Build(author::BuildArgs),
    /// Run a plugin's hooks in a throwaway workspace, and print their plans
    Test(author::TestArgs),
}

#[derive(clap::Args)]
pub struct Name {
    /// The plugin's name
    #[arg(add = completion::with(|config, _| Ok(discover(config)?.names().map(String::from).collect())))]
    name: String,
}

#[derive(clap::Args)]
pub struct Consent {
    /// Agree to the permissions without being asked
    #[arg(long, short)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct InstallFlags {
    /// The file's hash, which an address needs
    #[arg(long, value_name = "HASH")]
    sha256: Option<String>,
    #[command(flatten)]
    consent: Consent,
}

impl Consent {
    fn prompter(&self) -> &'static dyn Prompter {
        if self.yes { &Agreed } else { &ui::Terminal }
    }
}

fn discover(config: &crate::config::Config) -> Result<Plugins> {
    Plugins::discover(config, &Selection::default(), None)
}

pub fn run(app: &App, command: Command) -> Result<i32> {
    let plugins = || discover(&app.config);
    let done = |what: &str, name: &str| ui::done(format_args!("{what} plugin {name}"));
    match command {
        Command::List => show::list(app, &plugins()?),
        Command::Info(Name { name }) => show::info(app, &plugins()?.overview(&name)?),
        Command::Install { source, checks } => {
            let name = plugins()?.install(
                &app.config,
                &source,
                checks.sha256.as_deref(),
                checks.consent.prompter(),
            )?;
            done("installed", &name);
            plugins().map(|plugins| commands::warn_of_hidden(&plugins, &name))
        }
        Command::Update {
            plugin: Name { name },
            source,
            checks,
        } => {
            let user = checks.consent.prompter();
            let has_changed = plugins()?.update(
                &app.config,
                &name,
                source.as_deref(),
                checks.sha256.as_deref(),
                user,
            )?;
            done(
                if has_changed {
                    "updated"
                } else {
                    "nothing is new in"
                },
                &name,
            );
            Ok(())
        }
        Command::Remove(Name { name }) => plugins()?.remove(&name).map(|()| done("removed", &name)),
        Command::Enable(Name { name }) => plugins()?
            .set_enabled(&name, true)
            .map(|()| done("enabled", &name)),
        Command::Disable(Name { name }) => plugins()?
            .set_enabled(&name, false)
            .map(|()| done("disabled", &name)),
        Command::Grant {
            plugin: Name { name },
            consent,
        } => plugins()?
            .grant(&name, consent.prompter())
            .map(|()| done("granted", &name)),
        Command::Revoke(Name { name }) => plugins()?.revoke(&name).map(|()| done("revoked", &name)),
        Command::New(args) => author::new(&args),
        Command::Build(args) => author::build(&args),
        Command::Test(args) => return author::test(app, &args),
    }?;
    Ok(exit::SUCCESS)
}
