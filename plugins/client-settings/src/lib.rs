//! Reads and extends the settings of Gemini CLI and opencode. Their own adapters and the `acp`
//! adapter share this, so that the user's rules hold however the agent is driven.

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
