//! Parses and writes the contents of `tasks.json`.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::ser::Formatter;

use super::model::Task;
use super::scalars::{Id, Uid};
use crate::logging::OrLog;
use crate::storage;

const VERSION: u32 = 1;
/// The size limit of the file, which leaves room for over a million tasks.
pub const FILE_LIMIT: u64 = 512 << 20;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Store {
    #[serde(default)]
    version: u32,
    /// The highest id that a created or deleted task has had. An id given by a merge is not counted
    /// until a task is next created, or the task with that id is deleted.
    #[serde(default)]
    pub last_id: Id,
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
    /// The tasks, sorted by id.
    pub tasks: Vec<Task>,
}

impl Store {
    /// Parses a store. Its ids may still repeat, as after a careless merge: see
    /// [`Self::repeated_id`].
    pub fn parse(json: &str, path: &Path) -> Result<Self> {
        let mut store: Self = match serde_json::from_str(json) {
            Ok(store) => store,
            Err(_) if json.trim().is_empty() => Self::default(),
            Err(error) => return Err(explain(json, path, error)),
        };
        storage::check_version(store.version, VERSION, path)?;
        // `nextId` is the id counter of the tool whose file format ctask extends.
        let counter = store
            .other
            .get("nextId")
            .and_then(Value::as_u64)
            .and_then(|next| format!("t{}", next.saturating_sub(1)).parse().or_log());
        store.last_id = store.last_id.max(counter.unwrap_or_default());
        if !store.tasks.is_sorted_by_key(|task| task.id) {
            store.tasks.sort_by_key(|task| task.id);
        }
        store.fill_in_uids();
        Ok(store)
    }

    /// Gives every task a uid of its own. A task written by hand or by another tool may have no
    /// uid, or the uid of the task that it was copied from.
    fn fill_in_uids(&mut self) {
        let mut uids: Vec<_> = self.tasks.iter().map(|task| task.uid).collect();
        uids.sort_unstable();
        if uids.first().is_some_and(Uid::is_unset) || uids.windows(2).any(|pair| pair[0] == pair[1])
        {
            let mut seen = HashSet::from([Uid::default()]);
            for task in &mut self.tasks {
                while !seen.insert(task.uid) {
                    task.uid =
                        Uid::derived_from(&format!("{} {} {}", task.uid, task.id, task.title));
                }
            }
        }
    }

    pub fn repeated_id(&self) -> Option<Id> {
        self.tasks
            .windows(2)
            .find(|pair| pair[0].id == pair[1].id)
            .map(|pair| pair[0].id)
    }

    /// Points each edge at the current id of the task that it was made for, and drops edges whose
    /// task is gone.
    pub fn resolve_links(&mut self) {
        let known: Vec<_> = self.tasks.iter().map(|task| (task.id, task.uid)).collect();
        let by_uid = std::cell::LazyCell::new(|| {
            known
                .iter()
                .map(|&(id, uid)| (uid, id))
                .collect::<HashMap<_, _>>()
        });
        for task in self
            .tasks
            .iter_mut()
            .filter(|task| task.links().next().is_some() || !task.link_uids.is_empty())
        {
            let meant = std::mem::take(&mut task.link_uids);
            task.relink(|id| {
                let present = known
                    .binary_search_by_key(&id, |&(id, _)| id)
                    .or_log()
                    .map(|at| known[at].1);
                match meant.get(&id) {
                    Some(uid) if present != Some(*uid) => by_uid.get(uid).copied(),
                    _ => present.map(|_| id),
                }
            });
        }
    }

    pub fn position(&self, id: Id) -> Option<usize> {
        self.tasks
            .binary_search_by_key(&id, |task| task.id)
            .or_log()
    }

    pub fn highest_id(&self) -> Id {
        self.last_id
            .max(self.tasks.last().map(|task| task.id).unwrap_or_default())
    }

    pub fn link_uids(&self, task: &Task) -> BTreeMap<Id, Uid> {
        task.links()
            .filter_map(|id| Some((id, self.tasks[self.position(id)?].uid)))
            .collect()
    }

