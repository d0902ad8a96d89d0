//! Hands work to another ctask process that outlives this one, in a tmux pane or in the background,
//! and learns whether the work started. The work and the caller's environment travel in a private
//! file, which the other process deletes.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::config::Dirs;
use crate::event::{self, Event};
use crate::logging::OrLog;
use crate::storage::{self, Kind, entries_of};
use crate::{exit, process};

const VERSION: u32 = 1;
const CHECK_ALIVE_EVERY: Duration = Duration::from_millis(250);
/// A request this old was abandoned by both processes. It is deleted because it may hold secrets.
const ABANDONED_AFTER: Duration = Duration::from_secs(3600);
/// These variables describe the terminal. The worker's terminal is tmux's, so it keeps its own
/// values rather than taking the caller's.
const TERMINAL_VARIABLES: [&str; 7] = [
    "TERM",
    "TERM_PROGRAM",
    "TERM_PROGRAM_VERSION",
    "TMUX",
    "TMUX_PANE",
    "COLUMNS",
    "LINES",
];

#[derive(Deserialize, Serialize)]
struct StoredRequest<T> {
    work: T,
    env: Vec<(OsString, OsString)>,
}

#[derive(Deserialize, Serialize)]
#[serde(tag = "outcome", rename_all = "snake_case")]
enum Reply {
    Began { id: String },
    Failed { code: i32, message: String },
}

/// Returns the data directory that a request's directory is in.
pub fn data_dir_of(request: &Path) -> Option<&Path> {
    request.ancestors().nth(3)
}

/// The caller's side of a request to a worker process.
pub struct WorkerRequest {
    dir: tempfile::TempDir,
}

impl WorkerRequest {
    pub fn write(dirs: &Dirs, work: &impl Serialize) -> Result<Self> {
        let parent = dirs.runtime().join("requests");
        storage::create_private_dir(&parent)?;
        let is_abandoned = |dir: &&PathBuf| {
            dir.metadata()
                .and_then(|dir| dir.modified())
                .is_ok_and(|time| time.elapsed().is_ok_and(|age| age > ABANDONED_AFTER))
        };
        entries_of(&parent)
            .iter()
            .filter(is_abandoned)
            .try_for_each(|dir| storage::remove_tree(dir))?;
        let dir = tempfile::tempdir_in(parent)?;
        let request = StoredRequest {
            work,
            env: std::env::vars_os().collect(),
        };
        storage::replace(
            &dir.path().join("request.json"),
            Kind::Private,
            serde_json::to_vec(&request)?,
        )?;
        Ok(Self { dir })
    }

    /// Reads the request in the worker process, and takes on the caller's environment. This must be
    /// called before any thread is started.
    pub fn read<T: DeserializeOwned>(dir: &Path) -> Result<(Responder, T)> {
        let path = dir.join("request.json");
        let request = storage::read_json::<StoredRequest<T>>(&path, VERSION);
        storage::remove_file(&path)?;
        let StoredRequest { work, env } =
            request?.with_context(|| format!("{} is gone", path.display()))?;
        let is_callers =
            |(name, _): &(OsString, OsString)| !TERMINAL_VARIABLES.iter().any(|own| name == own);
        // SAFETY: the process has only this thread.
        unsafe {
            std::env::vars_os()
                .filter(is_callers)
                .for_each(|(name, _)| std::env::remove_var(name));
            env.into_iter()
                .filter(is_callers)
                .for_each(|(name, value)| std::env::set_var(name, value));
        }
        event::relay::to_file(Some(dir.join("messages")));
        Ok((Responder { dir: dir.into() }, work))
    }

    /// Returns the command, `ctask VERB DIR`, that starts a worker for this request.
    pub fn command(&self, verb: &str) -> Result<Vec<String>> {
        Ok(vec![
            process::own_path()?,
            verb.into(),
            self.dir.path().to_string_lossy().into(),
        ])
    }

    /// Waits for the worker to reply, and shows its messages so far. Returns the id of what the
    /// worker began, or its error.
    pub fn await_start(&self, mut is_alive: impl FnMut() -> bool) -> Result<String> {
        let path = self.dir.path().join("reply.json");
        let mut is_pending = || !process::poll(CHECK_ALIVE_EVERY, || path.exists()) && is_alive();
        if is_pending() {
            event::with_progress("starting", || while is_pending() {});
        }
        let relayed = event::relay::read(&self.dir.path().join("messages"));
        relayed
            .into_iter()
            .filter(Event::is_remark)
            .for_each(event::emit);
        match storage::read_json(&path, VERSION)? {
            Some(Reply::Began { id }) => Ok(id),
            Some(Reply::Failed { code, message }) => Err(exit::error(code, message)),
            None => bail!("the background ctask ended before it could start"),
        }
    }
}

/// The worker's side of a request, through which it replies to the caller.
pub struct Responder {
    dir: PathBuf,
}

impl Responder {
    pub fn began(&self, id: &str) {
        self.reply(&Reply::Began { id: id.into() });
    }

    pub fn failed(&self, error: &anyhow::Error) {
        self.reply(&Reply::Failed {
            code: exit::code_of(error),
            message: format!("{error:#}"),
        });
    }

    fn reply(&self, reply: &Reply) {
        event::relay::to_file(None);
        // The write fails if the caller has stopped listening, which does not affect the worker.
        storage::write_json(&self.dir.join("reply.json"), Kind::Private, VERSION, reply).or_log();
    }
}
