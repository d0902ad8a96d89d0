//! The `ctask clean` command, which lists and removes leftovers.

use anstyle::Style;
use anyhow::Result;
use serde::Serialize;

use super::json::path_text;
use super::{App, completion};
use crate::ops::clean::{self, Leftover};
use crate::ui::{self, Table};
use crate::{event, exit, text};

#[derive(clap::Args)]
pub struct CleanArgs {
    /// Remove these, by the names that the list shows [default: only list them all]
    #[arg(value_name = "NAME", add = completion::with(|config, _| Ok(clean::all(config)?.into_iter().map(|it| it.name).collect())))]
    names: Vec<String>,
    /// Remove the workspaces, worktrees and branches that are provably merged
    #[arg(long, conflicts_with = "names")]
    merged: bool,
}

#[derive(Serialize)]
struct LeftoverJson<'a> {
    name: &'a str,
    kind: &'static str,
    size_bytes: Option<u64>,
    path: String,
    description: &'a str,
    merged: bool,
}

pub fn run(app: &App, args: &CleanArgs) -> Result<i32> {
    let mut leftovers = event::with_progress("looking for leftovers", || clean::all(&app.config))?;
    if args.merged {
        leftovers.retain(|leftover| leftover.is_merged);
    } else if args.names.is_empty() {
        return list(app, &leftovers).map(|()| exit::SUCCESS);
    } else {
        leftovers = clean::select(leftovers, &args.names)?;
    }
    if leftovers.is_empty() {
        ui::status("nothing is provably merged, so nothing was removed");
    }
    let mut removed = Vec::new();
    let mut exit_code = exit::SUCCESS;
    for leftover in leftovers {
        if let Err(error) = leftover.remove(&app.config) {
            event::error(&error.context(format!("cannot remove {}", leftover.name)));
            exit_code = exit::FAILURE;
            continue;
        }
        if !app.json {
            ui::done(format_args!(
                "removed {} {}",
                <&str>::from(leftover.kind),
                leftover.name
            ));
        }
        removed.push(leftover);
    }
    if app.json {
        print_json(&removed)?;
    }
    Ok(exit_code)
}

fn list(app: &App, leftovers: &[Leftover]) -> Result<()> {
    if app.json {
        return print_json(leftovers);
    } else if leftovers.is_empty() {
        ui::status("There are no leftovers.");
        return Ok(());
    }
    let plain = Style::new();
    let mut table = Table::default();
    table.styled_row(
        ["Name", "Kind", "Size", "Merged", "What"].map(|heading| (plain.bold(), heading)),
    );
    for leftover in leftovers {
        let mut what = leftover.description.clone();
        if matches!(leftover.kind, clean::Kind::Files | clean::Kind::Edits)
            && leftover.path.ends_with(&leftover.name)
        {
            what += &format!(", in {}", text::short_path(&leftover.path));
        }
        table.styled_row([
            (plain, leftover.name.as_str()),
            (plain, leftover.kind.into()),
            (plain, &leftover.bytes.map_or("—".into(), text::size)),
            if leftover.is_merged {
                (ui::GOOD, "yes")
            } else {
                (ui::FAINT, "—")
            },
            (plain, &what),
        ]);
    }
    ui::print(table.render())?;
    let total = text::size(leftovers.iter().filter_map(|leftover| leftover.bytes).sum());
    ui::status(format_args!(
        "{total} in all; remove some with `ctask clean NAME...`, or with `ctask clean --merged`"
    ));
    Ok(())
}

fn print_json(leftovers: &[Leftover]) -> Result<()> {
    let mut views = Vec::new();
    for leftover in leftovers {
        views.push(LeftoverJson {
            name: &leftover.name,
            kind: leftover.kind.into(),
            size_bytes: leftover.bytes,
            path: path_text(&leftover.path),
            description: &leftover.description,
            merged: leftover.is_merged,
        });
    }
    ui::print_json(&views)
}
