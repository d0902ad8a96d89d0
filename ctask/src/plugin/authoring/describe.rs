//! Puts a plan into words, for `ctask plugin test`.

use crate::plugin::host::{Decision, Plan, Write};
use crate::plugin::words::message;
use crate::text;

const PREVIEW_CHARS: usize = 100;

pub fn describe(plan: &Plan) -> Vec<String> {
    let files = plan.files.iter().map(|change| {
        let verb = match change.write {
            Write::Add => "add",
            Write::AddExecutable => "add executable",
            Write::Append => "append to",
        };
        let preview = String::from_utf8_lossy(&change.contents);
        format!(
            "{verb} {} ({}): {}",
            change.path,
            text::count(change.contents.len(), "byte"),
            text::shorten(&preview, PREVIEW_CHARS)
        )
    });
    let launch = &plan.launch;
    let lines = files
        .chain(launch.env.keys().map(|name| format!("set {name}")))
        .chain(launch.args.iter().map(|arg| format!("add argument {arg}")))
        .chain(
            launch
                .context
                .iter()
                .map(|context| format!("add context: {context}")),
        )
        .chain(
            (!launch.wrapper.is_empty())
                .then(|| format!("wrap in {}", text::command_line(&launch.wrapper))),
        )
        .chain(
            plan.refusal
                .iter()
                .map(|reason| format!("refuse: {reason}")),
        )
        .chain(plan.notes.iter().map(|note| format!("note: {note}")))
        .chain(
            plan.checks
                .iter()
                .map(|check| format!("[{}] {}", check.level.label(), check.message)),
        )
        .chain(plan.actions.iter().map(|action| format!("{action:?}")));
    let lines = lines
        .chain(steering(plan))
        .chain(command(plan))
        .chain(the_rest(plan));
    lines.map(|line| message(&line)).collect()
}

fn steering(plan: &Plan) -> impl Iterator<Item = String> {
    let chosen = &plan.steering;
    let choices = [
        ("title", &chosen.title),
        ("branch", &chosen.branch),
        ("prompt", &chosen.prompt),
    ];
    choices
        .into_iter()
        .filter_map(|(name, value)| Some(format!("set the {name}: {}", value.as_ref()?)))
}

fn command(plan: &Plan) -> Vec<String> {
    let command = &plan.command;
    let mut lines: Vec<_> = command
        .output
        .lines()
        .map(|line| format!("print: {line}"))
        .collect();
    lines.extend(
        command
            .json
            .iter()
            .map(|json| format!("with --json, print: {json}")),
    );
    lines.extend(command.notes.iter().map(|note| format!("note: {note}")));
    lines.extend(command.describe());
    lines.extend((command.exit_code != 0).then(|| format!("exit {}", command.exit_code)));
    lines
}

fn the_rest(plan: &Plan) -> Vec<String> {
    let mut lines: Vec<_> = plan
        .emitted
        .iter()
        .map(|it| format!("emit {} {}: {}", it.trigger, it.id, it.payload))
        .collect();
    match &plan.decision {
        Decision::NoObjection => {}
        Decision::Ask(reason) => lines.push(format!("ask: {reason}")),
        Decision::Deny(reason) => lines.push(format!("deny: {reason}")),
    }
    lines.extend(plan.state.iter().map(|((_, key), value)| match value {
        Some(value) => format!("save {key}: {value}"),
        None => format!("forget {key}"),
    }));
    lines
}
