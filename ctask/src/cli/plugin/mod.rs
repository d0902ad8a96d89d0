//! The `ctask plugin` commands, which manage plugins.

mod author;
mod show;

use std::path::PathBuf;

use anyhow::Result;

use super::{App, completion};
use crate::plugin::{Plugins, Selection, authoring};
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
        /// A .wasm file, or a plugin's directory once it is built
        path: PathBuf,
        #[command(flatten)]
        consent: Consent,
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
    /// Run a built plugin's hooks in a throwaway workspace, and print their plans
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
        Command::Install { path, consent } => plugins()?
            .install(
                &app.config,
                &authoring::built_file(&path)?,
                consent.prompter(),
            )
            .map(|name| done("installed", &name)),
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
