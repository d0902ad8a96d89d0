//! Chooses the workspace for a command that enters or shows one. Commands that change a workspace
//! never guess, so they use `App::find` instead.

use anyhow::{Context, Result};

use super::{App, completion};
use crate::workspace::{Catalog, Scope, Workspace};
use crate::{exit, tui};

// This query is for the commands that look among all workspaces.
#[derive(clap::Args)]
pub struct AnyWorkspace {
    /// A workspace's name, or part of it [default: pick one, on a terminal]
    #[arg(add = completion::workspaces(Scope::All))]
    pub query: Option<String>,
}

// This query is for the commands that start a session.
#[derive(clap::Args)]
pub struct ActiveWorkspace {
    /// A workspace's name, or part of it [default: pick one, on a terminal]
    #[arg(add = completion::workspaces(Scope::Active))]
    pub query: Option<String>,
}

pub fn missing_query() -> anyhow::Error {
    exit::error(
        exit::MISSING_ARGUMENT,
        "the required argument <QUERY> is missing; name a workspace from `ctask list`",
    )
}

impl App {
    /// Returns the workspace that the query names. On a terminal, the user picks one if the query
    /// is missing or matches several.
    pub(super) fn choose(&self, query: Option<&str>, scope: Scope) -> Result<Workspace> {
        let catalog = Catalog::load(&self.config)?;
        let mut candidates = query.map_or_else(
            || catalog.iter(scope).collect(),
            |query| catalog.matches(query, scope),
        );
        if !tui::is_available() || candidates.len() <= usize::from(query.is_some()) {
            return catalog
                .resolve(query.ok_or_else(missing_query)?, scope)
                .cloned();
        }
        candidates.sort_by_key(|workspace| workspace.is_archived());
        let describe = |workspace: &&Workspace| {
            let status = if workspace.is_archived() {
                " (archived)"
            } else {
                ""
            };
            [
                workspace.metadata.title.clone(),
                format!("{}{status}", workspace.label),
            ]
        };
        let chosen = tui::pick(
            "workspace",
            &candidates.iter().map(describe).collect::<Vec<_>>(),
        )?;
        Ok(candidates[chosen.context("cancelled")?].clone())
    }
}
