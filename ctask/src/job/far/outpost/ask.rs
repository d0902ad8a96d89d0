//! Passes an agent's commands about tasks and memory to the machine that sent its job.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Outpost, VERSION};
use crate::job::far::messages::{Answer, Ask};
use crate::logging::OrLog;
use crate::process;
use crate::storage::{self, Kind};

/// An agent gives up on a tool after a minute.
const PATIENCE: Duration = Duration::from_secs(45);

/// Has the near side run a ctask command, for the try in `dir`. Returns its exit code, its output and
/// its errors.
pub fn ask_home(dir: &Path, args: Vec<String>, input: String) -> Result<(i32, String, String)> {
    let asks = Outpost { dir: dir.into() }.asks();
    storage::create_private_dir(&asks)?;
    let path = asks.join(uuid::Uuid::now_v7().simple().to_string());
    let (question, answer) = (path.with_extension("ask"), path.with_extension("answer"));
    storage::write_json(&question, Kind::Private, VERSION, &Ask { args, input })?;
    process::poll(PATIENCE, || answer.exists());
    storage::remove_file(&question)?;
    let reply: Option<Answer> = storage::read_json(&answer, VERSION)?;
    storage::remove_file(&answer)?;
    let reply = reply.context(
        "the project's tasks and memory cannot be reached now; put this in your report instead",
    )?;
    Ok((reply.code, reply.stdout, reply.stderr))
}

impl Outpost {
    /// Returns the commands that are waiting, each with its id. None is returned twice, since a
    /// command that is run again would add its task again.
    pub(super) fn take_asks(&self) -> Vec<(String, Ask)> {
        let take = |path: &Path| {
            path.extension().filter(|kind| *kind == "ask")?;
            let ask = storage::read_json(path, VERSION).or_log()??;
            fs_err::remove_file(path).or_log()?;
            Some((path.file_stem()?.to_str()?.to_string(), ask))
        };
        storage::entries_of(&self.asks())
            .iter()
            .filter_map(|path| take(path))
            .collect()
    }

    pub(super) fn give_answer(&self, id: &str, answer: &Answer) -> Result<()> {
        storage::write_json(
            &self.asks().join(format!("{id}.answer")),
            Kind::Private,
            VERSION,
            answer,
        )
    }
}
