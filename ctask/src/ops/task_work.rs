//! Finds where a task's work is, for `diff`, `merge` and `open`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};

use super::enter::Visit;
use crate::config::Config;
use crate::git::Git;
use crate::job::{Attempts, Job, Place};
use crate::logging::OrLog;
use crate::plugin::{Plugins, Selection};
use crate::session::{self, Mode, Options, Spec};
use crate::task::Id;
use crate::workspace::{Catalog, Scope};
use crate::worktree::{SetUpOptions, Work, Worktree};
use crate::{event, text};

pub struct TaskWork {
    pub id: Id,
    pub title: String,
    place: Place,
    pub location: Whereabouts,
}

pub enum Whereabouts {
    /// Its job is under way or halted, in this worktree.
    Unfinished(Worktree),
    /// Only this retired worktree's branch has it.
    Kept(Worktree),
    /// It is in the checkout. Each part is a job's commits, or its uncommitted work.
    InCheckout { root: PathBuf, parts: Vec<Work> },
}

impl TaskWork {
    /// Returns `None` unless the query is the id of a task here that has been run. A workspace whose
    /// slug is the query comes first.
    pub fn find(config: &Config, query: &str) -> Result<Option<Self>> {
        let Some(id) = query
            .parse::<Id>()
            .or_log()
            .filter(|_| query.starts_with('t'))
        else {
            return Ok(None);
        };
        let dirs = &config.dirs;
        let (place, _) = Place::find(config, None)?;
        let project = session::project_at(dirs, &place.site.launch_path(), None);
        let board = project.read()?;
        let is_slug = Catalog::load_quietly(config)?
            .iter(Scope::All)
            .any(|workspace| workspace.metadata.slug == query);
        let (Some(task), Some(root), false) =
            (board.get(id).or_log(), place.repository.clone(), is_slug)
        else {
            return Ok(None);
        };
        let git = Git::at(&root);
        let jobs = Job::unfinished(&place.state_dir(dirs))?;
        let job = jobs.iter().find(|job| job.item.task_id() == Some(id));
        let attempts = Attempts::at_task(dirs, &project, task.uid)?;
        let kept = attempts.last().and_then(|last| last.kept.clone());
        let location = if let Some(worktree) = job.and_then(Job::worktree) {
            Whereabouts::Unfinished(worktree.clone())
        } else if let Some(mut kept) = kept.filter(|kept| git.tip_of(&kept.branch).is_some()) {
            kept.repository.clone_from(&root);
            kept.path = git.checkout_of(&kept.branch)?.unwrap_or_default();
            Whereabouts::Kept(kept)
        } else if attempts.is_empty() && job.is_none() {
            return Ok(None);
        } else {
            let mut parts = Vec::new();
            for attempt in attempts
                .iter()
                .filter(|it| !it.is_undone && job.is_none_or(|job| job.key != it.key))
            {
                if let [first, .., last] | [first @ last] = &attempt.commits_on_branch(&git)?[..] {
                    parts.push(Work::of_commits(&git, first, last)?);
                }
            }
            let start = job.and_then(|job| job.baseline.as_ref()?.first_head());
            parts.extend(start.map(|start| Work::since(&git, start)).transpose()?);
            Whereabouts::InCheckout { root, parts }
        };
        Ok(Some(Self {
            id,
            title: task.title.clone(),
            place,
            location,
        }))
    }

    /// Opens a shell where the work is.
    pub fn open(&self, config: &Config) -> Result<Visit> {
        match &self.location {
            Whereabouts::InCheckout { .. } => shell(config, self.place.clone()),
            Whereabouts::Unfinished(worktree) => shell(config, self.place.in_worktree(worktree)?),
            Whereabouts::Kept(kept) => self.visit_branch(config, kept),
        }
    }

    /// Checks the branch out for as long as the shell lasts. What the user changes is committed to
    /// it, so that a retry goes on from there.
    fn visit_branch(&self, config: &Config, kept: &Worktree) -> Result<Visit> {
        let dirs = &config.dirs;
        let path = self.place.state_dir(dirs).join("visits").join(kept.label());
        if kept.path != path && kept.is_linked() {
            // The user has checked it out, and decides what becomes of that.
            return shell(config, self.place.in_worktree(kept)?);
        }
        let worktree = if kept.is_set_up() {
            kept.clone()
        } else {
            kept.reopen(dirs, &path)?
        };
        worktree.set_up(config, &SetUpOptions::default())?;
        let git = worktree.git();
        let made_by_set_up = worktree.files_from_set_up();
        event::note(format_args!(
            "what you change here is committed to {} when you exit",
            worktree.branch
        ));
        let place = self.place.in_worktree(&worktree)?;
        let visit = shell(config, place.clone())?;
        if session::others_at(dirs, &place.site, None).is_some() {
            return Ok(visit);
        }

        let status = git.status()?;
        ensure!(
            status.branch.as_ref() == Some(&worktree.branch),
            "{} is no longer on {}, so it is left as it is",
            path.display(),
            worktree.branch
        );
        let edited = status
            .dirty
            .keys()
            .filter(|path| !path.is_repository() && !made_by_set_up(path));
        let edited: BTreeSet<_> = edited.cloned().collect();
        if !edited.is_empty() {
            let message = format!("{} (edited by hand)\n", text::one_line(&self.title));
            git.commit_paths(&status, &edited, &message, worktree.label())
                .with_context(|| {
                    format!(
                        "your edits are still in {}; open {} again",
                        path.display(),
                        self.id
                    )
                })?;
        }
        worktree.retire(dirs)?.notes.iter().for_each(event::note);
        Ok(visit)
    }
}

fn shell(config: &Config, place: Place) -> Result<Visit> {
    event::note(text::short_path(&place.site.launch_path()));
    let selection = Selection::default();
    let plugins = Plugins::discover(config, &selection, Some(&place.site.facts.category))?;
    let spec = Spec {
        site: place.site,
        agent: None,
        mode: Mode::Direct,
        plugins: selection,
        // The task's agent may be at work there.
        force: true,
    };
    session::run(config, &plugins, &spec, Options::default()).map(Visit::Ended)
}
