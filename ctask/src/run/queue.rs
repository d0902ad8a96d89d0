//! Where tasks come from, and where their results go back to: TODO.md or the task graph.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::attempts::AttemptLog;
use super::{Settings, Source, done};
use crate::event;
use crate::job::{Conclusion, Context, Interruption, Item, Job, Location, Origin, Stage, prompt};
use crate::logging::OrLog;
use crate::storage::{self, Kind};
use crate::task::{Board, Id, Status, Task};
use crate::todo::{self, Todo};

const VERSION: u32 = 1;
/// How often a task may put itself back before the run gives up.
const RETURN_LIMIT: usize = 3;

/// What one task leaves for a later one, perhaps in a later run.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
struct Carry {
    plan: Option<String>,
    /// The last session of each task that failed.
    failures: BTreeMap<String, String>,
}

pub struct Queue<'a> {
    run: Context<'a>,
    settings: &'a Settings,
    carry: Carry,
    pub attempts: AttemptLog<'a>,
    /// The tasks of TODO.md, as they were when the last one was taken.
    last_seen: Vec<Todo>,
    /// The tasks that are not to be taken again in this run.
    passed_over: HashSet<String>,
    /// The graph's tasks that have been taken and not finished. The store alone cannot tell: an
    /// agent may complete its task before the work has landed, and a killed run's claims look
    /// abandoned.
    under_way: HashSet<Id>,
    /// By title: how often it has come back, and how many of it there were when it was last taken.
    returns: HashMap<String, (usize, usize)>,
}

impl<'a> Queue<'a> {
    pub fn open(run: Context<'a>, settings: &'a Settings) -> Result<Self> {
        let mut queue = Self {
            run,
            settings,
            carry: Carry::default(),
            attempts: AttemptLog::open(run)?,
            last_seen: Vec::new(),
            passed_over: HashSet::new(),
            under_way: HashSet::new(),
            returns: HashMap::new(),
        };
        queue.carry = storage::read_json(&queue.carry_path(), VERSION)?.unwrap_or_default();
        Ok(queue)
    }

    fn carry_path(&self) -> PathBuf {
        self.run.state_dir.join("carry.json")
    }

    /// The queue is read afresh each time, so the user can change it while the run goes on.
    pub fn take(&mut self) -> Result<Option<Job>> {
        let item = match &self.settings.source {
            Source::Todo => self.next_in_file()?,
            Source::Tasks(wanted) => self.claim_from_graph(wanted)?,
            Source::Prompt { todo, .. } => Some(Item::new(todo.clone(), Origin::Prompt))
                .filter(|item| !self.passed_over.contains(&item.identity())),
        };
        let Some(item) = item else { return Ok(None) };
        let mut job = Job::new(item, self.location());
        let retry = self.settings.retry.as_ref();
        if !retry.is_some_and(|retry| retry.is_fresh) {
            job.previous_session = self.carry.failures.get(&job.item.identity()).cloned();
            self.attempts.carry_on(&mut job)?;
        }
        retry.inspect(|retry| retry.apply(&mut job));
        if let Origin::File { .. } = job.item.origin {
            job.earlier_plan.clone_from(&self.carry.plan);
        }
        Ok(Some(job))
    }

    /// Returns where a job that has not begun is to work.
    fn location(&self) -> Location {
        match self.settings.callers_worktree() {
            Some(worktree) => Location::CallersWorktree(worktree.clone()),
            None if self.settings.uses_worktrees() => Location::NewWorktree,
            None => Location::Checkout,
        }
    }

    fn next_in_file(&mut self) -> Result<Option<Item>> {
        let path = self.run.home.todo_path();
        let todos = todo::list(&path)?;
        let is_next = |todo: &&Todo| {
            !self.passed_over.contains(&todo.identity()) && self.settings.wants_todo(todo)
        };
        let Some(next) = todos.iter().find(is_next).cloned() else {
            return Ok(None);
        };
        self.note_taken(
            &next.title,
            todos.iter().filter(|todo| todo.title == next.title).count(),
        )?;
        let copies = todos.iter().filter(|&todo| *todo == next).count();
        self.last_seen = todos;
        Ok(Some(Item::new(next, Origin::File { path, copies })))
    }

    /// Returns what a task has become in TODO.md, if it was given another heading while it ran.
    /// Agents do that to mark it as done, and it must not be taken for a new task.
    fn retitled(&self, before: &Todo, now: &[Todo]) -> Option<Todo> {
        let is_new = |todo: &&Todo| todo.title != before.title && !self.last_seen.contains(todo);
        let position = self.last_seen.iter().position(|todo| todo == before)?;
        let has_same_prompt =
            |todo: &&Todo| !before.prompt.is_empty() && todo.prompt == before.prompt;
        let found = now.iter().filter(has_same_prompt).find(is_new);
        let found = found.or(now.get(position).filter(is_new));
        found.filter(|_| !now.contains(before)).cloned()
    }

