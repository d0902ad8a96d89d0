//! Writes the rules for one run, in the format of Gemini CLI's policy engine.
//!
//! All files given with `--policy` are of one rank, and of two rules with the same priority the
//! first wins. So ctask's denials come first, then the user's rules, and then what ctask allows.

use std::path::Path;

use adapter_kit::json::{items, parse_settings, text};
use adapter_kit::{Step, args, workspace};
use ctask_plugin::{Context, Result};
use serde_json::{Value, json};

use super::home::{Home, read_json};
use super::trust;

const SHELL: &str = "run_shell_command";
const HIGHEST_PRIORITY: u32 = 999;
const SYSTEM_SETTINGS: [&str; 2] = [
    "/etc/gemini-cli/settings.json",
    "/etc/gemini-cli/system-defaults.json",
];

/// Which calls Gemini CLI asks about, where the user's own rules are silent.
#[derive(Clone, Copy, PartialEq)]
pub enum Asking {
    AsUsual,
    Always,
}

/// Puts the policy's flags into the command, if there is need of any.
pub fn apply(step: &Step, home: &Home, asking: Asking, command: &mut Vec<String>) -> Result {
    let denials = denials(step);
    let allowances = match asking {
        Asking::AsUsual => allowances(step),
        // Without the pattern, commands that it takes for harmless still run unasked.
        Asking::Always => with_decision(
            vec![
                json!({"toolName": SHELL, "commandRegex": ".*"}),
                json!({"toolName": "*"}),
            ],
            "ask_user",
            0,
        ),
    };
    if denials.is_empty() && allowances.is_empty() && !step.is_isolated() {
        return Ok(());
    }
    // The flag replaces the places from which the user's own policies are read, so those are
    // passed too. If the flag was given already, it may be a plugin's.
    let given = args::take_flag(command, &["--policy"]);
    let configured = configured_paths(step, home);
    let default_dir = format!("{}/policies", home.dir);
    let own = items(&home.settings["policyPaths"])
        .iter()
        .map(|path| text(path).to_string());
    let named_by_user = Vec::from_iter(own.chain(given.clone()).chain([default_dir.clone()]));
    let mut restrictions = Vec::new();
    let users = match (given.is_empty(), configured.is_empty()) {
        (true, true) => vec![default_dir],
        (false, true) => {
            restrictions.extend(restrictions_in(step.context, &default_dir));
            given
        }
        (_, false) => [given, configured].concat(),
    };
    // An extension's rules are of a lower rank, which ctask's allowances would beat.
    let extensions = format!("{}/extensions", home.dir);
    for name in step.context.list_dir(&extensions).unwrap_or_default() {
        let mut rules = restrictions_in(step.context, &format!("{extensions}/{name}policies"));
        rules
            .iter_mut()
            .for_each(|rule| rule["priority"] = 0.into());
        restrictions.extend(rules);
    }

    let first = write(step, "denials.toml", denials)?;
    let last = write(step, "policy.toml", [restrictions, allowances].concat())?;
    let users =
        users
            .into_iter()
            .enumerate()
            .map(|(number, path)| match step.request.isolated_home() {
                // A path that a project names is not copied, since the agent could name any.
                Some(home) if named_by_user.contains(&path) && path.starts_with(['/', '~']) => {
                    let ending = if path.ends_with(".toml") { ".toml" } else { "" };
                    let place = format!(".gemini/own-policies/{number}{ending}");
                    step.actions.need_path(&path, &place);
                    format!("{home}/{place}")
                }
                _ => path,
            });
    let paths = first.into_iter().chain(users).chain(last);
    command.extend(paths.map(|path| format!("--policy={path}")));
    Ok(())
}

fn write(step: &Step, name: &str, rules: Vec<Value>) -> Result<Option<String>> {
    if rules.is_empty() {
        return Ok(None);
    }
    step.actions
        .write_private(name, &toml::to_string(&json!({"rule": rules}))?);
    Ok(Some(step.request.private_path(name)))
}

fn configured_paths(step: &Step, home: &Home) -> Vec<String> {
    let dir = workspace::launch_path(home.context);
    let project = workspace::read_below(home.context, &dir, ".gemini/settings.json");
    let project = project.and_then(|source| parse_settings(&source).ok());
    // A folder that the user has not trusted could otherwise allow itself anything.
    let project = project.filter(|_| trust::is_trusted(step, home));
    let system = SYSTEM_SETTINGS.map(|file| read_json(home.context, file));
    let settings = system.iter().chain([&home.settings]).chain(&project);
    let paths = settings.flat_map(|settings| items(&settings["policyPaths"]));
    // A worktree lacks the policies that git does not track. Gemini CLI passes over a missing one.
    let main = home.context.main_checkout();
    let is_relative = |path: &str| Path::new(path).is_relative() && !path.starts_with(['~', '$']);
    let with_main_copy = |path: &Value| {
        let path = text(path);
        let copy = main
            .as_ref()
            .filter(|_| is_relative(path))
            .map(|main| format!("{main}/{path}"));
        [path.to_string()].into_iter().chain(copy)
    };
    paths.flat_map(with_main_copy).collect()
}

/// Returns the rules in a directory, apart from those that allow something.
fn restrictions_in(context: &Context, dir: &str) -> Vec<Value> {
    let names = context.list_dir(dir).unwrap_or_default();
    let files = names.iter().filter(|name| name.ends_with(".toml"));
    let sources = files.filter_map(|name| workspace::read_text(context, &format!("{dir}/{name}")));
    let policies = sources.filter_map(|source| toml::from_str::<Value>(&source).ok());
    let mut rules: Vec<_> = policies
        .flat_map(|policy| items(&policy["rule"]).to_vec())
        .collect();
    rules.retain(|rule| rule.is_object() && rule["decision"] != "allow");
    rules
}

fn denials(step: &Step) -> Vec<Value> {
    let mut rules = Vec::new();
    if step.request.headless() {
        // Otherwise Gemini CLI approves its own plan, and then allows every tool.
        rules.push(json!({"toolName": ["enter_plan_mode", "exit_plan_mode"]}));
        rules.push(json!({
            "toolName": SHELL,
            "argsPattern": r#""is_background":true"#,
            "denyMessage": "A background command would be killed when you finish. Run it in the foreground.",
        }));
    }
    // Plan mode alone yields to the user's rules, and can be turned off in the settings.
    match (step.is_planning(), step.request.headless()) {
        (true, true) => rules.push(json!({"toolName": ["write_file", "replace", SHELL]})),
        (true, false) => rules.push(json!({"toolName": SHELL, "modes": ["plan"]})),
        (false, _) => {}
    }
    with_decision(rules, "deny", HIGHEST_PRIORITY)
}

/// The lowest priority beats Gemini CLI's defaults, and yields to the user's rules.
fn allowances(step: &Step) -> Vec<Value> {
    let mut rules = Vec::new();
    let commands = step.request.allowed_commands();
    if !commands.is_empty() {
        rules.push(
            json!({"toolName": SHELL, "commandPrefix": commands, "modes": ["default", "autoEdit"]}),
        );
    }
    if step.request.mcp_command().is_some() {
        rules.push(json!({"toolName": "*", "mcpName": "ctask"}));
    }
    with_decision(rules, "allow", 0)
}

fn with_decision(mut rules: Vec<Value>, decision: &str, priority: u32) -> Vec<Value> {
    for rule in &mut rules {
        rule["decision"] = decision.into();
        rule["priority"] = priority.into();
    }
    rules
}
