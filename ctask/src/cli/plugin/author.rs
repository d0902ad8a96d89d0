//! The `ctask plugin new`, `build` and `test` commands, for people who write plugins.

use std::path::PathBuf;

use anyhow::Result;

use super::Consent;
use crate::cli::App;
use crate::ops::try_plugin::try_plugin;
use crate::plugin::Override;
use crate::plugin::authoring::{self, HookTrial, Language};
use crate::workspace::Kind;
use crate::{exit, text, ui};

#[derive(clap::Args)]
pub struct NewArgs {
    /// The directory to create, which names the plugin
    name: PathBuf,
    /// The language to write it in
    #[arg(long, default_value = "rust", ignore_case = true)]
    lang: Language,
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// The plugin's directory
    #[arg(default_value = ".")]
    dir: PathBuf,
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// A .wasm file, or a plugin's directory once it is built
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Test in a project rather than a task
    #[arg(long)]
    project: bool,
    /// Give the plugin a setting
    #[arg(long = "set", value_name = "NAME.KEY=VALUE")]
    overrides: Vec<Override>,
    #[command(flatten)]
    consent: Consent,
}

pub fn new(args: &NewArgs) -> Result<()> {
    authoring::scaffold(&args.name, args.lang)?;
    let dir = text::command_line(&[args.name.to_string_lossy()]);
    ui::done(format_args!("created plugin {dir}"));
    ui::status(format_args!(
        "next: ctask plugin build {dir} && ctask plugin install {dir}"
    ));
    Ok(())
}

pub fn build(args: &BuildArgs) -> Result<()> {
    ui::done(format_args!(
        "built {}",
        text::short_path(&authoring::build(&args.dir)?)
    ));
    Ok(())
}

pub fn test(app: &App, args: &TestArgs) -> Result<i32> {
    let kind = if args.project {
        Kind::Project
    } else {
        Kind::Task
    };
    let trials = try_plugin(
        &app.config,
        &args.path,
        kind,
        &args.overrides,
        args.consent.prompter(),
    )?;
    if app.json {
        ui::print_json(&trials)
    } else {
        ui::print(trials.iter().map(render).collect::<String>())
    }?;
    Ok(if trials.iter().any(|trial| trial.error.is_some()) {
        exit::FAILURE
    } else {
        exit::SUCCESS
    })
}

fn render(trial: &HookTrial) -> String {
    let result = match &trial.error {
        None if trial.plan.is_empty() => ui::paint(ui::GOOD, "ok, with an empty plan"),
        None => ui::paint(ui::GOOD, "ok"),
        Some(error) => format!("{}: {error}", ui::paint(ui::BAD, "failed")),
    };
    let logs = trial.logs.iter().map(|line| format!("  log: {line}\n"));
    let lines: String = logs
        .chain(trial.plan.iter().map(|line| format!("  {line}\n")))
        .collect();
    format!("{}: {result}\n{lines}", trial.hook.name())
}
