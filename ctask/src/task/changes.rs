//! Defines every change that can be made to tasks. The command line, MCP and the runner all make
//! their changes through this module.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, bail, ensure};
use chrono::{TimeDelta, Utc};

use super::board::Board;
use super::model::{AGENT_KEY, Claim, ORIGIN_KEY, Priority, QUESTION_KEY, Status, Task};
use super::scalars::{Day, Id, Time, Uid};
use super::{format, graph};
use crate::secrets::masked;
use crate::text;

/// The size limit, in bytes, of each text field of a task.
const TEXT_LIMIT: usize = 1 << 20;

#[derive(Default)]
pub struct Draft {
    /// The first line is the title, and any further lines start the description.
    pub text: String,
    pub edit: Edit,
    pub blocked_by: Vec<Id>,
    pub references: Vec<Id>,
}

/// Changes to a task's fields. `None` leaves a field as it is, and empty text clears it.
#[derive(Default)]
pub struct Edit {
    /// The title and description, as in [`Draft`]. A single line leaves the description as it is.
    pub text: Option<String>,
    pub description: Option<String>,
    pub overview: Option<String>,
    pub plan_file: Option<String>,
    pub agent: Option<String>,
    pub question: Option<String>,
    pub origin: Option<String>,
    pub priority: Option<Priority>,
    pub add_tags: Vec<String>,
    pub remove_tags: Vec<String>,
}

/// The trigger or date that brings a deferred task back.
#[derive(Default)]
pub struct Revival {
    pub trigger: Option<String>,
    pub until: Option<Day>,
}

