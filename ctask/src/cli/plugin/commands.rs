//! The commands that plugins add. They are looked for only once ctask's own have not matched, so
//! that those cost no more.

use std::collections::BTreeMap;
use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, value_parser};
use serde_json::json;

use crate::cli::session_report::report;
use crate::cli::{App, Cli, completion};
use crate::config::Config;
use crate::logging::OrLog;
use crate::ops::plugin_command::{self, Request};
use crate::plugin::usage::{Form, Parameter, Usage};
use crate::plugin::{CommandPlan, DeclaredCommand, Invocation, Override, Plugins, Selection};
use crate::workspace::{Scope, Workspace};
use crate::{event, exit, ui};

/// The commands that plugins add and that no built-in one hides.
pub struct Added(Vec<DeclaredCommand>);

impl Added {
    /// A broken configuration is reported by whichever command is then run.
    pub fn granted(built_in: &Command) -> Self {
        Self::among(
            built_in,
            discover()
                .or_log()
                .map(|plugins| plugins.commands())
                .unwrap_or_default(),
        )
    }

    fn among(built_in: &Command, mut commands: Vec<DeclaredCommand>) -> Self {
        commands.retain(|command| built_in.find_subcommand(&command.usage.words[0]).is_none());
        Self(commands)
    }

    pub fn to_clap(&self) -> Vec<Command> {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for declared in &self.0 {
            by_name
                .entry(&declared.usage.words[0])
                .or_default()
                .push(declared);
        }
        by_name
            .into_iter()
            .map(|(name, forms)| top_command(name, &forms))
            .collect()
    }

    /// Returns each command's name and summary, which is all that a list of them needs.
    pub fn summaries(&self) -> BTreeMap<&str, &str> {
        let mut summaries = BTreeMap::new();
        for DeclaredCommand { usage, summary, .. } in &self.0 {
            if usage.words.len() == 1 || !summaries.contains_key(&*usage.words[0]) {
                summaries.insert(&*usage.words[0], &**summary);
            }
        }
        summaries
    }

    /// Returns the declaration that the arguments have matched, and those of them that are its own.
    fn matched<'a>(&self, matches: &'a ArgMatches) -> Option<(&DeclaredCommand, &'a ArgMatches)> {
        let (name, mut own) = matches.subcommand()?;
        let mut words = vec![name];
        if let Some((inner, arguments)) = own.subcommand() {
            words.push(inner);
            own = arguments;
        }
        Some((
            self.0
                .iter()
                .find(|declared| declared.usage.words == words)?,
            own,
        ))
    }
}

fn discover() -> Result<Plugins> {
    Plugins::discover(&Config::load()?, &Selection::default(), None)
}

fn top_command(name: &str, forms: &[&DeclaredCommand]) -> Command {
    let (own, inner): (Vec<&&DeclaredCommand>, Vec<_>) =
        forms.iter().partition(|form| form.usage.words.len() == 1);
    // A bare word above subcommands only describes them.
    let is_only_group =
        !inner.is_empty() && own.iter().all(|form| form.usage.parameters.is_empty());
    let dry_run = Arg::new("--dry-run")
        .long("dry-run")
        .action(ArgAction::SetTrue)
        .help("Show what would be done, and change nothing");
    let set = Arg::new("--set")
        .long("set")
        .value_name("NAME.KEY=VALUE")
        .action(ArgAction::Append)
        .value_parser(value_parser!(Override))
        .help("Give a plugin a setting for this command");
    own.first()
        .map_or_else(
            || Command::new(name.to_string()).about(forms[0].summary.clone()),
            |form| leaf_command(form),
        )
        .args([dry_run.global(true), set.global(true)])
        .subcommands(inner.iter().map(|form| leaf_command(form)))
        .subcommand_negates_reqs(true)
        .subcommand_required(is_only_group)
        .arg_required_else_help(is_only_group)
}

fn leaf_command(DeclaredCommand { usage, summary, .. }: &DeclaredCommand) -> Command {
    let name = usage.words.last().cloned().unwrap_or_default();
    Command::new(name)
        .about(summary.clone())
        .args(usage.parameters.iter().map(argument))
}

fn argument(
    Parameter {
        name,
        form,
        is_required,
    }: &Parameter,
) -> Arg {
    let arg = Arg::new(name.clone()).required(*is_required);
    let long = name.trim_start_matches('-').to_string();
    match form {
        Form::Value if name == "QUERY" => arg
            .help("A workspace, a task, a scheduled run or a branch [default: where you are]")
            .add(completion::workspaces(Scope::Active)),
        Form::Value => arg,
        Form::Values => arg.action(ArgAction::Append),
        Form::Switch => arg.long(long).action(ArgAction::SetTrue),
        Form::Option(value) => arg
            .long(long)
            .value_name(value.clone())
            .action(ArgAction::Append),
    }
}

