//! Implements the `events` interface, for observers and event sources.

use serde::de::IgnoredAny;
use wasmtime::component::Resource;
use wasmtime::{Result, ensure};

use super::api::events::{self as api, Host, HostNotice, HostPoll};
use super::{Call, getters, nothing_to_drop};
use crate::event_log::LoggedEvent;
use crate::plugin::manifest::Permission;

/// Each event may start an agent, so a source that has gone wrong must not be able to start many.
const EMIT_LIMIT: usize = 1000;

#[derive(Clone, Default)]
pub struct Notice {
    pub id: String,
    pub kind: String,
    pub json: String,
    pub summary: String,
}

impl Notice {
    pub fn of(logged: &LoggedEvent) -> anyhow::Result<Self> {
        Ok(Self {
            id: logged.id.to_string(),
            kind: logged.event.kind(),
            json: serde_json::to_string(logged)?,
            summary: logged.event.summary(),
        })
    }
}

#[derive(Clone, Default)]
pub struct Poll {
    pub triggers: Vec<String>,
    /// In milliseconds of Unix time.
    pub since: u64,
}

pub struct Emitted {
    pub trigger: String,
    pub id: String,
    pub payload: String,
}

impl Host for Call {}

impl HostNotice for Call {
    getters!(api::Notice, notice: id -> String, kind -> String, json -> String, summary -> String);
    nothing_to_drop!(api::Notice);
}

impl HostPoll for Call {
    getters!(api::Poll, poll: triggers -> Vec<String>, since -> u64);
    nothing_to_drop!(api::Poll);

    fn emit(
        &mut self,
        _: Resource<api::Poll>,
        trigger: String,
        id: String,
        payload: String,
    ) -> Result<()> {
        self.insist_on(&Permission::Trigger(trigger.clone()))?;
        self.charge(id.len() + payload.len())?;
        ensure!(
            self.plan.emitted.len() < EMIT_LIMIT,
            "passed its limit of {EMIT_LIMIT} events"
        );
        ensure!(
            serde_json::from_str::<IgnoredAny>(&payload).is_ok(),
            "gave a payload that is not JSON"
        );
        if self.input.poll.triggers.contains(&trigger) {
            self.plan.emitted.push(Emitted {
                trigger,
                id,
                payload,
            });
        }
        Ok(())
    }
}
