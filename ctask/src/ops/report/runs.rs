//! The report's entries for the tasks of `ctask run`.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Entry, Report};
use crate::config::Config;
use crate::job::{Attempt, Attempts, Job, Place, Subject, Verdict};
use crate::logging::OrLog;
use crate::run::Control;
use crate::task::{Board, Id, Status, Task};
use crate::{event, exit, session, text, todo};

/// A project's queues as they are now.
struct Queues {
    board: Board,
    in_file: HashSet<Subject>,
    /// The titles in TODO.md, folded.
    titles: Vec<String>,
    /// The tasks that are already listed as blocked.
    blocked: HashSet<Id>,
}

impl Queues {
    /// Returns `None` if the project is gone. One that cannot be read must not hide the others.
    fn read(config: &Config, dir: &Path) -> Option<Self> {
        let read = || {
            let (place, _) = Place::find(config, Some(dir))?;
            let todos = todo::list(&place.todo_path())?;
            let waiting = todos.iter().filter(|todo| !todo.is_ticked());
            anyhow::Ok(Self {
                board: session::project_at(&config.dirs, &place.site.launch_path(), None).read()?,
                in_file: waiting.map(|todo| Subject::of_todo(dir, todo)).collect(),
                titles: todos.iter().map(|todo| text::fold(&todo.title)).collect(),
                blocked: HashSet::new(),
            })
        };
        dir.exists()
            .then(read)?
            .inspect_err(|error| event::warn(error))
            .or_log()
    }

    fn task_of(&self, attempt: &Attempt) -> Option<&Task> {
        let is_it = |task: &&Task| Some(task.uid) == attempt.uid;
        // A merge may have given it another id.
        let same_id = self.board.get(attempt.outcome.task?).or_log().filter(is_it);
        same_id.or_else(|| self.board.tasks().iter().find(is_it))
    }

    /// Returns what `ctask retry` takes for a task of TODO.md: its title, if that is clear.
    fn name_of<'a>(&self, attempt: &'a Attempt) -> &'a str {
        let title = &attempt.outcome.title;
        let folded = text::fold(title);
        let is_unique = self.titles.iter().filter(|other| **other == folded).count() == 1;
        if is_unique && !title.starts_with('-') && title.parse::<Id>().is_err() {
            title
        } else {
            attempt.subject.identity()
        }
    }

    /// The user may have completed, deferred or taken up the task since.
    fn still_has(&self, attempt: &Attempt) -> bool {
        match self.task_of(attempt) {
            Some(task) => {
                matches!(task.status, Status::Open | Status::Progress)
                    && self.board.rival_claim(task).is_none()
            }
            None => self.in_file.contains(&attempt.subject),
        }
    }
}

impl Report {
    pub(super) fn add_attempts(&mut self, config: &Config) -> Result<()> {
        let attempts = Attempts::existing(&config.dirs)?.map(|store| store.since(self.since));
        let attempts = attempts.transpose()?.unwrap_or_default();
        let latest: HashMap<_, _> = attempts.iter().map(|it| (&it.subject, &it.key)).collect();
        let mut projects = HashMap::<&PathBuf, Option<Queues>>::new();
        for attempt in &attempts {
            let tally = &attempt.outcome.tally;
            let is_recent = attempt.ended_at >= self.since;
            if is_recent {
                self.totals.attempts += 1;
                self.totals.add(tally.seconds, tally.cost);
            }
            let queues = projects
                .entry(&attempt.dir)
                .or_insert_with(|| Queues::read(config, &attempt.dir));
            let task = queues.as_ref().and_then(|queues| queues.task_of(attempt));
            let id = task.map(|task| task.id).or(attempt.outcome.task);
            let mut entry = entry_for(attempt, id.map(|id| id.to_string()));
            if attempt.is_undone {
                continue;
            } else if attempt.outcome.verdict.is_success() {
                self.landed.extend(is_recent.then_some(entry));
            } else if let Some(queues) = queues.as_mut().filter(|queues| queues.still_has(attempt))
                && *latest[&attempt.subject] == attempt.key
            {
                let name = entry.id.as_deref().unwrap_or(queues.name_of(attempt));
                entry.commands = commands_for(&entry.path, name, attempt.outcome.verdict);
                for waiting in id.map(|id| queues.board.dependents(id)).unwrap_or_default() {
                    if waiting.is_unfinished() && queues.blocked.insert(waiting.id) {
                        self.blocked.push(blocked_by(&entry, waiting));
                    }
                }
                self.needs_you.push(entry);
            }
        }
        Ok(())
    }

