//! Where tasks come from, and where their results go back to: TODO.md or the task graph.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::attempt::{Attempt, Item, Origin, Verdict};
use super::todo::{self, Todo};
use super::worker::Context;
use super::{Source, done, prompt};
use crate::session;
use crate::storage::{self, Kind};
use crate::task::{Board, Edit, Id, Project, Revival, Status, Task};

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
    pub project: Project,
    carry: Carry,
    /// The tasks that are not to be taken again in this run.
    passed_over: HashSet<String>,
    /// The graph's tasks that have been taken and not finished. The store alone cannot tell: an agent may complete its
    /// task before the work has landed, and a killed run's claims look abandoned.
    under_way: HashSet<Id>,
    /// By title: how often it has come back, and how many of it there were when it was last taken.
    returns: HashMap<String, (usize, usize)>,
}

impl<'a> Queue<'a> {
    pub fn open(run: Context<'a>) -> Result<Self> {
        let project = session::project_at(&run.config.dirs, &run.home.site.launch_path(), Some(run.run_id.into()));
        let mut queue = Self {
            run,
            project,
            carry: Carry::default(),
            passed_over: HashSet::new(),
            under_way: HashSet::new(),
            returns: HashMap::new(),
        };
        queue.carry = storage::read_json(&queue.carry_path(), VERSION)?.unwrap_or_default();
        Ok(queue)
    }

    fn carry_path(&self) -> PathBuf {
        self.run.home.state_dir(&self.run.config.dirs).join("carry.json")
    }

    /// The queue is read afresh each time, so the user can change it while the run goes on.
    pub fn take(&mut self) -> Result<Option<Attempt>> {
        let item = match &self.run.settings.source {
            Source::Todo => self.next_in_file()?,
            Source::Tasks(wanted) => self.claim_from_graph(wanted)?,
            Source::Prompt(todo) => Some(Item { todo: todo.clone(), origin: Origin::Prompt })
                .filter(|item| !self.passed_over.contains(&item.identity())),
        };
        Ok(item.map(|item| {
            let mut attempt = Attempt::new(&self.run.home.state_dir(&self.run.config.dirs), item);
            attempt.previous_session = self.carry.failures.get(&attempt.item.identity()).cloned();
            attempt.earlier_plan =
                self.carry.plan.clone().filter(|_| matches!(attempt.item.origin, Origin::File { .. }));
            attempt
        }))
    }

    fn next_in_file(&mut self) -> Result<Option<Item>> {
        let path = self.run.home.todo_path();
        let todos = todo::list(&path)?;
        let item =
            |todo: &Todo, copies| Item { todo: todo.clone(), origin: Origin::File { path: path.clone(), copies } };
        let Some(next) = todos.iter().find(|todo| !self.passed_over.contains(&item(todo, 0).identity())) else {
            return Ok(None);
        };
        self.note_taken(&next.title, todos.iter().filter(|todo| todo.title == next.title).count())?;
        Ok(Some(item(next, todos.iter().filter(|&todo| todo == next).count())))
    }

    fn claim_from_graph(&mut self, wanted: &[Id]) -> Result<Option<Item>> {
        let project = self.project.clone();
        let (claimed, board) = project.change(|board| {
            wanted.iter().try_for_each(|&id| board.get(id).map(drop))?;
            let is_wanted =
                |id: Id| (wanted.is_empty() || wanted.contains(&id)) && !self.passed_over.contains(&id.to_string());
            let is_free = |task: &Task| !task.blocked_by.iter().chain([&task.id]).any(|id| self.under_way.contains(id));
            let Some(next) = board.ready().into_iter().find(|task| is_wanted(task.id) && is_free(task)) else {
                return Ok(None);
            };
            let (id, is_waiting) = (next.id, |task: &&Task| task.status == Status::Open && task.title == next.title);
            self.note_taken(&next.title, board.tasks().iter().filter(is_waiting).count())?;
            board.set_status(id, Status::Progress, Revival::default(), false).map(|()| Some(id))
        })?;
        self.under_way.extend(claimed);
        let Some(task) = claimed.map(|id| board.get(id)).transpose()? else { return Ok(None) };
        Ok(Some(Item {
            todo: Todo::new(&task.title, &prompt::of_task(&board, task, &project.root)),
            origin: Origin::Graph(task.id),
        }))
    }

    /// Titles may repeat, but then there are fewer of them each time.
    fn note_taken(&mut self, title: &str, waiting: usize) -> Result<()> {
        let (returns, before) = self.returns.entry(title.into()).or_insert((0, usize::MAX));
        *returns += usize::from(waiting >= std::mem::replace(before, waiting));
        ensure!(*returns < RETURN_LIMIT, "\"{title}\" keeps putting itself back in the queue");
        Ok(())
    }

    /// A task that the user adds to an idle queue has not put itself back.
    pub fn note_idle(&mut self) {
        self.returns.clear();
    }