    fn claim_from_graph(&mut self, wanted: &[Id]) -> Result<Option<Item>> {
        let project = self.run.project;
        let (claimed, board) = project.change(|board| {
            wanted.iter().try_for_each(|&id| board.get(id).map(drop))?;
            let is_wanted = |task: &Task| {
                self.settings.wants_task(task) && !self.passed_over.contains(&task.id.to_string())
            };
            let is_free = |task: &Task| {
                !task
                    .blocked_by
                    .iter()
                    .chain([&task.id])
                    .any(|id| self.under_way.contains(id))
            };
            let Some(next) = board
                .ready()
                .into_iter()
                .find(|task| is_wanted(task) && is_free(task))
            else {
                return Ok(None);
            };
            let id = next.id;
            let is_waiting = |task: &&Task| task.status == Status::Open && task.title == next.title;
            self.note_taken(&next.title, board.tasks().iter().filter(is_waiting).count())?;
            board.claim(id).map(|()| Some(id))
        })?;
        self.under_way.extend(claimed);
        let Some(task) = claimed.map(|id| board.get(id)).transpose()? else {
            return Ok(None);
        };
        Ok(Some(Item {
            todo: Todo::new(&task.title, &prompt::of_task(&board, task, &project.root)),
            origin: Origin::Graph(task.id),
            agent: task.agent().map(String::from),
            uid: Some(task.uid),
        }))
    }

    /// Titles may repeat, but then there are fewer of them each time.
    fn note_taken(&mut self, title: &str, waiting: usize) -> Result<()> {
        let (returns, before) = self.returns.entry(title.into()).or_insert((0, usize::MAX));
        *returns += usize::from(waiting >= std::mem::replace(before, waiting));
        ensure!(
            *returns < RETURN_LIMIT,
            "\"{title}\" keeps putting itself back in the queue"
        );
        Ok(())
    }

    /// A task that the user adds to an idle queue has not put itself back.
    pub fn note_idle(&mut self) {
        self.returns.clear();
    }

    /// Returns the unfinished jobs that this run carries on. A prompt and a queue leave each
    /// other's alone.
    pub fn unfinished_jobs(&mut self) -> Result<VecDeque<Job>> {
        let source = &self.settings.source;
        let mut jobs = Job::unfinished(self.run.state_dir)?;
        jobs.retain(|Job { item, .. }| match (source, &item.origin) {
            (Source::Prompt { todo, .. }, Origin::Prompt) => item.todo == *todo,
            (Source::Prompt { .. }, _) | (_, Origin::Prompt) => false,
            _ => true,
        });
        for job in jobs.iter_mut().filter(|job| job.is_in_checkout()) {
            // A journal of version 1 does not say that a job was to get a worktree, or was given
            // one.
            let has_no_place_yet =
                matches!(job.stage, Stage::Prepare) && job.item.task_id().is_some();
            if has_no_place_yet || self.settings.callers_worktree().is_some() {
                job.location = self.location();
            }
        }
        // Carrying it on would commit in the checkout.
        let in_checkout = jobs.iter().find(|job| job.is_in_checkout());
        if let Some(job) = in_checkout.filter(|_| self.settings.job.branch.is_some()) {
            bail!(
                "\"{}\" was left unfinished in the checkout; first run without --branch",
                job.title()
            );
        }
        let is_picky = self.settings.retry.is_some()
            || !self.settings.tags.is_empty()
            || matches!(source, Source::Tasks(named) if !named.is_empty());
        if !is_picky || jobs.is_empty() {
            return Ok(jobs.into());
        }
        let board = self.run.project.read()?;
        let is_wanted = |job: &Job| match job.item.task_id() {
            Some(id) => board
                .get(id)
                .is_ok_and(|task| self.settings.wants_task(task)),
            None => matches!(source, Source::Todo) && self.settings.wants_todo(&job.item.todo),
        };
        // Its work so far would be taken for the user's, and the next commits for its own.
        if let Some(other) = jobs
            .iter()
            .find(|job| !is_wanted(job) && job.is_in_checkout())
        {
            let flags = other
                .item
                .task_id()
                .map(|id| format!(" --tasks {id}"))
                .unwrap_or_default();
            bail!(
                "\"{}\" was left unfinished here; first run: ctask run{flags}",
                other.title()
            );
        }
        // The store may call their tasks completed, although their work has not landed.
        let others = jobs.iter().filter(|job| !is_wanted(job));
        let unlanded: Vec<_> = others.filter_map(|job| job.item.task_id()).collect();
        jobs.retain(is_wanted);
        self.under_way.extend(unlanded);
        match &self.settings.retry {
            Some(retry) if retry.is_fresh => {
                jobs.drain(..).try_for_each(|job| self.give_up(job))?
            }
            Some(retry) => jobs.iter_mut().for_each(|job| retry.apply(job)),
            None => {}
        }
        Ok(jobs.into())
    }

    /// Ends an unfinished job, so that its task can start over. Its work is kept.
    fn give_up(&self, mut job: Job) -> Result<()> {
        ensure!(
            !job.is_in_checkout(),
            "\"{}\" is unfinished, and its work is uncommitted in your checkout; discard what you do not want, and retry without --fresh",
            job.title()
        );
        job.stage = Stage::Retire {
            conclusion: Conclusion::failed("it was started over"),
            landed_as: None,
        };
        job.finish(self.run)?;
        job.tally.notes.iter().for_each(event::note);
        self.attempts.record(&job, &job.outcome())?;
        job.forget(self.run.state_dir)
    }

