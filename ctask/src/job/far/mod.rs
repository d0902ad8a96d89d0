//! Runs a job's agent and its check on another machine.
//!
//! The job keeps a worktree here, in which nothing is run. Its files go out as a commit, the far side
//! takes a copy of the job from Prepare to Commit, and the files come back as uncommitted work. So
//! Review, Commit and Land happen here as for any other job, and need not trust the far side.
//!
//! Each try is a `posting`, which is recorded before anything is sent and until the far side has
//! been cleaned up. The `outpost` is the far side.

mod cargo;
mod collect;
mod connection;
mod dispatch;
mod fleet;
mod follow;
mod messages;
mod order;
pub mod outpost;
mod posting;
mod preflight;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
pub use collect::{collect_abandoned, stop_all};
pub use dispatch::check;
pub use posting::Posting;
pub use preflight::preflight;
use serde::{Deserialize, Serialize};

use super::{Job, Location, Settings};
use crate::config::{Backend, Config};
use crate::git::wary;
use crate::isolation::Choice;
use crate::remote::Target;
use crate::secrets::{KeyFile, env_file};

/// Where jobs are sent, and with what.
#[derive(Clone, Deserialize, Serialize)]
pub struct Away {
    /// Each with the most jobs that it takes at once, if the user has said.
    pub targets: Vec<(Target, Option<NonZeroUsize>)>,
    /// The variables that the far side gets.
    pub env_file: Option<PathBuf>,
    /// The image of a pod.
    image: Option<String>,
    /// How a job is isolated on an ssh host.
    isolation: Choice,
}

impl Away {
    /// Takes the values of `--on`. There is nothing if there are none.
    pub fn to(
        config: &Config,
        places: &[String],
        env_file: Option<PathBuf>,
    ) -> Result<Option<Self>> {
        let mut targets = Vec::<(Target, _)>::new();
        for place in places {
            for (target, slots) in Target::parse(&config.dirs, place)? {
                targets.retain(|(known, _)| *known != target);
                targets.push((target, slots));
            }
        }
        Ok((!targets.is_empty()).then_some(Self {
            targets,
            env_file,
            image: None,
            isolation: Choice::AsBefore,
        }))
    }

    /// Returns how many jobs it takes at once, if a target with no stated number takes `each`.
    pub fn slots(&self, each: usize) -> usize {
        let slots = self
            .targets
            .iter()
            .map(|(_, slots)| slots.map_or(each, NonZeroUsize::get));
        slots.fold(0, usize::saturating_add)
    }

    /// With Kubernetes, `--image` is the pod's.
    pub(super) fn choose_isolation(
        &mut self,
        config: &Config,
        flags: &Choice,
        is_place_isolated: bool,
    ) -> Result<()> {
        let has_pods = self
            .targets
            .iter()
            .any(|(target, _)| matches!(target, Target::Kubernetes(_)));
        let mut flags = flags.clone();
        if let Choice::Container { image } = &mut flags
            && has_pods
        {
            self.image = image.take().or(self.image.take());
            flags = Choice::AsBefore;
        }
        self.image = self.image.take().or(config.image.clone());
        ensure!(
            !has_pods || self.image.is_some(),
            "a pod needs an image with git, the agent and ctask; pass --image"
        );
        let earlier = Some(self.isolation.clone()).filter(|choice| *choice != Choice::AsBefore);
        self.isolation = match (flags, config.isolation) {
            (Choice::AsBefore, _) if let Some(earlier) = earlier => earlier,
            (Choice::AsBefore, Some(Backend::Container)) => Choice::Container {
                image: self.image.clone(),
            },
            (Choice::AsBefore, Some(Backend::Sandbox)) => Choice::Sandbox,
            (Choice::AsBefore, None) if is_place_isolated => Choice::Sandbox,
            (Choice::Container { image }, _) => Choice::Container {
                image: image.or(self.image.clone()),
            },
            (other, _) => other,
        };
        Ok(())
    }

    pub(super) fn is_isolated(&self) -> bool {
        let has_only_pods = self
            .targets
            .iter()
            .all(|(target, _)| matches!(target, Target::Kubernetes(_)));
        has_only_pods || matches!(self.isolation, Choice::Sandbox | Choice::Container { .. })
    }

    fn variables(&self) -> Result<Vec<(String, String)>> {
        let mut variables = self
            .env_file
            .as_deref()
            .map_or(Ok(Vec::new()), env_file::read)?;
        // A schedule's file may have these, which are about this machine.
        variables.retain(|(name, _)| !["HOME", "PATH"].contains(&name.as_str()));
        Ok(variables)
    }
}

impl Job {
    /// A job that has begun here stays here, and one that has begun elsewhere is never run here.
    pub(super) fn choose_where(&mut self, settings: &Settings) {
        let is_new = self.baseline.is_none() && !matches!(self.location, Location::Checkout);
        if let Some(away) = settings
            .away
            .as_ref()
            .filter(|_| is_new || self.away.is_some())
        {
            self.key_file = away
                .env_file
                .clone()
                .map(KeyFile::at)
                .or(self.key_file.take());
            self.away = Some(away.clone());
        }
    }

    /// Keeps git from running a hook or a filter that has come from another machine.
    pub(super) fn distrust_if_away(&self) -> Result<()> {
        self.away
            .as_ref()
            .map_or(Ok(()), |_| wary::distrust(self.key.as_ref()))
    }
}
