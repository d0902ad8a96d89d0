//! Reads and extends agents' settings. Their own adapters and the `acp` adapter share this, so that
//! the user's rules hold however the agent is driven.

/// What each agent needs in a sandbox or a container. Each `furnish` does nothing elsewhere.
pub mod isolated {
    pub mod claude;
    pub mod codex;
    pub mod gemini;
    pub mod opencode;
    mod room;
}

pub mod gemini {
    pub mod home;
    pub mod policy;
    pub mod trust;
}

pub mod opencode {
    pub mod config;
    pub mod guard;
    mod permissions;
}
