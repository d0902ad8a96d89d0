//! Keeps the live claims, the highest id and the last store that ctask wrote outside the working
//! tree, where `git stash` and `git reset --hard` cannot reach them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::board::Board;
use super::file::{FILE_LIMIT, Store};
use super::model::{Claim, Status};
use super::scalars::{Id, Uid};
use crate::config::Dirs;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Stamp};

const VERSION: u32 = 1;
const ERASED: &str = "erased.json";

/// The first line of the `written` file. The store follows it, so that one rename saves both.
#[derive(Default, Deserialize, Serialize)]
pub struct Header {
    version: u32,
    pub highest_id: Id,
    claims: BTreeMap<Uid, Claim>,
    /// The tasks that a session had claimed, and that the user then completed from outside any.
    #[serde(default)]
    pub completed_by_hand: BTreeSet<Uid>,
    /// The stamp of the store's file as ctask last wrote it.
    pub stamp: Option<Stamp>,
}

pub struct Shadow {
    dir: PathBuf,
}

impl Shadow {
    pub fn of(dirs: &Dirs, store: &Path) -> Self {
        Self {
            dir: dirs.data.join("tasks").join(storage::path_key(store)),
        }
    }

    /// Reads the header. The file is not synced to disk, so a power cut may leave it unreadable.
    /// The header is then empty, and ctask trusts the store alone.
    pub fn header(&self) -> Result<Header> {
        let path = self.dir.join("written");
        let line = storage::open_regular(&path)
            .or_log()
            .and_then(|(file, _)| BufReader::new(file).lines().next()?.or_log());
        let header: Header = line
            .and_then(|line| serde_json::from_str(&line).or_log())
            .unwrap_or_default();
        storage::check_version(header.version, VERSION, &path)?;
        Ok(header)
    }

    pub fn save(&self, before: Header, board: &Board, json: &[u8], stamp: Stamp) -> Result<()> {
        let store = &board.store;
        let mut claims = before.claims;
        let mut completed_by_hand = before.completed_by_hand;
        // A task that has been stashed away keeps its claim here until the task returns.
        for task in store
            .tasks
            .iter()
            .filter(|task| task.claim.is_some() || task.updated_at.is_some())
        {
            match &task.claim {
                Some(claim) => {
                    claims.insert(task.uid, (**claim).clone());
                    completed_by_hand.remove(&task.uid);
                }
                None => {
                    let was_a_sessions = claims
                        .remove(&task.uid)
                        .is_some_and(|claim| claim.session.is_some());
                    if was_a_sessions && task.is_done() && board.actor.session.is_none() {
                        completed_by_hand.insert(task.uid);
                    }
                }
            }
        }
        let header = Header {
            version: VERSION,
            highest_id: before.highest_id.max(store.highest_id()),
            claims,
            completed_by_hand,
            stamp: Some(stamp),
        };
        storage::create_private_dir(&self.dir)?;
        storage::replace_with(&self.dir.join("written"), Kind::Private, |file| {
            serde_json::to_writer(&mut *file, &header)?;
            file.write_all(b"\n")?;
            Ok(file.write_all(json)?)
        })
    }

    /// Returns the versions of tasks that ctask once wrote and that `present` lacks, with their
    /// links still pinned. Also returns how many of them were in the last store that ctask wrote.
    pub fn erased_from(&self, present: &Store) -> (Store, usize) {
        let mut latest: HashMap<_, _> = present
            .tasks
            .iter()
            .map(|task| (task.uid, task.changed_at()))
            .collect();
        let mut erased = Store::default();
        let mut newly = 0;
        for kept in [self.kept_erased(), self.read_store("written", 1)] {
            newly = 0;
            for task in kept.tasks {
                if latest
                    .get(&task.uid)
                    .is_none_or(|&known| known < task.changed_at())
                {
                    latest.insert(task.uid, task.changed_at());
                    erased.tasks.push(task);
                    newly += 1;
                }
            }
        }
        erased
            .tasks
            .retain(|task| latest[&task.uid] == task.changed_at());
        (erased, newly)
    }

    pub fn kept_erased(&self) -> Store {
        self.read_store(ERASED, 0)
    }

    fn read_store(&self, name: &str, lines_to_skip: usize) -> Store {
        let path = self.dir.join(name);
        let text = storage::read_text(&path, FILE_LIMIT)
            .or_log()
            .flatten()
            .unwrap_or_default();
        Store::parse(
            text.splitn(lines_to_skip + 1, '\n')
                .last()
                .unwrap_or_default(),
            &path,
        )
        .or_log()
        .unwrap_or_default()
    }

    /// Saves the erased tasks in a file of their own, so that they survive the next write.
    pub fn keep_erased(&self, erased: &Store) -> Result<()> {
        let path = self.dir.join(ERASED);
        if erased.tasks.is_empty() {
            storage::remove_file(&path)
        } else {
            storage::replace(&path, Kind::Record, serde_json::to_vec(erased)?)
        }
    }

    pub fn forget(&self) -> Result<()> {
        storage::remove_tree(&self.dir)
    }
}

impl Header {
    /// Puts back each claim that is newer than the store's version of its task.
    pub fn restore_claims(&self, store: &mut Store) {
        for task in store.tasks.iter_mut().filter(|_| !self.claims.is_empty()) {
            if let Some(claim) = self
                .claims
                .get(&task.uid)
                .filter(|claim| task.is_unfinished() && task.changed_at() < Some(claim.at))
            {
                task.status = Status::Progress;
                task.claim = Some(claim.clone().into());
                task.trigger = None;
                task.until = None;
            }
        }
    }
}
