//! The `ctask plugin new`, `build` and `test` commands, for people who write plugins.

use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::{Consent, commands};
use crate::cli::App;
use crate::ops::try_plugin::try_plugin;
use crate::plugin::authoring::{self, HookTrial, Language, Script, Template, Trial};
use crate::plugin::{Hook, Override};
use crate::workspace::Kind;
use crate::{exit, storage, text, ui};

const SCRIPT_LIMIT: u64 = 256 << 20;

#[derive(clap::Args)]
pub struct NewArgs {
    /// The directory to create, which names the plugin
    name: PathBuf,
    /// The language to write it in
    #[arg(long, default_value = "rust", ignore_case = true)]
    lang: Language,
    /// The hook to start with
    #[arg(long, default_value = "seed", ignore_case = true)]
    hook: Template,
}

#[derive(clap::Args)]
pub struct BuildArgs {
    /// The plugin's directory
    #[arg(default_value = ".")]
    dir: PathBuf,
}

#[derive(clap::Args)]
pub struct TestArgs {
    /// A .wasm file, or a plugin's directory
    #[arg(default_value = ".")]
    path: PathBuf,
    /// Test in a project rather than a task
    #[arg(long)]
    project: bool,
    /// Give the plugin a setting
    #[arg(long = "set", value_name = "NAME.KEY=VALUE")]
    overrides: Vec<Override>,
    /// Run only this hook
    #[arg(long = "hook", value_name = "HOOK")]
    hooks: Vec<Hook>,
    /// Answer HTTP requests with the replies in this file of JSON
    #[arg(long, value_name = "FILE")]
    http: Option<PathBuf>,
    /// Play an adapter the session that CTASK_PLUGIN_RECORD wrote to this file
    #[arg(long, value_name = "FILE")]
    replay: Option<PathBuf>,
    /// Give an observer the events that `ctask events` printed to this file
    #[arg(long, value_name = "FILE")]
    events: Option<PathBuf>,
    /// Give a policy the tool calls in this file of JSON
    #[arg(long, value_name = "FILE")]
    calls: Option<PathBuf>,
    #[command(flatten)]
    consent: Consent,
    /// One of the plugin's commands, with its arguments [default: each that needs none]
    #[arg(last = true, value_name = "COMMAND")]
    command: Vec<String>,
}

/// Reads a JSON array, or JSON values one after another.
fn read_list<T: DeserializeOwned>(path: Option<&PathBuf>) -> Result<Vec<T>> {
    let Some(path) = path else {
        return Ok(Vec::new());
    };
    let text = storage::read_text(path, SCRIPT_LIMIT)?
        .with_context(|| format!("{} does not exist", path.display()))?;
    let list = if text.trim_start().starts_with('[') {
        serde_json::from_str(&text)
    } else {
        serde_json::Deserializer::from_str(&text)
            .into_iter()
            .collect()
    };
    list.with_context(|| format!("cannot parse {}", path.display()))
}

pub fn new(args: &NewArgs) -> Result<()> {
    authoring::scaffold(&args.name, args.lang, args.hook)?;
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
    let trial = Trial::load(
        &app.config,
        &authoring::fresh_build(&args.path)?,
        &args.overrides,
    )?;
    let script = Script {
        hooks: args.hooks.clone(),
        replies: args
            .http
            .as_ref()
            .map(|path| read_list(Some(path)))
            .transpose()?,
        recording: read_list(args.replay.as_ref())?,
        events: read_list(args.events.as_ref())?,
        tool_calls: read_list(args.calls.as_ref())?,
        invocations: commands::invocations_to_try(trial.commands(), &args.command)?,
    };
    let trials = try_plugin(&app.config, trial, &script, kind, args.consent.prompter())?;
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
    let case = trial
        .case
        .as_ref()
        .map(|case| format!(" ({case})"))
        .unwrap_or_default();
    format!("{}{case}: {result}\n{lines}", trial.hook.name())
}
