//! Holds a project's tasks as they stand now, and answers questions about them.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::{Context, Result};
use chrono::Local;

use super::file::Store;
use super::model::{Claim, Priority, Status, Task};
use super::scalars::Id;
use crate::text;

/// The user and session that are reading or changing the tasks.
#[derive(Clone)]
pub struct Actor {
    pub user: String,
    pub host: String,
    pub session: Option<String>,
    /// The run that started the session. It claims tasks on behalf of its sessions.
    pub run: Option<String>,
    /// Tells whether one of this user's sessions on this host is still running.
    pub is_running: Arc<dyn Fn(&str) -> bool + Send + Sync>,
}

pub struct Board {
    pub(super) store: Store,
    /// The highest id ever given in this project. It may belong to a task that git has erased.
    pub(super) highest_id: Id,
    pub(super) actor: Actor,
    pub(super) is_changed: bool,
}

#[derive(Default)]
pub struct Filter {
    pub statuses: Vec<Status>,
    pub tags: Vec<String>,
    pub priority: Option<Priority>,
    /// Words that must all be somewhere in the task's text.
    pub search: Option<String>,
    pub ready: bool,
}

impl Board {
    pub(super) fn new(mut store: Store, highest_id: Id, actor: Actor) -> Self {
        let today = std::cell::LazyCell::new(|| Local::now().date_naive());
        for task in store
            .tasks
            .iter_mut()
            .filter(|task| task.status == Status::Deferred)
        {
            if task.until.is_some_and(|day| day.0 <= *today) {
                task.status = Status::Open;
                task.until = None;
                task.trigger = None;
            }
        }
        Self {
            highest_id: highest_id.max(store.highest_id()),
            store,
            actor,
            is_changed: false,
        }
    }

    /// Returns all the tasks, in order of id.
    pub fn tasks(&self) -> &[Task] {
        &self.store.tasks
    }

    pub fn get(&self, id: Id) -> Result<&Task> {
        Ok(&self.store.tasks[self.position(id)?])
    }

    pub(super) fn position(&self, id: Id) -> Result<usize> {
        self.store
            .position(id)
            .with_context(|| format!("there is no task {id}; see `ctask task list --all`"))
    }

    pub fn each<'a>(&'a self, ids: &'a [Id]) -> impl Iterator<Item = &'a Task> {
        ids.iter()
            .filter_map(|&id| Some(&self.store.tasks[self.store.position(id)?]))
    }

    pub fn open_blockers<'a>(&'a self, task: &'a Task) -> impl Iterator<Item = &'a Task> {
        self.each(&task.blocked_by)
            .filter(|blocker| !blocker.is_done())
    }

    /// Tells whether the session that made the claim has ended. That can be known only for a
    /// session of this user on this host.
    pub fn is_abandoned(&self, claim: &Claim) -> bool {
        let Actor {
            user,
            host,
            is_running,
            ..
        } = &self.actor;
        claim.user == *user
            && claim.host == *host
            && claim
                .session
                .as_ref()
                .is_some_and(|session| !is_running(session))
    }