    /// Keeps the unfinished attempts that this run takes up. A prompt and a queue leave each other's alone.
    pub fn keep_own(&self, unfinished: &mut VecDeque<Attempt>) -> Result<()> {
        let source = &self.run.settings.source;
        unfinished.retain(|Attempt { item, .. }| match (source, &item.origin) {
            (Source::Prompt(todo), Origin::Prompt) => item.todo == *todo,
            (Source::Prompt(_), _) | (_, Origin::Prompt) => false,
            _ => true,
        });
        let Source::Tasks(named) = source else { return Ok(()) };
        let is_wanted =
            |attempt: &Attempt| named.is_empty() || attempt.item.task_id().is_some_and(|id| named.contains(&id));
        // Its work so far would be taken for the user's, and the next commits for its own.
        if let Some(other) = unfinished.iter().find(|attempt| !is_wanted(attempt) && attempt.worktree.is_none()) {
            let flags = other.item.task_id().map(|id| format!(" --tasks {id}")).unwrap_or_default();
            bail!("\"{}\" was left unfinished here; first run: ctask run{flags}", other.outcome.title);
        }
        unfinished.retain(is_wanted);
        Ok(())
    }

    /// Takes up a task that an earlier run left. Returns false if the user has since withdrawn it.
    pub fn reclaim(&mut self, attempt: &Attempt) -> Result<bool> {
        let is_queued = self.claim_again(attempt)?;
        self.under_way.extend(attempt.item.task_id().filter(|_| is_queued));
        Ok(is_queued)
    }

    fn claim_again(&self, attempt: &Attempt) -> Result<bool> {
        match &attempt.item.origin {
            _ if attempt.is_committed || attempt.is_judged() && !attempt.was_held => Ok(true),
            Origin::File { path, .. } => Ok(todo::list(path)?.contains(&attempt.item.todo)),
            Origin::Graph(id) => {
                let reclaim = |board: &mut Board| {
                    // Its agent may have completed it just before the crash, but the work is neither judged nor committed.
                    let force =
                        !attempt.was_halted() && board.get(*id).is_ok_and(|task| task.status == Status::Completed);
                    Ok(board.set_status(*id, Status::Progress, Revival::default(), force).is_ok())
                };
                Ok(self.project.change(reclaim)?.0)
            }
            Origin::Prompt => Ok(true),
        }
    }

    /// Gives the graph the verdict. This comes before the commit, which may hold the store.
    pub fn update_graph(&self, attempt: &Attempt) -> Result<()> {
        let (Some(id), outcome) = (attempt.item.task_id(), &attempt.outcome) else { return Ok(()) };
        let update = |board: &mut Board| match board.get(id).map(|task| task.status) {
            // The agent may have deleted or deferred it.
            Err(_) | Ok(Status::Deferred | Status::Archived) => Ok(()),
            Ok(_) if board.rival_claim(board.get(id)?).is_some() => Ok(()),
            Ok(_) if outcome.verdict == Verdict::Failed => {
                board.set_status(id, Status::Open, Revival::default(), false)
            }
            Ok(_) => {
                board.edit(id, Edit { plan_file: outcome.plan.clone(), ..Edit::default() })?;
                board.complete(id, outcome.report.clone(), false)
            }
        };
        self.project.change(update).map(drop)
    }

    /// Records the task in DONE.md and takes it off the queue. Doing it again after a crash changes nothing.
    pub fn finish(&mut self, attempt: &mut Attempt) -> Result<()> {
        let locks = self.run.config.dirs.locks();
        if let Origin::File { path, copies } = &mut attempt.item.origin {
            *copies = todo::list(path)?.iter().filter(|&todo| *todo == attempt.item.todo).count().max(*copies);
        }
        attempt.save()?;
        let (before, identity) = (self.carry.clone(), attempt.item.identity());
        if let Origin::Prompt = attempt.item.origin {
            self.passed_over.insert(identity.clone());
        } else {
            done::record(&locks, &self.run.home.done_path(), attempt, &attempt.outcome)?;
            if attempt.outcome.verdict.is_success() {
                self.carry.plan.clone_from(&attempt.outcome.plan);
            }
        }
        if attempt.outcome.verdict.is_success() {
            self.carry.failures.remove(&identity);
            if let Origin::File { path, copies } = &attempt.item.origin {
                todo::remove(&locks, path, &attempt.item.todo, *copies)?;
            }
        } else {
            self.carry.failures.extend(attempt.previous_session.clone().map(|session| (identity.clone(), session)));
            self.passed_over.insert(identity);
        }
        if self.carry != before {
            storage::write_json(&self.carry_path(), Kind::Record, VERSION, &self.carry)?;
        }
        self.under_way.retain(|&id| Some(id) != attempt.item.task_id());
        attempt.forget()
    }

    /// Fails if a task that was asked for by id could not be started.
    pub fn check_none_left(&self) -> Result<()> {
        let Source::Tasks(wanted) = &self.run.settings.source else { return Ok(()) };
        let board = self.project.read()?;
        let left =
            board.each(wanted).filter(|task| task.is_unfinished() && !self.passed_over.contains(&task.id.to_string()));
        let left: Vec<_> = left.map(|task| crate::task::format::summary(&board, task)).collect();
        ensure!(left.is_empty(), "not ready, so not run: {}", left.join("; "));
        Ok(())
    }

    /// The directories in which a change may mean a new task.
    pub fn watched_dirs(&self) -> Vec<PathBuf> {
        let file =
            if let Source::Todo = self.run.settings.source { self.run.home.todo_path() } else { self.project.path() };
        let dirs = [Some(file.clone()), dunce::canonicalize(file).ok(), Some(self.project.root.join(".tasks"))];
        dirs.iter().flatten().filter_map(|path| path.parent()).filter(|dir| dir.is_dir()).map(PathBuf::from).collect()
    }
}
