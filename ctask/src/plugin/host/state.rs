//! Lets a plugin read and change its saved values. Changes go into the plan.

use std::collections::BTreeMap;

use super::api::host::Scope;
use super::{Answer, Call, answer};
use crate::plugin::manifest::Permission;
use crate::plugin::state::{Key, StateStore};
use crate::secrets;

/// The bytes charged for each value on top of its key and text.
const ROW_COST: usize = 32;

/// All of a plugin's values, with the changes of this call. The quota keeps them small.
pub struct Values {
    all: BTreeMap<Key, String>,
    bytes: usize,
}

fn cost((_, key): &Key, value: &str) -> usize {
    ROW_COST + key.len() + value.len()
}

impl Call {
    fn values(&mut self) -> Answer<&mut Values> {
        self.require(&Permission::State)?;
        let values = match self.state.take() {
            Some(values) => values,
            None => {
                let (plugin, dirs) = self.input.home.as_ref().ok_or("this hook has no state")?;
                let store = answer(StateStore::existing(dirs))?;
                let all = answer(store.map(|store| store.values(plugin)).transpose())?
                    .unwrap_or_default();
                let bytes = all.iter().map(|(key, value)| cost(key, value)).sum();
                Values { all, bytes }
            }
        };
        Ok(self.state.insert(values))
    }

    fn owner(&self, scope: Scope) -> Answer<String> {
        match (scope, &self.input.facts.owner) {
            (Scope::Plugin, _) => Ok(String::new()),
            (Scope::Workspace, owner) if owner.is_empty() => {
                Err("this hook has no workspace".into())
            }
            (Scope::Workspace, owner) => Ok(owner.clone()),
        }
    }

    pub(super) fn read_state(&mut self, scope: Scope, key: String) -> Answer<Option<String>> {
        let key = (self.owner(scope)?, key);
        Ok(self.values()?.all.get(&key).cloned())
    }

    pub(super) fn list_state(&mut self, scope: Scope) -> Answer<Vec<String>> {
        let wanted = self.owner(scope)?;
        let own = self
            .values()?
            .all
            .keys()
            .filter(|(owner, _)| *owner == wanted);
        Ok(own.map(|(_, key)| key.clone()).collect())
    }

    pub(super) fn change_state(
        &mut self,
        scope: Scope,
        key: String,
        value: Option<String>,
    ) -> Answer<()> {
        let key = (self.owner(scope)?, key);
        let value = value.map(secrets::masked);
        let quota = self.limits.state_mb;
        let values = self.values()?;
        let old = values.all.get(&key).map_or(0, |old| cost(&key, old));
        let new = value.as_ref().map_or(0, |new| cost(&key, new));
        let bytes = values.bytes - old + new;
        // A plugin that is over a lowered quota must be able to get under it.
        if new > old && bytes as u64 > quota << 20 {
            return Err(format!("would pass its state quota of {quota} MB"));
        }
        values.bytes = bytes;
        match value.clone() {
            Some(value) => values.all.insert(key.clone(), value),
            None => values.all.remove(&key),
        };
        self.plan.state.insert(key, value);
        Ok(())
    }
}
