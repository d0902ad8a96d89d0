//! Collects the tasks of one imported file, and turns the other tracker's terms into tasks with
//! edges.

use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use chrono::Local;

use super::links;
use super::record::Record;
use crate::logging::OrLog;
use crate::task::changes::Edit;
use crate::task::model::{Status, Task};
use crate::task::scalars::{Day, Id, Time, Uid};

/// One task as a format reads it. It refers to other tasks by their keys.
#[derive(Default)]
pub struct Item {
    /// The task's id in the other tracker.
    pub key: String,
    /// Text that tells this task apart from a task with the same key in another file.
    pub distinction: String,
    pub title: String,
    pub paragraphs: Vec<String>,
    pub overview: Option<String>,
    pub status: Option<String>,
    pub priority: Option<String>,
    pub tags: Vec<String>,
    pub blockers: Vec<String>,
    pub references: Vec<String>,
    pub parent: Option<String>,
    pub hidden_until: Option<Time>,
    /// What must happen first, whatever the status and the date say.
    pub trigger: Option<String>,
    pub created_at: Option<Time>,
    pub updated_at: Option<Time>,
    pub completed_at: Option<Time>,
}

struct Incoming {
    key: String,
    task: Task,
    blockers: Vec<String>,
    references: Vec<String>,
    parent: Option<String>,
    is_marked_blocked: bool,
}

pub struct Batch {
    pub format: &'static str,
    entries: Vec<Incoming>,
    positions: HashMap<Uid, usize>,
    unmapped: BTreeMap<String, Vec<String>>,
}

impl Batch {
    pub fn new(format: &'static str) -> Self {
        Self {
            format,
            entries: Vec::new(),
            positions: HashMap::new(),
            unmapped: BTreeMap::new(),
        }
    }

    pub fn note(&mut self, what: impl Into<String>, key: &str) {
        self.unmapped
            .entry(what.into())
            .or_default()
            .push(key.into());
    }

    pub fn note_unread(&mut self, record: &Record, bookkeeping: &[&str], key: &str) {
        record
            .unread(bookkeeping)
            .for_each(|field| self.note(format!("field \"{field}\" left out"), key));
    }

    pub fn add(&mut self, mut item: Item) -> Result<()> {
        let Item {
            key,
            blockers,
            references,
            parent,
            ..
        } = item;
        let word = item.status.unwrap_or_default().to_lowercase();
        let status = status(&word).unwrap_or_else(|| {
            self.note(format!("status \"{word}\" read as open"), &key);
            Status::Open
        });
        let priority = item.priority.and_then(|word| {
            word.parse()
                .inspect_err(|_| self.note(format!("priority \"{word}\" read as medium"), &key))
                .or_log()
        });
        let mut task = Task {
            uid: Uid::derived_from(&format!("{} {key} {}", self.format, item.distinction)),
            status,
            created_at: item.created_at,
            updated_at: item.updated_at,
            completed_at: item
                .completed_at
                .or(item.updated_at)
                .filter(|_| status == Status::Completed),
            ..Task::default()
        };
        match item
            .hidden_until
            .filter(|&time| time > Time::now() && task.is_unfinished())
        {
            _ if item.trigger.is_some() && task.is_unfinished() => {
                task.status = Status::Deferred;
                task.trigger.clone_from(&item.trigger);
            }
            Some(time) => {
                task.status = Status::Deferred;
                task.until = Some(Day::new(time.0.with_timezone(&Local).date_naive())?);
            }
            None if status == Status::Deferred => {
                task.trigger = Some(format!("was {word} in {}", self.format))
            }
            None => {}
        }
        // Descriptions and commits mention the old ids, so a search must find them.
        item.paragraphs
            .push(format!("Imported from {}: {key}", self.format));
        let text = Some(item.title);
        let description = Some(item.paragraphs.join("\n\n"));
        Edit {
            text,
            description,
            overview: item.overview,
            priority,
            add_tags: item.tags,
            ..Edit::default()
        }
        .apply(&mut task)?;
        self.keep_latest(Incoming {
            key,
            task,
            blockers,
            references,
            parent,
            is_marked_blocked: word == "blocked" && item.trigger.is_none(),
        });
        Ok(())
    }

    /// Adds an entry, and keeps only the latest version of a repeated task. Git's union merge
    /// leaves two lines for a task that both sides changed.
    fn keep_latest(&mut self, entry: Incoming) {
        let at = *self
            .positions
            .entry(entry.task.uid)
            .or_insert(self.entries.len());
        if at == self.entries.len() {
            return self.entries.push(entry);
        }
        self.note("repeated, so only the latest version kept", &entry.key);
        if entry.task.changed_at() >= self.entries[at].task.changed_at() {
            self.entries[at] = entry;
        }
    }

    /// Returns the tasks, oldest first and numbered from 0, and what could not be mapped.
    pub fn link(mut self) -> (Vec<Task>, BTreeMap<String, Vec<String>>) {
        let mut entries = std::mem::take(&mut self.entries);
        entries.sort_by_key(|entry| entry.task.created_at);
        let mut ids = HashMap::new();
        for (entry, id) in entries.iter().zip((0..).map(Id)) {
            if *ids.entry(&entry.key).or_insert(id) != id {
                self.note("id used twice, so links go to the first", &entry.key);
            }
        }
        let mut resolve = |entry: &Incoming, targets: &[String]| -> Vec<Id> {
            let mut find = |target| {
                if !ids.contains_key(target) {
                    self.note(
                        "link to a task that was not imported",
                        &format!("{} -> {target}", entry.key),
                    );
                }
                ids.get(target).copied()
            };
            targets.iter().filter_map(&mut find).collect()
        };
        let mut edges = Vec::new();
        let mut parents = Vec::new();
        for entry in &entries {
            edges.push([
                resolve(entry, &entry.blockers),
                resolve(entry, &entry.references),
            ]);
            parents.push(resolve(entry, entry.parent.as_slice()).pop());
        }
        let (mut tasks, marks): (Vec<_>, Vec<_>) = entries
            .into_iter()
            .map(|entry| (entry.task, entry.is_marked_blocked))
            .unzip();
        let now = Time::now();
        for ((task, [blocked_by, references]), id) in tasks.iter_mut().zip(edges).zip((0..).map(Id))
        {
            task.id = id;
            task.blocked_by = blocked_by;
            task.references = references;
            task.created_at.get_or_insert(now);
        }
        links::flatten_families(&mut tasks, &parents);
        links::settle_blockers(&mut tasks, &marks);
        links::defer_with_parents(&mut tasks, &parents);
        (tasks, self.unmapped)
    }
}

/// Maps another tracker's status word to a status. The trackers' words do not clash, so one table
/// serves them all.
fn status(word: &str) -> Option<Status> {
    Some(match word {
        "" | "pending" | "waiting" => Status::Open,
        "review" | "hooked" => Status::Progress,
        "closed" => Status::Completed,
        "blocked" | "pinned" => Status::Deferred,
        "cancelled" | "canceled" | "deleted" => Status::Archived,
        _ => return word.parse().or_log(),
    })
}
