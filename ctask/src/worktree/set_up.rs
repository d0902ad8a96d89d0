//! Makes a new worktree ready for work, and records what that made, since only that may be deleted
//! with the worktree.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{PORT_VARIABLE, Worktree};
use crate::config::{Config, Dirs};
use crate::git::{Checkout, RepoPath};
use crate::isolation::Purpose;
use crate::logging::OrLog;
use crate::storage::{self, Kind, Stamp};
use crate::{event, process, script};

const VERSION: u32 = 1;
const TEARDOWN_LIMIT: Duration = Duration::from_secs(600);
const RECORD_FILE: &str = "ctask-set-up.json";

/// It is stored in the worktree's git directory, and so moves and goes with the worktree. If it is
/// lost, more is kept than need be.
#[derive(Default, Deserialize, Serialize)]
pub(super) struct SetUpRecord {
    is_complete: bool,
    /// It only got the files to take to another machine, so there is nothing to tear down.
    #[serde(default)]
    is_only_furnished: bool,
    /// Each file outside a cache that set-up made or changed, as it left that file.
    pub files: HashMap<RepoPath, Stamp>,
}

#[derive(Default)]
pub struct SetUpOptions<'a> {
    /// These are added to `setup_command`'s variables.
    pub env: &'a [(&'a str, &'a str)],
    pub deadline: Option<Instant>,
    /// The paths of the agents' settings, which are copied if git has left them out.
    pub agent_files: Vec<String>,
    /// They are copied even if git does not ignore them. Only a job leaves such files out of its
    /// commit.
    pub is_for_job: bool,
    /// No agent has worked on the files, so in isolation set-up may reach any public host.
    pub is_fresh: bool,
    /// Another machine has put files there, which count as set-up's.
    pub has_given_files: bool,
}

impl Worktree {
    /// Does nothing if the worktree has been set up.
    pub fn set_up(&self, config: &Config, options: &SetUpOptions) -> Result<()> {
        if self.is_set_up() {
            return Ok(());
        }
        self.check_link()?;
        self.reserve_port(&config.dirs)?;
        self.clone_submodules()?;
        let has_copies = self.copy_files(options)? || options.has_given_files;
        let ran = config
            .setup_command
            .iter()
            .try_for_each(|script| self.run_script(&config.dirs, "setup_command", script, options));

        let mut record = SetUpRecord {
            is_complete: ran.is_ok(),
            ..SetUpRecord::default()
        };
        if has_copies || config.setup_command.is_some() {
            record.files = self.stamp_uncommitted_files().or_log().unwrap_or_default();
        }
        ran.and(self.save_set_up_record(&record))
    }

    /// Does the part of set-up that runs nothing, for work that is done on another machine.
    pub fn furnish(&self, options: &SetUpOptions) -> Result<()> {
        self.check_link()?;
        if self.record_path().is_some_and(|path| path.exists()) || !self.copy_files(options)? {
            return Ok(());
        }
        self.save_set_up_record(&SetUpRecord {
            is_complete: false,
            is_only_furnished: true,
            files: self.stamp_uncommitted_files()?,
        })
    }

    /// Returns whether there was anything to copy.
    fn copy_files(&self, options: &SetUpOptions) -> Result<bool> {
        let has_included = self.copy_included()?;
        let has_hooks = self.copy_hooks()?;
        let has_agent_files = self.copy_agent_files(&options.agent_files, options.is_for_job)?;
        Ok(has_included || has_hooks || has_agent_files)
    }

    fn save_set_up_record(&self, record: &SetUpRecord) -> Result<()> {
        let save = |path: PathBuf| storage::write_json(&path, Kind::Transient, VERSION, record);
        self.record_path().map_or(Ok(()), save)
    }

    /// Runs `teardown_command`, unless set-up never ran. A failure stops nothing, and is returned as
    /// a note for the user.
    pub fn tear_down(&self, dirs: &Dirs) -> Option<String> {
        self.record_path()?;
        match Config::as_last_trusted(dirs, &self.repository) {
            // On another machine's behalf, it is that one's command which counts.
            Ok(_) if crate::config::job_dir().is_some() => None,
            Ok(config) => self.tear_down_with(dirs, config.teardown_command.as_deref()),
            Err(error) => Some(format!("{error:#}")),
        }
    }

    pub fn tear_down_with(&self, dirs: &Dirs, script: Option<&str>) -> Option<String> {
        let was_set_up = self.record_path()?.exists() || !self.included.is_empty();
        let script = script.filter(|_| was_set_up && !self.set_up_record().is_only_furnished)?;
        let options = SetUpOptions {
            deadline: Some(Instant::now() + TEARDOWN_LIMIT),
            ..SetUpOptions::default()
        };
        let ran = self.run_script(dirs, "teardown_command", script, &options);
        ran.err().map(|error| format!("{error:#}"))
    }

    fn run_script(
        &self,
        dirs: &Dirs,
        setting: &str,
        script: &str,
        options: &SetUpOptions,
    ) -> Result<()> {
        let own = [
            (PORT_VARIABLE, self.reserve_port(dirs)?.to_string()),
            ("CTASK_REPOSITORY", self.repository.to_string_lossy().into()),
        ];
        let given = options
            .env
            .iter()
            .map(|&(name, value)| (name, value.into()));
        let env = given.chain(own).map(|(name, value)| (name.into(), value));
        let purpose = if options.is_fresh {
            Purpose::FreshSetUp
        } else {
            Purpose::Work
        };
        let mut command = script::command(script, &self.path, env.collect(), purpose)?;
        command.stdout(process::to_standard_error());
        let ended = event::with_progress(format!("running {setting}"), || {
            script::run(dirs, &mut command, options.deadline)
        });
        let code = ended
            .with_context(|| format!("cannot run {setting}"))?
            .with_context(|| format!("{setting} timed out"))?;
        ensure!(
            code == 0,
            "{setting} failed with exit code {code} in {}",
            self.path.display()
        );
        Ok(())
    }

    /// Returns a function that tells whether a file is just as set-up made it.
    pub fn files_from_set_up(&self) -> impl Fn(&RepoPath) -> bool {
        let record = self.set_up_record();
        move |path| {
            let found = path.under(&self.path).symlink_metadata().or_log();
            found.is_some_and(|found| record.files.get(path) == Some(&Stamp::of(&found)))
        }
    }

    pub fn is_set_up(&self) -> bool {
        self.set_up_record().is_complete
    }

    pub(super) fn set_up_record(&self) -> SetUpRecord {
        let record = self
            .record_path()
            .and_then(|path| storage::read_json(&path, VERSION).or_log()?);
        record.unwrap_or_default()
    }

    fn record_path(&self) -> Option<PathBuf> {
        let checkout = Checkout::at(&self.path).filter(|_| self.is_linked())?;
        Some(checkout.git_dir.join(RECORD_FILE))
    }
}
