//! The flags that say where a schedule runs.

use std::path::{Component, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::cli::{App, completion};
use crate::config::expand_home;
use crate::git::Checkout;
use crate::logging::OrLog;
use crate::schedule::Schedule;
use crate::workspace::Scope;

#[derive(clap::Args)]
#[command(next_help_heading = "Where [default: the current directory]")]
pub struct PlaceFlags {
    /// A workspace's name, or the path or file URL of any directory
    #[arg(long = "workspace-url", visible_alias = "workspace", value_name = "PLACE", add = completion::workspaces(Scope::Active))]
    workspace: Option<String>,
    /// A git repository's path or file URL
    #[arg(long = "repo-url", visible_alias = "repo", value_name = "PLACE")]
    repository: Option<String>,
    /// A git worktree's path or file URL
    #[arg(
        long = "worktree-url",
        visible_alias = "worktree",
        value_name = "PLACE"
    )]
    worktree: Option<String>,
    /// A directory inside that, as a relative path
    #[arg(long, value_name = "PATH")]
    working_directory: Option<PathBuf>,
}

impl PlaceFlags {
    /// Returns the narrowest place that the flags name: the worktree, else the repository, else the
    /// workspace.
    fn root(&self, app: &App) -> Result<Option<PathBuf>> {
        let mut root = match &self.workspace {
            Some(name) if !name.contains(':') && !expand_home(name.as_ref()).exists() => {
                Some(app.find(name, Scope::Active)?.path)
            }
            place => place.as_deref().map(directory).transpose()?,
        };
        for place in self.repository.iter().chain(&self.worktree) {
            let dir = root.insert(directory(place)?);
            ensure!(
                Checkout::containing(dir).is_some(),
                "{} is not in a git repository",
                dir.display()
            );
        }
        Ok(root)
    }

    pub fn apply(&self, app: &App, schedule: &mut Schedule) -> Result<()> {
        schedule.root = self.root(app)?.unwrap_or(schedule.root.clone());
        let Some(below) = &self.working_directory else {
            return Ok(());
        };
        let is_plain = below
            .components()
            .all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        let leaves = dunce::canonicalize(schedule.root.join(below))
            .is_ok_and(|real| !real.starts_with(&schedule.root));
        ensure!(
            is_plain && !leaves,
            "--working-directory must be a relative path inside {}; name another place with --repo-url or --workspace-url",
            schedule.root.display()
        );
        schedule.working_directory.clone_from(below);
        Ok(())
    }
}

fn directory(place: &str) -> Result<PathBuf> {
    let path = match url::Url::parse(place).or_log().filter(|url| url.scheme() == "file" || place.contains("://")) {
        Some(url) => url
            .to_file_path()
            .map_err(|()| "not a file's URL")
            .or_log()
            .filter(|_| url.scheme() == "file")
            .with_context(|| {
                format!("{place} is not a file URL of this machine; for another machine, use --host with a path")
            })?,
        None => expand_home(place.as_ref()),
    };
    dunce::canonicalize(&path).with_context(|| format!("cannot open {}", path.display()))
}