    /// Returns the claim that is in force on a task, unless it is the actor's own.
    pub fn rival_claim<'a>(&self, task: &'a Task) -> Option<&'a Claim> {
        let Actor {
            user,
            host,
            session,
            run,
            ..
        } = &self.actor;
        let is_own = |claim: &Claim| {
            (&claim.user, &claim.host) == (user, host)
                && (claim.session == *session || run.is_some() && claim.session == *run)
        };
        self.standing_claim(task).filter(|claim| !is_own(claim))
    }

    pub(super) fn standing_claim<'a>(&self, task: &'a Task) -> Option<&'a Claim> {
        task.claim
            .as_deref()
            .filter(|claim| task.status == Status::Progress && !self.is_abandoned(claim))
    }

    fn is_free(&self, task: &Task) -> bool {
        match (task.status, &task.claim) {
            (Status::Open, _) => true,
            (Status::Progress, Some(claim)) => self.is_abandoned(claim),
            _ => false,
        }
    }

    pub fn is_ready(&self, task: &Task) -> bool {
        self.is_free(task) && self.open_blockers(task).next().is_none()
    }

    /// Returns the ready tasks in the order in which to do them: by priority, then oldest first.
    pub fn ready(&self) -> Vec<&Task> {
        let mut ready: Vec<_> = self
            .tasks()
            .iter()
            .filter(|task| self.is_ready(task))
            .collect();
        ready.sort_by_key(|task| task.priority);
        ready
    }

    /// Returns the tasks that wait for this one, directly or through others, in order of id.
    pub fn dependents(&self, id: Id) -> Vec<&Task> {
        let mut blocks = self.blocked_tasks();
        let mut found = BTreeMap::new();
        let mut unvisited = vec![id];
        while let Some(blocker) = unvisited.pop() {
            for task in blocks.remove(&blocker).unwrap_or_default() {
                found.insert(task.id, task);
                unvisited.push(task.id);
            }
        }
        found.remove(&id);
        found.into_values().collect()
    }

    /// Returns the wanted tasks in the order in which they would be done, if each were completed.
    pub fn order(&self, is_wanted: impl Fn(&Task) -> bool) -> Vec<&Task> {
        let mut blocks = self.blocked_tasks();
        let candidates = self
            .tasks()
            .iter()
            .filter(|task| self.is_free(task) && is_wanted(task));
        let mut waiting: HashMap<_, _> = candidates
            .map(|task| (task.id, self.open_blockers(task).count()))
            .collect();
        let ready = self
            .tasks()
            .iter()
            .filter(|task| waiting.get(&task.id) == Some(&0));
        let mut ready: BTreeMap<_, _> =
            ready.map(|task| ((task.priority, task.id), task)).collect();
        let mut order = Vec::new();
        while let Some((_, next)) = ready.pop_first() {
            order.push(next);
            for task in blocks.remove(&next.id).unwrap_or_default() {
                let Some(blockers) = waiting.get_mut(&task.id) else {
                    continue;
                };
                *blockers -= 1;
                if *blockers == 0 {
                    ready.insert((task.priority, task.id), task);
                }
            }
        }
        order
    }

    /// Returns the tasks that each task blocks.
    fn blocked_tasks(&self) -> HashMap<Id, Vec<&Task>> {
        let mut blocks = HashMap::<_, Vec<_>>::new();
        for task in self.tasks() {
            for blocker in &task.blocked_by {
                blocks.entry(*blocker).or_default().push(task);
            }
        }
        blocks
    }

    pub fn count(&self, status: Status) -> usize {
        self.tasks()
            .iter()
            .filter(|task| task.status == status)
            .count()
    }

    pub fn why_nothing_is_ready(&self) -> String {
        let waiting = [
            (Status::Open, "blocked"),
            (Status::Progress, "in progress"),
            (Status::Deferred, "deferred"),
        ];
        let counts = waiting.map(|(status, word)| (self.count(status), word));
        let reasons: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, word)| format!("{count} {word}"))
            .collect();
        match reasons[..] {
            [] if self.tasks().is_empty() => "No task is ready: there are none.".into(),
            [] => "No task is ready: all are finished.".into(),
            _ => format!("No task is ready: {}.", reasons.join(", ")),
        }
    }

    pub fn select<'a>(&'a self, filter: &'a Filter) -> impl Iterator<Item = &'a Task> {
        let words: Vec<_> = filter
            .search
            .iter()
            .flat_map(|search| search.split_whitespace())
            .map(text::fold)
            .collect();
        self.tasks().iter().filter(move |task| {
            let texts = || {
                [&task.title]
                    .into_iter()
                    .chain(&task.description)
                    .chain(&task.overview)
                    .chain(&task.trigger)
                    .chain(&task.tags)
            };
            (filter.statuses.is_empty() || filter.statuses.contains(&task.status))
                && filter
                    .priority
                    .is_none_or(|priority| priority == task.priority)
                && filter.tags.iter().all(|tag| task.has_tag(tag))
                && (!filter.ready || self.is_ready(task))
                && words
                    .iter()
                    .all(|word| texts().any(|text| text::fold(text).contains(word)))
        })
    }
}