    /// Takes up a task that an earlier run left. Returns false if the user has since withdrawn it.
    pub fn reclaim(&mut self, job: &Job) -> Result<bool> {
        let is_queued = self.claim_again(job)?;
        self.under_way
            .extend(job.item.task_id().filter(|_| is_queued));
        Ok(is_queued)
    }

    fn claim_again(&self, job: &Job) -> Result<bool> {
        if job.stage.conclusion().is_some() && !job.stage.is_held() {
            return Ok(true);
        }
        match &job.item.origin {
            Origin::File { path, .. } => Ok(todo::list(path)?.contains(&job.item.todo)),
            Origin::Graph(id) => {
                let reclaim = |board: &mut Board| {
                    // Its agent may have completed it just before the crash, with the work still
                    // uncommitted.
                    let task = board.get(*id).or_log();
                    if task.is_some_and(|task| task.status == Status::Deferred) {
                        return Ok(false);
                    }
                    let is_completed = task.is_some_and(|task| {
                        task.status == Status::Completed
                            && !self.run.project.was_completed_by_hand(task)
                    });
                    let was_killed = job.interruption != Some(Interruption::Stopped);
                    let claimed = if is_completed && was_killed {
                        board.force_claim(*id)
                    } else {
                        board.claim(*id)
                    };
                    Ok(claimed.or_log().is_some())
                };
                Ok(self.run.project.change(reclaim)?.0)
            }
            Origin::Prompt => Ok(true),
        }
    }

    /// Records a job that is done in DONE.md, and takes its task off the queue. Doing it again
    /// after a crash changes nothing.
    pub fn finish(&mut self, job: &mut Job) -> Result<()> {
        let locks = self.run.config.dirs.locks();
        let mut retitled = None;
        if let Origin::File { path, copies } = &mut job.item.origin {
            let todos = todo::list(path)?;
            retitled = self.retitled(&job.item.todo, &todos);
            let now = todos.iter().filter(|&todo| *todo == job.item.todo).count();
            if now > *copies {
                *copies = now;
                job.save(self.run.state_dir)?;
            }
        }
        let before = self.carry.clone();
        let identity = job.item.identity();
        let has_succeeded = job.outcome().verdict.is_success();
        if let Origin::Prompt = job.item.origin {
            self.passed_over.insert(identity.clone());
        } else {
            done::record(&locks, &self.run.home.done_path(), job)?;
            if has_succeeded {
                self.carry.plan.clone_from(&job.tally.plan);
            }
        }
        if has_succeeded {
            self.carry.failures.remove(&identity);
            if let Origin::File { path, copies } = &job.item.origin {
                todo::remove(&locks, path, &job.item.todo, *copies)?;
                let asks_the_same = |todo: &mut Todo| {
                    !todo.prompt.is_empty() && todo.prompt == job.item.todo.prompt
                };
                if let Some(todo) = retitled.take_if(asks_the_same) {
                    todo::remove(&locks, path, &todo, 1)?;
                }
            }
        } else {
            self.carry.failures.extend(
                job.previous_session
                    .clone()
                    .map(|session| (identity.clone(), session)),
            );
            self.passed_over.insert(identity);
        }
        if let Some(todo) = retitled {
            event::note(format_args!(
                "\"{}\" became \"{}\" in TODO.md while it ran, so this run leaves that alone",
                job.title(),
                todo.title
            ));
            self.passed_over.insert(todo.identity());
        }
        self.attempts.record(job, &job.outcome())?;
        if self.carry != before {
            storage::write_json(&self.carry_path(), Kind::Record, VERSION, &self.carry)?;
        }
        self.under_way.retain(|&id| Some(id) != job.item.task_id());
        job.forget(self.run.state_dir)
    }

    /// Fails if a task that was asked for by id could not be started.
    pub fn check_none_left(&self) -> Result<()> {
        let Source::Tasks(wanted) = &self.settings.source else {
            return Ok(());
        };
        let board = self.run.project.read()?;
        let left = board.each(wanted).filter(|task| {
            task.is_unfinished()
                && self.settings.wants_task(task)
                && !self.passed_over.contains(&task.id.to_string())
        });
        let left: Vec<_> = left
            .map(|task| crate::task::format::summary(&board, task))
            .collect();
        ensure!(
            left.is_empty(),
            "not ready, so not run: {}",
            left.join("; ")
        );
        Ok(())
    }

    /// The directories in which a change may mean a new task.
    pub fn watched_dirs(&self) -> Vec<PathBuf> {
        let file = if let Source::Todo = self.settings.source {
            self.run.home.todo_path()
        } else {
            self.run.project.path()
        };
        let dirs = [
            Some(file.clone()),
            dunce::canonicalize(file).or_log(),
            Some(self.run.project.root.join(".tasks")),
        ];
        dirs.iter()
            .flatten()
            .filter_map(|path| path.parent())
            .filter(|dir| dir.is_dir())
            .map(PathBuf::from)
            .collect()
    }
}
