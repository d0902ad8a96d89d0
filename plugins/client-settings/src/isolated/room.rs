//! The directory of an agent's settings, as the user has it and as it is in the private home.

use adapter_kit::json::parse_settings;
use adapter_kit::{Step, workspace};
use serde_json::Value;

pub struct Room<'a> {
    step: &'a Step<'a>,
    /// The user's directory.
    pub source: String,
    /// Its copy, below the private home.
    place: &'static str,
    pub home: String,
}

impl<'a> Room<'a> {
    /// Returns `None` unless the session is isolated.
    pub fn new(step: &'a Step, source: Option<String>, place: &'static str) -> Option<Self> {
        Some(Self {
            home: step.request.isolated_home()?,
            source: source.unwrap_or(format!("~/{place}")),
            place,
            step,
        })
    }

    /// Returns the copy's absolute path.
    pub fn path(&self) -> String {
        format!("{}/{}", self.home, self.place)
    }

    pub fn copy(&self, names: &str) {
        for name in names.split_whitespace() {
            let [source, place] = self.paths(name);
            self.step.actions.need_path(&source, &place);
        }
    }

    /// Lends a login, and the hosts that it is for, if the user has it. Returns whether they do.
    pub fn lend_login(&self, name: &str, hosts: &str) -> bool {
        let [source, place] = self.paths(name);
        let exists = self.step.context.exists(&source) == Ok(true);
        if exists {
            self.step.actions.need_login(&source, &place);
            self.step.actions.need_hosts(hosts);
        }
        exists
    }

    pub fn read(&self, name: &str) -> Option<String> {
        workspace::read_text(self.step.context, &self.paths(name)[0])
    }

    pub fn write(&self, name: &str, text: &str) {
        self.step.actions.write_home(&self.paths(name)[1], text);
    }

    fn paths(&self, name: &str) -> [String; 2] {
        [&self.source, self.place].map(|dir| format!("{dir}/{name}"))
    }
}

pub fn parse(source: Option<String>) -> Value {
    source
        .and_then(|source| parse_settings(&source).ok())
        .unwrap_or_default()
}

pub fn has_any(step: &Step, variables: &str) -> bool {
    variables
        .split_whitespace()
        .any(|name| step.request.has_variable(name))
}

/// Has the proxy add the keys on the way to an API, and returns the address to give the agent.
pub fn relay(step: &Step, upstream: &str, keys: &str) -> String {
    step.actions.need_relay(upstream, keys);
    step.request.relay_address(upstream)
}

/// Points the variable for an API's address at the proxy, if the user has a key or an address.
pub fn relay_by_variable(step: &Step, variable: &str, usual: &str, keys: &str) {
    let own = workspace::variable(step.context, variable);
    if own.is_some() || has_any(step, keys) {
        step.actions.set_env(
            variable,
            &relay(step, own.as_deref().unwrap_or(usual), keys),
        );
    }
}
