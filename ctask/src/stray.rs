//! Processes that a session or a command left running when it ended, such as a dev server.

use std::fmt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::logging::OrLog;
use crate::process::{self, Identity, Tree};
use crate::storage::{self, Kind};
use crate::text;

const VERSION: u32 = 1;
/// An agent's helpers, such as its MCP servers, get this long to notice that it has gone.
const WINDING_DOWN: Duration = Duration::from_millis(300);

/// All that one session or command left running.
#[derive(Deserialize, Serialize)]
pub struct Strays {
    /// Where the session or command ran.
    pub dir: PathBuf,
    /// The processes have this variable in their environment, set to `mark`.
    variable: String,
    pub mark: String,
    /// These were found when it ended. One of them may have cleared its environment.
    known: Vec<Identity>,
}

pub struct Stray {
    pub identity: Identity,
    pub name: String,
}

impl Strays {
    /// Looks for what is left of something that began `age` ago, and remembers it.
    pub fn note(dirs: &Dirs, dir: &Path, variable: &str, mark: &str, age: Duration) -> Vec<Stray> {
        let marked = process::recently_marked_with(variable, mark, age);
        if marked.is_empty() {
            return Vec::new();
        }
        process::poll(WINDING_DOWN, || !marked.iter().any(Identity::is_alive));
        let mut strays = Self {
            dir: dir.into(),
            variable: variable.into(),
            mark: mark.into(),
            known: Vec::new(),
        };
        let processes = strays.processes();
        strays.known = processes
            .iter()
            .map(|stray| stray.identity.clone())
            .collect();
        if !processes.is_empty() {
            strays.save(dirs).or_log();
        }
        processes
    }

    fn save(&self, dirs: &Dirs) -> Result<()> {
        storage::create_private_dir(&records_dir(dirs))?;
        storage::write_json(&self.path(dirs), Kind::Private, VERSION, self)
    }

    fn path(&self, dirs: &Dirs) -> PathBuf {
        records_dir(dirs).join(storage::path_key(self.mark.as_ref()))
    }

    /// Returns those that are still running in `dir` or below it, and forgets those that have
    /// ended.
    pub fn under(dirs: &Dirs, dir: &Path) -> Vec<Self> {
        Self::select(dirs, |strays| strays.dir.starts_with(dir))
    }

    pub fn select(dirs: &Dirs, is_wanted: impl Fn(&Self) -> bool) -> Vec<Self> {
        let mut running = Vec::new();
        for path in storage::entries_of(&records_dir(dirs)) {
            let record: Option<Self> = storage::read_json(&path, VERSION).or_log().flatten();
            let Some(strays) = record.filter(&is_wanted) else {
                continue;
            };
            if strays.processes().is_empty() {
                storage::remove_file(&path).or_log();
            } else {
                running.push(strays);
            }
        }
        running
    }

    fn tree(&self) -> Tree {
        Tree::new(self.known.clone(), &self.variable, &self.mark)
    }

    pub fn processes(&self) -> Vec<Stray> {
        let describe = |identity: &Identity| {
            Some(Stray {
                name: identity.name()?,
                identity: identity.clone(),
            })
        };
        let mut processes: Vec<_> = self.tree().members().iter().filter_map(describe).collect();
        processes.sort_by_key(|stray| stray.identity.pid);
        processes
    }

    /// Ends the processes, and returns them.
    pub fn end(&self, dirs: &Dirs) -> Vec<Stray> {
        let processes = self.processes();
        self.tree().end();
        storage::remove_file(&self.path(dirs)).or_log();
        processes
    }

    pub fn end_all_under(dirs: &Dirs, dir: &Path) -> Vec<Stray> {
        Self::under(dirs, dir)
            .iter()
            .flat_map(|strays| strays.end(dirs))
            .collect()
    }
}

impl Stray {
    /// Names the first few, for a message.
    pub fn listing(strays: &[Self]) -> String {
        text::first_few(&strays.iter().map(Self::to_string).collect::<Vec<_>>(), 10)
    }
}

impl fmt::Display for Stray {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "{} (pid {})",
            text::one_line(&self.name),
            self.identity.pid
        )
    }
}

fn records_dir(dirs: &Dirs) -> PathBuf {
    dirs.runtime().join("strays")
}
