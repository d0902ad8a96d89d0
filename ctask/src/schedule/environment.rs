//! Builds the environment of a scheduled run. It comes from the schedule and not from whoever
//! starts the run, so that a run started by hand behaves like one started by the timer.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Run, Schedule};
use crate::config::{Config, Source};
use crate::logging::OrLog;
use crate::plugin::{Plugins, Selection};
use crate::secrets::{self, env_file};
use crate::{event, memory, process};

pub(super) const RUN_VARIABLE: &str = "CTASK_SCHEDULE_RUN";
pub(super) const MARK_VARIABLE: &str = "CTASK_SCHEDULE_MARK";
pub(super) const EVENT_FILE_VARIABLE: &str = "CTASK_EVENT_FILE";

/// The variables that a schedule saves. They say who the user is and where things are, and none is
/// a secret.
const KEPT: &str = "HOME USER LOGNAME SHELL LANG LC_ALL TZ TMUX_TMPDIR XDG_CONFIG_HOME XDG_DATA_HOME XDG_CACHE_HOME \
    XDG_RUNTIME_DIR DBUS_SESSION_BUS_ADDRESS APPDATA COMPUTERNAME COMSPEC LOCALAPPDATA PATHEXT SYSTEMROOT TEMP TMP \
    USERNAME USERPROFILE";

/// These are saved too, like those that adapters name, unless they hold a secret.
const NETWORK: &str = "HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY http_proxy https_proxy all_proxy no_proxy \
    SSL_CERT_FILE SSL_CERT_DIR NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO";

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

        self.capture_for_agents(config)?;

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
            .map(lasting_form)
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

    /// Saves what an agent needs to find its login and reach the network.
    fn capture_for_agents(&mut self, config: &Config) -> Result<()> {
        let adapters = Plugins::discover(config, &Selection::default(), None)?.agent_variables();
        for name in NETWORK.split_whitespace().map(String::from).chain(adapters) {
            let Some(value) = std::env::var(&name).or_log() else {
                continue;
            };
            if !secrets::is_secret(&name, &value) {
                self.variables.insert(name, value);
            } else if self.env_file.is_none() {
                event::warn(format_args!(
                    "{name} holds a secret, so runs will not have it; put it in an --env-file"
                ));
            }
        }
        Ok(())
    }

    /// Returns the `PATH` that a run has.
    pub fn search_path(&self) -> Option<String> {
        let from_file = self
            .read_file()
            .or_log()
            .unwrap_or_default()
            .into_iter()
            .rfind(|(name, _)| name == "PATH");
        from_file
            .map(|(_, value)| value)
            .or_else(|| self.variables.get("PATH").cloned())
    }

    pub fn read_file(&self) -> Result<Vec<(String, String)>> {
        self.env_file
            .as_deref()
            .map_or(Ok(Vec::new()), env_file::read)
    }
}

/// Resolves a link that a version manager such as fnm makes for one shell. Any other link stays,
/// since it may be how an upgrade takes effect.
fn lasting_form(dir: PathBuf) -> PathBuf {
    let mut passing = vec![std::env::temp_dir(), "/tmp".into(), "/run/user".into()];
    passing.extend(std::env::var_os("XDG_RUNTIME_DIR").map(PathBuf::from));
    let is_for_one_shell = passing
        .iter()
        .any(|root| root.is_absolute() && dir.starts_with(root))
        || dir.to_string_lossy().contains("multishell");
    let real = is_for_one_shell.then(|| dunce::canonicalize(&dir).or_log());
    real.flatten().unwrap_or(dir)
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
