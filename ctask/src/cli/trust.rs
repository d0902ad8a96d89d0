//! The `ctask trust` and `ctask init` commands, which put a repository's settings into force.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Serialize;

use super::App;
use super::json::path_text;
use crate::config::repository::{FILE, RepositorySettings};
use crate::git::Checkout;
use crate::ops::init::propose_settings;
use crate::prompter::Prompter;
use crate::storage::{self, Kind};
use crate::{session, task, text, ui, workspace};

#[derive(clap::Args)]
pub struct Args {
    /// The repository [default: the one you are in]
    #[arg(value_name = "PATH", value_hint = clap::ValueHint::DirPath)]
    dir: Option<PathBuf>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
}

#[derive(Serialize)]
struct TrustedJson<'a> {
    path: String,
    sha256: String,
    text: &'a str,
}

impl Args {
    fn checkout(&self, app: &App) -> Result<PathBuf> {
        let dir = self.dir.as_deref().unwrap_or(".".as_ref());
        let dir =
            dunce::canonicalize(dir).with_context(|| format!("cannot open {}", dir.display()))?;
        let checkout = Checkout::containing(&dir)
            .with_context(|| format!("{} is not in a git repository", dir.display()))?;
        Ok(workspace::users_checkout(&app.config.dirs, &checkout.root))
    }
}

pub fn trust(app: &App, args: &Args) -> Result<()> {
    let settings = RepositorySettings::read(&app.config.dirs, &args.checkout(app)?)?;
    ensure!(
        settings.path().exists() || !settings.is_trusted(),
        "there is no {}; `ctask init` writes one",
        text::short_path(&settings.path())
    );
    approve(app, &settings, args.yes)
}

pub fn init(app: &App, args: &Args) -> Result<()> {
    let dirs = &app.config.dirs;
    let root = args.checkout(app)?;
    let is_new = write_settings(&root)?;
    // A file that was there already came from somebody else.
    approve(
        app,
        &RepositorySettings::read(dirs, &root)?,
        args.yes || is_new,
    )?;
    let project = session::project_at(dirs, &root, session::current_id());
    task::init(&project, dirs)?;
    ui::status(format_args!(
        "tasks are kept in {}",
        text::short_path(&project.path())
    ));
    Ok(())
}

/// Returns false, and writes nothing, if the file is there already.
fn write_settings(root: &Path) -> Result<bool> {
    let path = root.join(FILE);
    if path.symlink_metadata().is_ok() {
        return Ok(false);
    }
    storage::replace(&path, Kind::Document, propose_settings(root)).map(|()| true)
}

fn approve(app: &App, settings: &RepositorySettings, is_agreed: bool) -> Result<()> {
    let path = text::short_path(&settings.path());
    settings.check(&app.config.dirs)?;
    ui::status(settings.describe());
    if !settings.is_trusted() {
        ensure!(
            is_agreed || ui::Terminal.confirm("Trust it, and let ctask run its commands?"),
            "{path} is not trusted; confirm on a terminal, or pass --yes"
        );
        settings.approve(&app.config.dirs)?;
    }
    if app.json {
        return ui::print_json(&TrustedJson {
            path: path_text(&settings.path()),
            sha256: storage::sha256(&settings.text),
            text: &settings.text,
        });
    }
    ui::done(format_args!("trusted {path}"));
    Ok(())
}
