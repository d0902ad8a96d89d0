//! The parts of the host that concern an isolated session.

use std::path::{Component, Path, PathBuf};
use std::process::Command;

use wasmtime::{Result, bail, ensure};

use super::{Action, Call};
use crate::config::HostRule;
use crate::isolation::{self, Errand, Need, Purpose};

pub(super) fn place_in_home(place: &str) -> Result<PathBuf> {
    let is_plain = Path::new(place)
        .components()
        .all(|part| matches!(part, Component::Normal(_)));
    ensure!(
        is_plain && !place.is_empty(),
        "\"{place}\" is not a plain path below the home"
    );
    Ok(place.into())
}

impl Call {
    pub(super) fn add_need(&mut self, bytes: usize, need: Need) -> Result<()> {
        self.act(bytes, Action::Need(need))
    }

    pub(super) fn add_hosts(&mut self, hosts: &str) -> Result<()> {
        for host in hosts.split_whitespace() {
            match HostRule::parse(host) {
                Ok(rule) => self.add_need(host.len(), Need::Host(rule))?,
                Err(error) => bail!("{error}"),
            }
        }
        Ok(())
    }

    /// A program that a plugin runs in an isolated directory could run what was planted there. It
    /// gets what the adapter has asked for so far, but for logins.
    pub(super) fn confine(&self, command: Command) -> Result<Command, String> {
        let mut errand = Errand::new(Purpose::Work);
        for action in &self.plan.actions {
            match action {
                Action::Need(Need::Login { .. }) => {}
                Action::Need(need) => errand.needs.push(need.clone()),
                _ => {}
            }
        }
        isolation::confine(command, errand).map_err(|error| format!("{error:#}"))
    }

    /// An isolated agent's hook could name any file, which ctask would then read outside.
    pub(super) fn may_be_transcript(&self, path: &str) -> bool {
        let path = Path::new(path);
        let goes_up = path.components().any(|part| part == Component::ParentDir);
        let home = self.input.request.isolated_home.as_ref();
        home.is_none_or(|home| path.starts_with(home) && !goes_up)
    }
}
