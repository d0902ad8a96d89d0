//! Installs ctask in the system's own scheduler, so that schedules start on time.

mod cron;
mod launchd;
mod systemd;

use std::fmt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::config::{Config, Dirs};
use crate::logging::OrLog;
use crate::process::Logged;
use crate::storage::{self, Kind};
use crate::{event, process, text};

const VERSION: u32 = 1;

#[derive(Clone, Copy, Deserialize, PartialEq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum System {
    Systemd,
    Launchd,
    #[value(alias = "crontab")]
    Cron,
}

impl fmt::Display for System {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Systemd => "systemd",
            Self::Launchd => "launchd",
            Self::Cron => "cron",
        })
    }
}

#[derive(Deserialize, Serialize)]
struct Record {
    system: System,
}

/// The program and environment that the system's scheduler runs.
struct Job {
    program: String,
    env: Vec<(&'static str, String)>,
}

impl Job {
    /// Builds the job with a minimal environment, since runs bring their own. It is enough to find
    /// the store, and to find the agent for a run that has no other `PATH`.
    fn new(config: &Config) -> Result<Self> {
        let program = process::own_path()?;
        let agent = process::split_command(&config.agent_line(&config.agent))?.swap_remove(0);
        // Only the needed part of PATH is kept, because cron refuses a long line.
        let needed = [&program, &agent, "node", "git", "tmux", "sh"].map(process::find_program);
        let mut dirs: Vec<_> = needed
            .iter()
            .flatten()
            .filter_map(|path| path.parent())
            .collect();
        dirs.extend(["/usr/local/bin", "/usr/bin", "/bin"].map(Path::new));
        let distinct = dirs
            .iter()
            .enumerate()
            .filter(|(index, dir)| !dirs[..*index].contains(dir))
            .map(|(_, dir)| dir);
        let mut env = vec![(
            "PATH",
            std::env::join_paths(distinct)?
                .to_string_lossy()
                .into_owned(),
        )];
        let homes = ["HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"];
        env.extend(
            homes
                .into_iter()
                .filter_map(|name| Some((name, std::env::var(name).or_log()?))),
        );
        if let Some(odd) = env
            .iter()
            .map(|(_, value)| value)
            .chain([&program])
            .find(|text| text.contains(char::is_control))
        {
            bail!(
                "no scheduler can take the control character in {}",
                text::one_line(odd)
            );
        }
        Ok(Self { program, env })
    }
}

impl System {
    pub fn best() -> Result<Self> {
        let has_cron = process::find_program("crontab").is_some();
        Ok(match () {
            () if cfg!(target_os = "macos") => Self::Launchd,
            () if systemd::is_available() && (!has_cron || systemd::linger().is_ok()) => {
                Self::Systemd
            }
            () if has_cron => Self::Cron,
            () => bail!(
                "found no systemd, launchd or crontab; have your scheduler run `ctask schedule tick` every minute, or \
                 leave `ctask schedule daemon` running"
            ),
        })
    }

    fn uninstall(self) -> Result<bool> {
        match self {
            Self::Systemd => systemd::uninstall(),
            Self::Launchd => launchd::uninstall(),
            Self::Cron => cron::uninstall(),
        }
    }
}

pub(super) fn record_path(dirs: &Dirs) -> PathBuf {
    dirs.data.join("timer.json")
}

pub(super) fn installed(dirs: &Dirs) -> Option<System> {
    storage::read_json::<Record>(&record_path(dirs), VERSION)
        .or_log()?
        .map(|record| record.system)
}

/// Returns the text that would be installed in the given system.
pub fn render(config: &Config, system: System) -> Result<String> {
    let job = Job::new(config)?;
    Ok(match system {
        System::Systemd => systemd::unit(&job),
        System::Launchd => launchd::plist(&job),
        System::Cron => cron::line(&job),
    })
}

pub fn install(config: &Config, system: Option<System>) -> Result<System> {
    let system = system.map_or_else(System::best, Ok)?;
    let text = render(config, system)?;
    match system {
        System::Systemd => systemd::install(&text),
        System::Launchd => launchd::install(&text),
        System::Cron => cron::install(&text),
    }?;
    if let Some(earlier) = installed(&config.dirs).filter(|earlier| *earlier != system) {
        earlier.uninstall().map(drop).unwrap_or_else(event::warn);
    }
    storage::create_private_dir(&config.dirs.data)?;
    storage::write_json(
        &record_path(&config.dirs),
        Kind::Record,
        VERSION,
        &Record { system },
    )
    .map(|()| system)
}

/// Removes ctask from every scheduler, and returns those that it was installed in. Runs that have
/// begun continue.
pub fn uninstall(dirs: &Dirs) -> Result<Vec<System>> {
    let mut removed = Vec::new();
    for system in [System::Systemd, System::Launchd, System::Cron] {
        removed.extend(system.uninstall()?.then_some(system));
    }
    storage::remove_file(&record_path(dirs)).map(|()| removed)
}

fn home() -> Result<PathBuf> {
    dirs::home_dir().context("cannot find your home directory; set HOME")
}

fn write_file(path: &Path, text: &str) -> Result<()> {
    path.parent().map(fs_err::create_dir_all).transpose()?;
    storage::replace(path, Kind::Document, text)
}

/// Runs a system tool and returns its output, or an error if the tool fails.
fn tool(words: &[&str]) -> Result<String> {
    let output = Command::new(words[0])
        .args(&words[1..])
        .logged_output()
        .with_context(|| format!("cannot run {}", words[0]))?;
    ensure!(
        output.status.success(),
        "`{}` failed: {}",
        words.join(" "),
        String::from_utf8_lossy(&output.stderr).trim()
    );
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
