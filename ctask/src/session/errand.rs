//! Hands work to another ctask process that outlives this one, in a tmux pane or in the background, and hears how it
//! began. The work and the caller's environment travel in a private file, which the other process deletes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::storage::{self, Kind, entries_of};
use crate::{exit, process, ui};

const VERSION: u32 = 1;
const CHECK_ALIVE_EVERY: Duration = Duration::from_millis(250);
/// An errand this old was abandoned by both sides, and may hold secrets.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// These describe the terminal, which is now tmux's.
const TERMINAL_VARIABLES: [&str; 7] =
    ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION", "TMUX", "TMUX_PANE", "COLUMNS", "LINES"];

#[derive(Deserialize, Serialize)]
struct Order<T> {
    work: T,
    env: Vec<(OsString, OsString)>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
enum Reply {
    Began { id: String },
    Failed { code: i32, message: String },
}

/// The caller's end.
pub struct Errand {
    dir: tempfile::TempDir,
}

impl Errand {
    pub fn post(dirs: &Dirs, work: &impl Serialize) -> Result<Self> {
        let parent = dirs.runtime().join("errands");
        storage::create_private_dir(&parent)?;
        let is_abandoned = |dir: &&PathBuf| {
            dir.metadata()
                .and_then(|dir| dir.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
        };
        entries_of(&parent).iter().filter(is_abandoned).try_for_each(|dir| storage::remove_tree(dir))?;
        let dir = tempfile::tempdir_in(parent)?;
        let order = Order { work, env: std::env::vars_os().collect() };
        storage::replace(&dir.path().join("order.json"), Kind::Private, serde_json::to_vec(&order)?)?;
        Ok(Self { dir })
    }

    /// The command that takes the errand up as `ctask VERB DIR`.
    pub fn command(&self, verb: &str) -> Result<Vec<String>> {
        Ok(vec![process::own_path()?, verb.into(), self.dir.path().to_string_lossy().into()])
    }

    /// Shows what the other process has said so far, and returns the id of what it began, or its error.
    pub fn await_start(&self, mut is_alive: impl FnMut() -> bool) -> Result<String> {
        let path = self.dir.path().join("reply.json");
        let mut is_pending = || !process::poll(CHECK_ALIVE_EVERY, || path.exists()) && is_alive();
        if is_pending() {
            ui::with_progress("starting", || while is_pending() {});
        }
        let messages = storage::read_text(&self.dir.path().join("messages"), 1 << 20)?.unwrap_or_default();
        messages.split_terminator('\0').for_each(ui::status);
        match storage::read_json(&path, VERSION)? {
            Some(Reply::Began { id }) => Ok(id),
            Some(Reply::Failed { code, message }) => Err(exit::error(code, message)),
            None => bail!("the background ctask ended before it could start"),
        }
    }
}

/// The other process's end.
pub struct Courier {
    dir: PathBuf,
}

impl Courier {
    /// Takes on the caller's environment. Call it before any thread is started.
    pub fn accept<T: DeserializeOwned>(dir: &Path) -> Result<(Self, T)> {
        let path = dir.join("order.json");
        let order = storage::read_json::<Order<T>>(&path, VERSION);
        storage::remove_file(&path)?;
        let Order { work, env } = order?.with_context(|| format!("{} is gone", path.display()))?;
        let is_callers = |(name, _): &(OsString, OsString)| !TERMINAL_VARIABLES.iter().any(|own| name == own);
        // SAFETY: the process has only this thread.
        unsafe {
            std::env::vars_os().filter(is_callers).for_each(|(name, _)| std::env::remove_var(name));
            env.into_iter().filter(is_callers).for_each(|(name, value)| std::env::set_var(name, value));
        }
        ui::copy_messages_to(Some(dir.join("messages")));
        Ok((Self { dir: dir.into() }, work))
    }

    pub fn began(&self, id: &str) {
        self.reply(&Reply::Began { id: id.into() });
    }

    pub fn failed(&self, error: &anyhow::Error) {
        self.reply(&Reply::Failed { code: exit::code_of(error), message: format!("{error:#}") });
    }

    fn reply(&self, reply: &Reply) {
        ui::copy_messages_to(None);
        // This fails if the caller has stopped listening, which changes nothing here.
        let _ = storage::write_json(&self.dir.join("reply.json"), Kind::Private, VERSION, reply);
    }
}