    /// Adds the runs that were killed, or stopped by something other than a task.
    pub(super) fn add_broken_runs(&mut self, config: &Config) -> Result<()> {
        let dirs = &config.dirs;
        for control in Control::everywhere(dirs) {
            let place = &control.place;
            let time = control
                .dir
                .metadata()
                .or_log()
                .and_then(|dir| dir.modified().or_log())
                .map(Into::into);
            if control.is_scheduled(dirs)
                || control.running().is_some()
                || !place.queue_dir.exists()
            {
                continue;
            }
            let here = || Entry {
                place: place.site.name.clone(),
                path: place.queue_dir.clone(),
                time,
                ..Entry::default()
            };
            // Work that a killed run left is listed however old it is, since nothing else tells of it.
            if control.killed_run().is_some() {
                for job in Job::unfinished(&control.dir)? {
                    let mut entry = Entry {
                        id: job.item.task_id().map(|id| id.to_string()),
                        title: job.title().into(),
                        result: Verdict::Unfinished.name(),
                        reason: Some("its run was killed".into()),
                        ..here()
                    };
                    entry.commands = commands_for(
                        &entry.path,
                        todo::Todo::shorten_identity(&job.item.identity()),
                        Verdict::Unfinished,
                    );
                    self.needs_you.retain(|known| {
                        (&known.path, &known.id, &known.title)
                            != (&entry.path, &entry.id, &entry.title)
                    });
                    self.needs_you.push(entry);
                }
            } else if let Some(summary) = control.summary().filter(|_| time >= Some(self.since)) {
                let is_explained = summary
                    .tasks
                    .last()
                    .is_some_and(|task| !task.verdict.is_success());
                if summary.stopped_by.is_some()
                    && summary.exit_code == exit::FAILURE
                    && !is_explained
                {
                    self.needs_you.push(Entry {
                        title: "The run".into(),
                        result: "stopped",
                        reason: summary.stopped_by,
                        commands: vec![command(&place.queue_dir, "run", &["--attach"])],
                        ..here()
                    });
                }
            }
        }
        Ok(())
    }
}

fn entry_for(attempt: &Attempt, id: Option<String>) -> Entry {
    let outcome = &attempt.outcome;
    let tally = &outcome.tally;
    Entry {
        place: attempt.place.clone(),
        path: attempt.dir.clone(),
        id,
        title: outcome.title.clone(),
        result: outcome.verdict.name(),
        reason: outcome.error.clone(),
        failing_lines: outcome
            .failing_lines()
            .filter(|_| outcome.question().is_none()),
        caveats: tally.caveats.clone(),
        ran_on: tally.ran_on.clone(),
        commits: tally.commits.clone(),
        branch: attempt.kept.as_ref().map(|kept| kept.branch.clone()),
        commands: Vec::new(),
        time: Some(attempt.ended_at),
    }
}

fn blocked_by(need: &Entry, task: &Task) -> Entry {
    Entry {
        place: need.place.clone(),
        path: need.path.clone(),
        id: Some(task.id.to_string()),
        title: task.title.clone(),
        result: "blocked",
        reason: need.id.as_ref().map(|id| format!("waits for {id}")),
        ..Entry::default()
    }
}

fn commands_for(dir: &Path, task: &str, verdict: Verdict) -> Vec<String> {
    let retry = |more: &[&str]| command(dir, "retry", &[&[task], more].concat());
    match verdict {
        Verdict::NeedsInput => vec![retry(&["YOUR ANSWER"])],
        Verdict::Held => vec![retry(&[]), retry(&["--accept-held"])],
        _ => vec![retry(&[])],
    }
}

/// The directory is left out if the user is in it.
fn command(dir: &Path, name: &str, args: &[&str]) -> String {
    let is_here = std::env::current_dir().is_ok_and(|here| here == dir);
    let dir = dir.to_string_lossy();
    let place = if is_here { &[][..] } else { &["-C", &dir] };
    text::command_line(&[&["ctask", name], place, args].concat())
}
