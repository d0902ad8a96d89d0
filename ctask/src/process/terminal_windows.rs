//! A Windows console does not say when it was last used, so typing goes unnoticed and an agent
//! never counts as silent.

use serde::{Deserialize, Serialize};

#[derive(Clone, Deserialize, Serialize)]
pub struct Terminal;

impl Terminal {
    pub fn of_this_process() -> Option<Self> {
        std::io::IsTerminal::is_terminal(&std::io::stdin()).then_some(Self)
    }

    pub fn watch_typing(&self) -> impl Fn() -> bool + use<> {
        || false
    }

    pub fn has_had_input_within(&self, _time: std::time::Duration) -> bool {
        false
    }

    pub fn forget_typing(&self) {}

    pub fn has_been_typed_at(&self) -> bool {
        false
    }

    pub fn take_output(&self) -> bool {
        true
    }
}
