//! Decides how a place is isolated, from the flags, the place's past and the settings.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Errand, Purpose, Zone, confine, system};
use crate::config::{Backend, Config, Widening};
use crate::git::Checkout;
use crate::{process, storage};

const DEVCONTAINER_FILES: [&str; 2] = [".devcontainer/devcontainer.json", ".devcontainer.json"];
const DEVCONTAINER_LIMIT: u64 = 1 << 20;
const TRIAL_TIME: Duration = Duration::from_secs(120);

/// What the user's flags say.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Choice {
    #[default]
    AsBefore,
    Off,
    Sandbox,
    Container {
        image: Option<String>,
    },
}

#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
pub struct Policy {
    pub backend: Backend,
    /// A container has one.
    pub image: Option<String>,
    pub widening: Widening,
    /// The places of one repository share their caches.
    pub repository: Option<PathBuf>,
}

impl Choice {
    /// Returns the policy for work on `checkout`, or fails if it cannot be had. `earlier` is the one
    /// that the place or the task had.
    pub fn resolve(
        &self,
        config: &Config,
        earlier: Option<&Policy>,
        checkout: Option<&Path>,
    ) -> Result<Option<Policy>> {
        let earlier_image = earlier.and_then(|policy| policy.image.clone());
        let (backend, image) = match (
            self,
            earlier.map(|policy| policy.backend).or(config.isolation),
        ) {
            (Self::Off, _) | (Self::AsBefore, None) => return Ok(None),
            (Self::AsBefore, Some(backend)) => (backend, earlier_image),
            (Self::Sandbox, _) => (Backend::Sandbox, None),
            (Self::Container { image }, _) => (Backend::Container, image.clone().or(earlier_image)),
        };
        system::find_launcher(backend)?;
        let repository = checkout
            .and_then(Checkout::containing)
            .map(|found| found.repository_root());
        let image = match image.or(config.image.clone()) {
            _ if backend == Backend::Sandbox => None,
            Some(image) => Some(image),
            None => Some(devcontainer_image(repository.as_deref())?),
        };
        if let Some(name) = &image {
            ensure!(
                name.starts_with(|c: char| c.is_ascii_alphanumeric()),
                "\"{name}\" is not the name of an image"
            );
        }
        Ok(Some(Policy {
            backend,
            image,
            widening: config.sandbox.clone(),
            repository,
        }))
    }
}

impl Policy {
    /// Tells whether programs come from an image, and so need not be installed here.
    pub fn brings_programs(policy: Option<&Self>) -> bool {
        policy.is_some_and(|policy| policy.backend == Backend::Container)
    }

    /// Runs a program under this policy, in an empty directory, to show that it can be done.
    pub fn try_out(&self) -> Result<()> {
        let scratch = tempfile::tempdir()?;
        let root = dunce::canonicalize(scratch.path())?;
        let zone = Zone::declare(&root, self)?;
        let run = || {
            let mut command = Command::new(super::CTASK);
            command.arg("--version").current_dir(&root);
            let mut command = confine(command, Errand::new(Purpose::Work))?;
            process::capture(&mut command, Instant::now() + TRIAL_TIME, 1 << 20)
        };
        let output = run();
        zone.erase()?;
        let output = output?;
        ensure!(
            output.code == 0,
            "{}",
            output.stderr.replace("[ctask] ", "").trim()
        );
        Ok(())
    }
}

fn devcontainer_image(repository: Option<&Path>) -> Result<String> {
    const ADVICE: &str = "pass --image, or set `image`";
    let mut files = repository
        .into_iter()
        .flat_map(|root| DEVCONTAINER_FILES.map(|name| root.join(name)));
    let file = files.find(|file| file.exists());
    let file = file.with_context(|| {
        format!("a container needs an image, and there is no devcontainer.json; {ADVICE}")
    })?;
    let text = storage::read_text(&file, DEVCONTAINER_LIMIT)?.unwrap_or_default();
    let description: serde_json::Value =
        jsonc_parser::parse_to_serde_value(&text, &Default::default())
            .with_context(|| format!("cannot parse {}", file.display()))?;
    let image = description["image"].as_str().map(String::from);
    image.with_context(|| {
        format!(
            "{} names no image, and ctask builds none; build it, and {ADVICE}",
            file.display()
        )
    })
}
