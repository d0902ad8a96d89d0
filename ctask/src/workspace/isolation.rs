//! Remembers whether a workspace is isolated. `mode` in `task.yaml` shows it, but an agent can write
//! there, so that can only turn isolation on.

use anyhow::Result;

use super::{Workspace, metadata};
use crate::config::{Backend, Dirs, Widening};
use crate::isolation::{Policy, Zone};
use crate::logging::OrLog;

pub(super) fn mode_name(policy: Option<&Policy>) -> &'static str {
    policy.map_or("local", |policy| policy.backend.name())
}

impl Workspace {
    /// Returns how it has been isolated. One that was copied here has only its `mode` to tell by.
    pub fn isolation(&self) -> Option<Policy> {
        Zone::follow_to(&self.path).or_log();
        let is_named = |backend: &Backend| self.metadata.mode.eq_ignore_ascii_case(backend.name());
        let named = [Backend::Sandbox, Backend::Container]
            .into_iter()
            .find(is_named);
        Zone::policy_at(&self.path).or(named.map(|backend| Policy {
            backend,
            image: None,
            widening: Widening::default(),
            repository: None,
        }))
    }

    pub fn isolate(&mut self, dirs: &Dirs, policy: Option<&Policy>) -> Result<()> {
        let was_isolated = self.isolation().is_some();
        Zone::set(&self.path, policy)?;
        let mode = mode_name(policy);
        if self.metadata.mode != mode && (was_isolated || policy.is_some()) {
            self.metadata = metadata::update(&self.path, &dirs.locks(), |metadata| {
                metadata.mode = mode.into()
            })?;
        }
        Ok(())
    }
}
