//! Notes the moment at which a run was killed.
//!
//! A task in the checkout shares its files with the user. After a crash, only the time of each
//! change tells whose it is. So such a run starts a second, idle process. When the run dies without
//! a word, that process ends the run's agent, notes the time, and takes stock as the run would
//! have.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::SystemTime;

use anyhow::{Context, Result};

use super::Control;
use super::control::GIT_FINISHES;
use crate::config::Dirs;
use crate::job::Job;
use crate::logging::OrLog;
use crate::process::{self, Logged, Tree};
use crate::session::{self, RUN_VARIABLE};
use crate::storage::{self, Lock};

/// The run and its witness hold this lock, so the next run waits for both.
const WITNESS_LOCK: &str = "witness.lock";
/// The run's other children hold this one, which shows at a glance whether any is alive.
const CHILDREN_LOCK: &str = "children.lock";

pub struct Witness {
    process: Child,
    _children: Lock,
}

impl Witness {
    pub fn start(control: &Control) -> Result<Self> {
        let lock = Lock::acquire(&control.dir.join(WITNESS_LOCK), &control.dir)?;
        let mut command = Command::new(process::own_path()?);
        command
            .arg("__witness")
            .arg(&control.dir)
            .stdin(Stdio::piped())
            .stdout(lock.share()?)
            .stderr(Stdio::null());
        let process = process::shelter(&mut command)
            .logged_spawn()
            .context("cannot start ctask's witness")?;

        // What an earlier run left running may still hold the old file.
        let path = control.dir.join(CHILDREN_LOCK);
        storage::remove_file(&path)?;
        let children = Lock::acquire(&path, &control.dir)?;
        children.pass_to_children()?;
        Ok(Self {
            process,
            _children: children,
        })
    }

    /// Tells the witness that the run has ended in good order.
    pub fn dismiss(mut self) {
        if let Some(mut pipe) = self.process.stdin.take() {
            pipe.write_all(b"\n").or_log();
        }
        self.process.wait().or_log();
    }
}

/// This is the witness's own process.
pub fn serve(state_dir: &Path) -> Result<()> {
    // The clock is ready beforehand, so that the time is taken the moment that the run dies.
    let clock = FileClock::in_dir(state_dir)?;
    if std::io::stdin().read(&mut [0])? > 0 {
        return Ok(());
    }
    let mut last_alive = clock.now();
    let has_children = || Lock::is_held(&state_dir.join(CHILDREN_LOCK));
    if has_children() {
        process::poll(GIT_FINISHES, || !has_children());
        last_alive = clock.now();
    }
    let control = Control::open(state_dir.into()).context("the run left no record")?;
    let run = control.latest().context("the run left no record")?;
    if end_processes(&run.id) {
        last_alive = clock.now();
    }
    settle(&Dirs::find()?, &control, Some(last_alive?))
}

/// Deals with the last run if it was killed, unless its witness already has.
pub fn recover(dirs: &Dirs, control: &Control) -> Result<()> {
    let _witness_has_ended = Lock::acquire(&control.dir.join(WITNESS_LOCK), &control.dir)?;
    let Some(killed) = control.killed_run() else {
        return Ok(());
    };
    process::poll(GIT_FINISHES, || {
        process::marked_with(RUN_VARIABLE, &killed.id).is_empty()
    });
    if end_processes(&killed.id) {
        return settle(dirs, control, None);
    }
    // The witness died too. No task can have written since the machine started. If the machine has
    // not been down, the last sign of life has to do, and later changes are left to the user.
    let signs = storage::entries_of(&control.dir.join("attempts"))
        .into_iter()
        .chain([control.dir.join("runner.json")]);
    let last_sign = signs
        .filter_map(|path| path.metadata().and_then(|file| file.modified()).or_log())
        .max();
    let had_witness = control.dir.join(CHILDREN_LOCK).exists();
    settle(
        dirs,
        control,
        last_sign.max(process::boot_time()).filter(|_| had_witness),
    )
}

/// Returns whether there were any.
fn end_processes(run_id: &str) -> bool {
    let tree = Tree::new(None, RUN_VARIABLE, run_id);
    let were_any = !tree.members().is_empty();
    tree.end();
    were_any
}

fn settle(dirs: &Dirs, control: &Control, last_alive: Option<SystemTime>) -> Result<()> {
    let site = &control.place.site;
    site.restore_metadata(dirs).or_log();
    let project = session::project_at(dirs, &site.launch_path(), None);
    Job::settle_after_kill(dirs, &control.place, &project, &control.dir, last_alive)
}

/// The clock that stamps files, which lags behind the real one.
struct FileClock(std::fs::File);

impl FileClock {
    fn in_dir(dir: &Path) -> Result<Self> {
        Ok(Self(tempfile::tempfile_in(dir)?))
    }

    fn now(&self) -> Result<SystemTime> {
        let stamp = || {
            (&self.0).write_all(b"now")?;
            Ok(storage::changed_at(&self.0.metadata()?))
        };
        // Once a file's fresh time has been read, Linux stamps the next write exactly, and no later
        // write earlier.
        stamp().and_then(|_| stamp())
    }
}
