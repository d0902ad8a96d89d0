//! The `ctask list` command, which lists workspaces.

use anstyle::Style;
use anyhow::Result;
use chrono::Local;

use super::json::workspace::WorkspaceJson;
use super::{App, overview, remote};
use crate::ops::overview::row::{State, View};
use crate::ops::overview::survey::{Survey, survey};
use crate::session::Presence;
use crate::ui::{self, Table};
use crate::workspace::{Catalog, Kind, Scope, Workspace};
use crate::{ops, text};

#[derive(clap::Args)]
pub struct Args {
    /// Include archived workspaces
    #[arg(long, short)]
    all: bool,
    /// Only tasks
    #[arg(long, conflicts_with = "projects")]
    task: bool,
    /// Only projects
    #[arg(long)]
    projects: bool,
    /// Only this category
    #[arg(long, short)]
    category: Option<String>,
    /// Show at most this many; 0 shows all
    #[arg(long, short = 'n', default_value_t = 20)]
    limit: usize,
    /// Print one name per line, each of which resolves to one workspace
    #[arg(long)]
    names: bool,
    #[command(flatten)]
    pub host: remote::HostFlag,
}

impl Args {
    fn first_of<'a, T>(&self, all: &'a [T]) -> &'a [T] {
        all.get(..self.limit)
            .filter(|_| self.limit > 0)
            .unwrap_or(all)
    }

    fn selects(&self, workspace: &Workspace) -> bool {
        let metadata = &workspace.metadata;
        let is_excluded = if metadata.kind == Kind::Task {
            self.projects
        } else {
            self.task
        };
        !is_excluded
            && self
                .category
                .as_ref()
                .is_none_or(|wanted| text::fold(wanted) == text::fold(&metadata.category))
    }
}

pub fn run(app: &App, args: &Args) -> Result<()> {
    if !app.json && !args.names && ui::is_output_a_terminal() {
        return show_overview(app, args);
    }
    let catalog = Catalog::load(&app.config)?;
    let selected: Vec<_> = catalog
        .iter(Scope::with_archived(args.all))
        .filter(|found| args.selects(found))
        .collect();
    let shown = args.first_of(&selected);
    let presence = |workspace: &Workspace| Presence::at(&app.config.dirs, &workspace.path);
    if args.names {
        let name = catalog.namer();
        let names: Vec<_> = shown.iter().map(|workspace| name(workspace)).collect();
        if app.json {
            ui::print_json(&names)?;
        } else {
            ui::print_document(
                names
                    .iter()
                    .flat_map(|name| [name, "\n"])
                    .collect::<String>(),
            )?;
        }
    } else if app.json {
        ui::print_json(
            &shown
                .iter()
                .map(|found| WorkspaceJson::new(found, &presence(found)))
                .collect::<Vec<_>>(),
        )?;
    } else if shown.is_empty() {
        ui::status("No workspaces found.");
    } else {
        let mut table = Table::default();
        shown
            .iter()
            .for_each(|workspace| add_row(&mut table, workspace, &presence(workspace)));
        ui::print(table.render())?;
    }
    say_how_many_more(selected.len() - shown.len());
    Ok(())
}

fn show_overview(app: &App, args: &Args) -> Result<()> {
    let Survey {
        mut rows, trouble, ..
    } = survey(&app.config, View::Workspaces)?;
    trouble.iter().for_each(ui::warn);
    rows.retain(|row| {
        (args.all || row.state != State::Archived)
            && row
                .workspace()
                .is_some_and(|workspace| args.selects(workspace))
    });
    let shown = args.first_of(&rows);
    if shown.is_empty() {
        ui::status("No workspaces found.");
    } else {
        overview::print(&app.config, shown)?;
    }
    say_how_many_more(rows.len() - shown.len());
    ops::schedule::mention_unseen_failures(&app.config);
    Ok(())
}

fn say_how_many_more(count: usize) {
    if count > 0 {
        ui::status(format_args!("{count} more; pass --limit 0 for all"));
    }
}

fn add_row(table: &mut Table, workspace: &Workspace, presence: &Presence) {
    let metadata = &workspace.metadata;
    let plain = Style::new();
    let session = match presence {
        Presence::Active(holder) if !workspace.is_archived() => {
            (ui::GOOD, holder.lease.mode.as_str())
        }
        Presence::Stale(_) if !workspace.is_archived() => (ui::NOTICE, "stale"),
        _ => (ui::FAINT, "—"),
    };
    table.styled_row([
        (
            if workspace.is_archived() {
                ui::FAINT
            } else {
                plain
            },
            metadata.status.name(),
        ),
        session,
        (plain, metadata.kind.name()),
        (plain, &metadata.mode),
        (plain, &metadata.category),
        (
            plain,
            &metadata
                .created_at
                .with_timezone(&Local)
                .date_naive()
                .to_string(),
        ),
        (plain.bold(), &metadata.slug),
    ]);
}
