//! An in-memory version of the call that a policy judges.

use std::cell::RefCell;

use super::getters;
use crate::Decision;

#[derive(Default)]
pub struct ToolCall {
    pub kind: String,
    pub tool: String,
    pub command: Option<String>,
    pub paths: Vec<String>,
    pub directory: String,
    pub input: String,
    /// What the policy has said, for a test to check.
    pub decision: RefCell<Option<Decision>>,
}

impl ToolCall {
    getters!(kind: String, tool: String, command: Option<String>, paths: Vec<String>);
    getters!(directory: String, input: String);

    pub fn deny(&self, reason: &str) {
        self.decision.replace(Some(Decision::Deny(reason.into())));
    }

    pub fn ask(&self, reason: &str) {
        self.decision
            .borrow_mut()
            .get_or_insert(Decision::Ask(reason.into()));
    }
}
