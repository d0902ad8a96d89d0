//! Names a place where jobs can run, and says what can go wrong with one.

use std::fmt;
use std::num::NonZeroUsize;

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, Serialize};

use super::kubernetes::Namespace;
use super::{Host, known};
use crate::config::Dirs;

#[derive(Clone, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    Ssh(Host),
    Kubernetes(Namespace),
}

impl Target {
    /// Parses `ssh:HOST` or `k8s:NAMESPACE`, with `=SLOTS` if that follows. `ssh` alone stands for
    /// each host that `ctask remote` has.
    pub fn parse(dirs: &Dirs, text: &str) -> Result<Vec<(Self, Option<NonZeroUsize>)>> {
        let (name, slots) = text
            .split_once('=')
            .map_or((text, None), |(name, slots)| (name, Some(slots)));
        let slots = slots.map(str::parse).transpose();
        let slots = slots.with_context(|| format!("{text} must end with a number of slots"))?;
        let (kind, place) = name.split_once(':').unwrap_or((name, ""));
        let targets = match (kind.to_lowercase().as_str(), place) {
            ("ssh", "") => known::list(dirs)?.into_iter().map(Self::Ssh).collect(),
            ("ssh", host) => vec![Self::Ssh(host.parse()?)],
            ("k8s", namespace) => vec![Self::Kubernetes(Namespace::named(namespace)?)],
            _ => bail!("--on takes ssh:HOST or k8s:NAMESPACE, and not \"{text}\""),
        };
        ensure!(
            !targets.is_empty(),
            "there are no hosts; name one, or add it with `ctask remote add`"
        );
        Ok(targets.into_iter().map(|target| (target, slots)).collect())
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Ssh(host) => write!(f, "ssh:{host}"),
            Self::Kubernetes(namespace) => write!(f, "k8s:{}", namespace.name),
        }
    }
}

/// Why a job cannot be reached. Each has the reason, in words.
#[derive(Debug)]
pub enum Trouble {
    /// Nothing is known of the job, and it may be going on.
    Unreachable(String),
    /// The job is gone, through no fault of its own.
    Lost(String),
    /// The job is gone, and would fare no better elsewhere.
    Fatal(String),
    /// No job can start there.
    Unfit(String),
}

impl fmt::Display for Trouble {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (Self::Unreachable(reason)
        | Self::Lost(reason)
        | Self::Fatal(reason)
        | Self::Unfit(reason)) = self;
        f.write_str(&crate::text::one_line(reason))
    }
}

impl std::error::Error for Trouble {}