    /// Records in each task the uids of the tasks that its edges point to.
    pub fn pin_links(&mut self) {
        for at in 0..self.tasks.len() {
            self.tasks[at].link_uids = self.link_uids(&self.tasks[at]);
        }
    }

    pub fn pin_and_serialize(&mut self) -> Result<Vec<u8>> {
        ensure!(
            self.highest_id() <= Id::MAX,
            "there is no task id left after {}",
            Id::MAX
        );
        self.version = VERSION;
        self.pin_links();
        let mut json = Vec::with_capacity(self.tasks.len() * 256 + 64);
        self.serialize(&mut serde_json::Serializer::with_formatter(
            &mut json,
            FieldPerLine { depth: 0 },
        ))?;
        json.push(b'\n');
        ensure!(
            json.len() as u64 <= FILE_LIMIT,
            "the store would pass its limit of {} MB",
            FILE_LIMIT >> 20
        );
        Ok(json)
    }
}

/// Tells whether [`Store::parse`] failed on broken JSON, rather than on a conflict, a newer version
/// or another tool's file.
pub fn is_damage(error: &anyhow::Error) -> bool {
    error.is::<serde_json::Error>()
}

pub fn has_conflict_markers(json: &str) -> bool {
    json.lines().any(|line| line.starts_with("<<<<<<<"))
}

fn explain(json: &str, path: &Path, error: serde_json::Error) -> anyhow::Error {
    let diagnose = || -> Result<()> {
        if has_conflict_markers(json) {
            bail!(
                "{} has a merge conflict; run: ctask task repair",
                path.display()
            );
        }
        let Ok(value) = serde_json::from_str::<Value>(json) else {
            return Ok(());
        };
        if let Some(version) = value["version"].as_u64() {
            storage::check_version(
                version.try_into().or_log().unwrap_or(u32::MAX),
                VERSION,
                path,
            )?;
        }
        let has_our_ids = value["tasks"][0]["id"]
            .as_str()
            .is_some_and(|id| id.parse::<Id>().is_ok());
        if !has_our_ids && value["lastId"].is_null() {
            bail!(
                "{} is not a ctask store; it seems to be another tool's, so ctask will not change it",
                path.display()
            );
        }
        Ok(())
    };
    diagnose()
        .and(Err::<(), _>(error).with_context(|| format!("cannot parse {}", path.display())))
        .unwrap_err()
}

/// Writes JSON with one line for each field of a task, so that a diff shows just what changed.
struct FieldPerLine {
    depth: usize,
}

impl FieldPerLine {
    /// The number of nesting levels that are spread over lines: the store, its task list and a
    /// task.
    const SPREAD: usize = 3;

    fn open<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth += 1;
        out.write_all(bracket)
    }

    fn close<W: Write + ?Sized>(&mut self, out: &mut W, bracket: &[u8]) -> io::Result<()> {
        self.depth -= 1;
        if self.depth < Self::SPREAD {
            out.write_all(&b"\n      "[..=2 * self.depth])?;
        }
        out.write_all(bracket)
    }

    fn separate<W: Write + ?Sized>(&self, out: &mut W, is_first: bool) -> io::Result<()> {
        match (self.depth <= Self::SPREAD, is_first) {
            (true, _) => out.write_all(&b",\n      "[usize::from(is_first)..2 + 2 * self.depth]),
            (false, true) => Ok(()),
            (false, false) => out.write_all(b", "),
        }
    }
}

impl Formatter for FieldPerLine {
    fn begin_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"[")
    }

    fn end_array<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"]")
    }

    fn begin_array_value<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.separate(out, is_first)
    }

    fn begin_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b"{")
    }

    fn end_object<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b"}")
    }

    fn begin_object_key<W: Write + ?Sized>(
        &mut self,
        out: &mut W,
        is_first: bool,
    ) -> io::Result<()> {
        self.separate(out, is_first)
    }

    fn begin_object_value<W: Write + ?Sized>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
}
