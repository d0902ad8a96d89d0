//! Describes one confined command, and makes the command for its keeper.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use super::home::Home;
use super::{Need, Zone};
use crate::exit;
use crate::git::{Checkout, Git};
use crate::process::{self, Logged};

/// The errand may hold secrets, so it travels in the keeper's environment.
pub(super) const VARIABLE: &str = "CTASK_ERRAND";

#[derive(Clone, Deserialize, PartialEq, Serialize)]
pub enum Purpose {
    /// Anything that works on the files: an agent, a shell, a check or a teardown.
    Work,
    /// The set-up of files that no agent has touched, which may reach any public host.
    FreshSetUp,
    /// A hook of a commit that ctask is making with this index.
    GitHook { index: Option<PathBuf> },
    /// A filter of git's, which can only read the checkout that it starts in.
    Filter,
}

#[derive(Clone, Deserialize, Serialize)]
pub struct Errand {
    pub purpose: Purpose,
    pub needs: Vec<Need>,
    /// The runtime directory of the session that it is, if it is one.
    pub session: Option<PathBuf>,
    pub(super) zone_dir: PathBuf,
    /// The variables that ctask or a plugin has set for it.
    pub(super) env: BTreeMap<String, String>,
}

impl Errand {
    /// What the keeper has to tell the user is left in this file of the session's directory, since
    /// a pane closes with its agent.
    pub const NOTES_FILE: &str = "isolation-notes";

    pub fn new(purpose: Purpose) -> Self {
        Self {
            purpose,
            needs: Vec::new(),
            session: None,
            zone_dir: PathBuf::new(),
            env: BTreeMap::new(),
        }
    }
}

/// Returns the command as it is to be run in its directory: unchanged, unless that is in a zone.
/// Its streams must not have been set yet.
pub fn confine(command: Command, errand: Errand) -> Result<Command> {
    match command
        .get_current_dir()
        .map(Zone::around)
        .transpose()?
        .flatten()
    {
        Some(zone) => keeper_for(&zone, &command, errand),
        None => Ok(command),
    }
}

fn keeper_for(zone: &Zone, command: &Command, mut errand: Errand) -> Result<Command> {
    Home::of(zone)?.furnish(&errand.needs)?;
    errand
        .needs
        .retain(|need| !matches!(need, Need::Copy { .. } | Need::Text { .. }));
    errand.zone_dir.clone_from(&zone.dir);

    let mut keeper = Command::new(process::own_path()?);
    keeper
        .arg("__confine")
        .arg(command.get_program())
        .args(command.get_args());
    if let Some(dir) = command.get_current_dir() {
        keeper.current_dir(dir);
    }
    let text = |word: &OsStr| word.to_string_lossy().into_owned();
    for (name, value) in command.get_envs() {
        let Some(value) = value else {
            keeper.env_remove(name);
            continue;
        };
        // The keeper bears the session's marks. Any other variable could change what it does.
        if text(name).starts_with("CTASK_") {
            keeper.env(name, value);
        }
        errand.env.insert(text(name), text(value));
    }
    keeper.env(VARIABLE, serde_json::to_string(&errand)?);
    Ok(keeper)
}

/// Handles `ctask __git-hook NAME INDEX ARGUMENT...`, by running the repository's own hook inside.
pub fn run_git_hook(args: &[OsString]) -> Result<i32> {
    let [name, index, args @ ..] = args else {
        bail!("no hook was named")
    };
    let root = std::env::current_dir()?;
    // In the user's own checkout ctask commits only its own files, and a hook may have just landed.
    let (Some(zone), Some(checkout)) = (Zone::around(&root)?, Checkout::at(&root)) else {
        return Ok(exit::SUCCESS);
    };
    let chosen = Git::at(&root).run(["config", "--type=path", "--default=", "core.hooksPath"])?;
    let (outside, inside) = if chosen.is_empty() {
        let common = checkout.common_dir().context("the repository is gone")?;
        (common.join("hooks"), checkout.git_dir.join("hooks"))
    } else {
        (root.join(&chosen), root.join(&chosen))
    };
    if which::which(outside.join(name)).is_err() {
        return Ok(exit::SUCCESS);
    }
    let mut hook = Command::new(inside.join(name));
    hook.args(args).current_dir(&root).env("GIT_EDITOR", ":");
    let index = (!index.is_empty()).then(|| root.join(index));
    run(&zone, &hook, Purpose::GitHook { index })
}

/// Handles `ctask __filter ZONE SCRIPT ARGUMENT...`.
pub fn run_filter(args: &[OsString]) -> Result<i32> {
    let [zone_dir, script, args @ ..] = args else {
        bail!("no filter was named")
    };
    let mut filter = process::shell(&script.to_string_lossy());
    filter.arg("filter").args(args);
    run(&Zone::open(Path::new(zone_dir))?, &filter, Purpose::Filter)
}

fn run(zone: &Zone, command: &Command, purpose: Purpose) -> Result<i32> {
    let status = keeper_for(zone, command, Errand::new(purpose))?.logged_status()?;
    Ok(process::exit_code(status))
}
