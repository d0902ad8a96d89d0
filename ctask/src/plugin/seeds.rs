//! Calls the seed hooks. Those that may steer a new workspace run before it exists, and their files
//! are written with the others'.

use std::path::Path;

use anyhow::{Result, bail};

use super::calls::stopped_launch;
use super::files::Ledger;
use super::host::{Facts, Input, Plan, Steering};
use super::manifest::{Hook, Permission};
use super::registry::{Plugin, Plugins};

/// This stands for the workspace's key in saved state, until it has one.
const FUTURE_OWNER: &str = "new";

impl Plugins {
    fn steers(&self, plugin: &Plugin) -> bool {
        !plugin.is_bundled()
            && self
                .describe(plugin)
                .is_ok_and(|it| it.manifest.permissions.contains(&Permission::SteerNew))
    }

    pub fn may_steer(&self) -> bool {
        self.active().any(|plugin| self.steers(plugin))
    }

    /// Returns what the plugins choose for a new workspace. Of two, the later wins. Fails if one
    /// stops it, or cannot finish.
    pub fn steer(&self, facts: &Facts, repository: Option<&Path>) -> Result<Steering> {
        let mut chosen = Steering::default();
        for plugin in self
            .active()
            .filter(|plugin| self.steers(plugin) && self.admit(plugin).is_ok())
        {
            let title = chosen.title.clone().unwrap_or(facts.title.clone());
            let input = Input {
                facts: Facts {
                    title,
                    owner: FUTURE_OWNER.into(),
                    ..facts.clone()
                },
                work_dir: repository.map(Into::into),
                ..Input::default()
            };
            let mut plan = self
                .call(plugin, Hook::Seed, input)
                .map_err(|cause| stopped_launch(plugin, Hook::Seed, &cause))?;
            if let Some(reason) = plan.refusal {
                bail!("plugin {} stopped it: {reason}", plugin.name);
            }
            let Steering {
                title,
                branch,
                prompt,
            } = std::mem::take(&mut plan.steering);
            chosen = Steering {
                title: title.or(chosen.title),
                branch: branch.or(chosen.branch),
                prompt: prompt.or(chosen.prompt),
            };
            self.early_seeds
                .borrow_mut()
                .insert(plugin.name.clone(), plan);
        }
        Ok(chosen)
    }

    pub fn seed(&self, facts: &Facts, ledger: &mut Ledger) {
        let input = Input {
            facts: facts.clone(),
            ..Input::default()
        };
        for plugin in self.active() {
            let applied = match self.early_seeds.borrow_mut().remove(&plugin.name) {
                Some(plan) => self.apply_early_seed(plugin, plan, facts, ledger),
                None => self.call_if_exported(plugin, Hook::Seed, &input, |plan| {
                    self.write_files(plugin, facts, plan, ledger)
                }),
            };
            self.warn_of(plugin, Hook::Seed, applied);
        }
    }

    fn apply_early_seed(
        &self,
        plugin: &Plugin,
        mut plan: Plan,
        facts: &Facts,
        ledger: &mut Ledger,
    ) -> Result<()> {
        plan.place_files(&facts.launch_dir);
        self.write_files(plugin, facts, &plan, ledger)?;
        let rekey = |((owner, key), value): ((String, _), _)| {
            let owner = if owner == FUTURE_OWNER {
                facts.owner.clone()
            } else {
                owner
            };
            ((owner, key), value)
        };
        self.save_state(&plugin.name, &plan.state.into_iter().map(rekey).collect())
    }
}
