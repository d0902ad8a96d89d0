//! In-memory versions of what observers and event sources are given.

use std::cell::RefCell;

use super::getters;

/// Something that has happened in ctask.
#[derive(Clone, Default)]
pub struct Notice {
    pub id: String,
    pub kind: String,
    pub json: String,
    pub summary: String,
}

impl Notice {
    getters!(id: String, kind: String, json: String, summary: String);
}

/// One look for new events.
#[derive(Default)]
pub struct Poll {
    pub triggers: Vec<String>,
    pub since: u64,
    /// The trigger, id and payload of each event so far.
    pub emitted: RefCell<Vec<[String; 3]>>,
}

impl Poll {
    getters!(triggers: Vec<String>, since: u64);

    pub fn emit(&self, trigger: &str, id: &str, payload: &str) {
        self.emitted
            .borrow_mut()
            .push([trigger, id, payload].map(String::from));
    }
}
