//! What an agent needs inside, as its adapter declares it.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::config::HostRule;
use crate::storage;

/// The proxy listens here, inside. It is just below the ports that worktrees get.
pub(super) const PROXY_PORT: u16 = 19_999;

/// A `place` is a path below the private home.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub enum Need {
    Host(HostRule),
    Variable(String),
    /// An API that is reached through the proxy, which adds the values of these variables.
    Relay {
        upstream: String,
        keys: Vec<String>,
    },
    /// A file or directory of the user's, which is copied in.
    Copy {
        source: PathBuf,
        place: PathBuf,
    },
    /// The same for a login, whose renewed tokens are copied back.
    Login {
        source: PathBuf,
        place: PathBuf,
    },
    Text {
        text: String,
        place: PathBuf,
    },
}

/// Returns the address, inside, that stands for an API's.
pub fn relay_address(upstream: &str) -> String {
    format!("http://127.0.0.1:{PROXY_PORT}{}", relay_path(upstream))
}

pub(super) fn relay_path(upstream: &str) -> String {
    format!("/{:.12}", storage::sha256(upstream))
}
