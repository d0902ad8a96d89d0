//! Everything that ctask has left behind, and its removal. Nothing here expires by itself.

mod find;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
pub use find::{all, stored_bytes};

use super::delete;
use crate::config::Config;
use crate::git::Git;
use crate::job::Job;
use crate::job::far::{self, Posting};
use crate::kept::Kept;
use crate::process::{Identity, Tree};
use crate::run::Control;
use crate::schedule::{Run, Store};
use crate::session::Presence;
use crate::workspace::{OwnFiles, Workspace};
use crate::worktree::{Retired, Worktree};
use crate::{event, text};

pub struct Leftover {
    /// No other leftover has this name.
    pub name: String,
    pub kind: Kind,
    /// A process has no size.
    pub bytes: Option<u64>,
    /// Its directory, its repository, or where it was started.
    pub path: PathBuf,
    pub description: String,
    /// All its work is provably on a lasting branch.
    pub is_merged: bool,
    thing: Thing,
}

#[derive(Clone, Copy, PartialEq, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    Workspace,
    Branch,
    Worktree,
    Files,
    Edits,
    Process,
    /// A try at a task on another machine.
    Job,
}

enum Thing {
    Workspace(Box<Workspace>),
    /// A branch, or a ref under which ctask 0.1.0 saved edits.
    Ref {
        name: String,
        commit: String,
    },
    ScheduledWorktree(Box<Run>),
    JobWorktree {
        control: Box<Control>,
        worktree: Box<Worktree>,
    },
    Kept(Kept),
    Process(Identity),
    FarTry(Box<Posting>),
}

/// Returns the leftovers that these names or paths stand for. Fails if any stands for none.
pub fn select(leftovers: Vec<Leftover>, names: &[String]) -> Result<Vec<Leftover>> {
    let is_called = |leftover: &Leftover, name: &String| {
        let has_own_directory = !matches!(
            leftover.thing,
            Thing::Ref { .. } | Thing::Process(_) | Thing::FarTry(_)
        );
        leftover.name == *name
            || has_own_directory
                && dunce::canonicalize(name).is_ok_and(|path| path == leftover.path)
    };
    if let Some(unknown) = names
        .iter()
        .find(|name| !leftovers.iter().any(|leftover| is_called(leftover, name)))
    {
        let hint = text::did_you_mean(
            unknown,
            leftovers.iter().map(|leftover| leftover.name.as_str()),
        );
        bail!(
            "nothing was removed: no leftover is called \"{unknown}\"{}",
            if hint.is_empty() {
                "; see `ctask clean`"
            } else {
                &hint
            }
        );
    }
    Ok(leftovers
        .into_iter()
        .filter(|leftover| names.iter().any(|name| is_called(leftover, name)))
        .collect())
}

impl Leftover {
    /// A workspace or a worktree is retired like any other, so what only it holds is kept.
    pub fn remove(&self, config: &Config) -> Result<()> {
        let dirs = &config.dirs;
        let tell = |retired: Retired, worktree: &Worktree| {
            retired.describe(worktree).iter().for_each(event::note)
        };
        let ensure_unused = || {
            let holder = Presence::at(dirs, &self.path).active();
            holder.map_or(Ok(()), |holder| {
                Err(anyhow::anyhow!("it has an active session ({holder})"))
            })
        };
        match &self.thing {
            Thing::Workspace(workspace) => {
                delete::remove(config, workspace, OwnFiles::KeepChanged)?
            }
            Thing::Ref { name, commit } => {
                // Naming the commit makes this fail if the ref has moved since it was listed.
                Git::at(&self.path)
                    .writing()
                    .run(["update-ref", "-d", name, commit])?;
                if !self.is_merged {
                    event::note(format_args!("{} was at {commit}", self.name));
                }
            }
            Thing::ScheduledWorktree(run) => {
                ensure_unused()?;
                let retired = Store::open(dirs)?.retire_worktree(run)?;
                if let Some(worktree) = &run.worktree {
                    tell(retired, worktree);
                }
            }
            Thing::JobWorktree { control, worktree } => {
                ensure_unused()?;
                ensure!(
                    control.running().is_none(),
                    "a run is going in {}",
                    control.place.site.name
                );
                let jobs = Job::unfinished(&control.dir)?;
                let is_its =
                    |job: &&Job| job.worktree().is_some_and(|own| own.path == worktree.path);
                jobs.iter()
                    .filter(is_its)
                    .try_for_each(|job| job.forget(&control.dir))?;
                tell(worktree.retire(dirs)?, worktree);
                far::collect_abandoned(config, &control.dir);
            }
            Thing::FarTry(posting) => posting.clone().collect(config)?,
            Thing::Kept(kept) => kept.remove()?,
            Thing::Process(identity) => Tree::of(identity.clone()).end(),
        }
        Ok(())
    }
}
