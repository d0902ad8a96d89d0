//! Builds the environment of a scheduled run. It comes from the schedule and not from whoever
//! starts the run, so that a run started by hand behaves like one started by the timer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Run, Schedule, env_file};
use crate::config::{Config, Source};
use crate::logging::OrLog;
use crate::{memory, process, storage};

pub(super) const RUN_VARIABLE: &str = "CTASK_SCHEDULE_RUN";
pub(super) const MARK_VARIABLE: &str = "CTASK_SCHEDULE_MARK";
pub(super) const EVENT_FILE_VARIABLE: &str = "CTASK_EVENT_FILE";

const FILE_LIMIT: u64 = 1 << 20;

/// The variables that a schedule saves. They say who the user is and where things are, and none is
/// a secret.
const KEPT: &str = "HOME USER LOGNAME SHELL LANG LC_ALL TZ TMUX_TMPDIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME \
    XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS APPDATA COMPUTERNAME COMSPEC LOCALAPPDATA PATHEXT SYSTEMROOT TEMP TMP \
    USERNAME USERPROFILE";

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Environment {
    pub variables: BTreeMap<String, String>,
    /// A file of variables that is read at each attempt. Its contents are never stored.
    pub env_file: Option<PathBuf>,
}

impl Environment {
    /// Saves this process's paths and ctask settings. Saved variables that this process lacks are
    /// kept, so that an update from a bare shell breaks nothing.
    pub fn capture(&mut self, config: &Config) -> Result<()> {
        let present = KEPT
            .split_whitespace()
            .filter_map(|name| Some((name.to_string(), std::env::var(name).or_log()?)));
        let settings = config
            .origins
            .iter()
            .filter(|origin| origin.source == Source::Environment);
        self.variables.extend(
            present.chain(
                settings.filter_map(|origin| Some((origin.variable(), origin.value.clone()?))),
            ),
        );

        let paths = [
            std::env::var("PATH").or_log(),
            self.variables.remove("PATH"),
        ];
        let own = Path::new(&process::own_path()?).parent().map(PathBuf::from);
        let mut dirs = Vec::new();
        for dir in paths
            .iter()
            .flatten()
            .flat_map(std::env::split_paths)
            .chain(own)
        {
            if dir.is_absolute() && !dirs.contains(&dir) {
                dirs.push(dir);
            }
        }
        self.variables.insert(
            "PATH".into(),
            std::env::join_paths(dirs)?.to_string_lossy().into(),
        );
        Ok(())
    }

    pub(super) fn read_file(&self) -> Result<Vec<(String, String)>> {
        let Some(path) = &self.env_file else {
            return Ok(Vec::new());
        };
        let text = storage::read_text(path, FILE_LIMIT)?;
        let text =
            text.with_context(|| format!("the env file {} does not exist", path.display()))?;
        env_file::parse(&text).with_context(|| format!("cannot use {}", path.display()))
    }
}

/// Returns the environment variables that tell a run about itself.
pub(super) fn run_variables(schedule: &Schedule, run: &Run) -> Vec<(&'static str, String)> {
    let always = [
        (memory::SCHEDULE_VARIABLE, schedule.id.clone()),
        ("CTASK_SCHEDULE_NAME", schedule.name.clone()),
        (RUN_VARIABLE, run.id.to_string()),
        (MARK_VARIABLE, run.mark()),
    ];
    let event = [
        ("CTASK_EVENT_TRIGGER", &run.trigger_name),
        ("CTASK_EVENT_ID", &run.event_id),
    ];
    always
        .into_iter()
        .chain(
            event
                .into_iter()
                .filter_map(|(name, value)| Some((name, value.clone()?))),
        )
        .collect()
}
