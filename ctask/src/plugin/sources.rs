//! Calls a plugin that is a schedule's event source.

use anyhow::{Result, anyhow, ensure};

use super::calls::failure;
use super::host::{Emitted, Facts, Input, Poll};
use super::manifest::Hook;
use super::registry::{Plugin, Plugins};

impl Plugins {
    fn source(&self, name: &str) -> Result<&Plugin> {
        let plugin = self.named(name)?;
        ensure!(plugin.settings.is_enabled(), "plugin {name} is disabled");
        ensure!(
            self.exports(plugin, Hook::Source)?,
            "plugin {name} is not an event source"
        );
        Ok(plugin)
    }

    /// Returns the triggers that a source offers. Fails if it could not be polled.
    pub fn triggers(&self, name: &str) -> Result<Vec<String>> {
        let plugin = self.source(name)?;
        let described = self
            .admit(plugin)
            .map_err(|cause| anyhow!(failure(plugin, Hook::Source, &cause)))?;
        Ok(described.manifest.triggers())
    }

    /// Gives `queue` what the source has found. The source's state is saved only after that, so
    /// that a crash in between loses no event.
    pub fn poll(
        &self,
        name: &str,
        facts: Facts,
        poll: Poll,
        queue: impl FnOnce(Vec<Emitted>) -> Result<()>,
    ) -> Result<()> {
        let plugin = self.source(name)?;
        let input = Input {
            work_dir: Some(facts.launch_path()),
            facts,
            poll,
            ..Input::default()
        };
        let plan = self
            .call(plugin, Hook::Source, input)
            .map_err(|cause| anyhow!(failure(plugin, Hook::Source, &cause)))?;
        queue(plan.emitted)?;
        self.save_state(&plugin.name, &plan.state)
    }
}