fn invocation(usage: &Usage, matches: &ArgMatches) -> Invocation {
    let given = |Parameter { name, form, .. }: &Parameter| {
        let values = match form {
            Form::Switch => matches.get_flag(name).then(Vec::new)?,
            _ => matches.get_many::<String>(name)?.cloned().collect(),
        };
        Some((name.clone(), values))
    };
    Invocation {
        name: usage.words.join(" "),
        arguments: usage.parameters.iter().filter_map(given).collect(),
    }
}

/// Runs the plugin's command that `args` name. The error is clap's, if they name none.
pub fn try_run(args: &[OsString]) -> Result<Result<i32>, clap::Error> {
    let plugins = match discover() {
        Ok(plugins) => plugins,
        Err(error) => return Ok(Err(error)),
    };
    let parse = |commands| {
        let built_in = Cli::command();
        let added = Added::among(&built_in, commands);
        let matches = built_in
            .subcommands(added.to_clap())
            .try_get_matches_from(args)?;
        Ok((added, matches))
    };
    // The command of a plugin that is not granted is found too, so that the error can say that.
    let (added, matches) =
        parse(plugins.commands()).or_else(|error: clap::Error| match error.kind() {
            clap::error::ErrorKind::InvalidSubcommand => parse(plugins.present_commands()),
            _ => Err(error),
        })?;
    let (declared, own) = added
        .matched(&matches)
        .ok_or(clap::Error::new(clap::error::ErrorKind::InvalidSubcommand))?;
    Ok(App::load(matches.get_flag("json")).and_then(|app| run(&app, declared, own)))
}

fn run(app: &App, declared: &DeclaredCommand, matches: &ArgMatches) -> Result<i32> {
    let overrides = matches
        .get_many::<Override>("--set")
        .into_iter()
        .flatten()
        .cloned()
        .collect();
    let request = Request {
        plugin: declared.plugin.clone(),
        invocation: invocation(&declared.usage, matches),
        plugins: Selection {
            overrides,
            bundled_only: false,
        },
        is_dry_run: matches.get_flag("--dry-run"),
        has_terminal: !app.json && ui::is_interactive(),
    };
    let mut code = exit::SUCCESS;
    let visit = plugin_command::run(&app.config, &request, &ui::Terminal, |plan, created| {
        code = show(app, plan, created).map_or_else(
            |error| {
                event::error(&error);
                exit::FAILURE
            },
            |()| plan.exit_code.into(),
        );
    })?;
    match visit.filter(|_| !app.json) {
        Some(visit) => Ok(report(app, visit)?.max(code)),
        None => Ok(code),
    }
}

fn show(app: &App, plan: &CommandPlan, created: Option<&Workspace>) -> Result<()> {
    plan.notes.iter().for_each(ui::status);
    if !app.json {
        created.inspect(|workspace| ui::done(format_args!("created {}", workspace.label)));
        return ui::print_document(&plan.output);
    }
    let mut json = plan
        .json
        .clone()
        .unwrap_or_else(|| json!({"output": plan.output}));
    if let Some((object, workspace)) = json.as_object_mut().zip(created) {
        object.insert("workspace".into(), json!(workspace.path.to_string_lossy()));
    }
    ui::print_json(&json)
}

/// Returns the command that `words` give, or else each command that needs no arguments.
pub fn invocations_to_try(
    commands: Vec<DeclaredCommand>,
    words: &[String],
) -> Result<Vec<Invocation>> {
    let added = Added(commands);
    let parse = |words: &[String]| {
        let parser = Command::new("ctask")
            .no_binary_name(true)
            .subcommands(added.to_clap());
        let matches = parser.try_get_matches_from(words)?;
        let (declared, own) = added
            .matched(&matches)
            .context("the plugin has no such command")?;
        anyhow::Ok(invocation(&declared.usage, own))
    };
    if !words.is_empty() {
        return parse(words).map(|only| vec![only]);
    }
    let without_arguments = |declared: &DeclaredCommand| {
        let words = &declared.usage.words;
        let skipped = |_: &_| {
            ui::status(format_args!(
                "to test `{}`, give it and its arguments after --",
                words.join(" ")
            ))
        };
        parse(words).inspect_err(skipped).or_log()
    };
    Ok(added.0.iter().filter_map(without_arguments).collect())
}

/// Says which of a plugin's commands a built-in one hides.
pub fn warn_of_hidden(plugins: &Plugins, plugin: &str) {
    let built_in = Cli::command();
    for DeclaredCommand { usage, .. } in plugins
        .commands()
        .iter()
        .filter(|command| command.plugin == plugin)
    {
        if built_in.find_subcommand(&usage.words[0]).is_some() {
            ui::warn(format_args!(
                "`ctask {}` is built in, so the plugin's command of that name cannot be run",
                usage.words[0]
            ));
        }
    }
}