impl Revival {
    pub fn new(trigger: Option<String>, until: Option<&str>) -> Result<Self> {
        Ok(Self {
            trigger,
            until: until.map(str::parse).transpose()?,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    BlockedBy,
    References,
}

impl Link {
    fn edges(self, task: &mut Task) -> &mut Vec<Id> {
        if self == Self::BlockedBy {
            &mut task.blocked_by
        } else {
            &mut task.references
        }
    }
}

impl Edit {
    pub(super) fn apply(self, task: &mut Task) -> Result<()> {
        let texts = [
            &self.text,
            &self.description,
            &self.overview,
            &self.plan_file,
        ];
        ensure!(
            texts
                .into_iter()
                .flatten()
                .all(|text| text.len() <= TEXT_LIMIT),
            "a task's text is limited to 1 MB"
        );
        let mut description = self.description.map(masked);
        if let Some(text) = &self.text.map(masked) {
            let (title, rest) = text.trim().split_once('\n').unwrap_or((text, ""));
            ensure!(!title.trim().is_empty(), "a task needs a title");
            task.title = title.trim().into();
            if !rest.trim().is_empty() {
                description = Some(
                    [rest.trim()]
                        .into_iter()
                        .chain(description.as_deref())
                        .collect::<Vec<_>>()
                        .join("\n\n"),
                );
            }
        }
        for (field, new) in [
            (&mut task.description, description),
            (&mut task.overview, self.overview.map(masked)),
            (&mut task.plan_file, self.plan_file),
        ] {
            if let Some(new) = new {
                *field = Some(new).filter(|text| !text.trim().is_empty());
            }
        }
        if let Some(name) = self.agent {
            // A store can come from anywhere, so it must never hold a command.
            let is_plain = |c: char| c.is_alphanumeric() || "-_.".contains(c);
            ensure!(
                name.chars().all(is_plain),
                "a task takes an agent's name, not a command; name the command in config.toml, as in [agents.NAME] command = \"...\""
            );
            task.set_text(AGENT_KEY, name.to_lowercase());
        }
        if let Some(question) = self.question {
            task.set_text(QUESTION_KEY, masked(question));
        }
        if let Some(origin) = self.origin {
            task.set_text(ORIGIN_KEY, origin);
        }
        task.priority = self.priority.unwrap_or(task.priority);
        let plain = |tag: &String| text::fold(tag.trim().trim_start_matches('#'));
        task.tags.retain(|tag| {
            !self
                .remove_tags
                .iter()
                .any(|unwanted| plain(unwanted) == plain(tag))
        });
        task.tags.extend(
            self.add_tags
                .iter()
                .map(plain)
                .filter(|tag| !tag.is_empty()),
        );
        task.tags.sort();
        task.tags.dedup();
        Ok(())
    }
}

impl Board {
    /// Starts a task in the actor's name.
    pub fn claim(&mut self, id: Id) -> Result<()> {
        self.set_status(id, Status::Progress, Revival::default(), false)
    }

    /// Starts a task even if it is finished, blocked or claimed by someone else.
    pub fn force_claim(&mut self, id: Id) -> Result<()> {
        self.set_status(id, Status::Progress, Revival::default(), true)
    }

    pub fn reopen(&mut self, id: Id) -> Result<()> {
        self.set_status(id, Status::Open, Revival::default(), false)
    }

    /// Applies `change` to a task, and sets the task's update time if anything really changed.
    fn update(&mut self, id: Id, change: impl FnOnce(&mut Task) -> Result<()>) -> Result<()> {
        let at = self.position(id)?;
        let mut task = self.store.tasks[at].clone();
        change(&mut task)?;
        if task != self.store.tasks[at] {
            task.updated_at = Some(Time::now_after(task.changed_at()))
                .max(task.claim.as_ref().map(|claim| claim.at));
            self.store.tasks[at] = task;
            self.is_changed = true;
        }
        Ok(())
    }

    fn new_id(&mut self) -> Id {
        self.highest_id = self.highest_id.next();
        self.store.last_id = self.highest_id;
        self.is_changed = true;
        self.highest_id
    }

    pub fn add(&mut self, draft: Draft) -> Result<Id> {
        let Draft {
            text,
            edit,
            blocked_by,
            references,
        } = draft;
        let uid = Uid::random();
        let session = self.actor.session.clone();
        let created_at = Some(Time::now());
        let mut task = Task {
            uid,
            session,
            created_at,
            blocked_by,
            references,
            ..Task::default()
        };
        task.links()
            .try_for_each(|id| self.position(id).map(drop))?;
        task.relink(Some);
        Edit {
            text: Some(text),
            ..edit
        }
        .apply(&mut task)?;
        task.id = self.new_id();
        self.store.tasks.push(task);
        Ok(self.highest_id)
    }

    pub fn edit(&mut self, id: Id, edit: Edit) -> Result<()> {
        self.update(id, |task| edit.apply(task))
    }

    /// Sets a task's status. Starting a task also claims it. With `force`, a blocked or finished
    /// task can be started, and someone else's claim can be ended.
    pub fn set_status(
        &mut self,
        id: Id,
        status: Status,
        revival: Revival,
        force: bool,
    ) -> Result<()> {
        let trigger = revival
            .trigger
            .map(masked)
            .filter(|trigger| !trigger.trim().is_empty());
        ensure!(
            trigger.as_ref().is_none_or(|text| text.len() <= TEXT_LIMIT),
            "a trigger is limited to 1 MB"
        );
        let has_revival = trigger.is_some() || revival.until.is_some();
        ensure!(
            has_revival || status != Status::Deferred,
            "a deferred task needs a trigger or a date that brings it back"
        );
        ensure!(
            !has_revival || status == Status::Deferred,
            "only a deferred task has a trigger or a date"
        );
        match status {
            _ if force => {}
            Status::Progress => self.check_can_start(self.get(id)?)?,
            _ => self.check_no_rival(self.get(id)?)?,
        }
        let actor = self.actor.clone();
        self.update(id, |task| {
            let at = Time::now_after(task.changed_at());
            task.claim = (status == Status::Progress).then(|| {
                Claim {
                    user: actor.user,
                    host: actor.host,
                    session: actor.session,
                    at,
                }
                .into()
            });
            task.completed_at = match status {
                Status::Completed | Status::Archived if task.is_done() => {
                    task.completed_at.or(Some(at))
                }
                Status::Completed => Some(at),
                _ => None,
            };
            if matches!(status, Status::Progress | Status::Completed) {
                task.set_text(QUESTION_KEY, String::new());
            }
            task.status = status;
            task.trigger = trigger;
            task.until = revival.until;
            Ok(())
        })
    }

    fn check_can_start(&self, task: &Task) -> Result<()> {
        let blockers: Vec<_> = self
            .open_blockers(task)
            .map(|blocker| blocker.id.to_string())
            .collect();
        let obstacle = match self.standing_claim(task) {
            Some(claim) => format!("is already claimed by {}", format::claimant(claim)),
            None if !task.is_unfinished() => format!("is {}", task.status),
            None if !blockers.is_empty() => {
                format!("is blocked by {}", text::first_few(&blockers, 10))
            }
            None => return Ok(()),
        };
        bail!("{} {obstacle}; use --force to start it anyway", task.id)
    }

    fn check_no_rival(&self, task: &Task) -> Result<()> {
        match self.rival_claim(task) {
            Some(claim) => {
                bail!(
                    "{} is claimed by {}; use --force to end that claim",
                    task.id,
                    format::claimant(claim)
                )
            }
            None => Ok(()),
        }
    }

    pub fn complete(&mut self, id: Id, overview: Option<String>, force: bool) -> Result<()> {
        self.set_status(id, Status::Completed, Revival::default(), force)?;
        self.edit(
            id,
            Edit {
                overview,
                ..Edit::default()
            },
        )
    }

    pub fn claim_next(&mut self) -> Result<Option<Id>> {
        let next = self.ready().first().map(|task| task.id);
        if let Some(id) = next {
            self.set_status(id, Status::Progress, Revival::default(), false)?;
        }
        Ok(next)
    }

    pub fn link(&mut self, id: Id, link: Link, targets: &[Id]) -> Result<()> {
        for &target in targets {
            self.position(target)?;
            ensure!(
                link == Link::BlockedBy || target != id,
                "{id} cannot reference itself"
            );
            if let Some(path) = (link == Link::BlockedBy)
                .then(|| graph::path(&self.store, target, id))
                .flatten()
            {
                bail!(
                    "that would make a cycle, each blocked by the next: {}",
                    format::path([id].into_iter().chain(path).collect())
                );
            }
        }
        self.update(id, |task| {
            link.edges(task).extend(targets);
            task.relink(Some);
            Ok(())
        })
    }

    pub fn unlink(&mut self, id: Id, link: Link, targets: &[Id]) -> Result<()> {
        self.update(id, |task| {
            let edges = link.edges(task);
            let verb = if link == Link::BlockedBy {
                "is not blocked by"
            } else {
                "does not reference"
            };
            if let Some(absent) = targets.iter().find(|target| !edges.contains(target)) {
                bail!("{id} {verb} {absent}");
            }
            edges.retain(|edge| !targets.contains(edge));
            Ok(())
        })
    }

    /// Deletes a task. Returns the task and a description of each edge that was removed with it.
    pub fn delete(&mut self, id: Id, force: bool) -> Result<(Task, Vec<String>)> {
        let deleted = self.get(id)?.clone();
        if !force {
            self.check_no_rival(&deleted)?;
        }
        let mut edges = Vec::new();
        for task in self.tasks() {
            for (targets, verb) in [
                (&task.blocked_by, "blocked by"),
                (&task.references, "references"),
            ] {
                let touching = targets
                    .iter()
                    .filter(|&&target| task.id == id || target == id);
                edges.extend(touching.map(|target| format!("{} {verb} {target}", task.id)));
            }
        }
        self.remove(&[id].into());
        Ok((deleted, edges))
    }

    /// Returns the completed tasks that are at least `days` old and that no unfinished task is
    /// blocked by or refers to.
    pub fn stale(&self, days: u16) -> Vec<&Task> {
        let needed: HashSet<_> = self
            .tasks()
            .iter()
            .filter(|task| task.is_unfinished())
            .flat_map(Task::links)
            .collect();
        let cutoff = Utc::now() - TimeDelta::days(days.into());
        // A task that has no date cannot be shown to be old.
        let is_old = |task: &Task| {
            days == 0
                || task
                    .completed_at
                    .or(task.changed_at())
                    .is_some_and(|time| time.0 <= cutoff)
        };
        self.tasks()
            .iter()
            .filter(|task| {
                task.status == Status::Completed && is_old(task) && !needed.contains(&task.id)
            })
            .collect()
    }

    pub fn remove(&mut self, ids: &HashSet<Id>) {
        let Some(&highest) = ids.iter().max() else {
            return;
        };
        self.store.last_id = self.store.last_id.max(highest);
        self.is_changed = true;
        self.store.tasks.retain(|task| !ids.contains(&task.id));
        for task in self
            .store
            .tasks
            .iter_mut()
            .filter(|task| task.links().any(|id| ids.contains(&id)))
        {
            task.relink(|id| Some(id).filter(|id| !ids.contains(id)));
            task.updated_at = Some(Time::now_after(task.changed_at()));
        }
    }

    /// Adds tasks from elsewhere, whose ids and edges use a numbering of their own. A task whose
    /// uid is already on the board is left as it is. Returns the new ids, and a message for each
    /// cycle that had to be broken.
    pub fn absorb(&mut self, foreign: Vec<Task>) -> (Vec<Id>, Vec<String>) {
        let mut by_uid: HashMap<_, _> = self
            .tasks()
            .iter()
            .map(|task| (task.uid, task.id))
            .collect();
        let mut local_ids = HashMap::new();
        let mut added = Vec::new();
        for task in foreign {
            let is_new = !by_uid.contains_key(&task.uid);
            let id = *by_uid.entry(task.uid).or_insert_with(|| self.new_id());
            local_ids.insert(task.id, id);
            added.extend(is_new.then_some(Task {
                id,
                former_id: None,
                ..task
            }));
        }
        added
            .iter_mut()
            .for_each(|task| task.relink(|id| local_ids.get(&id).copied()));
        let ids: Vec<_> = added.iter().map(|task| task.id).collect();
        self.store.tasks.extend(added);
        let cycles = if ids.is_empty() {
            Vec::new()
        } else {
            graph::break_cycles(&mut self.store)
        };
        (ids, cycles)
    }

    /// Copies a session's unfinished tasks from another project.
    pub fn copy_from(&mut self, other: &Self, session: &str) -> Vec<Id> {
        let theirs = other
            .tasks()
            .iter()
            .filter(|task| task.is_unfinished() && task.belongs_to(session));
        let unclaimed = |task: &Task| {
            let status = if task.status == Status::Progress {
                Status::Open
            } else {
                task.status
            };
            Task {
                status,
                claim: None,
                session: Some(session.into()),
                ..task.clone()
            }
        };
        self.absorb(theirs.map(unclaimed).collect()).0
    }
}
