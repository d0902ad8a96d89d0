//! The `ctask plugin list` and `ctask plugin info` commands.

use anstyle::Style;
use anyhow::Result;

use crate::cli::App;
use crate::plugin::{Overview, Plugins};
use crate::ui::{self, Table};

pub fn list(app: &App, plugins: &Plugins) -> Result<()> {
    let overviews = plugins
        .names()
        .map(|name| plugins.overview(name))
        .collect::<Result<Vec<_>>>()?;
    if app.json {
        return ui::print_json(&overviews);
    }
    let mut table = Table::default();
    let plain = Style::new();
    for plugin in &overviews {
        let state = match plugin.state {
            "ready" => ui::GOOD,
            "disabled" => ui::FAINT,
            _ => ui::BAD,
        };
        table.styled_row([
            (plain.bold(), &*plugin.name),
            (plain, &plugin.version),
            (
                plain,
                if plugin.file.is_some() {
                    "yours"
                } else {
                    "bundled"
                },
            ),
            (state, plugin.state),
            (plain, &hooks(plugin)),
            (
                plain,
                plugin.problem.as_ref().unwrap_or(&plugin.description),
            ),
        ]);
    }
    ui::print(table.render())
}

pub fn info(app: &App, plugin: &Overview) -> Result<()> {
    if app.json {
        return ui::print_json(plugin);
    }
    let or_none = |items: &[String]| {
        if items.is_empty() {
            "none".into()
        } else {
            items.join(", ")
        }
    };
    let limits = plugin.limits;
    let mut table = Table::default();
    table.row(["Plugin:", &format!("{} {}", plugin.name, plugin.version)]);
    table.row(["About:", &plugin.description]);
    table.row([
        "State:",
        &plugin
            .problem
            .as_ref()
            .map_or(plugin.state.into(), |problem| {
                format!("{}: {problem}", plugin.state)
            }),
    ]);
    table.row([
        "File:",
        &plugin
            .file
            .as_ref()
            .map_or("bundled".into(), |file| file.to_string_lossy()),
    ]);
    table.row(["SHA-256:", &plugin.sha256]);
    table.row(["Hooks:", &hooks(plugin)]);
    table.row(["Permissions:", &or_none(&plugin.permissions)]);
    table.row(["Granted:", if plugin.granted { "yes" } else { "no" }]);
    table.row(["Settings:", &or_none(&plugin.settings)]);
    table.row([
        "Limits:",
        &format!(
            "{} s, {} MB of memory, {} MB of output, {} MB of state",
            limits.timeout_seconds, limits.memory_mb, limits.output_mb, limits.state_mb
        ),
    ]);
    ui::print(table.render())
}

fn hooks(plugin: &Overview) -> String {
    plugin
        .hooks
        .iter()
        .map(|hook| hook.name())
        .collect::<Vec<_>>()
        .join(",")
}
